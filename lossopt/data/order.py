"""Noticing rows that are in time order, which shuffled folds would let a model peek across."""

import polars as pl

from lossopt.data.identifiers import names_a_time
from lossopt.data.table import Table

_FEW_ROWS = 30
_ENOUGH_ROWS = 100_000


def looks_time_ordered(table: Table) -> str | None:
    """Why shuffled folds may flatter a model on these rows, if they may."""
    if table.sorted_dates:
        return f"the rows are sorted by the date column {table.sorted_dates[0]!r}"
    first = table.parts[0].load().head(_ENOUGH_ROWS)
    if len(first) < _FEW_ROWS:
        return None
    # Sorting by the target, or by a feature that predicts it, also makes neighbours alike.
    numbers = [name for name, kind in table.features.items() if kind == "number"]
    measures = [table.target, *(name for name in numbers if not names_a_time(name))]
    if any(_is_sorted(first[name]) for name in measures):
        return None
    # Ranks, so that two neighbouring outliers cannot make the correlation.
    ranks = first[table.target].rank().to_numpy()
    ranks = ranks - ranks.mean()
    correlation = float(ranks[1:] @ ranks[:-1] / (ranks @ ranks or 1))
    if correlation < max(0.5, 4 / len(ranks) ** 0.5):
        return None
    return f"each row's {table.target!r} is much like the last (autocorrelation {correlation:.2f})"


def _is_sorted(values: pl.Series) -> bool:
    return (values.is_sorted() or values.is_sorted(descending=True)) and values.n_unique() > 2
