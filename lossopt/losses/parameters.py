"""How a loss declares a parameter: its range, and what a fit may do with it."""

import dataclasses
import math
from typing import Any

import numpy as np

from lossopt.errors import InputError
from lossopt.losses.arrays import is_array, is_traced, namespace


class Auto(float):
    """A parameter left for a fit to choose. Outside a fit it is the plain number."""

    def __repr__(self) -> str:
        return "'auto'"


@dataclasses.dataclass(frozen=True)
class Rule:
    above: float = -math.inf
    at_least: float = -math.inf
    below: float = math.inf
    sigmas: float | None = None
    rounds_kink: bool = False

    def describe(self) -> str:
        bounds = {"above": self.above, "at least": self.at_least, "below": self.below}
        limits = [f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound)]
        return f"a finite number {' and '.join(limits)}".strip()


def parameter(
    default: float = 1.0,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    sigmas: float | None = None,
    rounds_kink: bool = False,
) -> Any:
    """Declare a number field of a loss.

    With `sigmas` it is a scale in the target's units: left out, a fit sets it to that many robust
    standard deviations of the residuals. `rounds_kink` says that raising it makes a convex loss
    smoother, which solvers use to approach a sharp loss by stages.
    """
    rule = Rule(above, at_least, below, sigmas, rounds_kink)
    value = default if sigmas is None else Auto(default)
    return dataclasses.field(default=value, metadata={"rule": rule})


def smoothing_width() -> Any:
    """The width of Huber smoothing at a kink: 0 for none, "auto" to shrink during training."""
    return parameter(0.0, at_least=0, rounds_kink=True)


def checked(owner: str, field: dataclasses.Field[Any], value: Any) -> Any:
    """The value as a loss stores it, if it obeys the field's rule."""
    rule = field.metadata.get("rule", Rule() if field.type in (float, "float") else None)
    if field.type is bool and not isinstance(value, bool):
        raise InputError(f"{owner}: {field.name} must be true or false, not {value!r}")
    if rule is None or isinstance(value, Auto) or is_traced(value):
        return value
    if isinstance(value, list | tuple) and is_traced(*value):
        return namespace(*value).asarray(value)
    if isinstance(value, str) and value == "auto" and (rule.sigmas or rule.rounds_kink):
        return Auto(field.default)  # type: ignore[arg-type]
    number = np.asarray(value)
    is_real = number.dtype.kind != "b" and np.can_cast(number.dtype, float)
    if not is_real or not np.all(
        (number > rule.above) & (number >= rule.at_least) & (number < rule.below)
    ):
        raise InputError(f"{owner}: {field.name} must be {rule.describe()}, not {value!r}")
    if namespace(value) is not np:
        return value.astype(float) if number.dtype.kind in "iu" else value
    if number.ndim or is_array(value):
        return number.astype(number.dtype if number.dtype.kind == "f" else float)
    return float(number)


def plain(value: Any) -> Any:
    """A Python number in place of an array that holds a single known one."""
    is_scalar = is_array(value) and not value.ndim and not is_traced(value)
    return value.item() if is_scalar else value


def hashable(value: Any) -> Any:
    """What a parameter is compared by: an array's contents, or a tracer's identity."""
    if isinstance(value, tuple):
        return tuple(map(hashable, value))
    if not is_array(value):
        return value
    return id(value) if is_traced(value) else (value.shape, value.dtype, value.tobytes())
