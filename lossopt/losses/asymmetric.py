"""Losses that charge under- and over-prediction differently."""

import numpy as np

from lossopt.errors import InputError
from lossopt.losses.arrays import Array, Derivatives, Parameter, is_traced, namespace, with_slope
from lossopt.losses.base import Loss
from lossopt.losses.families import Kinked
from lossopt.losses.parameters import parameter, smoothing_width
from lossopt.support.arrays import Floats

# Past this exponent linex follows its tangent: still convex, and the gradient stays finite.
_TANGENT_FROM = 40


class Quantile(Kinked):
    """max(level·r, (level − 1)·r)

    The pinball loss, with r = target − prediction. It estimates the quantile at `level`.

    Args:
        level: The share of targets that should lie below the prediction, between 0 and 1. A list
            asks for several at once: predictions then have a column for each level, and targets one
            value per row.
        smoothing: Rounds off the kink for errors up to this size, in the target's units. 0 keeps it
            sharp, and "auto" lets a fit shrink it during training.
    """

    name = "quantile"
    estimates = "quantile"
    level: Parameter = parameter(0.5, above=0, below=1, per_prediction=True)
    smoothing: Parameter = smoothing_width()

    def costs(self) -> tuple[Parameter, Parameter]:
        return self.level, 1 - self.level


class Expectile(Loss):
    """level·r² where r > 0, (1 − level)·r² elsewhere

    Here r = target − prediction. It estimates the expectile at `level`, which is to the mean what a
    quantile is to the median.

    Args:
        level: The weight of under-prediction, between 0 and 1; 0.5 gives the mean. A list asks for
            several at once: predictions then have a column for each level, and targets one value
            per row.
    """

    name = "expectile"
    estimates = "expectile"
    convex = True
    level: Parameter = parameter(0.5, above=0, below=1, per_prediction=True)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        residuals = targets - predictions
        squares = residuals**2
        return namespace(squares).where(
            residuals > 0, self.level * squares, (1 - self.level) * squares
        )

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        bend = 2 * (1 - self.level) + (4 * self.level - 2) * (targets > predictions)
        return bend * (predictions - targets), bend


class Linex(Loss):
    """exp(z) − z − 1 with z = −a·r/scale; a > 0 makes over-prediction costly

    Here r = target − prediction. The cost grows exponentially on one side and linearly on the
    other. It estimates the exponential mean, −scale/a · log mean(exp(−a·target/scale)). Past z = 40
    it follows its tangent, so that it stays finite.

    Args:
        a: The asymmetry, which must not be 0. Below 0, under-prediction is the costly side.
        scale: The unit of error, in the target's units. Left out, a fit sets it to 3 robust
            standard deviations of the residuals; outside a fit it is 1.
    """

    name = "linex"
    estimates = "exponential mean"
    convex = True
    a: Parameter = parameter(1.0)
    scale: Parameter = parameter(above=0, sigmas=3.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not is_traced(self.a) and not np.asarray(self.a).all():
            raise InputError("linex: a must not be 0, which makes the loss 0 everywhere")

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return _linex(self.a / self.scale * (predictions - targets))

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        rate = self.a / self.scale
        z = rate * (predictions - targets)
        grown = np.expm1(np.minimum(z, _TANGENT_FROM))
        return rate * grown, rate**2 * (grown + 1) * (z < _TANGENT_FROM)


# The slope's minimum is spelt differently, so that XLA does not share it with the value.
@with_slope(lambda z: namespace(z).expm1(-namespace(z).maximum(-z, -_TANGENT_FROM)))
def _linex(z: Array) -> Array:
    near = namespace(z).minimum(z, _TANGENT_FROM)
    grown = namespace(z).expm1(near)
    return grown - near + grown * (z - near)
