"""Squared, absolute and percentage errors."""

import numpy as np

from lossopt.losses.arrays import (
    Array,
    Derivatives,
    Parameter,
    magnitude,
    namespace,
    one_for_zero,
    rounded_magnitude,
    rounded_magnitude_derivatives,
)
from lossopt.losses.families import BentKink, Kinked, Percentage, Squared, SquaredOnLink
from lossopt.losses.parameters import smoothing_width
from lossopt.support.arrays import Floats


class MSE(Squared):
    """r²"""

    name = "mse"
    estimates = "mean"


class MAE(Kinked):
    """|r|"""

    name = "mae"
    estimates = "median"
    smoothing: Parameter = smoothing_width()


class MAPE(Percentage, Kinked):
    """|r / target|"""

    name = "mape"
    estimates = "median weighted by 1/|target|"
    smoothing: Parameter = smoothing_width()


class MSPE(Percentage, Squared):
    """(r / target)²"""

    name = "mspe"
    estimates = "mean weighted by 1/target²"


class SMAPE(BentKink):
    """2|r| / (|target| + |prediction|), and 0 where both are 0"""

    name = "smape"
    estimates = "centre on the log scale"
    relative = True
    smoothing: Parameter = smoothing_width()

    def per_row(self, predictions: Array, targets: Array) -> Array:
        size = magnitude(targets) + magnitude(predictions)
        errors = 2 * (targets - predictions) / namespace(size).where(size == 0, 1, size)
        return rounded_magnitude(errors, self.smoothing)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        size, sign = one_for_zero(np.abs(targets) + np.abs(predictions)), np.sign(predictions)
        errors = 2 * (targets - predictions) / size
        rate = -(2 + errors * sign) / size
        slope, bend = rounded_magnitude_derivatives(errors, self.smoothing)
        return slope * rate, (bend * rate - 2 * slope * sign / size) * rate

    def steepness(self, predictions: Array, targets: Array) -> Array:
        slope = 4 * magnitude(targets) / (magnitude(targets) + magnitude(predictions)) ** 2
        return namespace(slope).where(predictions * targets > 0, slope, 0)


class MSLE(SquaredOnLink):
    """(log(1 + target) − log(1 + prediction))²"""

    name = "msle"
    estimates = "geometric mean of 1 + target, less 1"
    targets = "above -1"
    predictions = "above -1"
    link = "log1p"
