"""Noticing rows that are in time order, which shuffled folds would let a model peek across."""

from collections.abc import Iterator

import polars as pl

from lossopt.data.columns.identifiers import names_a_time
from lossopt.data.options import SplitOptions
from lossopt.data.table import Table
from lossopt.errors import InputError

_FEW_ROWS = 30
_ENOUGH_ROWS = 100_000
_FEW_RESTARTS = 0.02
# An autocorrelation is worth a note if it is strong, and this many standard errors from 0.
_STRONG, _STANDARD_ERRORS = 0.5, 4


def order_notes(table: Table, options: SplitOptions) -> Iterator[str]:
    """Where the split does not suit the order of the rows."""
    dates = [name for name, kind in table.features.items() if kind == "date"]
    if table.test_rows:
        return
    if options.kind in ("kfold", "holdout"):
        if table.sorted_dates:
            yield (
                f"The rows are ordered in time, by {next(iter(table.sorted_dates))!r}. Shuffled "
                "folds let a model see the future; to forecast, use split: {kind: time} with that "
                "column as split.column (--time)."
            )
        elif correlation := _autocorrelation(table):
            yield (
                f"The rows may be ordered in time or by group: each {table.target!r} is much like "
                f"the last (autocorrelation {correlation:.2f}). If so, shuffled folds flatter the "
                "models; use a time split (--split time) or a group split (--group)."
            )
    elif options.kind == "time" and not options.column and dates and not table.sorted_dates:
        yield (
            f"The time split follows the file's order, which is not that of {dates[0]!r}. If that "
            "column gives the time, name it in split.column (--time)."
        )


def require_oldest_first(table: Table) -> None:
    if table.sorted_dates and not any(table.sorted_dates.values()):
        raise InputError(
            f"{table.name}: the newest rows come first, so a time split in the file's order would "
            f"train on the future. Set split.column (--time) to {next(iter(table.sorted_dates))!r}"
        )


def _autocorrelation(table: Table) -> float | None:
    """That of neighbouring targets, if it is high and no sorting of the table explains it."""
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
    least = max(_STRONG, _STANDARD_ERRORS / len(ranks) ** 0.5)
    return correlation if correlation >= least else None


def _is_sorted(values: pl.Series) -> bool:
    """Or nearly so, as when a few sorted tables were stacked."""
    steps = values.diff().drop_nulls()
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    return min(rises, falls) <= _FEW_RESTARTS * (rises + falls) and values.n_unique() > 2
