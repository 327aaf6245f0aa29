"""What `evaluate` and `MetricState` share: which metrics and shapes they take, and their answer."""

import functools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import SupportsFloat, TypeVar

from lossopt.errors import InputError, UndefinedMetricWarning
from lossopt.losses import operands
from lossopt.losses.arrays import Array, namespace
from lossopt.losses.registry import LossLike
from lossopt.metrics.catalogue import allowing_zeros, as_metric, distinctly_named
from lossopt.metrics.metric import Metric

Values = TypeVar("Values", bound=Array)

DEFAULT_METRICS = ("mae", "rmse", "r2")


class Scores(dict[str, float]):
    """Each metric's value. `reasons` says why any is NaN."""

    reasons: dict[str, str]


def chosen_metrics(metrics: LossLike | Iterable[LossLike], zero_targets: object) -> list[Metric]:
    if isinstance(metrics, str | Mapping) or not isinstance(metrics, Iterable):
        metrics = [metrics]
    with_zeros = functools.partial(allowing_zeros, zero_targets=zero_targets)
    return distinctly_named([as_metric(metric).with_loss(with_zeros) for metric in metrics])


def aligned(
    p: Values, y: Values, w: Values | None, metrics: Sequence[Metric]
) -> tuple[Values, Values, Values | None]:
    """Predictions and targets of one shape, rows first, and weights that broadcast to it."""
    xp, losses = namespace(p, y, w), [metric.checked_loss for metric in metrics]
    counts = [loss.level_count if loss else 0 for loss in losses]
    levels = min(counts, default=0)
    predictions = xp.atleast_1d(p)
    targets = operands.repeated(xp.atleast_1d(y), predictions.shape, levels)
    one_column = len(predictions) == predictions.size == len(targets) == targets.size
    if predictions.shape != targets.shape and not one_column:
        rule = operands.required_shapes(levels)
        if any(counts) and not levels:
            rule += f", because {metrics[counts.index(0)].name} has no list of levels"
        raise InputError(f"predictions have shape {p.shape} and targets {y.shape}; {rule}")
    shape = targets.shape
    for loss in filter(None, losses):
        loss.check_parameter_shapes((1, *shape[1:]), "a row of predictions")
    weights = None
    if w is not None:
        weights = operands.repeated(xp.atleast_1d(w), shape, levels)
        if weights.shape in (shape[:1], (shape[0], 1)):
            weights = weights.reshape(shape[:1] + (1,) * (len(shape) - 1))
        elif weights.shape != shape:
            raise InputError(f"weights has shape {w.shape}, but targets has {shape[0]} rows")
    return predictions.reshape(shape), targets, weights  # type: ignore[return-value]


def check_targets(targets: Array, weights: Array | None, metrics: Iterable[Metric]) -> None:
    for metric in metrics:
        if metric.checked_loss:
            metric.checked_loss.check_targets(targets, weights)


def reported(values: Mapping[str, SupportsFloat], reasons: Mapping[str, str]) -> Scores:
    """The values as plain numbers. Each NaN warns with its reason, at the user's own call."""
    scores = Scores({name: float(value) for name, value in values.items()})
    scores.reasons = {name: reasons[name] for name in scores if math.isnan(scores[name])}
    for name, reason in scores.reasons.items():
        warnings.warn(f"{name} is undefined: {reason}", UndefinedMetricWarning, stacklevel=3)
    return scores
