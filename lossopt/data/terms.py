"""The ways in which one source column becomes columns of a design matrix."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl
from msgspec import Struct

from lossopt.data.columns.spelling import ColumnKind
from lossopt.data.files.names import name_key
from lossopt.data.files.source import MISSING
from lossopt.data.stats import ColumnStats, TableStats, as_numbers, calendar_field
from lossopt.design.matrix import MOST_DENSE_TERMS
from lossopt.errors import InputError
from lossopt.support.arrays import Floats, Integers

MANY_LEVELS = 100
MAX_LEVELS = 100_000
_DATE_TERMS = 42  # a trend, its gaps, and every month, weekday and hour but the first
DAYS_A_YEAR = 365.25
# Keys come from `level_key` and have no capitals, so no real level can take these.
MISSING_LEVEL, OTHER_LEVEL = "Missing", "Other"
# A calendar effect can be told from the trend once its cycle has come round twice.
_DAYS_NEEDED = {"month": 700, "weekday": 13, "hour": 1.9}
_MONTH_ENDS = 4  # the 28th to the 31st
# Of float64's 16. A solver that forms X'X loses twice as many as the powers do.
_DIGITS_TO_SPARE = 5
_WHOLE_NUMBER = re.compile(r"0*(\d+)(?:\.0+|,00?)?|(-\d+)(?:\.0+|,00?)")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d{1,2}")


def level_key(level: str) -> str:
    """The same text for every spelling of one category: 7, 07 and 7.0, or Red and RED."""
    key = name_key(level)
    if whole := _WHOLE_NUMBER.fullmatch(key):
        return whole[1] or whole[2]
    return key.replace(",", ".") if _DECIMAL_COMMA.fullmatch(key) else key


class Number(Struct, frozen=True, tag="number"):
    """A number and its powers, or a date as years since the first. A gap gets the mean."""

    source: str
    mean: float
    low: float
    high: float
    degree: int = 1
    indicator: bool = False
    is_date: bool = False
    centre: float = 0.0
    """Taken from the number before it is raised to a power."""

    @property
    def width(self) -> int:
        return self.degree + self.indicator

    def labels(self) -> list[str]:
        name = f"{self.source} (years)" if self.is_date else self.source
        base = f"({name}{-self.centre:+.15g})" if self.centre else name
        powers = [f"{base}^{power}" for power in range(2, self.degree + 1)]
        indicators = [f"{self.source} is missing"] if self.indicator else []
        return [name, *powers, *indicators]

    def fill(self, out: Floats, column: pl.Series) -> None:
        values = as_numbers(column).to_numpy()
        gaps = np.isnan(values)
        if gaps.any():
            values = np.where(gaps, self.mean, values)
        out[:, 0] = (values - self.low) / DAYS_A_YEAR if self.is_date else values
        for power in range(2, self.degree + 1):
            out[:, power - 1] = (values - self.centre) ** power
        if self.indicator:
            out[:, -1] = gaps

    def audit(self, values: pl.Series) -> list[str]:
        numbers, reach = as_numbers(values), self.high - self.low
        far = int(((numbers < self.low - reach) | (numbers > self.high + reach)).sum())
        span = "" if self.is_date else f", {self.low:g} to {self.high:g}"
        return _findings(
            self.source,
            (values.null_count(), "missing, and given the training mean"),
            (far, f"far outside the training range{span}"),
        )


class Levels(Struct, frozen=True, tag="levels"):
    """A category, or a calendar field of a date. The first level is the reference."""

    source: str
    keys: list[str]
    names: list[str]
    shares: list[float]
    calendar: str | None = None

    def __post_init__(self) -> None:
        if not 0 < len(self.keys) == len(self.names) == len(self.shares):
            raise ValueError("keys, names and shares must have one entry for each level")
        if self.calendar is not None and self.calendar not in _DAYS_NEEDED:
            raise ValueError(f"unknown calendar field {self.calendar!r}")

    @property
    def width(self) -> int:
        return len(self.keys) - 1

    def labels(self) -> list[str]:
        name = f"{self.source} {self.calendar}" if self.calendar else self.source
        return [f"{name}={level}" for level in self.names[1:]]

    def codes(self, values: pl.Series) -> Integers:
        """Each row's level by number; one past the last for a level that training never saw."""
        values = calendar_field(values, self.calendar) if self.calendar else values.cast(pl.String)
        codes = {key: code for code, key in enumerate(self.keys)}
        unseen = codes.get(OTHER_LEVEL, len(codes))
        spelt = values.drop_nulls().unique().to_list()
        as_trained = {name: codes[key] for name, key in self._spelt_levels()}
        found = [as_trained.get(level) or codes.get(level_key(level), unseen) for level in spelt]
        lookup = np.array([*found, codes.get(MISSING_LEVEL, len(codes))])
        indices = values.cast(pl.Enum(spelt)).to_physical().cast(pl.Int32).fill_null(len(spelt))
        return lookup[indices.to_numpy()]

    def _spelt_levels(self) -> Iterator[tuple[str, str]]:
        """The names and keys of the levels that the data itself named."""
        pairs = zip(self.names, self.keys, strict=True)
        return (pair for pair in pairs if pair[1] not in (MISSING_LEVEL, OTHER_LEVEL))

    def fill(self, out: Floats, column: pl.Series) -> None:
        codes = self.codes(column)
        unseen = codes == len(self.keys)
        np.equal(codes[:, None], np.arange(1, len(self.keys)), out=out)
        out[np.flatnonzero(unseen)] = self.shares[1:]

    def audit(self, values: pl.Series) -> list[str]:
        if self.calendar:
            return []
        known, present = set(self.keys), values.drop_nulls().cast(pl.String)
        levels = present.unique().to_list()
        unseen = sorted(level for level in levels if level_key(level) not in known)
        if levels and all(map(_is_number, levels)) and not any(map(_is_number, known)):
            raise InputError(
                f"column {self.source!r} holds numbers, but in the training data it held "
                f"categories such as {self.names[0][:60]!r}"
            )
        effect = "the effect of the rare levels" if OTHER_LEVEL in known else "the average effect"
        strange = "a rare or unseen" if OTHER_LEVEL in known else "an unseen"
        example = repr(unseen[0][:60]) if unseen else ""
        gap_effect = "their own effect" if MISSING_LEVEL in known else "the average effect"
        if MISSING_LEVEL not in known and (marker := min({*self.names} & {*MISSING}, default="")):
            gap_effect += f", not that of the level {marker!r}, which pandas would read as missing"
        return _findings(
            self.source,
            (values.null_count(), f"missing, and given {gap_effect}"),
            (
                int(present.is_in(unseen).sum()),
                f"of {strange} category, such as {example}, and given {effect}",
            ),
        )


