"""Features that give the target away, or that help only on rows like those already seen."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from lossopt.data.columns.identifiers import names_a_time
from lossopt.data.table import Table
from lossopt.design.rows import sample_positions
from lossopt.errors import listing
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.support.arrays import Floats

FEW_ROWS = 20
MOST_ROWS, MOST_SUSPECTS = 5000, 200
MOST_COLUMNS = 3
LEAK_UNEXPLAINED = 0.01
# Keeps the Gram matrix of collinear columns invertible.
RIDGE = 1e-10
_ADVICE = "Whatever is not known at prediction time belongs in data.ignore (--ignore)."

# A column of at least this many levels, with at most this many rows in each, names individuals.
MANY_LEVELS, ROWS_OF_AN_INDIVIDUAL = 20, 50
MOST_VALUES, LEAST_ROWS = 2_000_000, 500  # the findings' work grows with rows times columns


def sample_of(table: Table) -> pl.DataFrame:
    rows = table.parts[0].load()
    size = min(rows.height, MOST_ROWS, max(LEAST_ROWS, MOST_VALUES // rows.width))
    return rows[sample_positions(size, rows.height)]


def leak(table: Table, sample: pl.DataFrame) -> Iterator[Finding]:
    numbers = [name for name, kind in table.features.items() if kind == "number"]
    targets = {"the target": pl.col(table.target)}
    if table.exposure:
        targets["the target per unit of exposure"] = pl.col(table.target) / pl.col(table.exposure)
    for subject, target in targets.items():
        if evidence := _given_away(sample.select(*numbers, target), subject):
            yield Finding(Topic.LEAK, f"{evidence}. {_ADVICE}")
            return


def _given_away(raw: pl.DataFrame, subject: str) -> str | None:
    """How the other columns give the last one away, if they do."""
    *numbers, last = raw.columns
    for what, columns, target, names in _views(raw, subject):
        if found := _few_columns_explain(columns, target):
            chosen, explained = found
            named = listing(dict.fromkeys(repr(names[column]) for column in sorted(chosen)))
            return f"{explained:.2%} of {what} is explained by {named} alone"
    for name in numbers:
        pairs = raw.select(name, last).drop_nulls()
        if pairs.height >= max(FEW_ROWS, raw.height / 2) and not names_a_time(name):
            ranks = pairs.select(pl.corr(name, last, method="spearman")).item()
            if ranks is not None and ranks**2 > 1 - LEAK_UNEXPLAINED:
                return (
                    f"{name!r} puts the rows in the same order as {subject} does (rank "
                    f"correlation {ranks:.3f})"
                )
    return None


def _views(raw: pl.DataFrame, subject: str) -> Iterator[tuple[str, Floats, Floats, Sequence[str]]]:
    """Ways to see the table, in each of which a sum of columns may give the target, its last."""
    values = raw.fill_null(strategy="mean").fill_null(0).to_numpy()
    yield f"the variance of {subject}", values[:, :-1], values[:, -1], raw.columns
    # Filled gaps would hide a leak in the other rows.
    gappy = [each.name for each in raw if 0 < each.null_count() < raw.height / 4]
    raw = raw.select(each for each in raw if not each.has_nulls() or each.name in gappy)
    values = raw.drop_nulls().to_numpy()
    if 4 * len(values) < raw.height:
        return
    if gappy:
        yield (
            f"the variance of {subject} in rows without gaps",
            values[:, :-1],
            values[:, -1],
            raw.columns,
        )
    positive = np.flatnonzero((values > 0).all(axis=0))
    if raw.width - 1 in positive:  # as revenue = price × units
        logs, names = np.log(values[:, positive]), [raw.columns[at] for at in positive]
        yield f"the variance of the log of {subject}", logs[:, :-1], logs[:, -1], names


def _few_columns_explain(X: Floats, y: Floats) -> tuple[list[int], float] | None:
    """Columns that explain almost everything, and how much: greedily, or from the full fit."""
    if len(y) < FEW_ROWS or not X.shape[1] or not y.std():
        return None
    X, y = X - X.mean(axis=0), (y - y.mean()) / y.std()
    X /= np.where(X.any(axis=0), X.std(axis=0), 1).clip(np.finfo(float).tiny)
    suspects = np.argsort(-np.abs(y @ X), kind="stable")[:MOST_SUSPECTS]
    X = X[:, suspects]
    gram, moments = X.T @ X / len(y) + RIDGE * np.eye(X.shape[1]), y @ X / len(y)

    def explained(columns: list[int]) -> float:
        own = moments[columns]
        return float(own @ np.linalg.solve(gram[np.ix_(columns, columns)], own))

    inverse = np.linalg.inv(gram)
    if 1 - moments @ inverse @ moments > LEAK_UNEXPLAINED:
        return None
    strongest = np.argsort(-((inverse @ moments) ** 2) / inverse.diagonal()).tolist()
    greedy: list[int] = []
    for size in range(1, min(MOST_COLUMNS, len(moments)) + 1):
        others = set(strongest) - set(greedy)
        greedy.append(max(others, key=lambda column: explained([*greedy, column])))
        columns = max(greedy, strongest[:size], key=explained)
        # A few huge rows can carry the variance; a leak also gives the ordinary rows away.
        left = y - X[:, columns] @ np.linalg.solve(gram[np.ix_(columns, columns)], moments[columns])
        typical = np.median(np.abs(y - np.median(y))) or np.inf
        close = np.median(np.abs(left - np.median(left))) <= 2 * LEAK_UNEXPLAINED**0.5 * typical
        if 1 - explained(columns) <= LEAK_UNEXPLAINED and close:
            return suspects[columns].tolist(), explained(columns)
    return None


def known_levels(
    table: Table,
    distinct_rows: int,
    sample: pl.DataFrame,
    predict: Callable[[pl.DataFrame], Floats],
) -> Iterator[Finding]:
    """A column of many small levels that matters to a model, under folds that split them."""
    spreads, fitted = {}, predict(sample)
    mean_square = np.mean((sample[table.target].to_numpy() - fitted) ** 2)
    for name, kind in table.features.items():
        levels = table.column(name).n_unique() if kind == "category" else 0
        if levels >= max(MANY_LEVELS, distinct_rows / ROWS_OF_AN_INDIVIDUAL):
            shuffled = predict(sample.with_columns(pl.col(name).shuffle(seed=0)))
            # Levels with no real effect would still take up this much of the noise.
            by_chance = mean_square * levels / max(distinct_rows - levels, 1)
            spreads[name] = np.var(shuffled - fitted) / 2 - by_chance
    if spreads and spreads[name := max(spreads, key=spreads.__getitem__)] > mean_square / 2:
        yield Finding(
            Topic.KNOWN_LEVELS,
            f"the models learn much from {name!r}, whose values lie on both sides of the split. "
            "These scores hold only for values already seen. To judge new ones, use split: "
            f"{{kind: group, column: {name}}} (--group).",
        )
