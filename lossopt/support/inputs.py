"""The one place where users' arrays, frames and series become numbers, and the checks on them."""

import itertools
import math
import numbers
from collections.abc import Collection, Hashable, Iterable, Sequence, Sized
from decimal import Decimal
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeGuard, runtime_checkable

import numpy as np

from lossopt.errors import InputError, listing
from lossopt.support.arrays import Floats, Integers

if TYPE_CHECKING:
    import pandas as pd
    from scipy.sparse import csr_array


@runtime_checkable
class _Table(Protocol):
    columns: object

    def __len__(self) -> int: ...
    def __getitem__(self, column: str | int | tuple[slice, int]) -> object: ...


def is_finite(value: object) -> TypeGuard[float]:
    """Whether this is one finite number. True and False are not numbers here."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def is_whole(value: object) -> TypeGuard[int]:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def column_names(values: object) -> tuple[str, ...]:
    """Those of a data frame or an Arrow table; none for an array."""
    # An Arrow table's `columns` are its data, and a pandas frame has an attribute for each column.
    attribute = "column_names" if hasattr(type(values), "column_names") else "columns"
    return tuple(map(str, getattr(values, attribute))) if hasattr(type(values), attribute) else ()


def as_numbers(values: object, name: str) -> Floats:
    """A float64 NumPy array, with NaN for whatever is masked or missing.

    Categories, text, dates and durations are refused, even where they are stored as numbers.
    """
    if _is_pandas(values):
        return _from_pandas(values, name)
    if hasattr(values, "__arrow_c_stream__") or hasattr(values, "__arrow_c_array__"):
        return _from_arrow(values, name)
    if is_sparse(values):
        raise InputError(f"{name} is sparse; lossopt needs a dense array, such as {name}.toarray()")
    _refuse_categories(getattr(values, "dtype", None), name)
    try:
        has_masked_rows = isinstance(values, list | tuple) and any(map(np.ma.isMA, values))
        array = (
            np.ma.asarray(values) if has_masked_rows or np.ma.isMA(values) else np.asarray(values)
        )
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only real numbers: {error}") from None
    if array.dtype == object:
        return _from_objects(np.where(np.ma.getmask(array), np.nan, array), name)
    if not np.can_cast(array.dtype, np.float64, "same_kind"):
        raise _not_numbers(name, "text" if array.dtype.kind in "UST" else array.dtype)
    return np.asarray(np.ma.filled(array.astype(np.float64, copy=False), np.nan))


def _is_pandas(values: object) -> TypeGuard["pd.DataFrame | pd.Series"]:
    return hasattr(type(values), "iloc")


def _from_pandas(values: "pd.DataFrame | pd.Series", name: str) -> Floats:
    dtypes = values.dtypes if values.ndim == 2 else [values.dtype]
    if all(dtype.kind in "biuf" for dtype in dtypes):
        return values.to_numpy(np.float64, na_value=np.nan)
    if values.ndim == 2:
        return _from_columns(values.items(), name)
    _refuse_categories(values.dtype, name)
    return _from_objects(values.to_numpy(object), name)


def _from_arrow(values: object, name: str) -> Floats:
    """Polars' frames and series, and all others that offer their data in Arrow's format."""
    import polars as pl

    if isinstance(values, _Table):
        if not (names := column_names(values)):
            return np.empty((len(values), 0))
        return _from_columns(((column, values[column]) for column in names), name)
    _refuse_categories(getattr(values, "type", None), name)
    series = pl.Series(values)  # type: ignore[arg-type]  # its Arrow protocols are private
    if isinstance(series.dtype, pl.Array) and series.dtype.inner.is_numeric():
        return as_numbers(series.to_numpy(), name)
    if not (series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null)):
        raise _not_numbers(name, series.dtype)
    return series.cast(pl.Float64).to_numpy()


def _from_columns(columns: Iterable[tuple[object, object]], name: str) -> Floats:
    arrays = [as_numbers(column, f"column {label!r} of {name}") for label, column in columns]
    return np.stack(arrays).T


def _from_objects(array: np.ndarray, name: str) -> Floats:
    kinds = set(map(type, array.flat))
    missing = {kind for kind in kinds if kind.__name__ in ("NoneType", "NAType")}
    for kind in sorted(kinds - missing, key=str):
        if kind is np.timedelta64 or not issubclass(kind, numbers.Real | Decimal | np.bool_):
            raise _not_numbers(name, "text" if issubclass(kind, str) else kind.__name__)
    if missing:
        filled = [np.nan if type(each) in missing else each for each in array.flat]
        return np.array(filled, np.float64).reshape(array.shape)
    return array.astype(np.float64)


def _refuse_categories(dtype: object, name: str) -> None:
    """pandas and Arrow would hand over their labels, which may be numbers."""
    if not isinstance(dtype, np.dtype) and str(dtype).startswith(("category", "dictionary")):
        raise _not_numbers(name, "categories")


def _not_numbers(name: str, found: object) -> InputError:
    return InputError(f"{name} must hold only real numbers, not {found}")


def require_same_order(**named: object) -> None:
    """Rows are paired by position, which is a mistake if their pandas labels say otherwise."""
    labelled = [(name, values.index) for name, values in named.items() if _is_pandas(values)]
    for (first, ours), (second, theirs) in itertools.combinations(labelled, 2):
        if not ours.equals(theirs) and _same_labels(ours, theirs):
            raise InputError(
                f"{first} and {second} have the same index labels in another order. Pair them by "
                f"label with {second}.loc[{first}.index], or by position with {second}.to_numpy()."
            )


def _same_labels(ours: "pd.Index", theirs: "pd.Index") -> bool:
    comparable = len(ours) == len(theirs) and ours.nlevels == theirs.nlevels
    return comparable and ours.isin(theirs).all() and theirs.isin(ours).all()


def require_same_columns(predictions: object, targets: object) -> None:
    ours, theirs = column_names(predictions), column_names(targets)
    if ours != theirs and sorted(ours) == sorted(theirs):
        raise InputError(
            f"predictions have the columns {listing(ours)} and targets {listing(theirs)}; "
            "put them in the same order"
        )


def is_sparse(values: object) -> bool:
    return hasattr(type(values), "toarray")


def as_sparse(X: object) -> "csr_array":
    """With sorted entries, none of them repeated or zero."""
    from scipy.sparse import csr_array

    matrix = csr_array(X)
    if matrix.ndim != 2:
        raise InputError(
            f"X must have a row per target and a column per feature, not {matrix.shape}"
        )
    if not np.can_cast(matrix.dtype, np.float64, "same_kind"):
        raise _not_numbers("X", matrix.dtype)
    matrix = matrix.astype(np.float64)  # a copy, so the caller's is left as it was
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return matrix


class Labelled(NamedTuple):
    """A category column. Its last label, None, is that of missing values."""

    codes: Integers
    labels: list[Hashable]


def labelled(X: object, positions: Sequence[int] | None = None) -> dict[int, Labelled]:
    """A data frame's columns at these positions; by default, those of categories or text."""
    chosen, count = label_columns(X) if positions is None else positions, len(column_names(X))
    return {at: _as_labelled(column_at(X, at)) for at in chosen if at < count}


