"""Metrics that depend on the order of values, so that no sum over rows gives them."""

import numpy as np

from lossopt.losses.arrays import Array, namespace
from lossopt.support.arrays import Floats
from lossopt.support.statistics import weighted_median, weighted_ranks


def median_error(predictions: Floats, targets: Floats, weights: Floats | None) -> float:
    return weighted_median(np.abs(targets - predictions), weights)


def median_error_influence(predictions: Floats, targets: Floats, weights: Floats) -> Floats:
    errors = np.abs(targets - predictions)
    if not np.isfinite(errors).all():
        return errors * np.nan
    # Hall and Sheather's rate for a density at a quantile, kept clear of the extremes.
    bandwidth = min(0.4, len(errors) ** (-1 / 3))
    levels = [0.5 - bandwidth, 0.5 + bandwidth]
    low, high = np.quantile(errors, levels, weights=weights, method="inverted_cdf")
    sides = np.sign(errors - weighted_median(errors, weights)) / 2
    return weights * (sides - weights @ sides) * (high - low) / (2 * bandwidth)


def middle_of_shortest_half(targets: Floats, weights: Floats) -> float:
    order = np.argsort(targets)
    values, running = targets[order], np.cumsum(weights[order])
    ends = np.searchsorted(running, running - weights[order] + running[-1] / 2, side="right")
    starts = np.flatnonzero(ends < len(values))
    best = starts[np.argmin(values[ends[starts]] - values[starts])]
    return float((values[best] + values[ends[best]]) / 2)


def error_sizes(predictions: Array, targets: Array) -> Array:
    return namespace(targets).abs(targets - predictions)


def max_error(predictions: Floats, targets: Floats, weights: Floats | None) -> float:
    return float(error_sizes(predictions, targets).max())


def max_error_influence(predictions: Floats, targets: Floats, weights: Floats) -> Floats:
    """A maximum has no true influence; the excess of the few largest errors stands in for it."""
    errors = np.abs(targets - predictions)
    rank = max(len(errors) - 4, 0)
    excess = np.maximum(errors - np.partition(errors, rank)[rank], 0)
    return excess - weights * excess.sum()


def midrange(targets: Floats, weights: Floats) -> float:
    return float((targets.min() + targets.max()) / 2)


def spearman(predictions: Floats, targets: Floats, weights: Floats | None) -> float:
    p, y = (_standard_ranks(values, weights)[0] for values in (predictions, targets))
    return float(np.clip(np.average(p * y, weights=weights), -1, 1))


def spearman_influence(predictions: Floats, targets: Floats, weights: Floats) -> Floats:
    p, p_spread = _standard_ranks(predictions, weights)
    y, y_spread = _standard_ranks(targets, weights)
    value = weights @ (p * y)
    # A row has its own product of ranks, and also raises the rank of every row above it.
    effect = p * y - value * (p * p + y * y) / 2
    effect += weighted_ranks(-predictions, weights * (y - value * p)) / p_spread
    effect += weighted_ranks(-targets, weights * (p - value * y)) / y_spread
    return weights * (effect - weights @ effect)


def _standard_ranks(values: Floats, weights: Floats | None) -> tuple[Floats, float]:
    ranks = weighted_ranks(values, weights)
    ranks -= np.average(ranks, weights=weights)
    spread = np.sqrt(np.average(ranks**2, weights=weights)) if np.ptp(values) else np.nan
    return ranks / spread, spread
