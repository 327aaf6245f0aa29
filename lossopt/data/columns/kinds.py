"""Telling from a column's first values whether it holds numbers, dates or categories."""

import re

import polars as pl

from lossopt.data.columns.dates import are_amounts, numbering_of
from lossopt.data.columns.durations import two_fields_of
from lossopt.data.columns.numbers import UNIT
from lossopt.data.columns.spelling import STYLES, ColumnKind, Spelling
from lossopt.data.files.source import Source

SAMPLE_VALUES = 10_000
# As few values as a day has half hours, each seen this often, can be told apart as levels.
_FEW_LEVELS, _ROWS_A_LEVEL = 48, 10
# Labels such as 100, 200 and Mile have very few levels; 10, 1A and M101 have many wordings.
_VERY_FEW_LEVELS, _MANY_WORDINGS = 12, 10
_MORE_THAN_STRAYS = 0.05  # of the rows
_WORDS = r"^\p{L}[\p{L} '-]{2,}$"
_SIGN_OF_A_GAP = (
    r"(?i)^\W*$|^un|\b(no|not|none|nil|null|nan|n\W?[ad]|miss\w*|blank|empty|absent|error|invalid"
    r"|refused|declined|withheld|suppressed|skipped|pending|tb[acd]|dn[fs]|know|below|trace)\b"
)
_BAND = r"^([<>≤≥]=? ?\d+|\d+ ?(\+|or more)|\d{1,3} ?[-–] ?\d{1,3})( \p{L}+)?$"


def sample_values(source: Source, name: str) -> pl.Series:
    """The column's first values, without nulls or NA and its like, however it is divided."""
    found = []
    for piece in source.pieces:
        found.append(piece.first_values(name, SAMPLE_VALUES))
        if sum(map(len, found)) >= SAMPLE_VALUES:
            break
    return pl.concat(found).head(SAMPLE_VALUES)


def guess_kind(name: str, sample: pl.Series) -> ColumnKind | None:
    """What most values look like. None for a type, such as lists, that no model can use."""
    numbering = numbering_of(name, sample)
    if numbering and not (numbering == "serial" and are_amounts(name, sample)):
        return "date"
    if two_fields_of(sample):
        is_timetable = sample.dtype == pl.String and _has_few_levels(sample)
        return "category" if is_timetable else "number"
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
    if counts["text"].str.contains(_BAND).any() and _has_few_levels(sample):  # 0, 1, 2 and 3+
        return "category"
    for spelling in (Spelling("number", unit=usual_unit(sample)), Spelling("date")):
        fitting = counts.filter(fits(spelling, pl.col("text")))
        # By distinct values too: a column that is mostly "unknown" still holds numbers.
        if 2 * fitting["count"].sum() >= len(sample) or 2 * len(fitting) > len(counts):
            is_labels = spelling.kind == "number" and _are_labels(counts, fitting)
            return "category" if is_labels else spelling.kind
    return "category"


def _are_labels(counts: pl.DataFrame, numbers: pl.DataFrame) -> bool:
    """Whether the values that are no numbers show the rest to be labels, and are not strays."""
    text, rows = pl.col("text"), int(counts["count"].sum())
    others = counts.join(numbers, "text", how="anti").filter(~text.str.contains(_SIGN_OF_A_GAP))
    if len(counts) <= min(_VERY_FEW_LEVELS, rows / _ROWS_A_LEVEL):
        others = others.filter(text.str.contains(_WORDS), pl.col("count") > 1)
    # Without their digits, "12 approx" and "15 approx" are one remark, not two labels.
    elif others["text"].str.replace_all(r"[\d\W]", "").n_unique() < _MANY_WORDINGS:
        return False
    return int(others["count"].sum()) >= _MORE_THAN_STRAYS * rows


def _has_few_levels(sample: pl.Series) -> bool:
    return sample.n_unique() <= min(_FEW_LEVELS, len(sample) / _ROWS_A_LEVEL)


def fits(spelling: Spelling, text: pl.Expr) -> pl.Expr:
    """Whether each cell can be read in either style."""
    return pl.any_horizontal(spelling.parse(text, s).is_not_null() for s in STYLES[spelling.kind])


def holds_words(sample: pl.Series) -> bool:
    """Whether a category's levels are more than numbers."""
    is_text = sample.dtype in (pl.String, pl.Categorical)
    return is_text and not sample.cast(pl.String).str.contains(r"^[-\d.,]+$").all()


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


def usual_unit(sample: pl.Series) -> str:
    found = sample.str.extract_groups(UNIT).struct.unnest().select(pl.coalesce(pl.all()))
    units = found.to_series().drop_nulls()
    unit = str(units.mode().min() or "")
    # One "12 approx" among plain numbers is stray text, not a unit.
    is_word = unit[-1:].isalpha()
    return "" if is_word and 2 * (units == unit).sum() <= len(sample) else unit
