"""Text files, read in blocks: by Polars where a block is regular, else row by row."""

import contextlib
import csv
import functools
import gzip
import io
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from msgspec.structs import replace

from lossopt.data.files.charsets import encoding_of
from lossopt.data.files.layout import (
    SAMPLE_ROWS,
    Layout,
    Row,
    find_layout,
    naming_row,
    usable_rows,
    usual_width,
)
from lossopt.data.files.names import name_key
from lossopt.data.files.source import MISSING, POSITION, Reading
from lossopt.data.options import ReadOptions, setting
from lossopt.errors import InputError

if TYPE_CHECKING:
    from _csv import Reader

BLOCK_CHARACTERS = 1 << 24
ENCODING_SAMPLE_BYTES = 1 << 25
_CACHED_BYTES = 1 << 18
# In order of preference: a file with decimal commas divides as evenly at those.
SEPARATORS = {"tab": "\t", ";": ";", "|": "|", ",": ",", "space": " "}
# An odd quote is a stray one if no other closes it within this many lines.
_MOST_LINES_IN_A_CELL = 10_000
# Discounts on a separator's share of even rows. Any absent mark gives one even column, spaces
# also occur inside values, and a tab may be only one of the gaps between aligned columns.
_NAMED_COLUMN, _SPACES, _ALIGNING_TAB, _LONE_COLUMN = 0.6, 0.5, 0.4, 0.25
_DECLARED = re.compile(r'"?sep=(.)"?[ ,;\t]*\n', re.IGNORECASE)
_WHOLE = re.compile(r"-?(0|[1-9]\d{0,17})", re.ASCII)
_PLAIN = re.compile(r"-?(0|[1-9]\d*)?(\.\d+)?([eE][-+]?\d+)?", re.ASCII)
_HUNDREDS = re.compile(r"-?\d{3}")
_ALIGNED_NUMBERS = re.compile(r"(?=.*  )[-\d.? ]+")
_COMMA_IN_NUMBER = re.compile(r",\d")
_PERHAPS_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}\.\d{3}|[^.]*")


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


