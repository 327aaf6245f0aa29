"""Barron's adaptive loss, and the normalised likelihood by which its shape and scale are learnt."""

import numpy as np

from lossopt.losses.arrays import (
    Array,
    Derivatives,
    Parameter,
    is_zero,
    known_to_be,
    namespace,
    one_for_zero,
    safe_square,
    with_slope,
)
from lossopt.losses.base import Loss
from lossopt.losses.domains import poison
from lossopt.losses.links import box_cox, slope_in_power
from lossopt.losses.parameters import parameter
from lossopt.support.arrays import Floats

# The trapezoid rule in t, with x = exp(sinh t) from 1e-14 to 1e14. Nodes crowd towards 0, where
# the loss bends sharply for alpha near 2, and reach far enough for the 1/x² tail of alpha 0.
_STEPS, _STEP = np.linspace(-4.2, 4.2, 256, retstep=True)
_NODES = np.exp(np.sinh(_STEPS))
_WIDTHS = _STEP * _NODES * np.cosh(_STEPS)
# Where the loss passes this, the density is too small to count even in float64.
_NEGLIGIBLE_FROM = 80.0


class Barron(Loss):
    """|alpha − 2|/alpha · (((r/scale)²/|alpha − 2| + 1)^(alpha/2) − 1), or its limit

    Barron's adaptive loss (2019), with r = target − prediction. It estimates the mean at alpha 2,
    and a centre that resists outliers more the lower alpha is. To learn alpha and scale from the
    data, minimise `BarronLikelihood` instead.

    Args:
        alpha: The shape: squared error at 2, pseudo-Huber at 1, Cauchy at 0 and Geman-McClure at
            −2. The loss is convex from 1 up.
        scale: The width of the squared part around 0, in the target's units. Left out, a fit sets
            it to 1.345 robust standard deviations of the residuals; outside a fit it is 1.
    """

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
        """Whether `alpha` is known to be at least 1."""
        return known_to_be(self.alpha, lambda alpha: alpha >= 1)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return _barron(safe_square((targets - predictions) / self.scale), self.alpha)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        z = (predictions - targets) / self.scale
        base = 1 + safe_square(z) / _distance_from_two(self.alpha)
        weight = base ** (self.alpha / 2 - 1) / self.scale
        return z * weight, weight / self.scale * (self.alpha - 1 - (self.alpha - 2) / base)


class BarronLikelihood(Loss):
    """barron(r; alpha, scale) + log(scale) + log Z(alpha), where Z = ∫ exp(−barron(x; alpha, 1)) dx

    The negative log-likelihood of the residual r = target − prediction (Barron, 2019). Minimising
    `Barron` over its own parameters only drives the scale up and alpha down. Minimising this
    estimates the shape and scale of the noise, along with its centre.

    Args:
        alpha: The shape, from 0 up. The noise is Cauchy at 0, like Laplace at 1 and normal at 2.
        scale: The width of the noise, in the target's units; at alpha 2, its standard deviation.
    """

    alpha: Parameter = parameter(1.0, at_least=0)
    scale: Parameter = parameter(1.0, above=0)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        xp = namespace(predictions)
        alpha, scale = (xp.asarray(each, predictions.dtype) for each in (self.alpha, self.scale))
        alpha = poison(alpha, (alpha, "non-negative"))  # below 0 the density has no finite area
        constant = xp.log(scale) + _log_normaliser(alpha)
        return _barron(safe_square((targets - predictions) / scale), alpha) + constant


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
    """Barron's loss, from the squares of residuals that are in units of the scale."""
    distance = _distance_from_two(alpha)
    general = distance * box_cox(_half_log(squares, distance), alpha)
    return namespace(squares).where(alpha == 2, squares / 2, general)


def _is_below(limit: float, squares: Array, alpha: Array) -> Array:
    """Whether the loss is at most `limit`, for alpha from 0 up, without risking its overflow."""
    distance = _distance_from_two(alpha)
    return alpha * _half_log(squares, distance) <= namespace(squares).log1p(
        alpha * limit / distance
    )


def _log_normaliser(alpha: Array) -> Array:
    xp, alpha = namespace(alpha), alpha[..., None]
    squares, widths = (xp.asarray(each, alpha.dtype) for each in (_NODES**2, _WIDTHS))
    # Masking the nodes, not the result: an overflowing loss would make the gradient NaN.
    counts = _is_below(_NEGLIGIBLE_FROM, squares, alpha)
    density = xp.exp(-_barron(xp.where(counts, squares, 0), alpha))
    return xp.log(2 * xp.sum(xp.where(counts, widths, 0) * density, axis=-1))
