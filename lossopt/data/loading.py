"""From the `data` options to a Table: open, drop unusable rows, type the columns and check them."""

import os
from collections import Counter
from collections.abc import Sequence
from typing import get_args

import polars as pl
from msgspec.structs import replace

from lossopt.data.bundled import DATASETS, load_dataset
from lossopt.data.columns.conversion import find_spellings, refuse_infinities
from lossopt.data.columns.dates import parse_dates
from lossopt.data.columns.kinds import SAMPLE_VALUES, holds_words, sample_values
from lossopt.data.columns.matching import open_like, typed_like
from lossopt.data.columns.roles import Roles, assign_roles, check_exposure, check_weights
from lossopt.data.columns.spelling import Spelling, with_types
from lossopt.data.columns.totals import find_totals
from lossopt.data.files.frames import read_frame
from lossopt.data.files.names import find_column
from lossopt.data.files.paths import read_path
from lossopt.data.files.source import (
    POSITION,
    ROW,
    Piece,
    Source,
    as_written,
    in_utc,
)
from lossopt.data.interactions import interaction_pairs
from lossopt.data.options import DataOptions, DateOrder, setting
from lossopt.data.review import review_categories, spelling_notes
from lossopt.data.synthetic import generate
from lossopt.data.table import SEGMENT, SEGMENT_SPELLING, Part, Table
from lossopt.errors import InputError


def load_table(
    options: DataOptions,
    seed: int,
    frame: object = None,
    keep: Sequence[str] = (),
    of_predictions: bool = False,
) -> Table:
    """Read the table that `options` name, or `frame`. `keep` are columns needed for a split.

    In a table `of_predictions`, these stand in for the features, and are numbers.
    """
    source, wanted, truth = _open(options, seed, frame)
    target = find_column(wanted, source.schema, f"{source.name}, {setting('target')}")
    carried, by = _carried(source, options, target)
    source = _with_segments(source.numbered().with_copies({name: name for name in carried}), by)
    dropped: Counter[str] = Counter()
    source = _with_target(source.with_gaps([target]), target, dropped)
    source = _without_totals(source, target, options, dropped)
    roles = assign_roles(source, options, target, keep, of_predictions)
    source = source.with_gaps(
        name
        for name, kind in roles.kinds.items()
        if name != target and not (kind == "category" and holds_words(sample_values(source, name)))
    )
    spellings = find_spellings(source, roles.kinds, options)
    timelines = tuple(name for name, kind in roles.kept.items() if kind == "date")
    sources = [with_types(source, spellings, options, timelines)]
    review_categories(sources[0], roles, options)
    interaction_pairs(options.interactions, roles.features, roles.left_out)
    spellings = {name: spellings[name] for name in roles.kinds}
    if options.test_path is not None:
        test = _read_test_file(options, spellings, target, dropped, carried, by)
        sources.append(typed_like(test, spellings, options, timelines))
    if options.missing:
        # A marker such as -200 is recognised in "-200,0" only once that is a number.
        sources = [_with_target(each, target, dropped) for each in sources]
    for each in sources:
        refuse_infinities(each, spellings)
        check_weights(each, roles.weight)
        check_exposure(each, roles.exposure, roles.weight)
    if not of_predictions:
        _check_target_varies(sources[0], target)

    hidden = [POSITION, ROW, *map(in_utc, timelines), *map(as_written, carried)]
    parts = _parts(sources, tuple(spellings), [*hidden, SEGMENT] if by else hidden)
    return Table(
        name=source.name,
        target=target,
        weight=roles.weight,
        features=roles.features,
        spellings=spellings,
        rows=parts[-1].start + parts[-1].rows,
        test_rows=sum(each.total(pl.len()) for each in sources[1:]),
        dropped={reason: count for reason, count in dropped.items() if count},
        left_out=roles.left_out,
        notes=[*source.notes, *roles.notes, *spelling_notes(spellings)],
        reading={**source.reading, **_styles(spellings), "streamed": len(source.pieces) > 1},
        truth=truth,
        parts=parts,
        sorted_dates=_sorted_dates(source, roles),
        places=[each.locate for each in sources],
        timelines=timelines,
        exposure=roles.exposure,
        carried=carried,
        by=by,
    )


def _open(
    options: DataOptions, seed: int, frame: object
) -> tuple[Source, str, dict[str, float] | None]:
    target, truth, name = options.target, None, None
    if frame is None and options.synthetic is not None:
        frame, truth = generate(options.synthetic, seed)
        target, name = target or "y", f"synthetic {options.synthetic.kind}"
    elif frame is None and options.dataset is not None:
        frame = load_dataset(options.dataset)
        target, name = target or DATASETS[options.dataset].target, options.dataset
    elif frame is None and options.path is None:
        raise InputError("data needs one of path, dataset or synthetic; or from Python, table=")
    if target is None:
        raise InputError(f"name the column to predict with {setting('target')}")
    given = options.path if frame is None else frame
    if isinstance(given, str | os.PathLike):
        source = read_path(given, options, [target])
    else:
        source = read_frame(given, options, name)
    return source.tidied(options), target, truth


