"""Squared, absolute and percentage errors."""

from lossopt.losses.arrays import Array, Parameter, magnitude, namespace, rounded_magnitude
from lossopt.losses.families import BentKink, Kinked, Percentage, Squared, SquaredOnLink
from lossopt.losses.parameters import smoothing_width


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
