"""Numbers and names as people read them."""

import math
import unicodedata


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


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def printable(text: str) -> str:
    """Control characters, which could steer a terminal, spelt out."""
    return "".join(
        mark.encode("unicode_escape").decode()
        if unicodedata.category(mark) in ("Cc", "Cs")
        else mark
        for mark in text
    )