class TextFile:
    """Finds the dialect when made; `frames` then yields the rows, with their line numbers."""

    def __init__(
        self, path: Path, options: ReadOptions, expected: Collection[str], usual: ReadOptions
    ) -> None:
        self.path, self.name, self.options = path, path.name, options
        self.encoding = options.encoding or self._find_encoding(usual.encoding)
        self._blocks = self._read_blocks()
        first = next(self._blocks, "").removeprefix("\ufeff")
        separator = SEPARATORS.get(options.separator or "")
        if declared := _DECLARED.match(first):
            separator, first = separator or declared[1], first[declared.end() - 1 :]
        self._first = first
        head = first[: _line_offset(first, (options.first_line or 1) + SAMPLE_ROWS)]
        self.separator = separator or max(
            SEPARATORS.values(), key=lambda mark: self._fit(head, mark, expected, usual)
        )
        rows = self._sample(head, self.separator)
        self.layout = find_layout(rows, options, expected, self.name)
        if self.layout.header_line is None and len(usual.names) == len(self.layout.names):
            named = replace(options, names=options.names or usual.names)
            self.layout = find_layout(rows, named, expected, self.name)
        self._schema = _native_types(self.layout, self.separator, options.decimal)

    @property
    def reading(self) -> Reading:
        words = {mark: word for word, mark in SEPARATORS.items()}
        return {
            "format": "text",
            "encoding": self.encoding,
            "separator": words.get(self.separator, self.separator),
            "header_line": self.layout.header_line,
        }

    def frames(self) -> Iterator[pl.DataFrame]:
        header = self.layout.header_line
        line = self.layout.body[0].line if header is None else header
        first = self._first[_line_offset(self._first, line) :]
        if header is not None:
            # A quoted name may run over several lines.
            top = _lines(first[: _line_offset(first, SAMPLE_ROWS)], self.separator)
            reader = _reader(top, self.separator)
            next(reader)
            first, line = first[_line_offset(first, reader.line_num + 1) :], line + reader.line_num
        for block in itertools.chain([first], self._blocks):
            data = block.encode(errors="replace")
            lines = _count(data, "\n")
            frame = self._read_regular(data, lines, line)
            yield self._read_by_row(block, line) if frame is None else frame
            line += lines

    def _open(self) -> gzip.GzipFile | io.BufferedReader:
        return gzip.open(self.path) if is_gzip(self.path) else self.path.open("rb")

    def _find_encoding(self, likely: str | None) -> str:
        with self._open() as file:
            sample = file.read(ENCODING_SAMPLE_BYTES)
        if len(sample) == ENCODING_SAMPLE_BYTES:
            sample = sample.rstrip(bytes(range(128, 256)))  # never half a character
        if not (encoding := encoding_of(sample, likely)):
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16 or Windows-1252, nor Parquet or a "
                f"workbook; if it is text, set {setting('encoding')}"
            )
        return encoding

    def _read_blocks(self) -> Iterator[str]:
        """Runs of whole lines that end outside quotes, with every line ending made \\n."""
        with io.TextIOWrapper(self._open(), self.encoding) as file:
            try:
                while block := file.read(BLOCK_CHARACTERS):
                    if len(block) < BLOCK_CHARACTERS:
                        block = block.rstrip("\n") + "\n"
                    rest = [file.readline()]
                    quotes = rest[0].count('"') + (block.count('"') if '"' in block else 0)
                    while quotes % 2 and rest[-1] and len(rest) < _MOST_LINES_IN_A_CELL:
                        rest.append(file.readline())
                        quotes += rest[-1].count('"')
                    yield block + "".join(rest)
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not {self.encoding} throughout; set {setting('encoding')}"
                ) from None

    def _sample(self, head: str, separator: str) -> list[Row]:
        return usable_rows(self._rows(head, separator, 1), self.options)

    def _fit(
        self, head: str, separator: str, expected: Collection[str], usual: ReadOptions
    ) -> tuple[int, bool, float]:
        """How well a separator divides the rows: it shows the names, and gives equal widths."""
        try:
            rows = self._sample(head, separator)
        except InputError:
            return 0, False, 0
        if named := naming_row(rows, expected):
            rows = rows[rows.index(named) :]
        width = len(named.cells) if named else usual_width(rows)
        if width < 2 and not named:
            return 0, False, _LONE_COLUMN
        share = sum(len(row.cells) == width for row in rows) / len(rows)
        if separator == " ":
            share *= _SPACES
        elif width < 2:
            share *= _NAMED_COLUMN
        if separator == "\t" and any(map(_ALIGNED_NUMBERS.fullmatch, rows[-1].cells)):
            share *= _ALIGNING_TAB
        names = set(map(name_key, named.cells if named else ())) & set(map(name_key, expected))
        return len(names), separator == SEPARATORS.get(usual.separator or ""), share

    def _rows(
        self, text: str, separator: str, first_line: int, check_quotes: bool = False
    ) -> list[Row]:
        lines = _lines(text, separator)
        reader = _reader(lines, separator)
        rows, done = [], 0
        limit = csv.field_size_limit(max(len(text), csv.field_size_limit()))
        try:
            for cells in reader:
                # A stray quote swallows the rows below it, so a long record must be exact.
                if check_quotes and reader.line_num > done + 1:
                    next(_reader(lines[done : reader.line_num], separator, strict=True))
                rows.append(Row(first_line + done, [cell.strip() for cell in cells or [""]]))
                done = reader.line_num
        except csv.Error as error:
            raise InputError(
                f"{self.name}, line {first_line + done}: a quote seems to be left open ({error})"
            ) from None
        finally:
            csv.field_size_limit(limit)  # it is the whole process's
        return rows

    def _read_regular(self, data: bytes, lines: int, first_line: int) -> pl.DataFrame | None:
        """The block as Polars reads it, if every line is one row of the right width."""
        if self.separator == " " or not self.separator.isascii() or not data or data.isspace():
            return None
        if (frame := self._parse(data)) is None:
            return None
        if frame.height != lines + (not data.endswith(b"\n")):
            return None
        texts = [values for values in frame if values.dtype == pl.String]
        if b'"' in data and any(values.str.contains('^ +"').any() for values in texts):
            return None  # Polars does not see a quote that follows a space
        # Polars fills a short row with nulls. Only a count of the separators gives that away.
        if frame[:, -1].has_nulls() or not data.endswith(b"\n"):
            quoted = sum(v.str.count_matches(self.separator, literal=True).sum() for v in texts)
            if _count(data, self.separator) != frame.height * (frame.width - 1) + quoted:
                return None
        positions = np.arange(first_line, first_line + frame.height, dtype=np.int64)
        return frame.with_columns(pl.Series(POSITION, positions))

    def _parse(self, data: bytes) -> pl.DataFrame | None:
        read = functools.partial(pl.read_csv, data, has_header=False, separator=self.separator)
        # Looking for NA and its like in every cell is slow, and needless where numbers parse.
        with contextlib.suppress(pl.exceptions.PolarsError):
            return read(schema=self._schema)
        with contextlib.suppress(pl.exceptions.PolarsError):
            frame = read(schema=self._schema, null_values=list(MISSING))
            # Polars applies the markers to every column, but among words they are levels.
            texts = [i for i, v in enumerate(frame) if v.dtype == pl.String and v.has_nulls()]
            return frame.with_columns(read(schema=self._schema, columns=texts)) if texts else frame
        with contextlib.suppress(pl.exceptions.PolarsError):
            return read(schema=dict.fromkeys(self._schema, pl.String))
        return None

    def _read_by_row(self, block: str, first_line: int) -> pl.DataFrame:
        width = len(self._schema)
        rows = []
        for row in self._rows(block, self.separator, first_line, check_quotes=True):
            if row.line in self.options.skip_lines:
                continue
            if len(row.cells) == width:
                rows.append(row)
            elif row.filled and not _is_comment(row):
                raise InputError(
                    f"{self.name}, line {row.line}: a ragged row, with {len(row.cells)} fields "
                    f"where the table has {width}. Mend it, or leave the line out with "
                    f"{setting('skip_lines')}; if the whole file is misread, set "
                    f"{setting('separator')}, {setting('first_line')} or {setting('encoding')}"
                )
        columns = zip(*(row.cells for row in rows), strict=True) if rows else [()] * width
        texts = [pl.Series(n, c, pl.String) for n, c in zip(self._schema, columns, strict=True)]
        return pl.DataFrame([*texts, pl.Series(POSITION, [row.line for row in rows], pl.Int64)])


