"""Recognising the columns that name rows instead of describing them."""

import re

import polars as pl

from lossopt.data.columns.dates import names_a_running_total
from lossopt.data.columns.spelling import ColumnKind
from lossopt.data.files.names import NAMELESS, name_key

_KEY = re.compile(r"(^|[\W_])(?i:u?id|uuid|guid)$|[a-z](Id|ID)$|^(?i:id)[\W_]")
_COUNTER = re.compile(
    r"#|n[or°]\.?|num|number|index|idx|level_0|rows?|rownames?|instant|obs|observation|record"
    r"|serial|key|.*[\W_](no\.?|nr|key)"
    r"|(row|line|serial|order|invoice|case|record|ticket|account).?(no|num|number|index)"
)
_TIME = re.compile(r"^t$|year|month|quarter|week|da(y|te)|hour|minute|second|time|period|step")
_QUANTITY = re.compile(r"^x\d*$|(^|[\W_])(age|dose|size)")
_FEW_ROWS = 30  # in fewer, a real feature may well count up or never repeat
_NEARLY_ALL = 0.9  # text with this share of distinct values names its rows


def names_a_time(name: str) -> bool:
    return _TIME.search(name_key(name)) is not None and not names_a_running_total(name)


def holds_keys(name: str, sample: pl.Series) -> bool:
    """Whether the name says that these whole numbers are labels, as store_id does."""
    is_named = _KEY.search(name) is not None and not sample.dtype.is_temporal()
    return is_named and _are_whole(sample.cast(pl.Float64, strict=False))


def _are_whole(numbers: pl.Series) -> bool:
    return bool(numbers.count() and (numbers == numbers.floor()).all())


def why_left_out(
    name: str, kind: ColumnKind, sample: pl.Series, *, leading: bool, has_header: bool
) -> str | None:
    """Why a column is no feature, if so. `leading`: it comes first, and other features follow."""
    if kind == "date" or sample.dtype.is_temporal():
        return None
    if kind == "category":
        distinct = sample.n_unique()
        if len(sample) >= _FEW_ROWS and distinct > _NEARLY_ALL * len(sample):
            is_prose = 2 * sample.cast(pl.String).str.contains(" .* ").sum() > len(sample)
            return "free text" if is_prose else "an identifier"
        return "an identifier" if 2 < distinct == len(sample) else None

    numbers = sample.cast(pl.Float64, strict=False)
    if not _are_whole(numbers):
        return None
    distinct, complete = sample.n_unique(), not numbers.has_nulls()
    counts_rows = complete and numbers[0] in (0, 1) and (numbers.diff().drop_nulls() == 1).all()
    nameless = has_header and NAMELESS.fullmatch(name)
    if (
        (holds_keys(name, sample) and 2 * distinct > len(sample))
        or (complete and nameless and leading)
        or (
            complete
            and (nameless or _COUNTER.fullmatch(name_key(name)))
            and distinct == len(sample)
        )
    ):
        return "row numbers" if counts_rows else "an identifier"
    measures = names_a_time(name) or _QUANTITY.search(name_key(name))
    if counts_rows and leading and len(sample) >= _FEW_ROWS and not measures:
        return "row numbers"
    return None
