"""Checks on the arrays that users pass in."""

import math
import numbers
from typing import Any

import numpy as np

from lossopt.errors import InputError
from lossopt.losses.arrays import Array


def is_finite(value: Any) -> bool:
    """Whether this is one finite number. True and False are not numbers here."""
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and math.isfinite(value)


def is_whole(value: Any) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def column_names(X: Any) -> tuple[str, ...]:
    """Those of a data frame; none for an array."""
    return tuple(str(name) for name in getattr(X, "columns", ()))


def as_numbers(values: Any, name: str) -> Array:
    if np.ma.isMaskedArray(values):
        values = np.ma.filled(values.astype(float), np.nan)
    if hasattr(values, "toarray"):
        raise InputError(f"{name} is sparse; lossopt needs a dense array, such as {name}.toarray()")
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cMm":
            raise TypeError(f"it holds {array.dtype}")
        return array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold only real numbers: {error}") from None


def as_matrix(X: Any) -> Array:
    """A one-dimensional X is a single feature."""
    X = as_numbers(X, "X")
    if X.ndim not in (1, 2):
        raise InputError(f"X must have a row per target and a column per feature, not {X.shape}")
    return X[:, None] if X.ndim == 1 else X


def as_vector(values: Any, name: str, length: int, of: str) -> Array:
    values = as_numbers(values, name)
    if values.shape != (length,):
        raise InputError(f"{name} has shape {values.shape}, but {of} has {length} rows")
    return values


def as_weights(weights: Any, length: int, of: str) -> Array:
    """Checked, and scaled so that sums over them neither overflow nor vanish."""
    if weights is None:
        return None
    weights = as_vector(weights, "weights", length, of)
    require_finite(weights, "weights")
    if weights.min() < 0:
        raise InputError(f"weights must not be negative, but weights[{np.argmin(weights)}] is")
    if not weights.any():
        raise InputError("all weights are zero, so no row counts")
    return weights / weights.max()


def require_finite(values: Array, name: str, weights: Array = None) -> None:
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