def _is_comment(row: Row) -> bool:
    """An order number such as #1002, or #N/A, starts a row of data instead."""
    pattern = r"#(?!\s*\d+$|N/A)" if len(row.cells) == 1 else r"#+(\s+\D|$)"
    return re.match(pattern, row.cells[0]) is not None


def _lines(text: str, separator: str) -> list[str]:
    lines = io.StringIO(text).readlines()
    return [line.replace("\t", " ").strip() + "\n" for line in lines] if separator == " " else lines


def _reader(lines: list[str], separator: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _count(data: bytes, character: str) -> int:
    # Several times faster than bytes.count.
    codes = np.frombuffer(data, np.uint8)
    runs = np.split(codes, range(_CACHED_BYTES, len(codes), _CACHED_BYTES))
    return sum(int(np.count_nonzero(run == ord(character))) for run in runs)


def _line_offset(text: str, line: int) -> int:
    offset = 0
    for _ in range(line - 1):
        offset = text.find("\n", offset) + 1
        if not offset:
            return len(text)
    return offset


def _native_types(layout: Layout, separator: str, decimal: str | None) -> pl.Schema:
    """Let Polars parse the columns whose first rows leave no doubt about how they are written.

    Whole numbers are read as integers, so that a later 1.234 sends its block back as text.
    """
    columns = [
        {row.cells[index] for row in layout.body if index < len(row.cells)} - set(MISSING)
        for index in range(len(layout.names))
    ]
    has_commas = any(_COMMA_IN_NUMBER.search(cell) for cells in columns for cell in cells)
    continental = decimal == "," or (decimal is None and (has_commas or separator == ";"))

    def native_type(cells: set[str]) -> type[pl.DataType]:
        if cells and all(map(_WHOLE.fullmatch, cells)):
            return pl.Int64
        if not any("." in cell for cell in cells) or not all(map(_PLAIN.fullmatch, cells)):
            return pl.String
        has_hundreds = any(map(_HUNDREDS.fullmatch, cells))
        doubtful = (continental or has_hundreds) and all(map(_PERHAPS_THOUSANDS.fullmatch, cells))
        return pl.String if doubtful else pl.Float64

    return pl.Schema(zip(layout.names, map(native_type, columns), strict=True))
