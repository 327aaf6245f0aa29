"""Faults in the table that change the verdict, found from the OLS fit to all rows."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.special import stdtr

from lossopt.errors import listing
from lossopt.losses.arrays import Array
from lossopt.losses.core import MAE
from lossopt.recipe import Recipe
from lossopt.rows import Block, MemoryRows, Rows, joined
from lossopt.solvers.basis import Basis, far_origin
from lossopt.solvers.least_squares import least_squares
from lossopt.statistics import weighted_median
from lossopt.wording import counted
from lossopt.workshop import Workshop

MOST_SUSPECTS = 1000
ROWS_FOR_PATTERNS = 20_000
LEAK = "Possible leak"
LEAK_UNEXPLAINED = 0.01
FAR_IN_MEDIANS = 10
_OUTLIER_ADVICE = (
    "Squared losses follow such rows and robust ones ignore them, so check that they are real."
)


def findings(rows: Rows, sources: Sequence[str], locate: Callable[[int], str]) -> Iterator[str]:
    """`sources` names each column's feature, and `locate` a row's place in its file."""
    if (origin := far_origin(rows)).any():
        rows = rows.changed(lambda block: block._replace(X=block.X - origin))
    beta, basis, mean_square, _ = least_squares(rows, True)
    sample = rows.sample(ROWS_FOR_PATTERNS)
    yield from _leak(sample, sources)
    if rows.count - len(basis.kept) >= 3 and mean_square > 1e-20 * np.mean(sample.y**2):
        yield from _curvature(sample, beta, basis)
        found = list(_unusual_rows(rows, beta, basis, mean_square, locate))
        if not any(note.startswith("Outliers") for note in found):
            yield from _crowd_of_outliers(sample, beta)
        yield from found


def _curvature(sample: Block, beta: Array, basis: Basis) -> Iterator[str]:
    """Ramsey's test on the squared predictions, with a variance that outliers cannot fool."""
    fitted, residuals = sample.linear(beta), sample.residuals(beta)
    squares = (fitted - fitted.mean()) ** 2
    regression = sample._replace(y=squares)
    bend = regression.residuals(least_squares(MemoryRows(regression), True)[0])
    if sample.total(bend**2) <= 1e-12 * sample.total(squares**2):
        return
    slope = sample.total(bend * residuals) / sample.total(bend**2)
    explained = slope * sample.total(bend * residuals) / sample.total(residuals**2)
    freedom = max(sample.size - len(basis.kept) - 1, 1)
    noise = np.linalg.norm(sample.weighted(bend * (residuals - slope * bend))) * np.sqrt(
        sample.size / freedom
    )
    if (
        explained > 0.02
        and stdtr(freedom, -abs(sample.total(bend * residuals)) / (noise + 1e-300)) < 1e-4
    ):
        yield (
            f"Curvature: OLS predicts too {'low' if slope > 0 else 'high'} at both ends of its "
            f"range, and a curve would remove {explained:.0%} of its squared error. Try a log link "
            "or data.polynomial; a better shape may matter more than the loss."
        )


def _unusual_rows(
    rows: Rows, beta: Array, basis: Basis, mean_square: float, locate: Callable[[int], str]
) -> Iterator[str]:
    rank, total, count = len(basis.kept), rows.total_weight, rows.count
    freedom, far = count - rank - 1, max(0.5, 3 * rank / count)

    def measure(block: Block) -> list[Block]:
        leverage = block.weighted(basis.leverage(block)) * rank / total
        share = block.weighted(block.residuals(beta) ** 2) / (mean_square * total)
        facts = np.column_stack([leverage, share, block.start + np.arange(block.size)])
        return [Block(facts, share).select((leverage > far) | (share > 4 / count))]

    def combine(left: list[Block], right: list[Block]) -> list[Block]:
        both = joined(left + right)
        return [
            both.select(np.argsort(-(both.y + (both.X[:, 0] > far)), kind="stable")[:MOST_SUSPECTS])
        ]

    leverage, share, position = combine(rows.sum(measure, combine), [])[0].X.T
    # Each residual against the spread of all the others, corrected for having looked at every row.
    removed = np.minimum(share / np.maximum(1 - leverage, 1e-9), 1 - 1e-15)
    outlying = 2 * count * stdtr(freedom, -np.sqrt(freedom * removed / (1 - removed))) < 0.01
    if share[outlying].sum() > 0.25:
        worst = locate(int(position[np.argmax(share * outlying)]))
        yield (
            f"Outliers: {share[outlying].sum():.0%} of OLS's squared error comes from "
            f"{counted(int(outlying.sum()), 'row')} (the worst at {worst}). {_OUTLIER_ADVICE}"
        )
    if (leverage > far).any():
        yield (
            f"High leverage: the features of {counted(int(np.sum(leverage > far)), 'row')} are so "
            "unusual that the fit must pass near them (the most at "
            f"{locate(int(position[leverage.argmax()]))}). No convex loss resists an error there."
        )


def _crowd_of_outliers(sample: Block, beta: Array) -> Iterator[str]:
    """Many outliers hide each other from OLS, but not from the MAE fit."""
    if sample.size < 25 * len(beta):
        return
    [robust] = Workshop(MemoryRows(sample)).fit([Recipe(MAE())], seed=0)
    distances = np.abs(sample.residuals(robust.beta))
    typical = weighted_median(distances, sample.w)
    far, squares = distances > FAR_IN_MEDIANS * typical, sample.residuals(beta) ** 2
    if typical > 1e-9 * distances.max() and sample.total(squares * far) > sample.total(squares) / 2:
        yield (
            f"Outliers: {far.mean():.1%} of the rows lie over {FAR_IN_MEDIANS} typical errors from "
            f"the MAE fit, and make most of OLS's squared error. {_OUTLIER_ADVICE}"
        )


def _leak(sample: Block, sources: Sequence[str]) -> Iterator[str]:
    """Up to three columns that explain almost everything: greedily, or from the full fit."""
    if sample.size < 20 or not sources or not sample.y.std():
        return
    X, y = sample.X - sample.X.mean(axis=0), (sample.y - sample.y.mean()) / sample.y.std()
    X /= np.where(X.any(axis=0), X.std(axis=0), 1).clip(1e-300)
    gram, pull = X.T @ X / len(y) + 1e-10 * np.eye(X.shape[1]), y @ X / len(y)

    def unexplained(columns: list[int]) -> float:
        return float(
            1 - pull[columns] @ np.linalg.solve(gram[np.ix_(columns, columns)], pull[columns])
        )

    inverse = np.linalg.inv(gram)
    if 1 - pull @ inverse @ pull > LEAK_UNEXPLAINED:
        return
    strongest = np.argsort(-((inverse @ pull) ** 2) / inverse.diagonal()).tolist()
    greedy: list[int] = []
    for size in range(1, min(3, len(pull)) + 1):
        greedy.append(
            min(set(strongest) - set(greedy), key=lambda column: unexplained([*greedy, column]))
        )
        columns = min(greedy, strongest[:size], key=unexplained)
        if unexplained(columns) <= LEAK_UNEXPLAINED:
            names = listing(dict.fromkeys(repr(sources[column]) for column in sorted(columns)))
            yield (
                f"{LEAK}: {1 - unexplained(columns):.2%} of the target's variance is "
                f"explained by {names} alone. Whatever is not known at prediction time belongs in "
                "data.ignore (--ignore)."
            )
            return
