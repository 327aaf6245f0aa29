"""Deciding what a column holds and how it is written, from all of its values."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl
from msgspec import Struct

from lossopt.data.cells import UNIT, missing_numbers, parse_dates, parse_numbers
from lossopt.data.options import ReadOptions, setting
from lossopt.data.source import POSITION, Source
from lossopt.errors import InputError

Kind = Literal["number", "category", "date"]
SAMPLE_VALUES = 10_000
_STYLES = {"number": (".", ","), "date": ("day-first", "month-first")}
_TEXT = pl.col("text")


class Spelling(Struct, frozen=True, omit_defaults=True):
    """How a column is written. `style` is its decimal mark or date order, if it shows one."""

    kind: Kind
    style: str | None = None
    unit: str = ""
    separator: str | None = None
    """That of its file. A file with another one may well have another decimal mark."""

    def parse(self, text: pl.Expr, style: str | None = None) -> pl.Expr:
        style = style or self.style or _STYLES[self.kind][0]
        if self.kind == "date":
            return parse_dates(text, style)
        return parse_numbers(text, style, self.unit)


@dataclass
class _Trial:
    """A text column read in both styles: the first cell that each fails on, or they differ on."""

    spelling: Spelling
    failures: dict[str, tuple[int, str]]
    stray: tuple[int, str] | None = None
    doubt: tuple[int, str] | None = None
    largest_plain: float | None = None
    """The size of the largest number that both styles read alike."""

    @property
    def proved(self) -> str | None:
        fitting = [style for style in _STYLES[self.spelling.kind] if style not in self.failures]
        return fitting[0] if len(fitting) == 1 else None


def sample_values(source: Source, name: str) -> pl.Series:
    """The column's first values that are not missing, however the table is divided."""
    found = []
    for piece in source.pieces:
        found.append(piece.first_values(name, SAMPLE_VALUES))
        if sum(map(len, found)) >= SAMPLE_VALUES:
            break
    return pl.concat(found).head(SAMPLE_VALUES)


def guess_kind(sample: pl.Series) -> Kind | None:
    """What most values look like. None for a type, such as lists, that no model can use."""
    if sample.dtype.is_numeric():
        return "number"
    if sample.dtype == pl.Datetime:
        return "date"
    if sample.dtype != pl.String:
        return "category" if sample.dtype in (pl.Boolean, pl.Categorical) else None
    counts = sample.rename("text").value_counts()
    if not counts["text"].str.contains(r"\d").any() or is_padded_code(counts["text"]):
        return "category"
    if _only_resembles_months(sample):
        return "category"
    for spelling in (Spelling("number", unit=_usual_unit(sample)), Spelling("date")):
        readings = [spelling.parse(_TEXT, style).is_not_null() for style in _STYLES[spelling.kind]]
        fitting = counts.filter(pl.any_horizontal(readings))
        # By distinct values too: a column that is mostly "unknown" still holds numbers.
        if 2 * fitting["count"].sum() >= len(sample) or 2 * len(fitting) > len(counts):
            return spelling.kind
    return "category"


def _only_resembles_months(sample: pl.Series) -> bool:
    """Seasons such as 2010/11, and days such as Jan-22 whose number changes more than the month."""
    if not re.fullmatch(pattern := r"^(\d{4}|[A-Za-z]{3,9})[-/](\d\d)$", sample[0]):
        return False
    left, right = sample.str.extract_groups(pattern).struct.unnest()
    if (years := left.cast(pl.Int64, strict=False)).has_nulls():
        return len(left.rle()) <= len(right.rle())
    return bool(((years + 1) % 100 == right.cast(pl.Int64)).all())


def is_padded_code(sample: pl.Series) -> bool:
    """Whether zeros pad the values to one width, as in 001, 02134 or 0100 UTC."""
    if sample.dtype != pl.String or not sample.str.contains(r"^0\d\d+( \w+)?$").any():
        return False
    return sample.str.extract(r"^(\d+)").str.len_chars().drop_nulls().n_unique() == 1


def _usual_unit(sample: pl.Series) -> str:
    found = sample.str.extract_groups(UNIT).struct.unnest().select(pl.coalesce(pl.all()))
    units = found.to_series().drop_nulls()
    unit = str(units.mode().min() or "")
    # One "12 approx" among plain numbers is stray text, not a unit.
    is_word = unit[-1:].isalpha()
    return "" if is_word and 2 * (units == unit).sum() <= len(sample) else unit


