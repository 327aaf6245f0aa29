"""Reading a second table, of test rows or rows to predict, as the first one was read."""

import os
from collections.abc import Mapping, Sequence

import polars as pl
from msgspec.structs import replace

from lossopt.data.columns.conversion import find_spellings
from lossopt.data.columns.kinds import sample_values
from lossopt.data.columns.spelling import Spelling, with_types
from lossopt.data.files.frames import read_frame
from lossopt.data.files.names import find_column
from lossopt.data.files.paths import read_path
from lossopt.data.files.source import Source, in_utc
from lossopt.data.options import ReadOptions
from lossopt.errors import InputError


def open_like(
    path_or_frame: object,
    trained: Mapping[str, Spelling],
    options: ReadOptions,
    usual: ReadOptions | None = None,
    keep: Sequence[str] = (),
) -> Source:
    """Open a table that must hold the trained columns, and give them their trained names.

    `usual` are the training file's options, which hold here too if they suit this file.
    The columns `keep` get a copy as written.
    """
    if options.decimal is None and any(spelling.style == "," for spelling in trained.values()):
        options = replace(options, decimal=",")  # keeps 1.234 as text until it is settled
    if isinstance(path_or_frame, str | os.PathLike):
        source = read_path(path_or_frame, options, list(trained), usual)
    else:
        undated = [name for name, spelling in trained.items() if spelling.kind != "date"]
        source = read_frame(path_or_frame, options, undated=undated)
    source = source.tidied(options)
    names = list(source.schema)
    where = f"{source.name} lacks a column of the training data"
    found = {name: find_column(name, names, where) for name in trained}
    if len(set(found.values())) < len(found):
        raise InputError(f"{where}: some of its names differ only in case")
    source = source.with_copies({name: find_column(name, names, source.name) for name in keep})
    words = {own for name, own in found.items() if trained[name].words}
    source = source.with_gaps(name for name in names if name not in words)
    found |= {in_utc(name): in_utc(own) for name, own in found.items() if source.has_zone(own)}
    return source.then([pl.col(own).alias(name) for name, own in found.items() if own != name])


def typed_like(
    source: Source,
    trained: Mapping[str, Spelling],
    options: ReadOptions,
    timelines: Sequence[str] = (),
) -> Source:
    kinds = {name: spelling.kind for name, spelling in trained.items()}
    spellings = find_spellings(source, kinds, options, trained)
    for name, spelling in spellings.items():
        old, new = trained[name].unit, spelling.unit
        # A unit may be left off, except a percent sign: 0.5 would then have two meanings.
        changed = old != new and ((old and new) or "%" in (old, new) or new.isalpha())
        if changed and len(sample_values(source, name)):
            old_unit, new_unit = (repr(unit) if unit else "no unit" for unit in (old, new))
            raise InputError(
                f"{source.name}: column {name!r} is written with {new_unit}, but in the "
                f"training data with {old_unit}"
            )
    return with_types(source, spellings, options, timelines)
