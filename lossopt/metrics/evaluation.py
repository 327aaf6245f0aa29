"""`evaluate`: metrics of given predictions."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from lossopt import inputs
from lossopt.errors import InputError, UndefinedMetricWarning
from lossopt.metrics.catalogue import allowing_zeros, as_metric, distinctly_named
from lossopt.metrics.scoring import Models, score
from lossopt.rows import Block, MemoryRows


class Scores(dict[str, float]):
    """Each metric's value. `reasons` says why any is NaN."""

    reasons: dict[str, str]


def evaluate(
    *,
    predictions: Any,
    targets: Any,
    metrics: Any = ("mae", "rmse", "r2"),
    weights: Any = None,
    zero_targets: Any = "error",
) -> Scores:
    """Score predictions by each metric: a name, a Loss, or a function giving per-row values.

    Percentages come as fractions. `zero_targets` is "error", "drop" or {"floor": value}, and
    concerns percentage metrics only. An undefined metric is NaN, and warns with its reason.
    """
    several = isinstance(metrics, Iterable) and not isinstance(metrics, str | Mapping)
    listed = metrics if several else [metrics]
    chosen = distinctly_named(
        [
            as_metric(metric).with_loss(lambda loss: allowing_zeros(loss, zero_targets))
            for metric in listed
        ]
    )
    p, y = inputs.as_numbers(predictions, "predictions"), inputs.as_numbers(targets, "targets")
    if p.shape != y.shape:
        raise InputError(
            f"predictions have shape {p.shape} and targets {y.shape}; they must be equal"
        )
    if not y.size:
        raise InputError("predictions and targets are empty")
    if weights is not None:
        weights = inputs.as_numbers(weights, "weights")
        weights = weights.ravel() if weights.shape == y.shape else weights
    p, y, w = p.ravel(), y.ravel(), inputs.as_weights(weights, y.size, "targets")
    inputs.require_finite(p, "predictions", w)
    inputs.require_finite(y, "targets", w)
    for metric in chosen:
        if metric.checked_loss:
            metric.checked_loss.check_targets(y, w)
    as_given = Models(np.array([[0.0, 1.0]]), ["identity"])
    rows = MemoryRows(Block(p[:, None], y, w))
    # Sums of squares about a row of next to no weight would lose their digits.
    heaviest = rows.head if w is None else rows.take(np.argmax(w, keepdims=True))
    counted = rows if w is None else rows.where(lambda block: block.w > 0)
    values = score(counted, as_given, chosen, heaviest)
    scores = Scores({name: float(value[0]) for name, value in values.items()})
    scores.reasons = {
        metric.name: metric.undefined for metric in chosen if np.isnan(scores[metric.name])
    }
    for name, reason in scores.reasons.items():
        warnings.warn(f"{name} is undefined: {reason}", UndefinedMetricWarning, stacklevel=2)
    return scores
