"""Matching the names of columns and categories as a person would."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence

from lossopt.data.options import ReadOptions, setting
from lossopt.errors import InputError, listing, unknown

MAX_COLUMNS = 20_000
NAMELESS = re.compile(r"(column_|Unnamed: |__index_level_)\d+(__)?")


def name_key(name: str) -> str:
    """What is left of a name without its case, spare spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("\0", "").casefold().split())


def _tidy(name: str) -> str:
    name = " ".join(name.replace("\0", "").split())
    # Polars would take these for patterns that select other columns.
    return f"'{name}'" if name == "*" or (name[:1], name[-1:]) == ("^", "$") else name


def find_column(name: str, columns: Collection[str], where: str) -> str:
    """The one column that `name` means. `where` starts the message if there is none."""
    name = _tidy(name)
    if name in columns:
        return name
    key = name_key(name)
    fits = [column for column in columns if name_key(column) == key]
    if len(fits) > 1:
        raise InputError(f"{where}: {name!r} could be {listing(map(repr, fits))}; spell it exactly")
    if not fits and all(NAMELESS.fullmatch(column) for column in columns):
        raise InputError(
            f"{where}: no column {name!r}. No header was found, so the columns are "
            f"{listing(columns)}; set {setting('names')}, {setting('header')} or "
            f"{setting('separator')}"
        )
    if not fits:
        raise InputError(f"{where}: {unknown('column', name, columns)}")
    return fits[0]


def name_columns(header: Sequence[str], options: ReadOptions, where: str) -> list[str]:
    """One distinct name per column, from the options, the header or else its position."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{where}: {len(header):,} columns pass the limit of {MAX_COLUMNS:,}")
    if options.names and len(options.names) != len(header):
        raise InputError(
            f"{where}: {len(header)} columns, but {setting('names')} has {len(options.names)}. "
            f"If a text file is split in the wrong places, set {setting('separator')}"
        )
    names = [
        _tidy(name) or f"column_{number}" for number, name in enumerate(options.names or header, 1)
    ]
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        places = [str(number) for number, other in enumerate(names, 1) if other == name]
        raise InputError(
            f"{where}: duplicate column name {name!r}, in columns {listing(places)}; "
            f"rename one, or name every column with {setting('names')}"
        )
    return names
