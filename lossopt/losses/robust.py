"""Losses that limit the influence of large residuals.

Huber's, Cauchy's and Tukey's default scales give 95% efficiency under Gaussian noise.
"""

import numpy as np

from lossopt.losses.arrays import (
    Array,
    Derivatives,
    Parameter,
    clamp,
    is_zero,
    known_to_be,
    namespace,
    one_for_zero,
    with_slope,
)
from lossopt.losses.base import Loss
from lossopt.losses.families import Kinked
from lossopt.losses.links import box_cox, slope_in_power
from lossopt.losses.parameters import parameter, smoothing_width
from lossopt.support.arrays import Floats

# Beyond these sizes the curves are straight in float64, and up to them float32 does not overflow.
_STRAIGHT_HYPERBOLA, _STRAIGHT_LOG_COSH = 1e18, 20


class Huber(Loss):
    """r²/2 inside delta, delta(|r| − delta/2) outside"""

    name = "huber"
    estimates = "robust centre"
    convex = True
    delta: Parameter = parameter(above=0, sigmas=1.345, rounds_kink=True)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        residuals = targets - predictions
        near = clamp(residuals, self.delta)
        return near * (residuals - near / 2)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        errors = predictions - targets
        near = clamp(errors, self.delta)
        return near, (near == errors).astype(float)


class PseudoHuber(Loss):
    """delta²(√(1 + (r/delta)²) − 1)"""

    name = "pseudo_huber"
    estimates = "robust centre"
    convex = True
    delta: Parameter = parameter(above=0, sigmas=1.345, rounds_kink=True)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return self.delta**2 * _hyperbola((targets - predictions) * (1 / self.delta))

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        z = clamp((predictions - targets) * (1 / self.delta), _STRAIGHT_HYPERBOLA)
        weight = 1 / np.sqrt(1 + z * z)
        return self.delta * z * weight, weight * weight * weight


class LogCosh(Loss):
    """scale² · log cosh(r/scale)"""

    name = "log_cosh"
    estimates = "robust centre"
    convex = True
    scale: Parameter = parameter(above=0, sigmas=1.2, rounds_kink=True)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return self.scale**2 * _log_cosh((targets - predictions) * (1 / self.scale))

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        slope = np.tanh((predictions - targets) * (1 / self.scale))
        return self.scale * slope, 1 - slope * slope


class EpsilonInsensitive(Kinked):
    """max(|r| − epsilon, 0)"""

    name = "epsilon_insensitive"
    estimates = "robust centre"
    epsilon: Parameter = parameter(0.1, at_least=0, sigmas=0.25)
    smoothing: Parameter = smoothing_width()

    def dead_zone(self) -> Parameter:
        return self.epsilon


class Cauchy(Loss):
    """scale²/2 · log(1 + (r/scale)²)"""

    name = "cauchy"
    estimates = "centre of the bulk"
    scale: Parameter = parameter(above=0, sigmas=2.385)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        squares = _safe_square((targets - predictions) / self.scale)
        return self.scale**2 / 2 * namespace(squares).log1p(squares)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        errors = predictions - targets
        weight = 1 / (1 + (errors / self.scale) ** 2)
        return errors * weight, weight * (2 * weight - 1)


class Tukey(Loss):
    """scale²/6 · (1 − (1 − (r/scale)²)³) inside scale, scale²/6 outside"""

    name = "tukey"
    estimates = "centre of the bulk"
    scale: Parameter = parameter(above=0, sigmas=4.685)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        z = (targets - predictions) / self.scale
        u = clamp(z, 1.0) ** 2
        # Ending on a selection makes XLA write one array rather than two.
        return self.scale**2 / 6 * namespace(u).where(abs(z) > 1, 1, u * (3 + u * (u - 3)))

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        z = clamp((predictions - targets) / self.scale, 1.0)
        rest = 1 - z * z
        return self.scale * z * rest * rest, rest * (5 * rest - 4)


