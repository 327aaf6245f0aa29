"""Catching rows of totals, which would be huge outliers."""

import math
import re

import numpy as np
import polars as pl

from lossopt.data.columns.numbers import parse_numbers
from lossopt.data.files.source import POSITION, Source

_WORDS = r"totals?|totale|totaal|sum|summe|suma|soma|gesamt"
_LABEL = re.compile(rf"((grand|sub) ?)?({_WORDS}|average|avg\.?|mean):?", re.I)
_IN_A_LABEL = rf"(?i)\b(sub|zwischen)?({_WORDS})\b"
_FEWEST_ADDENDS = 4  # fewer add up to another row by chance
_ROUNDING = 1e-4  # relative; a sheet adds its cells before it rounds them
_MOST_ROWS_WITH_SUBTOTALS = 100_000


def find_totals(source: Source, target: str) -> list[int]:
    """The positions of some rows of totals. Without those, more may show."""
    rows = source.total(pl.len())
    if rows <= _MOST_ROWS_WITH_SUBTOTALS and (found := _subtotals(source, target)):
        return found
    for is_last in (True, False):
        pieces = reversed(source.pieces) if is_last else source.pieces
        frames = (piece.select(pl.all().slice(-1 if is_last else 0, 1)) for piece in pieces)
        row = next((frame for frame in frames if len(frame)), None)
        if row is not None and _is_total(source, target, row, is_last):
            return [row[POSITION].item()]
    return []


def _is_total(source: Source, target: str, row: pl.DataFrame, is_last: bool) -> bool:
    """Whether the row is labelled as a total at the foot, or adds up the others."""
    cells = row.drop(POSITION).row(0, named=True)
    texts = {name: cell for name, cell in cells.items() if isinstance(cell, str)}

    def used_once(name: str) -> bool:
        return source.total((pl.col(name) == texts[name]).sum()) == 1

    def adds_up(name: str) -> bool:
        return _adds_up(source, name, row[POSITION].item())

    if is_last and any(_LABEL.fullmatch(texts[name]) and used_once(name) for name in texts):
        return True
    numbers = (name for name, cell in cells.items() if isinstance(cell, int | float))
    return adds_up(target) and (
        None in cells.values() or any(map(used_once, texts)) or all(map(adds_up, numbers))
    )


def _subtotals(source: Source, target: str) -> list[int]:
    """Rows that speak of a total, and add up the two or more since the last such row."""
    texts = [name for name, dtype in source.schema.items() if dtype == pl.String]
    if not texts:
        return []
    speaks = pl.any_horizontal(pl.col(name).str.contains(_IN_A_LABEL) for name in texts)
    positions, labelled = source.gather(pl.col(POSITION), speaks.fill_null(False).alias("label"))
    ends = np.flatnonzero(labelled)
    starts = np.append(0, ends + 1)[:-1]
    for reading in _readings(target, source.schema[target]) if len(ends) else ():
        values = source.gather(reading).to_series().to_numpy()
        running = np.append(0, np.cumsum(np.nan_to_num(values, posinf=0, neginf=0)))
        adds_up = np.isclose(running[ends] - running[starts], values[ends], _ROUNDING, 0)
        # An ordinary category that has the word in its name matches only now and then.
        found = adds_up & (ends - starts >= 2)
        grand_totals = (ends == starts) & (ends == len(values) - 1)
        if 2 * found.sum() > np.sum(~grand_totals):
            return positions.gather(ends[found]).to_list()
    return []


def _readings(name: str, dtype: pl.DataType) -> list[pl.Expr]:
    """The column as numbers, in each way that it could be meant."""
    if dtype != pl.String:
        return [pl.col(name).cast(pl.Float64)] if dtype.is_numeric() else []
    digits = pl.col(name).str.replace_all(r"[\p{Sc}%]", "").str.strip_chars()
    return [parse_numbers(digits, decimal) for decimal in ".,"]


def _adds_up(source: Source, name: str, position: int) -> bool:
    is_own = pl.col(POSITION) == position
    for values in _readings(name, source.schema[name]):
        others = values.filter(~is_own)
        sums = source.gather(
            others.sum().alias("others"),
            values.filter(is_own).sum().alias("own"),
            (others > 0).sum().alias("positive"),
            (others < 0).sum().alias("negative"),
        )
        total, own, positive, negative = sums.sum().row(0)
        # Values of both signs can cancel, and so match one of them by chance.
        enough = positive + negative >= _FEWEST_ADDENDS and min(positive, negative) * 4 < positive
        if enough and math.isclose(total, own, rel_tol=_ROUNDING):
            return True
    return False
