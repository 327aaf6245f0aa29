"""Recognising the columns that name rows instead of describing them."""

import re

import polars as pl

from lossopt.data.columns import Kind
from lossopt.data.names import NAMELESS, fold

_KEY = re.compile(r"(^|[\W_])(?i:u?id|uuid|guid)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_COUNTER = re.compile(
    r"#|n[or°]\.?|num|number|index|idx|level_0|rows?|rownames?|row.?(num(ber)?|index)|instant|obs"
    r"|observation|record|serial|key|.*[\W_](no\.?|nr|number|key)"
)
_QUANTITY = re.compile(r"^[xt]\d*$|year|month|week|day|hour|minute|second|time|period|step|age")
_FEW_ROWS = 30


def is_key(name: str) -> bool:
    """Whether the name says that the values are labels, as store_id does."""
    return _KEY.search(name) is not None


def why_left_out(
    name: str, kind: Kind, sample: pl.Series, *, leading: bool, has_header: bool
) -> str | None:
    """Why a column is no feature, if so. `leading`: it comes first, and other features follow."""
    if kind == "date":
        return None
    distinct = sample.n_unique()
    if kind == "category":
        if len(sample) >= _FEW_ROWS and distinct > 0.9 * len(sample):
            is_prose = sample.cast(pl.String).str.count_matches(" ").median() >= 2  # type: ignore[operator]
            return "free text" if is_prose else "an identifier"
        return "an identifier" if 2 < distinct == len(sample) else None

    numbers = sample.cast(pl.Float64, strict=False)
    if numbers.has_nulls() or not (numbers == numbers.round()).all():
        return None
    counts_rows = numbers[0] in (0, 1) and (numbers.diff().drop_nulls() == 1).all()
    says_so = _COUNTER.fullmatch(fold(name)) or (has_header and NAMELESS.fullmatch(name))
    if (says_so and distinct == len(sample)) or (is_key(name) and 2 * distinct > len(sample)):
        return "row numbers" if counts_rows else "an identifier"
    if counts_rows and leading and len(sample) >= _FEW_ROWS and not _QUANTITY.search(fold(name)):
        return "row numbers"
    return None
