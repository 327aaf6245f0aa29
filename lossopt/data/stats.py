"""What an encoder needs to know of some rows, in a form that adds up over parts of a table."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

import polars as pl

from lossopt.data.columns.spelling import ColumnKind

CALENDAR_FIELDS = ("month", "weekday", "hour", "day")
_MICROSECONDS_A_DAY = 86_400e6


@dataclass
class ColumnStats:
    """Numbers and dates fill the range; categories and calendar fields fill `counts`."""

    present: int = 0
    missing: int = 0
    total: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    counts: dict[str, Counter[str]] = field(default_factory=dict)


TableStats = dict[str, ColumnStats]


def combine(parts: Iterable[TableStats], names: Collection[str]) -> TableStats:
    combined = {name: ColumnStats() for name in names}
    for part in parts:
        for name, stats in combined.items():
            more = part[name]
            stats.present += more.present
            stats.missing += more.missing
            stats.total += more.total
            stats.low, stats.high = min(stats.low, more.low), max(stats.high, more.high)
            for key, counts in more.counts.items():
                stats.counts.setdefault(key, Counter()).update(counts)
    return combined


def as_numbers(values: pl.Series) -> pl.Series:
    """Dates become days since 1970."""
    return values.dt.epoch("us") / _MICROSECONDS_A_DAY if values.dtype.is_temporal() else values


def calendar_field(dates: pl.Series, name: str) -> pl.Series:
    return getattr(dates.dt, name)().cast(pl.String)


def summarise(frame: pl.DataFrame, features: Mapping[str, ColumnKind]) -> TableStats:
    return {name: _summarise(frame[name], kind) for name, kind in features.items()}


def _summarise(values: pl.Series, kind: ColumnKind) -> ColumnStats:
    stats = ColumnStats(present=values.count(), missing=values.null_count())
    if kind == "category":
        stats.counts["level"] = _count(values)
    elif stats.present:
        numbers = as_numbers(values)
        stats.total = float(numbers.sum())
        stats.low, stats.high = float(numbers.min()), float(numbers.max())  # type: ignore[arg-type]
        if kind == "date":
            stats.counts = {key: _count(calendar_field(values, key)) for key in CALENDAR_FIELDS}
    return stats


def _count(values: pl.Series) -> Counter[str]:
    return Counter(dict(values.drop_nulls().rename("level").value_counts().iter_rows()))
