"""The table that a study runs on: typed columns, usable rows, and how they were read."""

import dataclasses
import functools
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from lossopt.data.columns.spelling import ColumnKind, Spelling
from lossopt.data.files.names import find_column
from lossopt.data.files.source import (
    POSITION,
    Piece,
    Places,
    Reading,
    in_utc,
)
from lossopt.support.arrays import Mask

SEGMENT = "\tsegment"
SEGMENT_SPELLING = Spelling("category", local_clock=True, words=True)


@dataclass(frozen=True)
class Part:
    """Rows `start` to `start + rows` of a table. A streamed part holds only where they are."""

    start: int
    rows: int
    columns: tuple[str, ...]
    piece: Piece

    def load(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        return self.piece.select(*map(pl.col, self.columns if columns is None else columns))


@dataclass(frozen=True)
class Table:
    name: str
    target: str
    weight: str | None
    features: dict[str, ColumnKind]
    spellings: dict[str, Spelling]
    rows: int
    test_rows: int
    dropped: dict[str, int]
    left_out: dict[str, str]
    notes: list[str]
    reading: Reading
    truth: dict[str, float] | None
    parts: list[Part]
    sorted_dates: dict[str, bool]
    """Each date column that runs one way, and whether that is from old to new."""
    places: list[Places]
    timelines: tuple[str, ...] = ()
    """The date columns kept for a split."""
    exposure: str | None = None
    carried: tuple[str, ...] = ()
    """The columns that also have a copy as written."""
    by: str | None = None

    @functools.cached_property
    def counted(self) -> Mask:
        """The rows that have some weight."""
        return self.column(self.weight).to_numpy() > 0 if self.weight else np.ones(self.rows, bool)

    def stored(self, name: str) -> pl.Series:
        """A whole column, hidden or not, by its exact name."""
        return pl.concat([part.load([name]).to_series() for part in self.parts])

    def of_segments(self) -> "Table":
        """With the segment as the only feature."""
        assert self.by is not None
        segment = pl.col(SEGMENT).alias(self.by)
        parts = [
            Part(part.start, part.rows, tuple({*part.columns, self.by}), part.piece.then([segment]))
            for part in self.parts
        ]
        spellings = self.spellings | {self.by: SEGMENT_SPELLING}
        return dataclasses.replace(
            self, features={self.by: "category"}, spellings=spellings, parts=parts
        )

    def column(self, name: str) -> pl.Series:
        """A whole column: the target, the weight, a feature or one that was asked to be kept.

        Kept dates are in UTC, since a clock runs backwards when its offset changes.
        """
        name = find_column(name, self.parts[0].columns, self.name)
        return self.stored(in_utc(name) if name in self.timelines else name).rename(name)

    def locate(self, row: int) -> str:
        """Where a row, counted from 0 among those used, stands in its file."""
        part = self.parts[bisect_right(self.parts, row, key=lambda part: part.start) - 1]
        position = part.load([POSITION]).item(int(row) - part.start, 0)
        return self.places[0 if row < self.rows - self.test_rows else 1](position)