def _is_number(text: str) -> bool:
    return re.fullmatch(r"-?\d+([.,]\d+)?", text) is not None


def _findings(source: str, *counted: tuple[int, str]) -> list[str]:
    return [
        f"{source!r}: {count:,} {'value is' if count == 1 else 'values are'} {what}."
        for count, what in counted
        if count
    ]


def level_limits(
    features: Mapping[str, ColumnKind], seen: TableStats, degree: int
) -> dict[str, int]:
    """How many levels each category may keep. All but the largest share what room is left."""
    sizes, room = {}, MOST_DENSE_TERMS
    for name, kind in features.items():
        if kind == "category":
            counts = seen[name].counts["level"].values()
            singles = sum(count == 1 for count in counts)
            sizes[name] = len(counts) if singles < MANY_LEVELS else len(counts) - singles + 1
            room -= 1  # for its gaps
        else:
            room -= _DATE_TERMS if kind == "date" else degree + 1
    limits = dict.fromkeys(sizes, MAX_LEVELS)
    others = sorted(sizes, key=sizes.__getitem__)[:-1]
    for at, name in enumerate(others):
        limits[name] = max(room // (len(others) - at), MANY_LEVELS)
        room -= min(sizes[name], limits[name])
    return limits


def learn_terms(
    name: str, kind: ColumnKind, seen: ColumnStats, degree: int, most_levels: int
) -> list[Number | Levels]:
    if not seen.present:
        return []
    if kind == "category":
        return [learn_levels(name, seen.counts["level"], seen.missing, most_levels)]
    # Rounding must not move the mean of a constant column off that constant.
    mean = min(max(seen.total / seen.present, seen.low), seen.high)
    is_date = kind == "date"
    degree = 1 if is_date else degree
    centre = _centre(mean, seen.low, seen.high, degree)
    terms: list[Number | Levels] = [
        Number(name, mean, seen.low, seen.high, degree, seen.missing > 0, is_date, centre)
    ]
    for field, days in _DAYS_NEEDED.items() if is_date else ():
        # Monthly figures are stamped on a first or last day, whose weekday means nothing.
        monthly = field == "weekday" and len(seen.counts["day"]) <= _MONTH_ENDS
        if seen.high - seen.low >= days and not monthly:
            terms.append(learn_levels(name, seen.counts[field], 0, MAX_LEVELS, field))
    return terms


def _centre(mean: float, low: float, high: float, degree: int) -> float:
    """A round number amid the values, if their raw powers are too alike to tell apart; else 0."""
    radius, middle = high / 2 - low / 2, high / 2 + low / 2
    if degree == 1 or not radius:
        return 0.0
    # By Chebyshev, lower powers can match x^degree to within about (radius / 2)^degree.
    if degree * math.log10(2 * (max(-low, high) / radius)) < _DIGITS_TO_SPARE:
        return 0.0
    # The middle is the steadier from fold to fold, but skewed values lie far from it.
    centre = middle if abs(middle - mean) < radius / 4 else mean
    return round(centre, 1 - math.floor(math.log10(radius)))


def learn_levels(
    name: str, spellings: Counter[str], missing: int, most: int, calendar: str | None = None
) -> Levels:
    counts: Counter[str] = Counter()
    names = {MISSING_LEVEL: "(missing)", OTHER_LEVEL: "(other)"}
    for spelling in _commonest_first(spellings):
        key = level_key(spelling)
        counts[key] += spellings[spelling]
        names.setdefault(key, spelling)
    # The pool speaks for every unseen level, so it needs rows enough to learn from.
    pools_singles = sum(count == 1 for count in counts.values()) >= MANY_LEVELS
    if len(counts) > MANY_LEVELS:
        for rank, key in enumerate(_commonest_first(counts)):
            if rank >= most or (pools_singles and counts[key] == 1):
                counts[OTHER_LEVEL] += counts.pop(key)
    if missing:
        counts[MISSING_LEVEL] = missing
    reference, *rest = _commonest_first(counts)
    keys = [
        reference,
        *sorted(rest, key=lambda key: (len(key) if key.isdigit() else math.inf, key)),
    ]
    total = counts.total()
    return Levels(name, keys, [names[k] for k in keys], [counts[k] / total for k in keys], calendar)


def _commonest_first(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda key: (-counts[key], key))
