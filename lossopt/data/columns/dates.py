"""Text and numbers to dates, as Polars expressions. What does not fit becomes null."""

import re
from datetime import datetime
from typing import Literal

import polars as pl

Numbering = Literal["serial", "yyyymmdd"]

_DATE = (
    r"^(?<day>\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{4}"
    r"|\d{1,2}[-/]\d{1,2}[-/]\d\d|\d\d\.\d\d\.\d\d|(?:19|20)\d\d[-/]\d\d"
    r"|\d{1,2}/(?:19|20)\d\d|[A-Za-z]{3,9}-\d\d"
    r"|\d{1,2}[- ][A-Za-z]{3,9}[- ](?:\d{4}|\d\d)|[A-Za-z]{3,9}[- ](?:\d{1,2},? )?\d{4})"
    r"(?:(?:T|,? +)(?<time>\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AaPp][Mm])?)"
    r" ?(?:Z|UTC|GMT|(?<sign>[+-])(?<hours>\d\d):?(?<minutes>\d\d)?)?)?$"
)
# The usual forms, which Polars reads many times faster than the general pattern.
_ISO = ("%Y-%m-%d", "%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f")
_SHARED_DAYS = ("%Y-%m-%d", "%d-%B-%Y", "%d-%B-%y", "%B-%d-%Y", "%Y-%m", "%B-%Y", "%m-%Y", "%B-%y")
_DAYS = {
    "day-first": ("%d-%m-%Y", "%d-%m-%y"),
    "month-first": ("%m-%d-%Y", "%m-%d-%y"),
}
_TIMES = ("%H:%M:%S%.f", "%H:%M", "%I:%M:%S%p", "%I:%M%p")
_COMPACT = r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)"
_DIVIDER = r"^\d{1,2}([-/.])\d{1,2}[-/.]"
_DATE_NAME = re.compile(r"(^|[\W_])(?i:date(time)?|datum|fecha|timestamp)($|[\W_A-Z\d])|[a-z]Date")
# A total so far, as in sales_to_date. The end of a period, as in valid_to_date, is a date.
_TO_DATE = re.compile(r"(?<=[^\W_])[\W_]+(?i:to[\W_]?date)|(?<=[a-z])ToDate")
_PERIOD = re.compile(r"valid|effective|active|from", re.IGNORECASE)
_SERIAL_ZERO = datetime(1899, 12, 30)
# 1927 to 2064, reaching past 1970. Years, and the day counts of R and Stata, are smaller.
_FIRST_SERIAL, _SERIAL_OF_1970, _LAST_SERIAL = 10_000, 25_569, 60_000


def divider_of(values: pl.Series) -> str:
    """The mark between day and month in dates such as 01/02/2024, if there are any."""
    return str(values.str.extract(_DIVIDER).drop_nulls().mode().min() or "")


def numbering_of(name: str, sample: pl.Series) -> Numbering | None:
    """How numbers stand for dates, in a column whose name says that they do."""
    if not _DATE_NAME.search(name) or not (sample.dtype.is_numeric() or sample.dtype == pl.String):
        return None
    frame = sample.to_frame("values")
    numbers = frame.select(_as_float(pl.first())).to_series().drop_nulls()
    if 2 * len(numbers) <= len(sample):
        return None
    if numbers.is_between(_FIRST_SERIAL, _LAST_SERIAL).all() and (numbers > _SERIAL_OF_1970).any():
        return "serial"
    dates = numbers.to_frame().select(numbered_dates(pl.first(), "yyyymmdd")).to_series()
    return None if dates.has_nulls() else "yyyymmdd"


def names_a_running_total(name: str) -> bool:
    return bool(_TO_DATE.search(name)) and not _PERIOD.search(name)


def are_amounts(name: str, sample: pl.Series) -> bool:
    """Whether numbers that could be serial dates are sums of money, by their name or cents."""
    numbers = sample.to_frame("values").select(_as_float(pl.first())).to_series().drop_nulls()
    # Hundredths of a day are no way to tell the time, but quarters are.
    in_cents = (numbers.round(2) == numbers).all() and (numbers * 4 % 1 != 0).any()
    return names_a_running_total(name) or (in_cents and not _DATE_NAME.fullmatch(name))


def numbered_dates(values: pl.Expr, numbering: Numbering) -> pl.Expr:
    numbers = _as_float(values)
    if numbering == "yyyymmdd":
        digits = numbers.cast(pl.String).str.extract(r"^([12]\d{7})\.0$")
        return digits.str.to_datetime("%Y%m%d", time_unit="us", strict=False)
    # To the second, or 08:00 written as 0.333333 would fall in the hour before.
    seconds = (pl.when(numbers.is_between(0, 10 * _LAST_SERIAL)).then(numbers) * 86_400).round()
    return pl.duration(seconds=seconds.cast(pl.Int64)) + _SERIAL_ZERO


def _as_float(values: pl.Expr) -> pl.Expr:
    return values.cast(pl.String).str.replace(",", ".").cast(pl.Float64, strict=False)


def parse_dates(text: pl.Expr, order: str, utc: bool = False) -> pl.Expr:
    """Read dates, with or without a time. A stated offset counts only with `utc`."""
    return text.map_batches(
        lambda values: _parse_dates(values, order, utc), pl.Datetime("us"), is_elementwise=True
    )


def _parse_dates(values: pl.Series, order: str, utc: bool) -> pl.Series:
    if values.str.contains(r"^\d{4}-").all():
        for form in _ISO:
            if not values.head(10).str.to_datetime(form, strict=False).is_null().all():
                dates = values.str.to_datetime(form, time_unit="us", strict=False)
                if dates.null_count() == values.null_count():
                    return dates
    spelt = values.unique()
    return values.replace_strict(spelt, _parse_any(spelt, order, utc)).cast(pl.Datetime("us"))


def _parse_any(values: pl.Series, order: str, utc: bool) -> pl.Series:
    values = values.str.replace(_COMPACT, "${1}-${2}-${3} ${4}:${5}:${6}")
    values = values.str.replace(r"^Q([1-4])[- /]?(\d{4})$", "${2}Q${1}")
    for quarter in range(1, 5):
        values = values.str.replace(rf"^(\d{{4}})[- /]?Q{quarter}$", f"${{1}}-{3 * quarter - 2:02}")
    fields = values.str.extract_groups(_DATE).struct.unnest()
    fields = fields.with_columns(
        pl.col("day").str.replace_all(r"[/., ]+", "-").str.replace(r"^\d-\d{4}$", "0${0}"),
        pl.col("time").fill_null("0:00").str.replace(" ", "").str.to_uppercase(),
    )
    day = pl.coalesce(
        pl.when(pl.col("day").str.contains(_shape(form)))
        .then("day")
        .str.to_date(form, strict=False)
        for form in (*_SHARED_DAYS, *_DAYS[order])
    )
    time = pl.coalesce(pl.col("time").str.to_time(form, strict=False) for form in _TIMES)
    clock = day.dt.combine(time, "us")
    minutes = pl.col("hours").cast(int, strict=False) * 60
    minutes += pl.col("minutes").cast(int, strict=False).fill_null(0)
    offset = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
    return fields.select(clock - pl.duration(minutes=offset) if utc else clock).to_series()


def _shape(form: str) -> str:
    """Guard a format, since %Y alone would read the 20 of 1/2/20 as the year 20."""
    shapes = {"%Y": r"\d{4}", "%B": "[A-Za-z]+"}
    return "^" + re.sub("%.", lambda field: shapes.get(field[0], r"\d{1,2}"), form) + "$"
