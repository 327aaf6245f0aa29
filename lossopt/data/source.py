"""A table as it was stored, before any column has been given a kind."""

import dataclasses
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from lossopt.data.cells import missing_numbers, missing_texts
from lossopt.data.options import ReadOptions
from lossopt.errors import InputError

# Every row carries its line in a text file, or its number from 1 elsewhere.
POSITION = "\tposition"
READ_ERRORS = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)


class Slice(NamedTuple):
    """Rows of a Parquet file. `position` is that of its first, unless it stores them."""

    path: str
    offset: int
    rows: int
    names: dict[str, str]
    position: int | None = None
    hive: bool = False

    def scan(self) -> pl.LazyFrame:
        rows = scan_parquet(self.path, self.hive)
        rows = rows.slice(self.offset, self.rows).rename(self.names)
        if self.position is None:
            return rows
        return rows.with_row_index(POSITION).with_columns(
            pl.col(POSITION).cast(pl.Int64) + self.position + self.offset
        )


def scan_parquet(path: str, hive: bool) -> pl.LazyFrame:
    """With `hive`, a folder named year=2024 adds a column."""
    return pl.scan_parquet(path, glob=False, hive_partitioning=hive)


@dataclass(frozen=True)
class Piece:
    """Consecutive rows, in memory or on disk, with `steps` still to be applied to them."""

    stored: pl.DataFrame | tuple[Slice, ...]
    steps: tuple[list[pl.Expr] | pl.Expr, ...] = ()

    def scan(self) -> pl.LazyFrame:
        if isinstance(self.stored, pl.DataFrame):
            return self.stored.lazy()
        rows = pl.concat([part.scan() for part in self.stored], how="diagonal_relaxed")
        for step in self.steps:
            rows = _apply(rows, step)
        return rows

    def then(self, step: list[pl.Expr] | pl.Expr) -> "Piece":
        """Replace columns (a list) or filter rows: now if in memory, else at each scan."""
        if isinstance(self.stored, pl.DataFrame):
            return Piece(_apply(self.scan(), step).collect(engine="in-memory"))
        return Piece(self.stored, (*self.steps, step))

    def first_values(self, name: str, count: int) -> pl.Series:
        """The first values of a column that are not missing."""
        if isinstance(self.stored, pl.DataFrame):  # a query would cost more than the work
            return self.stored[name].drop_nulls().head(count)
        return self.select(pl.col(name).drop_nulls().head(count)).to_series()

    def select(self, *expressions: pl.Expr) -> pl.DataFrame:
        if isinstance(self.stored, pl.DataFrame):
            return self.stored.select(expressions)
        try:
            return self.scan().select(expressions).collect(engine="in-memory")
        except READ_ERRORS as error:
            raise unreadable(self.stored[0].path, error) from None


def _apply(rows: pl.LazyFrame, step: list[pl.Expr] | pl.Expr) -> pl.LazyFrame:
    return rows.with_columns(step) if isinstance(step, list) else rows.filter(step)


def unreadable(name: str, error: BaseException) -> InputError:
    reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return InputError(f"cannot read {name}: {reason}")


@dataclass(frozen=True)
class Places:
    """Turns a row's position into words. `starts` holds each file's first position."""

    files: Sequence[str]
    word: str = "line"
    starts: Sequence[int] = (1,)

    def __call__(self, position: int, name: str | None = None) -> str:
        index = bisect_right(self.starts, position) - 1
        place = f"{self.files[index]}, {self.word} {position - self.starts[index] + 1}"
        return place if name is None else f"{place}, column {name!r}"


@dataclass(frozen=True)
class Source:
    name: str
    pieces: list[Piece]
    locate: Places
    reading: dict[str, Any]
    notes: list[str] = field(default_factory=list)

    @property
    def schema(self) -> dict[str, pl.DataType]:
        schema = self.pieces[0].scan().collect_schema()
        return {name: dtype for name, dtype in schema.items() if name != POSITION}

    def then(self, step: list[pl.Expr] | pl.Expr) -> "Source":
        return dataclasses.replace(self, pieces=[piece.then(step) for piece in self.pieces])

    def each(self, *expressions: pl.Expr) -> Iterator[pl.DataFrame]:
        return (piece.select(*expressions) for piece in self.pieces)

    def gather(self, *expressions: pl.Expr) -> pl.DataFrame:
        """The results of every piece, stacked. Aggregates give one row a piece."""
        return pl.concat(self.each(*expressions))

    def tidied(self, options: ReadOptions) -> "Source":
        """With few types, no outer spaces, and null for every way of writing "missing"."""
        texts, numbers = missing_texts(options), missing_numbers(options)
        tidy = [_tidy(name, dtype, texts, numbers) for name, dtype in self.schema.items()]
        source = self.then(tidy)
        if options.skip_lines:
            source = source.then(~pl.col(POSITION).is_in(options.skip_lines))
        return source


def _tidy(name: str, dtype: pl.DataType, texts: list[str], numbers: list[float]) -> pl.Expr:
    values = pl.col(name)
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Time, pl.Null):
        values = values.cast(pl.String).str.strip_chars().replace(texts, None)
        # A declared category stays one, even if its levels look like numbers.
        return values.cast(pl.Categorical) if dtype in (pl.Categorical, pl.Enum) else values
    if dtype in (pl.Date, pl.Datetime):
        if isinstance(dtype, pl.Datetime) and dtype.time_zone:
            values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return values.cast(pl.Datetime("us"))
    if dtype == pl.Duration:
        return values.dt.total_microseconds() / 1e6
    if dtype.is_numeric() and not dtype.is_integer():
        values = values.cast(pl.Float64).fill_nan(None)
    if dtype.is_numeric() and numbers:
        return pl.when(~values.cast(pl.Float64).is_in(numbers)).then(values)
    return values
