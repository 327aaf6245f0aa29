"""Losses that limit the influence of large residuals.

Huber's, Cauchy's and Tukey's default scales give 95% efficiency under Gaussian noise.
"""

import numpy as np

from lossopt.losses.arrays import (
    Array,
    Derivatives,
    Parameter,
    clamp,
    namespace,
    safe_square,
    with_slope,
)
from lossopt.losses.base import Loss
from lossopt.losses.families import Kinked
from lossopt.losses.parameters import parameter, smoothing_width
from lossopt.support.arrays import Floats

# Beyond these sizes the curves are straight in float64, and up to them float32 does not overflow.
_STRAIGHT_HYPERBOLA, _STRAIGHT_LOG_COSH = 1e18, 20


class Huber(Loss):
    """r²/2 inside delta, delta(|r| − delta/2) outside

    Here r = target − prediction. It estimates a centre that resists outliers: the mean for a large
    delta, and the median for a small one.

    Args:
        delta: The size of error at which the loss turns from squared to straight, in the target's
            units. Left out, a fit sets it to 1.345 robust standard deviations of the residuals;
            outside a fit it is 1.
    """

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
    """delta²(√(1 + (r/delta)²) − 1)

    Here r = target − prediction. It is a smooth form of Huber's loss, and likewise estimates a
    centre between the mean and the median.

    Args:
        delta: The size of error around which the loss straightens, in the target's units. Left out,
            a fit sets it to 1.345 robust standard deviations of the residuals; outside a fit it is
            1.
    """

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
    """scale² · log cosh(r/scale)

    Here r = target − prediction. The loss is smooth, squared near 0 and straight far out, so it
    estimates a centre between the mean and the median.

    Args:
        scale: The size of error around which the loss straightens, in the target's units. Left out,
            a fit sets it to 1.2 robust standard deviations of the residuals; outside a fit it is 1.
    """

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
    """max(|r| − epsilon, 0)

    The loss of support vector regression, with r = target − prediction. It estimates a centre that
    resists outliers, which is the median at epsilon 0.

    Args:
        epsilon: Errors up to this size cost nothing. It is in the target's units. Left out, a fit
            sets it to 0.25 robust standard deviations of the residuals; outside a fit it is 0.1.
        smoothing: Rounds off the kink for errors up to this size, in the target's units. 0 keeps it
            sharp, and "auto" lets a fit shrink it during training.
    """

    name = "epsilon_insensitive"
    estimates = "robust centre"
    epsilon: Parameter = parameter(0.1, at_least=0, sigmas=0.25)
    smoothing: Parameter = smoothing_width()

    def dead_zone(self) -> Parameter:
        return self.epsilon


class Cauchy(Loss):
    """scale²/2 · log(1 + (r/scale)²)

    Here r = target − prediction. The pull of an outlier fades with its distance, so the loss
    estimates the centre of the bulk of the targets. It is not convex.

    Args:
        scale: The size of error that pulls hardest, in the target's units. Left out, a fit sets it
            to 2.385 robust standard deviations of the residuals; outside a fit it is 1.
    """

    name = "cauchy"
    estimates = "centre of the bulk"
    scale: Parameter = parameter(above=0, sigmas=2.385)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        squares = safe_square((targets - predictions) / self.scale)
        return self.scale**2 / 2 * namespace(squares).log1p(squares)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        errors = predictions - targets
        weight = 1 / (1 + (errors / self.scale) ** 2)
        return errors * weight, weight * (2 * weight - 1)


class Tukey(Loss):
    """scale²/6 · (1 − (1 − (r/scale)²)³) inside scale, scale²/6 outside

    Tukey's biweight, with r = target − prediction. It ignores distant outliers altogether, so it
    estimates the centre of the bulk of the targets. It is not convex.

    Args:
        scale: The size of error beyond which a row has no pull, in the target's units. Left out, a
            fit sets it to 4.685 robust standard deviations of the residuals; outside a fit it is 1.
    """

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


@with_slope(lambda z: (1 + safe_square(z)) ** -1.5)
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
