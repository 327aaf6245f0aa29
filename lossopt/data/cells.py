"""Text to numbers and dates, as Polars expressions. What does not fit becomes null."""

import re

import polars as pl

from lossopt.data.options import ReadOptions

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "Null", "?", "#N/A", "<NA>")

# A currency on either side of the digits, a percent sign, or a word after a space: "12 kg".
# Without the space only the usual units count, since 3rd and 12A are labels.
_CURRENCIES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr|Rs"
_MEASURES = "[km]?g|[kcm]?m[²³]?|m?l|lbs?|oz|ft|mph|km/h|k?Wh?|°[CF]?|h|min|ms|[kMGT]B"
UNIT = (
    rf"^[-−+(]?([A-Z]{{0,2}}\p{{Sc}}|(?:{_CURRENCIES})\b)|\d\s?(\p{{Sc}}|%)\)?$"
    rf"|\d\s([\p{{L}}°][\p{{L}}/²³]{{0,9}})$|\d({_MEASURES})$"
)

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


def missing_texts(options: ReadOptions) -> list[str]:
    return [*MISSING, *(value.strip() for value in options.missing if isinstance(value, str))]


def missing_numbers(options: ReadOptions) -> list[float]:
    """The markers that are numbers, so that -200 also matches -200.0 and -200,0."""
    markers = pl.Series([str(value) for value in options.missing], dtype=pl.String)
    return markers.cast(pl.Float64, strict=False).drop_nulls().to_list()


def parse_numbers(text: pl.Expr, decimal: str, unit: str = "") -> pl.Expr:
    """Read numbers with this decimal mark, any thousands separators, and perhaps this unit."""
    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    bare = text
    if unit:
        bare = bare.str.replace(rf"\s?{pl.escape_regex(unit)}\s?", "")
    bare = bare.str.normalize("NFKC").str.replace("−", "-", literal=True)
    # Accountants write -5 as (5) or 5-.
    bare = bare.str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
    grouped = rf"[1-9]\d{{0,2}}(?:(?:[{group} '’]\d{{3}})+|(?:{group}\d\d)+{group}\d{{3}})"
    digits = rf"(?:(?:\d+|{grouped})(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    fits = bare.str.contains(rf"^[-+]?(?:{digits}|(?i:inf|infinity))$")
    plain = bare.str.replace_all(rf"[{group} '’]", "").str.replace(",", ".", literal=True)
    number = plain.cast(pl.Float64, strict=False)
    if unit == "%":
        # Beside 12%, a bare 0.5 could be either 0.5% or 50%.
        fits &= text.str.contains("%", literal=True) | (number == 0)
    return pl.when(fits).then(number)


def parse_dates(text: pl.Expr, order: str) -> pl.Expr:
    """Read dates, with or without a time. One that states its offset is moved to UTC."""
    return text.map_batches(
        lambda values: _parse_dates(values, order), pl.Datetime("us"), is_elementwise=True
    )


def _parse_dates(values: pl.Series, order: str) -> pl.Series:
    if values.str.contains(r"^\d{4}-").all():
        for form in _ISO:
            if not values.head(10).str.to_datetime(form, strict=False).is_null().all():
                dates = values.str.to_datetime(form, time_unit="us", strict=False)
                if dates.null_count() == values.null_count():
                    return dates
    spelt = values.unique()
    return values.replace_strict(spelt, _parse_any(spelt, order)).cast(pl.Datetime("us"))


def _parse_any(values: pl.Series, order: str) -> pl.Series:
    values = values.str.replace(r"^Q([1-4])[- /]?(\d{4})$", "${2}Q${1}")
    for quarter in range(1, 5):
        values = values.str.replace(rf"^(\d{{4}})[- /]?Q{quarter}$", f"${{1}}-{3 * quarter - 2:02}")
    parts = values.str.extract_groups(_DATE).struct.unnest()
    parts = parts.with_columns(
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
    minutes = pl.col("hours").cast(int, strict=False) * 60
    minutes += pl.col("minutes").cast(int, strict=False).fill_null(0)
    offset = pl.when(pl.col("sign") == "-").then(-minutes).otherwise(minutes).fill_null(0)
    return parts.select(day.dt.combine(time, "us") - pl.duration(minutes=offset)).to_series()


def _shape(form: str) -> str:
    """Guard a format, since %Y alone would read the 20 of 1/2/20 as the year 20."""
    shapes = {"%Y": r"\d{4}", "%B": "[A-Za-z]+"}
    return "^" + re.sub("%.", lambda field: shapes.get(field[0], r"\d{1,2}"), form) + "$"
