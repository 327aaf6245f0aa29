"""pandas periods in a Parquet file or an Arrow table, which hold them as counts."""

import json
from datetime import datetime

import polars as pl

_EPOCH = datetime(1970, 1, 1)
# Each frequency's period 0, and Polars' name for its length.
_FREQUENCIES = {
    "Y-DEC": (_EPOCH, "y"),
    "Q-DEC": (_EPOCH, "q"),
    "M": (_EPOCH, "mo"),
    "W-SUN": (datetime(1969, 12, 22), "w"),
    "D": (_EPOCH, "d"),
    "h": (_EPOCH, "h"),
    "min": (_EPOCH, "m"),
    "s": (_EPOCH, "s"),
}


def period_starts(name: str, dtype: pl.Extension) -> pl.Expr:
    """A column of any other frequency stays as it is, and so is left out with a note."""
    frequency = json.loads(dtype.ext_metadata() or "{}").get("freq")
    if frequency not in _FREQUENCIES:
        return pl.col(name)
    zero, length = _FREQUENCIES[frequency]
    return (
        pl.lit(zero).dt.offset_by(pl.col(name).ext.storage().cast(pl.String) + length).alias(name)
    )
