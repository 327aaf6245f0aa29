"""Deviances for counts and positive amounts, scaled as scikit-learn scales them."""

from lossopt.losses.arrays import (
    Array,
    Derivatives,
    Parameter,
    known_to_be,
    namespace,
    one_for_zero,
    with_slope,
)
from lossopt.losses.base import Loss
from lossopt.losses.domains import nan_where
from lossopt.losses.links import box_cox
from lossopt.losses.parameters import parameter
from lossopt.support.arrays import Floats


class _Deviance(Loss):
    estimates = "mean"
    predictions = "positive"
    link = "log"
    convex_with_link = True


class Poisson(_Deviance):
    """2(target·log(target/prediction) − r)

    The Poisson deviance, with r = target − prediction. It estimates the mean, and suits counts.
    Targets must not be negative, and predictions must be positive.
    """

    name = "poisson"
    targets = "non-negative"
    convex = True

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return _poisson(predictions, targets)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        return 2 * (predictions - targets), 2 * predictions


class Gamma(_Deviance):
    """2(target/prediction − log(target/prediction) − 1)

    The gamma deviance. It estimates the mean, and suits amounts whose spread grows in proportion to
    their size. Targets and predictions must be positive.
    """

    name = "gamma"
    targets = "positive"

    def per_row(self, predictions: Array, targets: Array) -> Array:
        ratio = targets / predictions
        return 2 * (ratio - 1 - namespace(ratio).log(ratio))

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        twice = 2 * targets / predictions
        return 2 - twice, twice


class Tweedie(_Deviance):
    """2∫ (target − t)/t^power dt from prediction to target: Poisson at power 1, gamma at 2

    The Tweedie deviance. It estimates the mean, and suits amounts with many exact zeros. Targets
    must not be negative, and predictions must be positive.

    Args:
        power: From 1 up: the variance is taken to grow as the mean to this power. From 2 up,
            targets must be positive.
    """

    name = "tweedie"
    power: Parameter = parameter(1.5, at_least=1)

    @property
    def targets(self) -> str:  # type: ignore[override]
        return "positive" if known_to_be(self.power, lambda p: p >= 2) else "non-negative"

    @property
    def convex_with_link(self) -> bool:  # type: ignore[override]
        return known_to_be(self.power, lambda p: p <= 2)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        xp, rest = namespace(predictions), 2 - self.power
        log_ratio = _log_ratio(predictions, xp.where(targets == 0, predictions, targets))
        shape = targets / predictions * box_cox(log_ratio, rest - 1) - box_cox(log_ratio, rest)
        values = 2 * predictions**rest * xp.where(targets == 0, 1 / one_for_zero(rest), shape)
        if known_to_be(self.power, lambda p: p < 2):
            return values
        return nan_where((targets == 0) & (rest <= 0), values)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        factor = 2 * predictions ** (1 - self.power)
        blend = (2 - self.power) * predictions + (self.power - 1) * targets
        return factor * (predictions - targets), factor * blend


@with_slope(lambda p, y: -1 / p, lambda p, y: 1 / namespace(y).where(y == 0, 1, y))
def _log_ratio(predictions: Array, targets: Array) -> Array:
    """log(target / prediction), kept finite where the target is 0."""
    xp, ratio = namespace(predictions), targets / predictions
    return xp.log(ratio + xp.finfo(ratio.dtype).tiny)


@with_slope(lambda p, y: 2 - 2 / p * y, lambda p, y: 2 * _log_ratio(p, y))
def _poisson(predictions: Array, targets: Array) -> Array:
    # Both terms use the rounded ratio, so its error cancels; it would swamp large counts' deviance.
    residuals = predictions * (targets / predictions - 1)
    return 2 * (targets * _log_ratio(predictions, targets) - residuals)
