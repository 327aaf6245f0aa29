"""The predictions, targets and weights that a loss is called with."""

from types import ModuleType

import numpy as np

from lossopt.errors import InputError
from lossopt.losses import domains
from lossopt.losses.arrays import Array, is_array, is_traced, namespace
from lossopt.support import inputs

Operands = tuple[Array, Array, Array | None]


def read(predictions: object, targets: object, weights: object) -> Operands:
    """Arrays of real numbers. JAX's stay on their device, and tracers gain no operation."""
    inputs.require_same_order(predictions=predictions, targets=targets, weights=weights)
    inputs.require_same_columns(predictions, targets)
    p, y = _real(predictions, "predictions"), _real(targets, "targets")
    if weights is None:
        return p, y, None
    w = _real(weights, "weights")
    if not is_traced(w) and not np.all(np.isfinite(known := np.asarray(w)) & (known >= 0)):
        raise InputError("weights must be finite and not negative")
    return p, y, w


def paired(p: Array, y: Array, w: Array | None, levels: int) -> Operands:
    """A target for each prediction. With `levels`, the last axis holds that many of one target."""
    if levels > 1 and p.shape == y.shape == (levels,):
        raise InputError(
            f"predictions and targets both have shape {p.shape}, which for {levels} levels could "
            f"mean {levels} rows or one; give predictions of shape (rows, {levels})"
        )
    y = repeated(y, p.shape, levels)
    if p.shape != y.shape:
        raise InputError(
            f"predictions have shape {p.shape} and targets {y.shape}; "
            f"{required_shapes(levels)}, because broadcasting would pair the wrong rows"
        )
    if w is not None:
        w = repeated(w, p.shape, levels)
        if w.ndim != y.ndim or not broadcasts(w.shape, y.shape):
            raise InputError(f"weights have shape {w.shape} and targets {y.shape}")
    return p, y, w


def repeated(values: Array, shape: tuple[int, ...], levels: int) -> Array:
    """One value per row, repeated for predictions of this shape if they have a column per level."""
    rows = shape[:-1]
    if not levels or shape[-1:] != (levels,) or values.shape not in (rows, (*rows, 1)):
        return values
    return namespace(values).broadcast_to(values.reshape(*rows, 1), shape)


def required_shapes(levels: int) -> str:
    several = f", or (rows, {levels}) and (rows,)" if levels else ""
    return f"they must be equal{several}"


def broadcasts(shape: tuple[int, ...], to: tuple[int, ...]) -> bool:
    sizes = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(ours in (1, theirs) for ours, theirs in sizes)


def converted(
    xp: ModuleType, predictions: Array, targets: Array, weights: Array | None
) -> Operands:
    """Arrays of `xp` in one precision, which strict promotion needs, with a weight per element."""
    arrays = [_widened(xp, each) for each in (predictions, targets, weights) if each is not None]
    if len({each.dtype for each in arrays}) > 1:
        firm = [each.dtype for each in arrays if not getattr(each, "weak_type", False)]
        arrays = [xp.asarray(each, np.result_type(np.float32, *firm)) for each in arrays]
    if weights is None:
        return arrays[0], arrays[1], None
    weights = domains.poison(arrays[2], (arrays[2], "non-negative"))
    return arrays[0], arrays[1], xp.broadcast_to(weights, targets.shape)


def _real(values: object, name: str) -> Array:
    if isinstance(values, list | tuple) and is_traced(*values):
        values = namespace(*values).asarray(values)
    if isinstance(values, np.generic):
        values = np.asarray(values)
    if is_array(values) and (type(values) is np.ndarray or namespace(values) is not np):
        if np.can_cast(values.dtype, np.float64):
            return values
        if is_traced(values):
            raise InputError(f"{name} must hold only real numbers, not {values.dtype}")
    return inputs.as_numbers(values, name)


def _widened(xp: ModuleType, values: Array) -> Array:
    """At least float32: half precision overflows at a squared residual of 256."""
    values = xp.asarray(values)
    if values.dtype in (np.float32, np.float64):
        return values
    return values.astype(float if values.dtype.kind in "iub" else np.float32)