def _carried(
    source: Source, options: DataOptions, target: str
) -> tuple[tuple[str, ...], str | None]:
    """The columns to copy beside the held-out predictions, and among them that of the segments."""

    def found(name: str, key: str) -> str:
        return find_column(name, source.schema, f"{source.name}, {setting(key)}")

    names = [found(name, "keep") for name in options.keep]
    if options.by is None:
        return tuple(dict.fromkeys(names)), None
    by = found(options.by, "by")
    amounts = {"weight": options.weight, "exposure": options.exposure}
    if by in (target, *(found(name, key) for key, name in amounts.items() if name is not None)):
        raise InputError(f"{setting('by')} cannot be the target, the weight or the exposure")
    return tuple(dict.fromkeys([*names, by])), by


def _with_segments(source: Source, by: str | None) -> Source:
    if by is None:
        return source
    return source.then(
        [
            SEGMENT_SPELLING.values(source, find_column(by, source.schema, source.name)).alias(
                SEGMENT
            )
        ]
    )


def _read_test_file(
    options: DataOptions,
    spellings: dict[str, Spelling],
    target: str,
    dropped: Counter[str],
    carried: Sequence[str],
    by: str | None,
) -> Source:
    # Line numbers and the sheet describe the training file only.
    options = replace(options, first_line=None, skip_lines=(), sheet=None)
    source = open_like(options.test_path, spellings, options, keep=carried).numbered()
    source = _with_segments(source, by)
    return _without_totals(_with_target(source, target, dropped), target, options, dropped)


def _with_target(source: Source, target: str, dropped: Counter[str]) -> Source:
    rows = source.total(pl.len())
    if not rows:
        raise InputError(f"{source.name} has a header but no rows")
    lacking = source.total(pl.col(target).null_count())
    if lacking == rows:
        raise InputError(f"{source.name}: the target {target!r} is missing in every row")
    if not lacking:
        return source
    is_empty = pl.all_horizontal(pl.col(name).is_null() for name in source.schema)
    empty = source.total(is_empty.sum())
    dropped.update({"empty": empty, "no target": lacking - empty})
    return source.then(pl.col(target).is_not_null())


def _without_totals(
    source: Source, target: str, options: DataOptions, dropped: Counter[str]
) -> Source:
    while options.totals != "keep" and (found := find_totals(source, target)):
        if options.totals == "error" or source.total(pl.len()) == 1:
            raise InputError(
                f"{source.locate(found[0])}: this looks like a totals row. Set "
                f"{setting('totals')} to drop, or to keep if it is an observation"
            )
        dropped["totals"] += len(found)
        source = source.then(~pl.col(POSITION).is_in(found))
    return source


def _check_target_varies(source: Source, target: str) -> None:
    ends = source.gather(pl.col(target).min().alias("low"), pl.col(target).max().alias("high"))
    low, high = ends.select(pl.col("low").min(), pl.col("high").max()).row(0)
    if low == high:
        raise InputError(
            f"{source.name}: the target {target!r} is constant ({low:g} in every row), so there "
            f"is nothing to predict; check {setting('target')}"
        )


def _parts(sources: list[Source], columns: tuple[str, ...], hidden: Sequence[str]) -> list[Part]:
    pieces = [piece for source in sources for piece in source.pieces]
    if all(isinstance(piece.stored, pl.DataFrame) for piece in pieces):
        wanted = [pl.col(name) for name in (*columns, *hidden)]
        pieces = [
            Piece(pl.concat([each.select(*wanted) for each in pieces], how="vertical_relaxed"))
        ]
    parts, start = [], 0
    for piece in pieces:
        if rows := piece.select(pl.len()).item():
            parts.append(Part(start, rows, columns, piece))
            start += rows
    return parts


def _sorted_dates(source: Source, roles: Roles) -> dict[str, bool]:
    """The date columns, used or not, that run one way through the first rows."""
    found = {}
    for name in [*(n for n, kind in roles.kinds.items() if kind == "date"), *roles.other_dates]:
        times = pl.col(in_utc(name) if source.has_zone(name) else name)
        changes = times.drop_nulls().rle().struct.field("value").head(SAMPLE_VALUES)
        first = source.pieces[0].select(changes)
        readings = [pl.first()]
        if source.schema[name] == pl.String:
            readings = [parse_dates(pl.first(), order, utc=True) for order in get_args(DateOrder)]
            readings.append(pl.first().cast(pl.Float64, strict=False))
        for reading in readings:
            dates = first.select(reading).to_series().drop_nulls()
            if dates.n_unique() > 2 and (dates.is_sorted() or dates.is_sorted(descending=True)):
                found[name] = dates.is_sorted()
                break
    return found


def _styles(spellings: dict[str, Spelling]) -> dict[str, str]:
    styles = {}
    for key, kind in (("decimal", "number"), ("date_order", "date")):
        if shown := {s.style for s in spellings.values() if s.kind == kind and s.style}:
            styles[key] = shown.pop() if len(shown) == 1 else "by column"
    return styles
