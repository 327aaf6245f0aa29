"""Deviances for counts and positive amounts, scaled as scikit-learn scales them."""

from typing import Any

from lossopt.losses.arrays import Array, namespace, with_slope
from lossopt.losses.base import Loss
from lossopt.losses.parameters import parameter


class _Deviance(Loss):
    estimates = "mean"
    predictions = "positive"
    link = "log"
    convex_with_link = True


class Poisson(_Deviance):
    """2(target·log(target/prediction) − r)"""

    name = "poisson"
    targets = "non-negative"
    convex = True

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return 2 * (targets * _log_ratio(predictions, targets) - targets + predictions)


class Gamma(_Deviance):
    """2(target/prediction − log(target/prediction) − 1)"""

    name = "gamma"
    targets = "positive"

    def per_row(self, predictions: Array, targets: Array) -> Array:
        ratio = targets / predictions
        return 2 * (ratio - 1 - namespace(ratio).log(ratio))


class Tweedie(_Deviance):
    """2∫ (target − t)/t^power dt from prediction to target: Poisson at power 1, gamma at 2"""

    name = "tweedie"
    power: float = parameter(1.5, at_least=1)

    @property
    def targets(self) -> str:  # type: ignore[override]
        return "positive" if isinstance(self.power, float) and self.power >= 2 else "non-negative"

    @property
    def convex_with_link(self) -> bool:  # type: ignore[override]
        return self.power <= 2

    def per_row(self, predictions: Array, targets: Array) -> Array:
        xp, rest = namespace(predictions), 2 - self.power
        log_ratio = _log_ratio(predictions, xp.where(targets == 0, predictions, targets))
        shape = targets / predictions * _box_cox(log_ratio, rest - 1) - _box_cox(log_ratio, rest)
        at_zero = xp.where(rest > 0, 1 / (rest + (rest == 0)), xp.nan * targets)
        return 2 * predictions**rest * xp.where(targets == 0, at_zero, shape)


@with_slope(lambda p, y: -1 / p, lambda p, y: 1 / (y + (y == 0)))
def _log_ratio(predictions: Array, targets: Array) -> Array:
    """log(target / prediction), kept finite where the target is 0."""
    xp, ratio = namespace(predictions), targets / predictions
    return xp.log(ratio + xp.finfo(ratio.dtype).tiny)


def _box_cox(log_value: Array, power: Any) -> Array:
    """(value^power - 1) / power, which tends to log(value) at power 0."""
    xp = namespace(log_value)
    return xp.where(power == 0, log_value, xp.expm1(power * log_value) / (power + (power == 0)))
