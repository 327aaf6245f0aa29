"""Deciding how each column is written, from all of its values."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl
from msgspec.structs import replace

from lossopt.data.columns.dates import divider_of, numbering_of
from lossopt.data.columns.durations import two_fields_of
from lossopt.data.columns.kinds import holds_words, sample_values, usual_unit
from lossopt.data.columns.spelling import STYLES, ColumnKind, Spelling
from lossopt.data.files.source import POSITION, Source
from lossopt.data.options import ReadOptions, setting
from lossopt.errors import InputError

_TEXT = pl.col("text")
_Cell = tuple[int, str]  # its position and its text


@dataclass
class _Trial:
    """A text column read in both styles: the first cell that each fails on, or they differ on."""

    spelling: Spelling
    failures: dict[str, _Cell] = field(default_factory=dict)
    stray: _Cell | None = None
    doubt: _Cell | None = None
    largest_plain: float | None = None
    """The size of the largest number that both styles read alike."""

    @property
    def proved(self) -> str | None:
        fitting = [style for style in STYLES[self.spelling.kind] if style not in self.failures]
        return fitting[0] if len(fitting) == 1 else None


def find_spellings(
    source: Source,
    kinds: Mapping[str, ColumnKind],
    options: ReadOptions,
    trained: Mapping[str, Spelling] | None = None,
) -> dict[str, Spelling]:
    """Check every value against its column's kind, and settle or refuse each ambiguity.

    `trained` holds what an earlier file proved, when this one has to match it.
    """
    schema, is_text = source.schema, source.reading["format"] == "text"
    spellings, trials = {}, {}
    for name, kind in kinds.items():
        spelling = _first_look(source, name, kind, trained[name] if trained else None)
        if spelling.duration or spelling.numbering:
            unread = pl.col(name).is_not_null() & spelling.values(source, name).is_null()
            strays = source.gather(pl.col(POSITION, name).filter(unread).head(1))
            trial = _Trial(spelling, stray=next(strays.cast({name: pl.String}).iter_rows(), None))
            _refuse_misfits(source, name, trial, fixed=trained is not None)
        elif kind != "category" and schema[name] == pl.String:
            trials[name] = _try_styles(source, name, spelling)
            _refuse_misfits(source, name, trials[name], fixed=trained is not None)
        else:
            _refuse_wrong_type(source, name, kind, schema[name])
            if kind == "number" and schema[name].is_float() and is_text:
                spelling = replace(spelling, style=".")
        spellings[name] = spelling

    proved = {t.proved for t in trials.values()} | {s.style for s in spellings.values()}
    if is_text and any(dtype.is_float() for dtype in schema.values()):
        proved.add(".")
    for name, trial in trials.items():
        style = trial.proved
        if style is None and trial.doubt:
            alike = {n: old for n, old in (trained or {}).items() if _alike(old, trial.spelling)}
            style = _settle(source, name, trial, proved, options, alike)
        spellings[name] = replace(trial.spelling, style=style)
    return spellings


def _first_look(source: Source, name: str, kind: ColumnKind, trained: Spelling | None) -> Spelling:
    """All of a spelling but its style, from the column's first values."""
    sample = sample_values(source, name)
    is_text = sample.dtype == pl.String
    local_clock = trained.local_clock if trained else kind == "date" or source.has_zone(name)
    spelling = Spelling(kind, separator=source.separator, local_clock=local_clock)
    if kind == "category":
        return replace(spelling, words=trained.words if trained else holds_words(sample))
    if kind == "date":
        numbering = numbering_of(name, sample)
        if trained and sample.dtype.is_numeric():
            numbering = numbering or trained.numbering
        return replace(spelling, divider=divider_of(sample) if is_text else "", numbering=numbering)
    duration = two_fields_of(sample)
    if trained and duration and sample.dtype != pl.Duration:
        duration = trained.duration
    unit = usual_unit(sample) if is_text and not duration else ""
    return replace(spelling, unit=unit, duration=duration)


def _alike(trained: Spelling, new: Spelling) -> bool:
    """Whether what training proved about one column says anything about another."""
    if new.kind == "date":
        return trained.divider in (None, new.divider)
    return trained.separator == new.separator


