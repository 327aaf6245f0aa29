"""`evaluate`: metrics of given predictions."""

import functools
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import ArrayLike

from lossopt.design.matrix import Dense
from lossopt.design.predictor import Given
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.losses.arrays import is_traced
from lossopt.losses.base import Loss
from lossopt.losses.combined import for_one_column
from lossopt.losses.registry import LossLike
from lossopt.metrics import request
from lossopt.metrics.metric import Metric
from lossopt.metrics.scoring import score
from lossopt.support import inputs
from lossopt.support.arrays import Floats


def evaluate(
    *,
    predictions: ArrayLike,
    targets: ArrayLike,
    metrics: LossLike | Iterable[LossLike] = request.DEFAULT_METRICS,
    weights: ArrayLike | None = None,
    zero_targets: str | Mapping[str, float] = "error",
) -> request.Scores:
    """Score predictions by several metrics. `MetricState` does the same batch by batch.

    Args:
        predictions: One value per row, or one column per output. Several columns are scored one
            by one, and their scores are averaged.
        targets: The actual values, in the same shape. Where every metric has a list of levels,
            such as `Quantile([0.1, 0.9])`, one target per row serves all columns.
        metrics: One metric or a list. Each is a name, a Loss, a mapping such as
            {"name": "quantile", "level": 0.9}, or a function (predictions, targets) that gives a
            value for each row. A loss or function is scored by its weighted mean.
        weights: A weight for each row, or for each value. Weight 0 leaves a row out.
        zero_targets: What percentage metrics do with zeros: "error", "drop" or {"floor": value}.

    Returns:
        A dict of each metric's value, with percentages as fractions. An undefined metric is NaN
        and warns, and the dict's `reasons` says why.
    """
    chosen = request.chosen_metrics(metrics, zero_targets)
    p, y, w = _checked(predictions, targets, weights, chosen)
    shape, by_column = y.shape[1:], []
    for column in np.ndindex(shape):
        rows = (slice(None), *column)
        if w is None or w[rows].any():
            block = Block(Dense(p[rows][:, None]), y[rows], None if w is None else w[rows])
            own_loss = functools.partial(_for_column, column=column, shape=shape)
            by_column.append(_scored(block, [metric.with_loss(own_loss) for metric in chosen]))
    values = {each.name: np.mean([found[each.name] for found in by_column]) for each in chosen}
    return request.reported(values, {each.name: each.undefined for each in chosen})


def _checked(
    predictions: object, targets: object, weights: object, metrics: list[Metric]
) -> tuple[Floats, Floats, Floats | None]:
    if is_traced(predictions, targets, weights):
        raise InputError("evaluate cannot run under jit, grad or vmap; use lossopt.MetricState")
    inputs.require_same_order(predictions=predictions, targets=targets, weights=weights)
    p, y = inputs.as_numbers(predictions, "predictions"), inputs.as_numbers(targets, "targets")
    inputs.require_same_columns(predictions, targets)
    w = None if weights is None else inputs.as_numbers(weights, "weights")
    if not p.size and not y.size:
        raise InputError("predictions and targets are empty")
    p, y, w = request.aligned(p, y, w, metrics)
    if w is not None:
        scaled = inputs.as_weights(w.ravel(), w.size, "targets")
        w = np.broadcast_to(scaled.reshape(w.shape), y.shape)
    inputs.require_finite(p, "predictions", w)
    inputs.require_finite(y, "targets", w)
    request.check_targets(y, w, metrics)
    return p, y, w


def _for_column(loss: Loss, column: tuple[int, ...], shape: tuple[int, ...]) -> Loss:
    return for_one_column(loss, lambda value: np.broadcast_to(value, (1, *shape))[0, *column])


def _scored(block: Block, metrics: list[Metric]) -> dict[str, Floats]:
    rows, weights = MemoryRows(block), block.w
    # Sums of squares about a row of next to no weight would lose their digits.
    heaviest = rows.head if weights is None else rows.take(np.argmax(weights, keepdims=True))
    counted = rows if weights is None else rows.where(lambda block: block.weights > 0)
    return score(counted, [Given(0)], metrics, heaviest)
