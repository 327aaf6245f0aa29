"""A table as it was stored, before any column has been given a kind."""

import dataclasses
import functools
import itertools
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import polars as pl

from lossopt.data.files.periods import period_starts
from lossopt.data.options import ReadOptions
from lossopt.errors import InputError

# Every row carries its line in a text file, or its number from 1 elsewhere.
POSITION = "\tposition"
# In a study it also carries its number from 0, before any row is dropped.
ROW = "\trow"
# Gaps among numbers and dates. Among words, NA may well be North America.
MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "Null", "?", "#N/A", "<NA>")
READ_ERRORS = (OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException)

# How a table was read, for the summary of a study: its format, separator and so on.
Reading = Mapping[str, str | int | None]
Step = list[pl.Expr] | pl.Expr


def missing_numbers(options: ReadOptions) -> list[float]:
    """The markers that are numbers, so that -200 also matches -200.0 and -200,0."""
    markers = pl.Series([str(value) for value in options.missing], dtype=pl.String)
    return markers.cast(pl.Float64, strict=False).drop_nulls().to_list()


def in_utc(name: str) -> str:
    """The hidden column that holds the same times in UTC. No name of a user's has a tab."""
    return f"\tUTC {name}"


def as_written(name: str) -> str:
    """The hidden copy of a column, which is not given a kind."""
    return f"\twritten {name}"


class Slice(NamedTuple):
    """Rows of a Parquet file. `position` is that of its first, unless it stores them."""

    path: str
    offset: int
    rows: int
    names: dict[str, str]
    position: int | None = None
    keys: tuple[tuple[str, str | None], ...] = ()
    """The columns that folders such as year=2024 add."""

    def scan(self) -> pl.LazyFrame:
        rows = scan_parquet(self.path)
        rows = rows.with_columns(pl.lit(value, pl.String).alias(key) for key, value in self.keys)
        rows = rows.slice(self.offset, self.rows).rename(self.names)
        if self.position is None:
            return rows
        return rows.with_row_index(POSITION).with_columns(
            pl.col(POSITION).cast(pl.Int64) + self.position + self.offset
        )


def scan_parquet(path: str) -> pl.LazyFrame:
    # Polars would take keys from the folders above the table too, and drop their leading zeros.
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


@dataclass(frozen=True)
class Piece:
    """Consecutive rows, in memory or on disk, with `steps` still to be applied to them."""

    stored: pl.DataFrame | tuple[Slice, ...]
    steps: tuple[Step, ...] = ()

    def scan(self) -> pl.LazyFrame:
        if isinstance(self.stored, pl.DataFrame):
            return self.stored.lazy()
        rows = pl.concat([each.scan() for each in self.stored], how="diagonal_relaxed")
        for step in self.steps:
            rows = _apply(rows, step)
        return rows

    def then(self, step: Step) -> "Piece":
        """Replace columns (a list) or filter rows: now if in memory, else at each scan."""
        if isinstance(self.stored, pl.DataFrame):
            return Piece(_apply(self.scan(), step).collect(engine="in-memory"))
        return Piece(self.stored, (*self.steps, step))

    def first_values(self, name: str, count: int) -> pl.Series:
        """The first values of a column, without nulls or NA and its like."""
        # In memory, a query would cost more than the work.
        frame = self.stored if isinstance(self.stored, pl.DataFrame) else self.select(pl.col(name))
        values = frame[name].drop_nulls()
        if values.dtype == pl.String and values.head(count).is_in(MISSING).any():
            values = values.filter(~values.is_in(MISSING))
        return values.head(count)

    def select(self, *expressions: pl.Expr) -> pl.DataFrame:
        if isinstance(self.stored, pl.DataFrame):
            return self.stored.select(expressions)
        try:
            return self.scan().select(expressions).collect(engine="in-memory")
        except READ_ERRORS as error:
            raise unreadable(self.stored[0].path, error) from None


def _apply(rows: pl.LazyFrame, step: Step) -> pl.LazyFrame:
    return rows.with_columns(step) if isinstance(step, list) else rows.filter(step)


def unreadable(name: str, error: BaseException) -> InputError:
    reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
    return InputError(f"cannot read {name}: {reason}")


@dataclass(frozen=True)
class Places:
    """Turns a row's position into words. A data frame has no `files`."""

    files: Sequence[str]
    word: str = "line"
    starts: Sequence[int] = (1,)
    """Each file's first position."""

    def __call__(self, position: int, name: str | None = None) -> str:
        index = bisect_right(self.starts, position) - 1
        place = f"{self.word} {position - self.starts[index] + 1}"
        if self.files:
            place = f"{self.files[index]}, {place}"
        return place if name is None else f"{place}, column {name!r}"


