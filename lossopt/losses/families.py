"""Families of losses whose structure the exact solvers use."""

import dataclasses
from typing import ClassVar

from lossopt.losses.arrays import (
    Array,
    Derivatives,
    Parameter,
    clamp,
    is_zero,
    magnitude,
    namespace,
    rounded_magnitude,
    rounded_magnitude_derivatives,
)
from lossopt.losses.base import Loss
from lossopt.losses.links import LINKS
from lossopt.losses.parameters import parameter, smoothing_width
from lossopt.support.arrays import Floats


class Residual(Loss):
    """A loss of the residual, measured in a unit that may depend on the target."""

    def unit(self, targets: Array) -> Array | None:
        """For each of the `targets`, the positive size that divides its residual. None means 1."""
        return None

    def errors(self, predictions: Array, targets: Array) -> Array:
        """`targets` minus `predictions`, each divided by its unit."""
        unit = self.unit(targets)
        return targets - predictions if unit is None else (targets - predictions) / unit

    def _in_predictions(self, targets: Floats, slope: Parameter, bend: Parameter) -> Derivatives:
        """Derivatives in the prediction, from those in `errors`."""
        unit = self.unit(targets)
        return (-slope, bend) if unit is None else (-slope / unit, bend / unit**2)

    def _is_plain(self, family: type[Loss], link: str) -> bool:
        """Whether this is the family's formula, of errors that are linear in the coefficients."""
        linear = link == "identity" and self.predictions == "real"
        return linear and self._keeps(family, "per_row", "errors")


class Squared(Residual):
    """The squared error. Weighted least squares solves it.

    Subclass it for (r / unit)², with r = target − prediction, and override `unit` to set the
    divisor. It estimates the mean weighted by 1/unit².
    """

    convex = True

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return self.errors(predictions, targets) ** 2

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        return self._in_predictions(targets, 2 * self.errors(predictions, targets), 2.0)

    def family(self, link: str) -> type[Loss] | None:
        return Squared if self._is_plain(Squared, link) else None


class Kinked(Residual):
    """A fixed cost per unit of error on each side of zero. A linear program solves it.

    Subclass it for cost · max(|r / unit| − dead zone, 0), with r = target − prediction, and
    override any of `costs`, `dead_zone` and `unit`. With costs (under, over) alone it estimates the
    quantile at under / (under + over).

    Args:
        smoothing: Rounds off the kink for errors up to this size. Every subclass has it, and the
            solvers that follow gradients rely on it.
    """

    convex = True

    def __init_subclass__(cls, **keywords: object) -> None:
        # Declared here, it would come before a subclass's own parameters in the constructor.
        if not hasattr(cls, "smoothing"):
            cls.smoothing = smoothing_width(kw_only=True)  # type: ignore[attr-defined]
            cls.__annotations__ = cls.__annotations__ | {"smoothing": float}
        super().__init_subclass__(**keywords)

    def costs(self) -> tuple[Parameter, Parameter]:
        """The cost per unit of under-prediction, and of over-prediction."""
        return 1.0, 1.0

    def dead_zone(self) -> Parameter:
        """Errors up to this size cost nothing."""
        return 0.0

    @property
    def has_kink(self) -> bool:
        return is_zero(getattr(self, "smoothing", 0.0))

    def per_row(self, predictions: Array, targets: Array) -> Array:
        errors = self.errors(predictions, targets)
        if not is_zero(self.dead_zone()):
            errors = errors - clamp(errors, self.dead_zone())
        width = getattr(self, "smoothing", 0.0)
        size = rounded_magnitude(errors, width)
        under, over = self.costs()
        if is_zero(under - 1) and is_zero(over - 1):
            return size
        if is_zero(width):
            # No comparison, so XLA needs one pass. `magnitude` makes the gradient 0 at the kink.
            return magnitude(under / 2 * (size + errors) + over / 2 * (size - errors))
        return size * (over + (under - over) * (errors > 0).astype(size.dtype))

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        errors, (under, over) = self.errors(predictions, targets), self.costs()
        costs = over + (under - over) * (errors > 0)
        if not is_zero(self.dead_zone()):
            errors = errors - clamp(errors, self.dead_zone())
            costs = costs * (errors != 0)
        slope, bend = rounded_magnitude_derivatives(errors, getattr(self, "smoothing", 0.0))
        return self._in_predictions(targets, costs * slope, costs * bend)

    def family(self, link: str) -> type[Loss] | None:
        if not (self._is_plain(Kinked, link) and self.has_kink):
            return None
        return Kinked if min(self.costs()) > 0 and self.dead_zone() >= 0 else None


class SquaredOnLink(Loss):
    """The squared error on the scale of the loss's own link, where least squares solves it."""

    convex_with_link = True

    def per_row(self, predictions: Array, targets: Array) -> Array:
        to_linear = LINKS[self.link].to_linear
        return (to_linear(targets) - to_linear(predictions)) ** 2

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        to_linear = LINKS[self.link].to_linear
        return 2 * (to_linear(predictions) - to_linear(targets)), 2.0

    def family(self, link: str) -> type[Loss] | None:
        plain = link == self.link and self._keeps(SquaredOnLink, "per_row")
        return SquaredOnLink if plain else None


class BentKink(Loss):
    """Like |r| near zero, and curved further out. A sequence of linear programs solves it."""

    def steepness(self, predictions: Array, targets: Array) -> Array:
        """The size of the slope at `predictions` of these `targets`; at a kink, either side's."""
        raise NotImplementedError

    def family(self, link: str) -> type[Loss] | None:
        # A steepness describes only the formula that it was written for.
        author = next(kind for kind in type(self).__mro__ if "steepness" in vars(kind))
        plain = link == "identity" and self.has_kink and self._keeps(author, "per_row")
        return BentKink if plain else None


class Percentage(Residual):
    """Errors as fractions of the target. A zero target is an error unless told what to do."""

    _: dataclasses.KW_ONLY
    floor: Parameter = parameter(0.0, at_least=0)
    drop_zeros: bool = False

    relative: ClassVar[bool] = True

    @property
    def targets(self) -> str:  # type: ignore[override]
        # With a traced floor of 0, dividing by a zero target is non-finite by itself.
        return "non-zero" if is_zero(self.floor) and not self.drop_zeros else "real"

    def unit(self, targets: Array) -> Array:
        xp = namespace(targets)
        unit = xp.abs(targets) if is_zero(self.floor) else xp.maximum(xp.abs(targets), self.floor)
        return xp.where(targets == 0, xp.inf, unit) if self.drop_zeros else unit

    def row_weights(self, targets: Array, weights: Array | None) -> Array | None:
        if not self.drop_zeros:
            return weights
        if weights is None:
            return (targets != 0).astype(targets.dtype)
        return (targets != 0).astype(weights.dtype) * weights