class Barron(Loss):
    """|alpha − 2|/alpha · (((r/scale)²/|alpha − 2| + 1)^(alpha/2) − 1), or its limit"""

    name = "barron"
    alpha: Parameter = parameter(1.0)
    scale: Parameter = parameter(above=0, sigmas=1.345)

    @property
    def estimates(self) -> str:  # type: ignore[override]
        if known_to_be(self.alpha, lambda alpha: alpha > 2):
            return "centre pulled towards outliers"
        return "mean" if is_zero(self.alpha - 2) else "robust centre"

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return known_to_be(self.alpha, lambda alpha: alpha >= 1)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return _barron(_safe_square((targets - predictions) / self.scale), self.alpha)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        z = (predictions - targets) / self.scale
        base = 1 + _safe_square(z) / _distance_from_two(self.alpha)
        weight = base ** (self.alpha / 2 - 1) / self.scale
        return z * weight, weight / self.scale * (self.alpha - 1 - (self.alpha - 2) / base)


def _distance_from_two(alpha: Parameter) -> Parameter:
    return one_for_zero(abs(alpha - 2))  # type: ignore[arg-type]  # `abs` loses a union's type


def _half_log(squares: Array, distance: Parameter) -> Array:
    return namespace(squares).log1p(squares / distance) / 2


def _barron_slope_in_squares(squares: Array, alpha: Array) -> Array:
    distance = _distance_from_two(alpha)
    grown = namespace(squares).expm1(alpha * _half_log(squares, distance))  # as in the value
    return (grown + 1) / (2 + 2 * squares / distance)


def _barron_slope_in_alpha(squares: Array, alpha: Array) -> Array:
    """Two equal forms, since one cancels near alpha 0 and the other near 2.

    Towards 2 the slope grows as -log|alpha - 2|, so at 2 it is taken a rounding error away.
    """
    xp = namespace(squares)
    distance = xp.maximum(abs(alpha - 2), float(xp.finfo(squares.dtype).eps))
    half_log, value = _half_log(squares, distance), _barron(squares, alpha)
    exponent = (alpha - 2) * half_log
    low = (squares * xp.exp(exponent) / 2 - value) / distance
    low += distance * slope_in_power(half_log, alpha)
    high = xp.sign(alpha - 2) * xp.expm1(exponent) - value
    high += xp.exp(exponent) * ((squares + distance) * half_log - squares / 2)
    return xp.where(alpha < 1, low, high / xp.where(alpha < 1, 1, alpha))


@with_slope(_barron_slope_in_squares, _barron_slope_in_alpha)
def _barron(squares: Array, alpha: Array) -> Array:
    distance = _distance_from_two(alpha)
    general = distance * box_cox(_half_log(squares, distance), alpha)
    return namespace(squares).where(alpha == 2, squares / 2, general)


def _safe_square(z: Array) -> Array:
    return clamp(z, float(namespace(z).finfo(z.dtype).max) ** 0.5 / 16) ** 2


@with_slope(lambda z: (1 + _safe_square(z)) ** -1.5)
def _hyperbola_slope(z: Array) -> Array:
    near = namespace(z).clip(z, -_STRAIGHT_HYPERBOLA / 10, _STRAIGHT_HYPERBOLA / 10)
    # Scaled so that it shares no step, not even a constant, with the value.
    return near / namespace(z).sqrt(0.25 + near**2 / 4) / 2


@with_slope(_hyperbola_slope)
def _hyperbola(z: Array) -> Array:
    """√(1 + z²) - 1, in a form that neither cancels at small z nor overflows at large z."""
    xp, size = namespace(z), abs(z)
    near = xp.minimum(size, _STRAIGHT_HYPERBOLA)
    return size * (near / (1 + xp.sqrt(near**2 + 1)))


@with_slope(lambda z: namespace(z).tanh(z))
def _log_cosh(z: Array) -> Array:
    xp, size = namespace(z), abs(z)
    near = xp.minimum(size, _STRAIGHT_LOG_COSH)
    grown = xp.expm1(near)  # cosh z - 1 from this keeps its digits at small z
    return xp.log1p(grown**2 / (2 + 2 * grown)) + (size - near)
