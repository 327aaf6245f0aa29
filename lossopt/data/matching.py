"""Reading a second table, of test rows or rows to predict, as the first one was read."""

import os
from collections.abc import Mapping
from typing import Any

import polars as pl
from msgspec.structs import replace

from lossopt.data.columns import Spelling, find_spellings, sample_values, with_types
from lossopt.data.files import read_path
from lossopt.data.frames import read_frame
from lossopt.data.names import find_column
from lossopt.data.options import ReadOptions
from lossopt.data.source import Source
from lossopt.errors import InputError


def open_table(path_or_frame: Any, options: ReadOptions, expected: list[str]) -> Source:
    if isinstance(path_or_frame, str | os.PathLike):
        return read_path(os.fspath(path_or_frame), options, expected).tidied(options)
    return read_frame(path_or_frame, options).tidied(options)


def open_like(path_or_frame: Any, trained: Mapping[str, Spelling], options: ReadOptions) -> Source:
    """Open a table that must hold the trained columns, and give them their trained names."""
    if options.decimal is None and any(spelling.style == "," for spelling in trained.values()):
        options = replace(options, decimal=",")  # keeps 1.234 as text until it is settled
    source = open_table(path_or_frame, options, list(trained))
    names = list(source.schema)
    where = f"{source.name} lacks a column of the training data"
    found = {name: find_column(name, names, where) for name in trained}
    if len(set(found.values())) < len(found):
        raise InputError(f"{where}: some of its names differ only in case")
    return source.then([pl.col(own).alias(name) for name, own in found.items() if own != name])


def typed_like(source: Source, trained: Mapping[str, Spelling], options: ReadOptions) -> Source:
    kinds = {name: spelling.kind for name, spelling in trained.items()}
    spellings = find_spellings(source, kinds, options, trained)
    for name, spelling in spellings.items():
        old, new = trained[name].unit, spelling.unit
        # A unit may be left off, except a percent sign: 0.5 would then have two meanings.
        changed = old != new and ((old and new) or "%" in (old, new) or new.isalpha())
        if changed and len(sample_values(source, name)):
            raise InputError(
                f"{source.name}: column {name!r} is written with {_unit(new)}, but in the "
                f"training data with {_unit(old)}"
            )
    return with_types(source, spellings, options)


def _unit(unit: str) -> str:
    return repr(unit) if unit else "no unit"
