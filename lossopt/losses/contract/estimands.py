"""What each `estimates` declaration promises, worked out without the loss's formula."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from lossopt.losses.asymmetric import Linex
from lossopt.losses.base import Loss
from lossopt.support.arrays import Floats


class Promise(NamedTuple):
    """On these targets the best constant lies between `low` and `high`."""

    targets: Floats
    low: float
    high: float


def _quantile(y: Floats, level: float, weights: Floats | None = None) -> float:
    return np.quantile(y, level, weights=weights, method="inverted_cdf")


def _sizes(loss: Loss, y: Floats) -> Floats:
    return np.maximum(np.abs(y), getattr(loss, "floor", 0))


def _exponential_mean(loss: Linex, y: Floats) -> float:
    rate = -loss.a / loss.scale
    return special.logsumexp(rate * y, b=1 / len(y)) / rate


_CLOSED_FORMS: dict[str, Callable[..., float]] = {
    "mean": lambda loss, y: y.mean(),
    "median": lambda loss, y: _quantile(y, 0.5),
    "quantile": lambda loss, y: _quantile(y, loss.level),
    "expectile": lambda loss, y: stats.expectile(y, loss.level),
    "exponential mean": _exponential_mean,
    "median weighted by 1/|target|": lambda loss, y: _quantile(y, 0.5, 1 / _sizes(loss, y)),
    "mean weighted by 1/target²": lambda loss, y: np.average(y, weights=_sizes(loss, y) ** -2),
    "geometric mean of 1 + target, less 1": lambda loss, y: stats.gmean(1 + y) - 1,
}


def promises(loss: Loss, unit: float) -> Iterator[Promise]:
    """Samples of spread about `unit`. A declaration that is not known here promises nothing."""
    even = stats.norm.ppf(np.linspace(0.02, 0.98, 41))
    skewed, bell, centre = unit * np.exp(even), unit * (5 + even), 5 * unit
    spoilt = np.append(bell, 1e4 * unit)
    if loss.estimates in _CLOSED_FORMS:
        statistic = _CLOSED_FORMS[loss.estimates](loss, skewed)
        yield Promise(skewed, statistic, statistic)
    elif loss.estimates == "centre on the log scale":
        yield Promise(skewed, unit, unit)
    elif loss.estimates == "robust centre":
        yield Promise(bell, centre, centre)
        yield Promise(spoilt, centre, centre + 0.95 * (spoilt.mean() - centre))
    elif loss.estimates == "centre of the bulk":
        yield Promise(spoilt, centre, centre + 1e-3 * unit)
