"""Saying what became of each column that is not used just as it was written."""

from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from lossopt.data.columns.kinds import fits, usual_unit
from lossopt.data.columns.roles import Roles
from lossopt.data.columns.spelling import ColumnKind, Spelling
from lossopt.data.files.names import name_key
from lossopt.data.files.source import Source
from lossopt.data.options import DataOptions, setting
from lossopt.data.stats import combine, summarise
from lossopt.data.terms import OTHER_LEVEL, learn_levels, level_key, level_limits

_NUMBERINGS = {"serial": "a spreadsheet's serial numbers", "yyyymmdd": "year, month and day"}


def review_categories(source: Source, roles: Roles, options: DataOptions) -> None:
    """Leave out the categories that give no term, and note levels that are pooled or merged."""
    kinds: dict[str, ColumnKind] = {
        name: kind for name, kind in roles.features.items() if kind == "category"
    }
    frames = source.each(*map(pl.col, kinds)) if kinds else ()
    seen = combine((summarise(frame, kinds) for frame in frames), kinds)
    limits = level_limits(roles.features, seen, options.polynomial)
    for name, stats in seen.items():
        counts = stats.counts["level"]
        keys = learn_levels(name, counts, stats.missing, limits[name]).keys
        if keys == [OTHER_LEVEL]:
            roles.leave_out(name, "a category with one row in every level")
        elif len(keys) == 1:
            roles.leave_out(name, "a constant")
        else:
            roles.notes += _level_notes(name, counts, keys)
            if name_key(name) not in map(name_key, options.categorical):
                roles.notes += _numbers_among_words(name, counts)


def _level_notes(name: str, counts: Counter[str], keys: list[str]) -> Iterator[str]:
    spellings: dict[str, list[str]] = {}
    for level in sorted(counts):
        spellings.setdefault(level_key(level), []).append(level)
    if merged := next((levels for levels in spellings.values() if len(levels) > 1), None):
        yield (
            f"Merged the levels of {name!r} that differ only in spelling, such as "
            f"{merged[0][:60]!r} and {merged[1][:60]!r}."
        )
    if pooled := spellings.keys() - set(keys):
        rows = sum(counts[level] for key in pooled for level in spellings[key])
        why = "each has only one row" if rows == len(pooled) else "there is no room for more terms"
        yield (
            f"Pooled {len(pooled):,} of the {len(spellings):,} levels of {name!r} ({rows:,} rows) "
            f"as (other): {why}."
        )


def _numbers_among_words(name: str, counts: Counter[str]) -> Iterator[str]:
    levels = pl.Series("level", sorted(counts, key=lambda level: (-counts[level], level)))
    number = Spelling("number", unit=usual_unit(levels))
    is_number = levels.to_frame().select(fits(number, pl.col("level"))).to_series()
    numbers, words = levels.filter(is_number), levels.filter(~is_number)
    if len(numbers) and len(words):
        yield (
            f"Read {name!r} as a category, since it has words such as {words[0][:60]!r} beside "
            f"numbers such as {numbers[0][:60]}. If the words mean gaps, add them to "
            f"{setting('missing')}."
        )


def spelling_notes(spellings: Mapping[str, Spelling]) -> Iterator[str]:
    for name, spelling in spellings.items():
        if spelling.unit:
            yield f"Read {name!r} as numbers in {spelling.unit}, as written."
        elif spelling.duration == "m:ss":
            yield f"Read the times in {name!r} as seconds, with 12:30 as minutes and seconds."
        elif spelling.duration:
            yield f"Read the times in {name!r} as seconds."
        elif spelling.numbering:
            yield f"Read {name!r} as dates, written as {_NUMBERINGS[spelling.numbering]}."
