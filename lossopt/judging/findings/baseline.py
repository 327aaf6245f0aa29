"""Faults in the table that change the verdict, found from the OLS fit to all rows."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.special import stdtr

from lossopt.data.table import Table
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows, Rows, joined
from lossopt.judging.findings import leaks
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.losses.arrays import Array
from lossopt.losses.core import MAE
from lossopt.metrics.metric import Metric
from lossopt.solvers.basis import Basis, far_origin
from lossopt.solvers.exact.least_squares import least_squares
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Positions
from lossopt.support.statistics import weighted_median
from lossopt.support.wording import counted

MOST_SUSPECTS = 1000
ROWS_FOR_PATTERNS = 20_000
FAR_IN_MEDIANS = 10


@dataclasses.dataclass(frozen=True)
class _Baseline:
    rows: Rows
    sample: Block
    beta: Array
    basis: Basis
    mean_square: float
    locate: Callable[[int], str]


def findings(
    table: Table,
    rows: Rows,
    table_rows: Positions,
    sources: Sequence[str],
    metric: Metric,
    untried: Sequence[str],
    shuffled: bool,
) -> Iterator[Finding]:
    """`sources` names each term's feature, and `untried` the unused ways to bend a model."""
    rows = rows.shifted(far_origin(rows))
    beta, basis, mean_square, _ = least_squares(rows, True)
    sample = rows.sample(ROWS_FOR_PATTERNS)
    ols = _Baseline(
        rows,
        sample,
        beta,
        basis,
        mean_square,
        lambda at: table.locate(table_rows[at]),
    )
    yield from leaks.leak(table, sample.design.dense(), sample.y, sources)
    if shuffled:
        yield from leaks.known_levels(table, sample.design.dense(), beta, mean_square, sources)
    if rows.count - len(basis.kept) < 3 or mean_square <= 1e-20 * np.mean(sample.y**2):
        return
    if untried:
        yield from _curvature(ols, untried)
    if outliers := _single_outliers(ols) or _crowd_of_outliers(ols):
        yield Finding(Topic.OUTLIERS, f"{outliers} {_outlier_advice(metric)}")


def _outlier_advice(metric: Metric) -> str:
    if metric.loss and metric.loss.estimates in ("mean", "expectile", "exponential mean"):
        return f"If they are real, {metric.name} charges for them in full; if not, mend the table."
    return f"They pull the squared losses far more than they count in {metric.name}."


def _curvature(ols: _Baseline, untried: Sequence[str]) -> Iterator[Finding]:
    """Ramsey's test on the squared predictions, with a variance that outliers cannot fool."""
    sample = ols.sample
    fitted, residuals = sample.design.matvec(ols.beta), sample.residuals(ols.beta)
    squares = (fitted - fitted.mean()) ** 2
    regression = sample._replace(y=squares)
    bend = regression.residuals(least_squares(MemoryRows(regression), True)[0])
    if sample.total(bend**2) <= 1e-12 * sample.total(squares**2):
        return
    slope = sample.total(bend * residuals) / sample.total(bend**2)
    explained = slope * sample.total(bend * residuals) / sample.total(residuals**2)
    freedom = max(sample.size - len(ols.basis.kept) - 1, 1)
    noise = np.linalg.norm(sample.weighted(bend * (residuals - slope * bend))) * np.sqrt(
        sample.size / freedom
    )
    if (
        explained > 0.02
        and stdtr(freedom, -abs(sample.total(bend * residuals)) / (noise + 1e-300)) < 1e-4
    ):
        yield Finding(
            Topic.CURVATURE,
            f"OLS predicts too {'low' if slope > 0 else 'high'} at both ends of its range, and a "
            f"curve would remove {explained:.0%} of its squared error. Try {' or '.join(untried)}; "
            "a better shape may matter more than the loss.",
        )


def _single_outliers(ols: _Baseline) -> str | None:
    rank, total, count = len(ols.basis.kept), ols.rows.total_weight, ols.rows.count
    freedom = count - rank - 1
    beta, basis, squares = ols.beta, ols.basis, ols.mean_square * total  # all that workers need

    def measure(block: Block) -> list[Block]:
        share = block.weighted(block.residuals(beta) ** 2) / squares
        chosen = np.flatnonzero(share > 4 / count)
        suspects = block.select(chosen)
        leverage = suspects.weighted(basis.leverage(suspects)) * rank / total
        return [Block(Dense(np.column_stack([leverage, block.start + chosen])), share[chosen])]

    def combine(left: list[Block], right: list[Block]) -> list[Block]:
        both = joined(left + right)
        return [both.select(np.argsort(-both.y, kind="stable")[:MOST_SUSPECTS])]

    [suspects] = combine(ols.rows.map_reduce(measure, combine), [])
    (leverage, position), share = suspects.design.dense().T, suspects.y
    # Each residual against the spread of all the others, corrected for having looked at every row.
    removed = np.minimum(share / np.maximum(1 - leverage, 1e-9), 1 - 1e-15)
    outlying = 2 * count * stdtr(freedom, -np.sqrt(freedom * removed / (1 - removed))) < 0.01
    if share[outlying].sum() <= 0.25:
        return None
    worst = ols.locate(int(position[np.argmax(share * outlying)]))
    return (
        f"{share[outlying].sum():.0%} of OLS's squared error comes from "
        f"{counted(int(outlying.sum()), 'row')} (the worst at {worst})."
    )


def _crowd_of_outliers(ols: _Baseline) -> str | None:
    """Many outliers hide each other from OLS, but not from the MAE fit."""
    sample = ols.sample
    if sample.size < 25 * len(ols.beta):
        return None
    [robust] = Fitter(MemoryRows(sample)).fit([FitSpec(MAE())], seed=0)
    distances = np.abs(sample.residuals(robust.beta))
    typical = weighted_median(distances, sample.w)
    far, squares = distances > FAR_IN_MEDIANS * typical, sample.residuals(ols.beta) ** 2
    if (
        typical <= 1e-9 * distances.max()
        or sample.total(squares * far) <= sample.total(squares) / 2
    ):
        return None
    return (
        f"{far.mean():.1%} of the rows lie over {FAR_IN_MEDIANS} typical errors from the MAE fit, "
        "and make most of OLS's squared error."
    )
