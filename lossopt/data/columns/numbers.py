"""Text to numbers, as Polars expressions. What does not fit becomes null."""

import polars as pl

# A currency on either side of the digits, a percent sign, or a word after a space: "12 kg".
# Without the space only the usual units count, since 3rd and 12A are labels.
_CURRENCIES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR|kr|Rs"
_MEASURES = "[km]?g|[kcm]?m[²³]?|m?l|lbs?|oz|ft|mph|km/h|k?Wh?|°[CF]?|h|min|ms|[kMGT]B"
UNIT = (
    rf"^[-−+(]?([A-Z]{{0,2}}\p{{Sc}}|(?:{_CURRENCIES})\b)|\d\s?(\p{{Sc}}|%)\)?$"
    rf"|\d\s([\p{{L}}°][\p{{L}}/²³]{{0,9}})$|\d({_MEASURES})$"
)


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
