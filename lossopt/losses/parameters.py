"""How a loss declares a parameter: its range, and what a fit may do with it."""

import dataclasses
import math
from collections.abc import Hashable

import numpy as np

from lossopt.errors import InputError
from lossopt.losses.arrays import Parameter, is_array, is_traced, namespace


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
    per_prediction: bool = False

    def describe(self) -> str:
        bounds = {"above": self.above, "at least": self.at_least, "below": self.below}
        limits = [f"{word} {bound:g}" for word, bound in bounds.items() if math.isfinite(bound)]
        return f"a finite number {' and '.join(limits)}".strip()

    def checked(self, what: str, value: object) -> Parameter:
        """A float or an array of floats, if every number that is known lies in the range."""
        if is_array(value) and is_traced(value):
            return value
        if isinstance(value, list | tuple) and is_traced(*value):
            return namespace(*value).asarray(value)
        try:
            number = np.asarray(value)
        except ValueError:
            raise InputError(f"{what} has lists of unequal lengths: {value!r}") from None
        is_real = number.dtype.kind != "b" and np.can_cast(number.dtype, float)
        if not (is_real and number.size) or not np.all(
            (number > self.above) & (number >= self.at_least) & (number < self.below)
        ):
            raise InputError(f"{what} must be {self.describe()}, not {value!r}")
        if is_array(value) and namespace(value) is not np:
            return value.astype(float) if number.dtype.kind in "iu" else value
        if number.ndim or is_array(value):
            return number.astype(number.dtype if number.dtype.kind == "f" else float)
        return float(number)


def parameter(
    default: float = 1.0,
    *,
    above: float = -math.inf,
    at_least: float = -math.inf,
    below: float = math.inf,
    sigmas: float | None = None,
    rounds_kink: bool = False,
    per_prediction: bool = False,
) -> float:
    """Declare a parameter of a loss, as in `delta: float = parameter(1.0, above=0)`.

    Args:
        default: The value when none is given.
        above: Values must be greater than this.
        at_least: Values must be this or greater.
        below: Values must be less than this.
        sigmas: Makes it a scale in the target's units. When it is left out, a fit sets it to this
            many robust standard deviations of the residuals.
        rounds_kink: Raising it makes a convex loss smoother, so solvers may approach the sharp
            loss by stages.
        per_prediction: A list of k values asks for k predictions of each target, as a list of
            quantile levels does.
    """
    rule = Rule(above, at_least, below, sigmas, rounds_kink, per_prediction)
    value = default if sigmas is None else Auto(default)
    return dataclasses.field(default=value, metadata={"rule": rule})


def smoothing_width(kw_only: bool = False) -> float:
    """The width of Huber smoothing at a kink: 0 for none, "auto" to shrink during training."""
    rule = Rule(at_least=0, rounds_kink=True)
    return dataclasses.field(default=0.0, kw_only=kw_only, metadata={"rule": rule})


def checked(owner: str, field: dataclasses.Field, value: object) -> object:
    """The value as a loss stores it, if it obeys the field's rule."""
    rule = field.metadata.get("rule", Rule() if field.type in (float, "float") else None)
    if field.type is bool and not isinstance(value, bool):
        raise InputError(f"{owner}: {field.name} must be true or false, not {value!r}")
    if rule is None or isinstance(value, Auto):
        return value
    if isinstance(value, str) and value == "auto" and (rule.sigmas or rule.rounds_kink):
        return Auto(field.default)  # type: ignore[arg-type]
    return rule.checked(f"{owner}: {field.name}", value)


def plain(value: object) -> object:
    """A Python number in place of an array that holds a single known one."""
    return value.item() if is_array(value) and not value.ndim and not is_traced(value) else value


def hashable(value: object) -> Hashable:
    """What a parameter is compared by: an array's contents, or a tracer's identity."""
    if isinstance(value, tuple):
        return tuple(map(hashable, value))
    if not is_array(value):
        return value
    return id(value) if is_traced(value) else (value.shape, value.dtype, value.tobytes())
