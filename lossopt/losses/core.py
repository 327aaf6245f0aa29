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
    """r²

    The squared error, with r = target − prediction. It estimates the mean.
    """

    name = "mse"
    estimates = "mean"


class MAE(Kinked):
    """|r|

    The absolute error, with r = target − prediction. It estimates the median.

    Args:
        smoothing: Rounds off the kink for errors up to this size, in the target's units. 0 keeps it
            sharp, and "auto" lets a fit shrink it during training.
    """

    name = "mae"
    estimates = "median"
    smoothing: Parameter = smoothing_width()


class MAPE(Percentage, Kinked):
    """|r / target|

    The absolute percentage error as a fraction, with r = target − prediction. It estimates the
    median weighted by 1/|target|, so it forecasts low. A zero target is an error by default.

    Args:
        smoothing: Rounds off the kink for errors up to this size, as a fraction of the target. 0
            keeps it sharp, and "auto" lets a fit shrink it during training.
        floor: Divide by at least this much, which allows zero targets.
        drop_zeros: Leave out the rows whose target is zero.
    """

    name = "mape"
    estimates = "median weighted by 1/|target|"
    smoothing: Parameter = smoothing_width()


class MSPE(Percentage, Squared):
    """(r / target)²

    The squared percentage error as a fraction, with r = target − prediction. It estimates the mean
    weighted by 1/target², so it forecasts low. A zero target is an error by default.

    Args:
        floor: Divide by at least this much, which allows zero targets.
        drop_zeros: Leave out the rows whose target is zero.
    """

    name = "mspe"
    estimates = "mean weighted by 1/target²"


class SMAPE(BentKink):
    """2|r| / (|target| + |prediction|), and 0 where both are 0

    The symmetric percentage error, from 0 to 2, with r = target − prediction. It estimates a centre
    on the log scale: predicting double costs as much as predicting half. It is not convex.

    Args:
        smoothing: Rounds off the kink for errors up to this size, as a fraction. 0 keeps it sharp,
            and "auto" lets a fit shrink it during training.
    """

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
    """(log(1 + target) − log(1 + prediction))²

    The squared log error. It estimates the geometric mean of 1 + target, less 1. Targets and
    predictions must be above −1.
    """

    name = "msle"
    estimates = "geometric mean of 1 + target, less 1"
    targets = "above -1"
    predictions = "above -1"
    link = "log1p"
