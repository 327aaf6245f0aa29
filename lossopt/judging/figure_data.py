"""Bounded tables behind the figures, whatever the number of rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from lossopt.judging.assessment import Assessment
from lossopt.judging.comparison import Comparison
from lossopt.judging.result_tables import MOST_POINTS
from lossopt.losses.base import Loss
from lossopt.losses.families import Residual
from lossopt.support.arrays import Floats

MOST_BINS = 12
THRESHOLDS = 50


def tables(
    comparison: Comparison, shown: Sequence[str]
) -> dict[str, list[tuple[str, float, float]]]:
    found: dict[str, list[tuple[str, float, float]]] = {
        "predictions": [],
        "trends": [],
        "murphy": [],
    }
    for label in shown:
        folds = comparison.folds[label]
        sample, loss = pooled(folds), comparison.metric.checked_loss
        drawn = points(folds).tolist(), list(trend(sample)), list(murphy(sample, loss))
        for name, pairs in zip(found, drawn, strict=True):
            found[name] += [(label, float(x), float(y)) for x, y in pairs]
    return found


def pooled(folds: Sequence[Assessment]) -> Floats:
    """Sampled targets, predictions and weights of all folds."""
    return np.hstack([fold.picture.sample for fold in folds])


def points(folds: Sequence[Assessment]) -> Floats:
    """Rows of (actual, predicted): an even sample, and every fold's extremes."""
    sample = pooled(folds)[:2]
    if sample.shape[1] <= MOST_POINTS:
        return sample.T
    chosen = np.linspace(0, sample.shape[1] - 1, MOST_POINTS).astype(int)
    return np.unique(
        np.hstack([sample[:, chosen], *(fold.picture.farthest for fold in folds)]).T, axis=0
    )


def trend(sample: Floats) -> Iterator[tuple[float, float]]:
    """Mean (actual, predicted) in equal bins of the predictions."""
    bins = int(np.clip(sample.shape[1] ** 0.5 / 2, min(3, sample.shape[1]), MOST_BINS))
    for rows in np.array_split(sample[:, np.argsort(sample[1], kind="stable")], bins, axis=1):
        yield tuple(np.average(rows[:2], axis=1, weights=rows[2]))


def murphy(sample: Floats, loss: Loss | None) -> Iterator[tuple[float, float]]:
    """Elementary scores (Ehm and others, 2016) of the statistic that the deciding metric rewards.

    Every score that rewards the same statistic is a mixture of these over the thresholds. Only
    quantiles and expectiles, the median and the mean among them, have such scores.
    """
    statistic = loss.estimates.partition(" weighted by")[0] if loss else None
    if statistic not in ("median", "quantile", "mean", "expectile"):
        return
    actual, predicted, weights = sample
    by_count = statistic in ("median", "quantile")
    level = getattr(loss, "level", 0.5)
    costs = weights / weights.sum() * np.where(predicted > actual, 1 - level, level)
    if isinstance(loss, Residual) and (unit := loss.unit(actual)) is not None:
        costs = costs / np.asarray(unit) ** (1 if by_count else 2)
    low, high = np.minimum(actual, predicted), np.maximum(actual, predicted)
    for threshold in np.unique(np.quantile(actual, np.linspace(0.01, 0.99, THRESHOLDS))):
        wrong_side = (low <= threshold) & (threshold < high)
        sizes = 1 if by_count else np.abs(actual - threshold)
        yield threshold, np.sum(costs * sizes, where=wrong_side)
