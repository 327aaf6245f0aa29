"""Tables handed over from Python: Polars, Arrow, pandas or a mapping of columns."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from lossopt.data.names import name_columns
from lossopt.data.options import ReadOptions
from lossopt.data.source import POSITION, Piece, Places, Source, unreadable
from lossopt.errors import InputError


def read_frame(table: Any, options: ReadOptions, name: str = "the table") -> Source:
    try:
        columns = _columns(table)
        if not columns:
            raise InputError(f"{name} is empty")
        names = name_columns([label for label, _ in columns], options, name)
        frame = pl.DataFrame(dict(zip(names, (values for _, values in columns), strict=True)))
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise unreadable(name, error) from None
    frame = frame.with_columns(pl.int_range(1, frame.height + 1).alias(POSITION))
    return Source(name, [Piece(frame)], Places([name], "row"), {"format": "frame"})


def _columns(table: Any) -> list[tuple[str, pl.Series]]:
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        # An index with a name or with dates is data; any other only counts the rows.
        if any(table.index.names) or table.index.dtype.kind == "M":
            label = table.index.name or "date"
            if label not in table.columns:
                names = None if any(table.index.names) else label
                table = table.reset_index(names=names, allow_duplicates=True)
        return [(str(label), _from_pandas(values)) for label, values in table.items()]
    if isinstance(table, Mapping):
        return [(str(label), pl.Series(values, strict=False)) for label, values in table.items()]
    if isinstance(table, pl.DataFrame) or hasattr(table, "__arrow_c_stream__"):
        return [(values.name, values) for values in pl.DataFrame(table)]
    raise TypeError(f"a {type(table).__name__} is not a pandas, Polars or Arrow table")


def _from_pandas(values: Any) -> pl.Series:
    """Through NumPy, because `pl.from_pandas` needs pyarrow."""
    kind = values.dtype.kind
    if kind == "M":
        if getattr(values.dtype, "tz", None):
            values = values.dt.tz_convert(None)
        return pl.Series(values.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us")))
    if kind == "m":
        return _from_pandas(values.dt.total_seconds())
    if kind in "iub" and not values.hasnans:
        return pl.Series(values.to_numpy(getattr(values.dtype, "numpy_dtype", None)))
    if kind in "iuf":
        return pl.Series(values.to_numpy(np.float64, na_value=np.nan))
    codes, levels = values.astype(str).where(values.notna()).factorize()
    dtype = pl.Categorical if values.dtype.name == "category" else pl.String
    return pl.Series([*levels, None], dtype=dtype).gather(codes)