def label_columns(X: object) -> list[int]:
    positions: Iterable[int] = range(count := len(column_names(X)))
    if count and _is_pandas(X):  # taking a column out of a pandas frame is slow
        positions = (at for at, dtype in enumerate(X.dtypes) if dtype.kind not in "biuf")
    elif not isinstance(X, _Table):
        return []
    return [at for at in positions if _holds_labels(column_at(X, at))]


def column_at(X: object, position: int) -> object:
    if _is_pandas(X):
        return X.iloc[:, position]
    assert isinstance(X, _Table)
    return X[position] if hasattr(type(X), "column_names") else X[:, position]


def _holds_labels(column: object) -> bool:
    if _is_pandas(column):
        from pandas.api.types import infer_dtype

        return infer_dtype(column) in ("categorical", "string") or "dictionary" in str(column.dtype)
    kind = str(getattr(column, "dtype", getattr(column, "type", ""))).lower()
    return kind.startswith(("string", "large_string", "categorical", "enum", "dictionary"))


def _as_labelled(column: object) -> Labelled:
    if _is_pandas(column):
        codes, found = column.factorize(sort=True)
        return Labelled(np.where(codes < 0, len(found), codes), [*found.tolist(), None])
    import polars as pl

    series = pl.Series(column)  # type: ignore[arg-type]  # its Arrow protocols are private
    labels = series.drop_nulls().unique().sort()
    codes = series.replace_strict(
        labels, pl.int_range(len(labels), eager=True), default=len(labels)
    )
    return Labelled(codes.cast(pl.Int64).to_numpy(), [*labels.to_list(), None])


