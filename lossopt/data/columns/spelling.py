"""How a column is written, and how that turns its cells into values."""

from collections.abc import Mapping, Sequence
from typing import Literal

import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from lossopt.data.columns.dates import Numbering, numbered_dates, parse_dates
from lossopt.data.columns.durations import TwoFields, seconds
from lossopt.data.columns.numbers import parse_numbers
from lossopt.data.files.source import Source, in_utc, missing_numbers
from lossopt.data.options import ReadOptions

ColumnKind = Literal["number", "category", "date"]
STYLES = {"number": (".", ","), "date": ("day-first", "month-first")}


class Spelling(Struct, frozen=True, omit_defaults=True):
    """`style` is the decimal mark or date order, if the column shows one.

    Model files hold these, so each default is how a file of format 1 reads its columns.
    """

    kind: ColumnKind
    style: str | None = None
    unit: str = ""
    separator: str | None = None
    """That of its file. A file with another one may well have another decimal mark."""
    divider: str | None = None
    """The mark between day and month. Dates with another one may well have another order."""
    local_clock: bool = False
    """Whether a time with a zone or an offset stays as written, or is moved to UTC."""
    words: bool = False
    """Whether NA and its like are levels, or gaps."""
    numbering: Numbering | None = None
    """Set for dates that are written as numbers."""
    duration: TwoFields | None = None
    """Set for numbers that are written as clock times or durations."""

    def parse(self, text: pl.Expr, style: str | None = None) -> pl.Expr:
        style = style or self.style or STYLES[self.kind][0]
        if self.kind == "date":
            return parse_dates(text, style, utc=not self.local_clock)
        return parse_numbers(text, style, self.unit)

    def values(self, source: Source, name: str) -> pl.Expr:
        """Numbers as Float64, dates as Datetime and categories as String."""
        cells, dtype = pl.col(name), source.schema[name]
        if self.kind == "category":
            if dtype == pl.Duration:
                cells, dtype = seconds(cells, dtype, "h:mm"), pl.Float64()
            text = self._on_its_clock(source, name, cells).cast(pl.String)
            return text.str.strip_suffix(".0") if dtype.is_float() else text
        if self.duration:
            cells = seconds(cells, dtype, self.duration)
        elif self.numbering:
            cells = numbered_dates(cells, self.numbering)
        elif dtype == pl.String:
            cells = self.parse(cells)
        if self.kind == "number":
            return cells.cast(pl.Float64)
        return self._on_its_clock(source, name, cells).cast(pl.Datetime("us"))

    def _on_its_clock(self, source: Source, name: str, cells: pl.Expr) -> pl.Expr:
        return pl.col(in_utc(name)) if not self.local_clock and source.has_zone(name) else cells


def with_types(
    source: Source,
    spellings: Mapping[str, Spelling],
    options: ReadOptions,
    timelines: Sequence[str] = (),
) -> Source:
    """Each of the date columns `timelines` also gets a hidden copy in UTC."""
    markers, typed = missing_numbers(options), []
    for name, spelling in spellings.items():
        values = spelling.values(source, name)
        if markers and spelling.kind == "number" and source.schema[name] == pl.String:
            values = pl.when(~values.is_in(markers)).then(values)
        typed.append(values.alias(name))
    for name in timelines:
        typed.append(
            replace(spellings[name], local_clock=False).values(source, name).alias(in_utc(name))
        )
    return source.then(typed)
