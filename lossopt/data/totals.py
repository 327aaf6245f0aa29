"""Catching a row of totals at the foot of a table, which would be a huge outlier."""

import math
import re
from typing import Any

import polars as pl

from lossopt.data.cells import parse_numbers
from lossopt.data.source import POSITION, Source

_LABEL = re.compile(
    r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|suma|soma|gesamt|average|mean):?", re.I
)
_FEW_ROWS = 5


def find_totals_row(source: Source, target: str) -> int | None:
    """The last row's position, if it is labelled as a total or adds up the rows above."""
    tails = (piece.select(pl.all().tail(1)) for piece in reversed(source.pieces))
    last = next((tail.row(0, named=True) for tail in tails if len(tail)), None)
    if last is None:
        return None
    position = last.pop(POSITION)
    for name, cell in last.items():
        if isinstance(cell, str) and _LABEL.fullmatch(cell):
            uses = source.gather((pl.col(name) == cell).sum()).to_series().sum()
            if uses == 1:
                return position
    if not _adds_up(source, target, position, last[target]):
        return None
    numbers = [name for name, cell in last.items() if isinstance(cell, int | float)]
    has_gaps = any(cell is None for cell in last.values())
    if has_gaps or all(_adds_up(source, name, position, last[name]) for name in numbers):
        return position
    return None


def _adds_up(source: Source, name: str, position: int, cell: Any) -> bool:
    if isinstance(cell, str):
        digits = pl.col(name).cast(pl.String).str.replace_all(r"[\p{Sc}%]", "").str.strip_chars()
        readings = [parse_numbers(digits, decimal) for decimal in ".,"]
    else:
        readings = [pl.col(name).cast(pl.Float64)] if isinstance(cell, int | float) else []
    is_last = pl.col(POSITION) == position
    for values in readings:
        above = values.filter(~is_last)
        sums = source.gather(
            above.sum().alias("above"),
            values.filter(is_last).sum().alias("last"),
            (above > 0).sum().alias("positive"),
            (above < 0).sum().alias("negative"),
        )
        total, last, positive, negative = sums.sum().row(0)
        # Values of both signs can cancel, and so match the last one by chance.
        enough = positive + negative >= _FEW_ROWS - 1 and min(positive, negative) * 4 < positive
        if enough and math.isclose(total, last, rel_tol=1e-4):
            return True
    return False