def as_matrix(X: object, without: Collection[int] = ()) -> Floats:
    """A one-dimensional X is a single feature. A data frame may leave some columns out."""
    if without:
        assert isinstance(X, Sized)
        if _is_pandas(X):  # its numbers may then need no copy
            return as_numbers(X.iloc[:, np.setdiff1d(range(X.shape[1]), list(without))], "X")
        kept = [
            (name, column_at(X, at)) for at, name in enumerate(column_names(X)) if at not in without
        ]
        return _from_columns(kept, "X") if kept else np.empty((len(X), 0))
    X = as_numbers(X, "X")
    if X.ndim not in (1, 2):
        raise InputError(f"X must have a row per target and a column per feature, not {X.shape}")
    return X[:, None] if X.ndim == 1 else X


def as_vector(values: object, name: str, length: int, of: str) -> Floats:
    """One value per row, which may come as a table of one column."""
    values = as_numbers(values, name)
    if values.shape not in ((length,), (length, 1)):
        raise InputError(f"{name} has shape {values.shape}, but {of} has {length} rows")
    return values.reshape(length)


def as_weights(weights: object, length: int, of: str) -> Floats:
    """Checked, and scaled so that sums over them neither overflow nor vanish."""
    weights = as_vector(weights, "weights", length, of)
    require_finite(weights, "weights")
    if weights.min() < 0:
        raise InputError(f"weights must not be negative, but weights[{np.argmin(weights)}] is")
    if not weights.any():
        raise InputError("all weights are zero, so no row counts")
    return weights / weights.max()


def as_exposure(exposure: object, length: int, of: str, weights: Floats | None = None) -> Floats:
    """Positive in every row that has weight."""
    exposure = as_vector(exposure, "exposure", length, of)
    require_finite(exposure, "exposure", weights)
    bad = exposure <= 0 if weights is None else (exposure <= 0) & (weights > 0)
    if bad.any():
        first = np.argmax(bad)
        raise InputError(
            f"exposure must be positive, but exposure[{first}] is {exposure[first]:g} "
            f"(zero or negative in {bad.sum():,} of {length:,} rows)"
        )
    return exposure


def require_finite(values: Floats, name: str, weights: Floats | None = None) -> None:
    """Rows with weight 0 may hold anything."""
    flat = values.ravel(order="K") if values.flags.forc else values.sum(axis=-1).ravel()
    with np.errstate(all="ignore"):
        if np.isfinite(flat @ flat):  # one pass at memory speed
            return
    bad = ~np.isfinite(values)
    if weights is not None:
        bad[weights == 0] = False
    if bad.any():
        first = ", ".join(map(str, np.argwhere(bad)[0]))
        raise InputError(
            f"{name} has {bad.sum():,} NaN or infinite values, the first at {name}[{first}]"
        )
