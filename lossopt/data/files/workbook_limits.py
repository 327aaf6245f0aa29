"""Refusing a workbook that the reader, which holds a full rectangle of cells, would die on."""

import functools
import re
import zipfile
from pathlib import Path

from lossopt.errors import InputError

MOST_EMPTY_CELLS = 20_000_000
_EXTENT = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)><(?:v|is|f)')


def require_readable(path: Path) -> None:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if not any(name.startswith(("xl/", "content.xml")) for name in names):
            raise InputError(f"{path.name} is a zip archive and no workbook; unpack it first")
        for name in (name for name in names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)):
            with archive.open(name) as sheet:
                extent = _EXTENT.search(sheet.read(4096))
                if not extent or _number(extent[1]) * int(extent[2]) <= MOST_EMPTY_CELLS:
                    continue
                # The declared extent also counts cells that are only formatted.
                sheet.seek(0)
                filled, right, bottom = 0, b"A", 1
                while cells := sheet.read(1 << 24):
                    for column, row in _FILLED.findall(cells):
                        filled, right = filled + 1, max(right, column, key=_number)
                        bottom = max(bottom, int(row))
            if _number(right) * bottom > 10 * filled + MOST_EMPTY_CELLS:
                raise InputError(
                    f"{path.name}: a sheet is nearly empty but reaches column {right.decode()} and "
                    f"row {bottom:,}. Delete the stray cells outside the table, or save it as CSV"
                )


@functools.cache
def _number(column: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(column)))
