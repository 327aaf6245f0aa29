"""`evaluate`: metrics of given predictions."""

import dataclasses
import functools
import warnings
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from lossopt.design.matrix import Dense
from lossopt.design.predictor import Given
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError, UndefinedMetricWarning
from lossopt.losses.arrays import Parameter
from lossopt.losses.base import Loss
from lossopt.losses.combined import WeightedSum
from lossopt.losses.registry import LossLike
from lossopt.metrics.catalogue import allowing_zeros, as_metric, distinctly_named
from lossopt.metrics.metric import Metric
from lossopt.metrics.scoring import score
from lossopt.support import inputs
from lossopt.support.arrays import Floats


class Scores(dict[str, float]):
    """Each metric's value. `reasons` says why any is NaN."""

    reasons: dict[str, str]


def evaluate(
    *,
    predictions: ArrayLike,
    targets: ArrayLike,
    metrics: LossLike | Iterable[LossLike] = ("mae", "rmse", "r2"),
    weights: ArrayLike | None = None,
    zero_targets: str | Mapping[str, float] = "error",
) -> Scores:
    """Score predictions by each metric: a name, a Loss, or a function giving per-row values.

    Percentages come as fractions. `zero_targets` is "error", "drop" or {"floor": value}, and
    concerns percentage metrics only. An undefined metric is NaN, and warns with its reason.
    With several columns, each is scored and the scores are averaged.
    """
    if isinstance(metrics, str | Mapping) or not isinstance(metrics, Iterable):
        metrics = [metrics]
    with_zeros = functools.partial(allowing_zeros, zero_targets=zero_targets)
    chosen = distinctly_named([as_metric(metric).with_loss(with_zeros) for metric in metrics])
    p, y, w = _checked_columns(predictions, targets, weights, chosen)
    width = y.shape[1]
    by_column = []
    for column in range(width):
        if w is None or w[:, column].any():
            own_weights = None if w is None else w[:, column]
            block = Block(Dense(p[:, column, None]), y[:, column], own_weights)
            own_loss = functools.partial(_for_column, column=column, width=width)
            by_column.append(_scored(block, [metric.with_loss(own_loss) for metric in chosen]))
    names = [metric.name for metric in chosen]
    scores = Scores({name: float(np.mean([each[name] for each in by_column])) for name in names})
    scores.reasons = {each.name: each.undefined for each in chosen if np.isnan(scores[each.name])}
    for name, reason in scores.reasons.items():
        warnings.warn(f"{name} is undefined: {reason}", UndefinedMetricWarning, stacklevel=2)
    return scores


def _checked_columns(
    predictions: object, targets: object, weights: object, metrics: list[Metric]
) -> tuple[Floats, Floats, Floats | None]:
    """Matrices of one shape, with a column per target."""
    inputs.require_same_order(predictions=predictions, targets=targets, weights=weights)
    p, y = inputs.as_numbers(predictions, "predictions"), inputs.as_numbers(targets, "targets")
    inputs.require_same_columns(predictions, targets)
    p, y = np.atleast_1d(p, y)
    if p.shape != y.shape and not len(p) == p.size == len(y) == y.size:
        raise InputError(
            f"predictions have shape {p.shape} and targets {y.shape}; they must be equal"
        )
    if not y.size:
        raise InputError("predictions and targets are empty")
    p, w = p.reshape(y.shape), None if weights is None else _weight_per_value(weights, y)
    inputs.require_finite(p, "predictions", w)
    inputs.require_finite(y, "targets", w)
    for metric in metrics:
        if metric.checked_loss:
            metric.checked_loss.check_targets(y, w)
    return p.reshape(len(y), -1), y.reshape(len(y), -1), w if w is None else w.reshape(len(y), -1)


def _weight_per_value(weights: object, targets: Floats) -> Floats:
    given = np.atleast_1d(inputs.as_numbers(weights, "weights"))
    if given.shape == targets.shape:
        return inputs.as_weights(given.ravel(), targets.size, "targets").reshape(targets.shape)
    per_row = inputs.as_weights(given, len(targets), "targets")
    return np.broadcast_to(per_row, targets.shape[::-1]).T


def _for_column(loss: Loss, column: int, width: int) -> Loss:
    """The loss with this column's value of each parameter that has one per column."""

    def own(name: str, value: Parameter) -> float:
        if np.shape(value) not in ((), (width,)):
            raise InputError(f"{loss.label}: give one value of {name}, or one for each column")
        return float(np.broadcast_to(value, width)[column])

    if isinstance(loss, WeightedSum):
        factors = tuple(own("each factor", factor) for factor in loss.factors)
        return WeightedSum(factors, tuple(_for_column(each, column, width) for each in loss.losses))
    changed = {name: own(name, value) for name, value, _ in loss.declared() if np.ndim(value)}
    return dataclasses.replace(loss, **changed) if changed else loss


def _scored(block: Block, metrics: list[Metric]) -> dict[str, Floats]:
    rows, weights = MemoryRows(block), block.w
    # Sums of squares about a row of next to no weight would lose their digits.
    heaviest = rows.head if weights is None else rows.take(np.argmax(weights, keepdims=True))
    counted = rows if weights is None else rows.where(lambda block: block.weights > 0)
    return score(counted, [Given(0)], metrics, heaviest)
