"""Excel workbooks."""

import io
import logging
import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import fastexcel
import polars as pl

from lossopt.data.files.layout import SAMPLE_ROWS, Row, find_layout, naming_row, usable_rows
from lossopt.data.files.names import name_key
from lossopt.data.files.source import POSITION, Piece, Places, Reading, Source, unreadable
from lossopt.data.files.workbook_limits import require_readable
from lossopt.data.options import ReadOptions, setting
from lossopt.errors import InputError, listing, unknown

# Otherwise it reports each empty column on the terminal.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())
_ERROR_CELL = re.compile(rb'( t="e"[^>/]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>)[^<]*')


def read_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Source:
    try:
        require_readable(path)
        try:
            return _read(fastexcel.read_excel(path.read_bytes()), path.name, options, expected)
        except (fastexcel.CalamineError, fastexcel.CalamineCellError):
            if not zipfile.is_zipfile(path):
                raise
        return _read(fastexcel.read_excel(_with_plain_errors(path)), path.name, options, expected)
    except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
        raise unreadable(f"{path.name} as a workbook", error) from None


def _with_plain_errors(path: Path) -> bytes:
    """The workbook with #N/A in every error cell, since fastexcel stops at #NAME? or #SPILL!."""
    with zipfile.ZipFile(path) as book, zipfile.ZipFile(copy := io.BytesIO(), "w") as mended:
        for name in book.namelist():
            mended.writestr(name, _ERROR_CELL.sub(rb"\1#N/A", book.read(name)))
    return copy.getvalue()


def _read(
    book: fastexcel.ExcelReader, file: str, options: ReadOptions, expected: Collection[str]
) -> Source:
    rows = (options.first_line or 1) + SAMPLE_ROWS
    tops = [
        book.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=rows, dtypes="string")
        for sheet in _sheets(book, file, options)
    ]
    tops.sort(key=lambda top: top.visible != "visible")
    heads = {top.name: _rows(top, options) for top in tops}
    sheet = max(heads, key=lambda s: (naming_row(heads[s], expected) is not None, bool(heads[s])))
    layout = find_layout(heads[sheet], options, expected, file)
    if not layout.body:
        raise InputError(f"{file} has a header but no rows")
    first = layout.body[0].line

    frame = book.load_sheet(
        sheet, header_row=None, skip_rows=first - 1, schema_sample_rows=None
    ).to_polars()
    if pl.String in frame.dtypes:
        numbers = book.load_sheet(sheet, header_row=None, skip_rows=first - 1, dtypes="float")
        frame = pl.DataFrame(map(_with_all_digits, frame, numbers.to_polars()))
    frame.columns = layout.names
    frame = frame.with_columns(pl.int_range(first, first + frame.height).alias(POSITION))

    notes = layout.notes
    if others := [repr(other) for other in heads if other != sheet and heads[other]]:
        notes.append(f"Read sheet {sheet!r}, not {listing(others)}; see {setting('sheet')}.")
    reading: Reading = {"format": "workbook", "sheet": sheet, "header_line": layout.header_line}
    return Source(file, [Piece(frame)], Places([file], "row"), reading, notes)


def _sheets(book: fastexcel.ExcelReader, file: str, options: ReadOptions) -> list[str]:
    sheets = book.sheet_names
    if options.sheet is None:
        return sheets
    by_number = {str(number): sheet for number, sheet in enumerate(sheets, 1)}
    choices = by_number | {name_key(sheet): sheet for sheet in sheets}
    if (key := name_key(str(options.sheet))) not in choices:
        raise InputError(f"{file}: {unknown('sheet', options.sheet, sheets)}")
    return [choices[key]]


def _rows(head: fastexcel.ExcelSheet, options: ReadOptions) -> list[Row]:
    cells = ([(cell or "").strip() for cell in row] for row in head.to_polars().iter_rows())
    return usable_rows([Row(line, row) for line, row in enumerate(cells, 1)], options)


def _with_all_digits(values: pl.Series, numbers: pl.Series) -> pl.Series:
    """In a column that also holds text, fastexcel rounds numbers to nine decimals."""
    if values.dtype != pl.String:
        return values
    rounded = (values.cast(pl.Float64, strict=False) != numbers).fill_null(False)
    return values.zip_with(~rounded, numbers.cast(pl.String))
