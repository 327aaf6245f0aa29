"""Finding a table among the first rows of a text file or a worksheet."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from lossopt.data.files.names import name_columns, name_key
from lossopt.data.files.source import MISSING
from lossopt.data.options import ReadOptions
from lossopt.errors import InputError

SAMPLE_ROWS = 200
_VALUE = re.compile(r"[-−+($€£]*[.,]?\d[\d.,:/T\s+eE-]*[%)$€£Z]?")


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


class Layout(NamedTuple):
    names: list[str]
    header_line: int | None
    body: list[Row]
    titles: int

    @property
    def notes(self) -> list[str]:
        lines = "1 line" if self.titles == 1 else f"{self.titles} lines"
        return [f"Skipped {lines} above the table."] if self.titles else []


def naming_row(rows: list[Row], expected: Collection[str]) -> Row | None:
    """The row that names the columns we came for, which is the surest sign of a header."""
    keys = {name_key(name) for name in expected}
    # Folding a whole row at once rules out most rows far sooner than folding each cell.
    texts = ((row, name_key("\x01".join(row.cells))) for row in rows)
    likely = [row for row, text in texts if any(key in text for key in keys)]
    naming = [row for row in likely if keys.intersection(map(name_key, row.cells))]
    return max(naming, key=lambda row: (row.filled - _values(row), row.filled), default=None)


def usual_width(rows: list[Row]) -> int:
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def usable_rows(rows: list[Row], options: ReadOptions) -> list[Row]:
    first = options.first_line or 1
    return [r for r in rows if r.filled and r.line >= first and r.line not in options.skip_lines]


def find_layout(
    rows: list[Row], options: ReadOptions, expected: Collection[str], name: str
) -> Layout:
    """Tell the titles, the header and the data apart. `rows` come from `usable_rows`."""
    if not rows:
        raise InputError(f"{name} is empty")
    named = None if options.names or options.header is False else naming_row(rows, expected)
    if named and _is_data_above(named, rows):
        named = None
    top = rows[0] if options.first_line else named or _first_table_row(rows)
    below = [row for row in rows if row.line > top.line]
    has_header = options.header
    if has_header is None:
        has_header = top is named or _is_header(top, below)

    width = usual_width(below) or len(top.cells)
    if top.cells[0] == "#" and len(top.cells) == width + 1:  # as numpy.savetxt writes a header
        top = Row(top.line, top.cells[1:])
    # Some programs end the header, or only the data, with a separator.
    is_ragged = any(top.cells[width:]) or any(any(row.cells[len(top.cells) :]) for row in below)
    if is_ragged or len(options.names) == len(top.cells):
        width = len(top.cells)
    cells = (top.cells if has_header else []) + [""] * width
    names = name_columns(cells[:width], options, f"{name}, line {top.line}")
    return Layout(
        names,
        top.line if has_header else None,
        below if has_header else [top, *below],
        sum(row.line < top.line for row in rows),
    )


def _values(row: Row) -> int:
    return sum(bool(_VALUE.fullmatch(cell)) for cell in row.cells)


def _is_data_above(named: Row, rows: list[Row]) -> bool:
    """Whether the name was only a value, in a row of data below the start of the table."""
    above = (row for row in rows if row.line < named.line)
    return _values(named) > 0 and any(r.filled + bool(_values(r)) >= named.filled for r in above)


def _first_table_row(rows: list[Row]) -> Row:
    width, fullest = usual_width(rows), max(row.filled for row in rows)
    for index, row in enumerate(rows):
        if abs(len(row.cells) - width) <= 1 and 2 * row.filled > min(fullest, width):
            return row
        # A sparse first row of data is no title.
        if len(row.cells) == width and not _is_header(row, rows[index + 1 :]):
            return row
    return rows[0]


def _is_header(top: Row, below: list[Row]) -> bool:
    """A header has a word above a column of numbers, or no numbers at all."""
    for index, cell in enumerate(top.cells):
        if cell not in MISSING and not _VALUE.fullmatch(cell):
            column = [row.cells[index] for row in below if index < len(row.cells)]
            column = [cell for cell in column if cell not in MISSING]
            if 2 * sum(bool(_VALUE.fullmatch(cell)) for cell in column) > len(column):
                return True
    return not _values(top)