@dataclass(frozen=True)
class Source:
    name: str
    pieces: list[Piece]
    locate: Places
    reading: Reading
    notes: list[str] = field(default_factory=list)

    @functools.cached_property
    def _stored_schema(self) -> pl.Schema:
        return self.pieces[0].scan().collect_schema()

    @functools.cached_property
    def schema(self) -> dict[str, pl.DataType]:
        return {name: dtype for name, dtype in self._stored_schema.items() if "\t" not in name}

    @property
    def separator(self) -> str | None:
        return str(self.reading["separator"]) if "separator" in self.reading else None

    def has_zone(self, name: str) -> bool:
        return in_utc(name) in self._stored_schema

    def then(self, step: Step) -> "Source":
        return dataclasses.replace(self, pieces=[piece.then(step) for piece in self.pieces])

    def each(self, *expressions: pl.Expr) -> Iterator[pl.DataFrame]:
        return (piece.select(*expressions) for piece in self.pieces)

    def gather(self, *expressions: pl.Expr) -> pl.DataFrame:
        """The results of every piece, stacked. Aggregates give one row a piece."""
        return pl.concat(self.each(*expressions))

    def total(self, count: pl.Expr) -> int:
        """A count over all pieces."""
        return int(self.gather(count.cast(pl.Int64)).to_series().sum())

    def tidied(self, options: ReadOptions) -> "Source":
        """With few types, no outer spaces, and null for empty cells and the user's markers."""
        texts = [value.strip() for value in options.missing if isinstance(value, str)]
        if self.reading["format"] in ("text", "workbook"):  # these have no null of their own
            texts.append("")
        numbers = missing_numbers(options)
        tidy = [_tidy(name, dtype, texts, numbers) for name, dtype in self.schema.items()]
        tidy += [
            _clock(pl.col(name).dt.convert_time_zone("UTC")).alias(in_utc(name))
            for name, dtype in self.schema.items()
            if isinstance(dtype, pl.Datetime) and dtype.time_zone
        ]
        source = self.then(tidy)
        if options.skip_lines:
            source = source.then(~pl.col(POSITION).is_in(options.skip_lines))
        return source

    def numbered(self) -> "Source":
        counts = [piece.select(pl.len()).item() for piece in self.pieces]
        numbers = pl.int_range(pl.len(), dtype=pl.Int64).alias(ROW)
        starts = itertools.accumulate(counts, initial=0)
        pieces = [
            each.then([numbers + start]) for each, start in zip(self.pieces, starts, strict=False)
        ]
        return dataclasses.replace(self, pieces=pieces)

    def with_copies(self, names: Mapping[str, str]) -> "Source":
        """With a hidden copy, under each key, of the column that is its value."""
        copies: Step = [pl.col(own).alias(as_written(name)) for name, own in names.items()]
        return self.then(copies) if copies else self

    def with_gaps(self, names: Iterable[str]) -> "Source":
        """With null for NA and its like in these columns."""
        texts = [pl.col(name) for name in names if self.schema[name] in (pl.String, pl.Categorical)]
        gaps: Step = [pl.when(~text.cast(pl.String).is_in(MISSING)).then(text) for text in texts]
        return self.then(gaps) if gaps else self


def _clock(times: pl.Expr) -> pl.Expr:
    return times.dt.replace_time_zone(None).cast(pl.Datetime("us"))


def _tidy(name: str, dtype: pl.DataType, texts: list[str], numbers: list[float]) -> pl.Expr:
    values = pl.col(name)
    if dtype in (pl.String, pl.Categorical, pl.Enum, pl.Time, pl.Null):
        values = values.cast(pl.String).str.strip_chars()
        values = values.replace(texts, None) if texts else values
        # A declared category stays one, even if its levels look like numbers.
        return values.cast(pl.Categorical) if dtype in (pl.Categorical, pl.Enum) else values
    if dtype in (pl.Date, pl.Datetime):
        return _clock(values) if dtype == pl.Datetime else values.cast(pl.Datetime("us"))
    if isinstance(dtype, pl.Extension) and dtype.ext_name() == "pandas.period":
        return period_starts(name, dtype)
    if dtype.is_numeric() and not dtype.is_integer():
        values = values.cast(pl.Float64).fill_nan(None)
    if dtype.is_numeric() and numbers:
        return pl.when(~values.cast(pl.Float64).is_in(numbers)).then(values)
    return values