def _try_styles(source: Source, name: str, spelling: Spelling) -> _Trial:
    styles = STYLES[spelling.kind]
    trial = _Trial(spelling)
    one, other = pl.col("one"), pl.col("other")
    for cells in source.each(pl.col(name).alias("text"), pl.col(POSITION)):
        cells = cells.drop_nulls().unique("text", keep="first", maintain_order=True)
        cells = cells.with_columns(
            one=spelling.parse(_TEXT, styles[0]), other=spelling.parse(_TEXT, styles[1])
        )
        for style, values in zip(styles, (one, other), strict=True):
            if failure := _first(cells, values.is_null()):
                trial.failures.setdefault(style, failure)
        trial.stray = trial.stray or _first(cells, one.is_null() & other.is_null())
        trial.doubt = trial.doubt or _first(cells, one != other)
        if spelling.kind == "number" and len(plain := cells.filter(one == other)):
            largest = plain.select(one.abs().max()).item()
            trial.largest_plain = max(largest, trial.largest_plain or 0.0)
    return trial


def _first(cells: pl.DataFrame, condition: pl.Expr) -> _Cell | None:
    return next(cells.filter(condition).select(POSITION, "text").head(1).iter_rows(), None)


def _refuse_misfits(source: Source, name: str, trial: _Trial, fixed: bool) -> None:
    kind = "time" if trial.spelling.duration else trial.spelling.kind
    if trial.stray:
        position, text = trial.stray
        choices = f"leave the line out with {setting('skip_lines')}"
        if not fixed:
            choices += f". A feature can also go in {setting('categorical')} or {setting('ignore')}"
        raise InputError(
            f"{source.locate(position, name)}: {text[:60]!r} is not a {kind}, as this column "
            f"must be. If it means a missing value, add it to {setting('missing')}; or {choices}"
        )
    if len(trial.failures) == 2:
        (_, early), (position, late) = sorted(trial.failures.values())
        raise InputError(
            f"{source.locate(position, name)}: {late!r} is not written the same way as "
            f"{early!r} above it; write every {kind} in the column one way"
        )


def _refuse_wrong_type(source: Source, name: str, kind: ColumnKind, dtype: pl.DataType) -> None:
    fits = {
        "number": dtype.is_numeric() or dtype == pl.Boolean,
        "date": dtype == pl.Datetime,
        "category": not (dtype.is_nested() or dtype in (pl.Binary, pl.Object)),
    }
    if not fits[kind] and len(sample_values(source, name)):
        held = "numbers" if dtype.is_numeric() else f"values of type {dtype.base_type()}"
        raise InputError(f"{source.name}: column {name!r} holds {held}, but must be a {kind}")


def _settle(
    source: Source,
    name: str,
    trial: _Trial,
    proved: set[str | None],
    options: ReadOptions,
    trained: Mapping[str, Spelling],
) -> str:
    """Choose the style of a column that both styles fit, with different results."""
    assert trial.doubt
    kind, (position, text) = trial.spelling.kind, trial.doubt
    key = "decimal" if kind == "number" else "date_order"
    if chosen := getattr(options, key):
        return chosen
    shown = proved.intersection(STYLES[kind])
    earlier = trained[name].style if name in trained else None
    if earlier and (kind == "date" or not shown or earlier in shown):
        return earlier
    shown = shown or {spelling.style for spelling in trained.values()} & set(STYLES[kind])
    unit, plain = trial.spelling.unit, trial.largest_plain
    if kind == "number" and "." in text:
        # Points are decimal unless something hints at the continental style: semicolons, money,
        # or 568 beside 1.144. Even then, a column with three digits after every point may have
        # come from another program.
        hinted = source.separator == ";" or unit == "€" or 100 <= (plain or 0) < 1000
        if "," not in shown and (shown or not hinted):
            return "."
        if plain is None:
            shown = set()
    elif unit in ("$", "£", "¥", "₹") and not shown:
        return "."
    if len(shown) == 1:
        return str(shown.pop())

    cell = pl.DataFrame({"text": [text]})
    values = [cell.select(trial.spelling.parse(_TEXT, style)).item() for style in STYLES[kind]]
    one, other = (f"{v:.15g}" if kind == "number" else f"{v.day} {v:%B %Y}" for v in values)
    raise InputError(
        f"{source.locate(position, name)}: {text!r} can be read two ways. Set {setting(key)} to "
        f"{STYLES[kind][0]!r} for {one}, or to {STYLES[kind][1]!r} for {other}"
    )


def refuse_infinities(source: Source, spellings: Mapping[str, Spelling]) -> None:
    numbers = [name for name, spelling in spellings.items() if spelling.kind == "number"]
    for frame in source.each(pl.col(POSITION), *map(pl.col, numbers)):
        # A finite sum clears a column, and is quicker than a look at each value.
        for name in (total.name for total in frame.sum() if not total.is_finite().all()):
            if (infinite := frame[name].is_infinite()).any():
                raise InputError(
                    f"{source.locate(frame[POSITION].filter(infinite)[0], name)}: an infinite "
                    f"value. To treat it as missing, add inf or -inf to {setting('missing')}"
                )