def find_spellings(
    source: Source,
    kinds: Mapping[str, Kind],
    options: ReadOptions,
    trained: Mapping[str, Spelling] | None = None,
) -> dict[str, Spelling]:
    """Check every value against its column's kind, and settle or refuse each ambiguity.

    `trained` holds what an earlier file proved, when this one has to match it.
    """
    schema, separator = source.schema, source.reading.get("separator")
    alike = {
        name: old
        for name, old in (trained or {}).items()
        if old.kind == "date" or old.separator == separator
    }
    spellings, trials = {}, {}
    for name, kind in kinds.items():
        if kind != "category" and schema[name] == pl.String:
            unit = _usual_unit(sample_values(source, name)) if kind == "number" else ""
            trials[name] = _try_styles(source, name, Spelling(kind, unit=unit))
            _refuse_misfits(source, name, trials[name], fixed=trained is not None)
        else:
            _refuse_wrong_type(source, name, kind, schema[name])
            shows_point = kind == "number" and schema[name].is_float()
            is_text = source.reading["format"] == "text"
            spellings[name] = Spelling(
                kind, "." if shows_point and is_text else None, "", separator
            )

    proved = {t.proved for t in trials.values()} | {s.style for s in spellings.values()}
    if source.reading["format"] == "text" and any(dtype.is_float() for dtype in schema.values()):
        proved.add(".")
    for name, trial in trials.items():
        style = trial.proved
        if style is None and trial.doubt:
            style = _settle(source, name, trial, proved, options, alike)
        spellings[name] = Spelling(trial.spelling.kind, style, trial.spelling.unit, separator)
    return {name: spellings[name] for name in kinds}


def _distinct_cells(source: Source, name: str) -> Iterator[pl.DataFrame]:
    for cells in source.each(pl.col(name).alias("text"), pl.col(POSITION)):
        yield cells.drop_nulls().unique("text", keep="first", maintain_order=True)


def _try_styles(source: Source, name: str, spelling: Spelling) -> _Trial:
    styles = _STYLES[spelling.kind]
    trial = _Trial(spelling, {})
    one, other = pl.col("one"), pl.col("other")
    for cells in _distinct_cells(source, name):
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


def _first(cells: pl.DataFrame, condition: pl.Expr) -> Any:
    found = cells.filter(condition)
    return found.select(POSITION, "text").row(0) if len(found) else None


def _refuse_misfits(source: Source, name: str, trial: _Trial, fixed: bool) -> None:
    kind = trial.spelling.kind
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


def _refuse_wrong_type(source: Source, name: str, kind: Kind, dtype: pl.DataType) -> None:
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
    shown = proved.intersection(_STYLES[kind])
    earlier = trained[name].style if name in trained else None
    if earlier and (kind == "date" or not shown or earlier in shown):
        return earlier
    shown = shown or {spelling.style for spelling in trained.values()} & set(_STYLES[kind])
    unit, plain = trial.spelling.unit, trial.largest_plain
    if kind == "number" and "." in text:
        # Points are decimal unless something hints at the continental style: semicolons, money,
        # or 568 beside 1.144. Even then, a column with three digits after every point may have
        # come from another program.
        hinted = source.reading.get("separator") == ";" or unit == "€" or 100 <= (plain or 0) < 1000
        if "," not in shown and (shown or not hinted):
            return "."
        if plain is None:
            shown = set()
    elif unit in ("$", "£", "¥", "₹") and not shown:
        return "."
    if len(shown) == 1:
        return str(shown.pop())

    cell = pl.DataFrame({"text": [text]})
    values = [cell.select(trial.spelling.parse(_TEXT, style)).item() for style in _STYLES[kind]]
    one, other = (f"{v:.15g}" if kind == "number" else f"{v.day} {v:%B %Y}" for v in values)
    raise InputError(
        f"{source.locate(position, name)}: {text!r} can be read two ways. Set {setting(key)} to "
        f"{_STYLES[kind][0]!r} for {one}, or to {_STYLES[kind][1]!r} for {other}"
    )


def with_types(source: Source, spellings: Mapping[str, Spelling], options: ReadOptions) -> Source:
    """Make numbers Float64, dates Datetime and categories String."""
    schema, markers = source.schema, missing_numbers(options)
    types = {"number": pl.Float64(), "date": pl.Datetime("us"), "category": pl.String()}
    typed = []
    for name, spelling in spellings.items():
        values = pl.col(name)
        if spelling.kind != "category" and schema[name] == pl.String:
            values = spelling.parse(values)
            if spelling.kind == "number" and markers:
                values = pl.when(~values.is_in(markers)).then(values)
        elif spelling.kind == "category" and schema[name].is_float():
            values = values.cast(pl.String).str.strip_suffix(".0")
        typed.append(values.cast(types[spelling.kind]).alias(name))
    return source.then(typed)


def refuse_infinities(source: Source, spellings: Mapping[str, Spelling]) -> None:
    numbers = [name for name, spelling in spellings.items() if spelling.kind == "number"]
    for frame in source.each(pl.col(POSITION), *map(pl.col, numbers)):
        for name in numbers:
            if (infinite := frame[name].is_infinite()).any():
                raise InputError(
                    f"{source.locate(frame[POSITION].filter(infinite)[0], name)}: an infinite "
                    f"value. To treat it as missing, add inf or -inf to {setting('missing')}"
                )
