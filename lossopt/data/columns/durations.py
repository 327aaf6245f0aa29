"""Clock times and durations, as seconds."""

from datetime import datetime
from typing import Literal

import polars as pl

# What two fields, as in 12:30, stand for.
TwoFields = Literal["h:mm", "m:ss"]

_WITH_COLONS = (
    r"^(?:(?<days>-?\d+) days?,? \+?)?(?<minus>-)?(?<first>\d+):(?<second>[0-5]\d)"
    r"(?::(?<third>[0-5]\d))?(?<fraction>[.,]\d+)? ?(?<half>(?i:[ap]m))?$"
)
_WITH_LETTERS = (
    r"(?i)^(?:P(?:(?<days>\d+)D)?T)?(?:(?<hours>\d+) ?h(?:rs?)? ?)?"
    r"(?:(?<minutes>\d+) ?m(?:ins?)? ?)?(?:(?<seconds>\d+(?:\.\d+)?) ?s(?:ecs?)?)?$"
)
_TWO_LETTERS = r"(?i)^P\w*T\d|\d ?[hm][a-z]* ?\d+ ?[ms]"
_MINUTES_AND_SECONDS = r"^(2[5-9]|[3-9]\d|\d{3,}):\d\d$|^\d+:\d\d[.,]\d"
# The day on which a workbook puts a time that has no date.
_NO_DAY = datetime(1899, 12, 31)


def two_fields_of(sample: pl.Series) -> TwoFields | None:
    """None unless most of the values are clock times or durations."""
    if sample.dtype == pl.Datetime:
        return "h:mm" if len(sample) and (sample.dt.date() == _NO_DAY.date()).all() else None
    if sample.dtype != pl.String:
        return "h:mm" if sample.dtype == pl.Duration else None
    # Values that are all like 5m are more likely metres or millions.
    if not sample.str.contains(rf"\d:\d|{_TWO_LETTERS}").any():
        return None
    others = sample.filter(_from_text(sample, "h:mm").is_null())
    # 1:100 shows that the 1:20 beside it is a ratio.
    if 2 * len(others) >= len(sample) or others.str.contains(r"^\d+:\d+$").any():
        return None
    return "m:ss" if sample.str.contains(_MINUTES_AND_SECONDS).any() else "h:mm"


def seconds(values: pl.Expr, dtype: pl.DataType, two_fields: TwoFields) -> pl.Expr:
    """Null for text that does not fit."""
    if dtype == pl.String:
        return values.map_batches(
            lambda text: _from_text(text, two_fields), pl.Float64, is_elementwise=True
        )
    return (values - _NO_DAY if dtype == pl.Datetime else values).dt.total_microseconds() / 1e6


def _from_text(text: pl.Series, two_fields: TwoFields) -> pl.Series:
    spelt = text.unique()
    found = _with_colons(spelt, two_fields).fill_null(_with_letters(spelt))
    return text.replace_strict(spelt, found).cast(pl.Float64)


def _with_colons(text: pl.Series, two_fields: TwoFields) -> pl.Series:
    fields = text.str.extract_groups(_WITH_COLONS).struct.unnest()
    days, first, second, third, fraction = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False)
        for name in ("days", "first", "second", "third", "fraction")
    )
    half = pl.col("half").str.to_lowercase()
    hours = pl.coalesce(first % 12 + 12 * (half == "pm"), first)
    total = 3600 * hours + 60 * second + third.fill_null(0)
    if two_fields == "m:ss":
        total = pl.when(third.is_null()).then(60 * first + second).otherwise(total)
    total += fraction.fill_null(0)
    total = pl.when(pl.col("minus").is_null()).then(total).otherwise(-total)
    return fields.select(86_400 * days.fill_null(0) + total).to_series()


def _with_letters(text: pl.Series) -> pl.Series:
    fields = text.str.extract_groups(_WITH_LETTERS).struct.unnest().cast(pl.Float64, strict=False)
    lengths = {"days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
    total = pl.sum_horizontal(pl.col(name) * length for name, length in lengths.items())
    return fields.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(total)).to_series()
