"""Numbers and names as people read them."""

import math
import unicodedata

MOST_DIGITS = 5


def number(value: float | None, percent: bool = False, signed: bool = False) -> str:
    """About four significant digits, without an exponent where that is readable."""
    if value is None or math.isnan(value):
        return "n/a"
    value, unit = (100 * value, "%") if percent else (value, "")
    sign = "+" if signed else ""
    if percent and 0.005 <= abs(value) < 1 and not signed:
        return f"{value:#.3g}%"
    if percent and abs(value) < 1000:
        return f"{round(value, 2) + 0.0:{sign}.2f}%"
    if 1000 <= abs(value) < 1e9:
        return f"{value:{sign},.0f}{unit}"
    return f"{value:{sign}#.4g}".rstrip(".") + unit if value else "0"


def to_precision(
    value: float, half_width: float, percent: bool = False, least_digits: int = 1
) -> str:
    """Rounded to what an interval of this half width supports: its first digit, or two if small."""
    if not (math.isfinite(value) and 0 < half_width < math.inf):
        return number(value, percent)
    value, half_width = (100 * value, 100 * half_width) if percent else (value, half_width)
    # From 0.3 to 3, an interval is told to a tenth.
    decimals = -math.floor(math.log10(half_width / 3))
    if value:
        leading = math.floor(math.log10(abs(value)))
        decimals = min(max(decimals, least_digits - 1 - leading), MOST_DIGITS - 1 - leading)
        if abs(leading) > MOST_DIGITS + 3:
            return number(value / 100 if percent else value, percent)
    return f"{round(value, decimals):,.{max(decimals, 0)}f}{'%' if percent else ''}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {plural or noun + 's'}"


def gap_text(gap: float | None) -> str:
    if gap is None:
        return "unknown"
    return "<1e-12" if gap < 1e-12 else f"{gap:.0e}" if gap < 0.01 else f"{gap:.2g}"


def printable(text: str) -> str:
    """Control characters, which could steer a terminal, spelt out."""
    return "".join(
        mark.encode("unicode_escape").decode()
        if unicodedata.category(mark) in ("Cc", "Cs")
        else mark
        for mark in text
    )
