"""Tables handed over from Python: Polars, Arrow, pandas or a mapping of columns."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lossopt.data.files.names import name_columns, name_key
from lossopt.data.files.source import POSITION, Piece, Places, Source, in_utc, unreadable
from lossopt.data.options import ReadOptions
from lossopt.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_DATED_INDEXES = ("datetime64", "datetime", "date", "period")


def read_frame(
    table: object, options: ReadOptions, name: str | None = None, undated: Collection[str] = ()
) -> Source:
    """In the columns `undated`, which a model knows as numbers or levels, periods stay text."""
    places, name = Places([name] if name else [], "row"), name or "the table"
    try:
        columns = _columns(table)
        if not columns:
            raise InputError(f"{name} is empty")
        names = name_columns([label for label, _ in columns], options, name)
        as_text, series = set(map(name_key, undated)), {}
        for own, (_, values) in zip(names, columns, strict=True):
            if isinstance(values, pl.Series):
                series[own] = values
                continue
            is_category = values.dtype.name == "category"
            if is_category and _holds_dates(values) and name_key(own) not in as_text:
                values = values.astype(values.cat.categories.dtype)
            if zone := getattr(getattr(values.dtype, "pyarrow_dtype", values.dtype), "tz", None):
                if hasattr(values.dtype, "pyarrow_dtype"):  # pandas 2 would drop its zone wrongly
                    values = values.astype(f"datetime64[us, {zone}]")
                series[own] = _from_pandas(values.dt.tz_localize(None))
                series[in_utc(own)] = _from_pandas(values.dt.tz_convert(None))
            elif values.dtype.name.startswith("period") and name_key(own) not in as_text:
                series[own] = _from_pandas(values.dt.start_time)
            else:
                series[own] = _from_pandas(values)
        frame = pl.DataFrame(series)
    except (TypeError, pl.exceptions.PolarsError) as error:
        raise unreadable(name, error) from None
    frame = frame.with_columns(pl.int_range(1, frame.height + 1).alias(POSITION))
    return Source(name, [Piece(frame)], places, {"format": "frame"})


def _columns(table: object) -> list[tuple[str, "pl.Series | pd.Series"]]:
    if isinstance(table, pl.LazyFrame):
        table = table.collect()
    if hasattr(table, "iloc") and hasattr(table, "columns"):
        return [(str(label), values) for label, values in _with_index(table).items()]
    if isinstance(table, Mapping):
        return [
            (str(label), values if hasattr(values, "iloc") else _from_sequence(values))
            for label, values in table.items()
        ]
    if isinstance(table, pl.DataFrame) or hasattr(table, "__arrow_c_stream__"):
        return [(values.name, values) for values in pl.DataFrame(table)]
    raise TypeError(f"a {type(table).__name__} is not a pandas, Polars or Arrow table")


def _with_index(table: "pd.DataFrame") -> "pd.DataFrame":
    """An index with a name or with dates is data; any other only counts the rows."""
    names = list(table.index.names)
    for at, name in enumerate(table.index.names):
        if not name and "date" not in names and _holds_dates(table.index.get_level_values(at)):
            names[at] = "date"
    if all(name in table.columns for name in names if name):
        return table
    return table.rename_axis(index=names).reset_index(allow_duplicates=True)


def _holds_dates(values: "pd.Index | pd.Series") -> bool:
    return getattr(values.dtype, "categories", values).inferred_type in _DATED_INDEXES


def _from_sequence(values: Iterable[object]) -> pl.Series:
    series = pl.Series(values, strict=False)
    if isinstance(values, list | tuple) and getattr(series.dtype, "time_zone", None):
        # Polars has put them all in one zone, whatever their own offsets.
        return pl.Series([value and value.isoformat() for value in values], dtype=pl.String)
    return series


def _from_pandas(values: "pd.Series") -> pl.Series:
    """Through NumPy, because `pl.from_pandas` needs pyarrow."""
    kind = values.dtype.kind
    if kind == "M":
        return pl.Series(values.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us")))
    if kind == "m":
        return pl.Series(values.to_numpy("timedelta64[us]", na_value=np.timedelta64("NaT", "us")))
    if kind in "iub" and not values.hasnans:
        return pl.Series(values.to_numpy(getattr(values.dtype, "numpy_dtype", None)))
    if kind in "iuf":
        return pl.Series(values.to_numpy(np.float64, na_value=np.nan))
    codes, levels = values.astype(str).where(values.notna()).factorize()
    dtype = pl.Categorical if values.dtype.name == "category" else pl.String
    return pl.Series([*levels, None], dtype=dtype).gather(codes)
