"""Weighted order statistics. A whole-number weight acts exactly as that many repeated rows."""

import numpy as np

from lossopt.support.arrays import Floats

ROUNDING = 1e-14
"""A residual up to this fraction of its target is rounding error."""
_HALF_SLACK = 1e-12  # keeps an exact half exact under rounding, whatever the weights' scale


def weighted_median(values: Floats, weights: Floats | None = None) -> float:
    if weights is None:
        middle = [(len(values) - 1) // 2, len(values) // 2]
        return float(np.partition(values, middle)[middle].sum() / 2)
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    half = running[-1] / 2
    low, high = np.searchsorted(running, [half * (1 - _HALF_SLACK), half * (1 + _HALF_SLACK)])
    return float((values[order[low]] + values[order[high]]) / 2)


def weighted_ranks(values: Floats, weights: Floats | None = None) -> Floats:
    """The weight below each value, plus half the weight tied with it."""
    _, groups = np.unique(values, return_inverse=True)
    tied = np.bincount(groups, weights)
    return (np.cumsum(tied) - tied / 2)[groups]


def typical_size(values: Floats) -> float:
    """The median size of the finite values that are not zero; 1 if there are none."""
    sizes = np.abs(values)
    sizes = sizes[(sizes > 0) & (sizes < np.inf)]
    return weighted_median(sizes) if len(sizes) else 1.0
