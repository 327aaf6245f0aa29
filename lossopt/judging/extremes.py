"""A bounded picture of the judged rows: an even sample, and the extremes of all rows."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from lossopt.design.predictor import Predictor, predicting
from lossopt.design.rows import Block, Rows
from lossopt.losses import domains
from lossopt.losses.core import MAE
from lossopt.metrics.metric import LossTerm, Metric, Pairs
from lossopt.support.arrays import Floats, Integers, Positions

FARTHEST_ROWS = 8
HEAVY_ROWS = 100


class Extremes(msgspec.Struct):
    rows: int
    sample: np.ndarray
    """Targets, predictions and weights of evenly spread rows."""
    farthest: np.ndarray
    """Targets and predictions of the rows that lie farthest out."""
    heaviest: np.ndarray
    """The deciding metric's largest errors, with their rows in the table and their targets."""
    total_error: float
    capped: int
    """How many predictions were held at the model's upper limit."""
    outside: dict[str, int]
    """For each domain of a metric, how many predictions lie outside it."""


class _Tally(NamedTuple):
    """Models are the first axis."""

    farthest: Floats
    heaviest: Floats
    total_error: Floats
    counts: Integers

    def joined(self, other: Self) -> Self:
        heaviest = np.concatenate([self.heaviest, other.heaviest], axis=2)
        return type(self)(
            _farthest(np.concatenate([self.farthest, other.farthest], axis=2)),
            _heaviest(*heaviest.swapaxes(0, 1)),
            self.total_error + other.total_error,
            self.counts + other.counts,
        )


def extremes(
    rows: Rows,
    table_rows: Positions,
    models: Sequence[Predictor],
    metrics: Sequence[Metric],
    sample_size: int,
) -> list[Extremes]:
    predict, sample = predicting(models), rows.sample(sample_size)
    restricted = {each.checked_loss.predictions for each in metrics if each.checked_loss} - {"real"}
    outside = {domain: domains.OUTSIDE[domain] for domain in restricted}
    error = metrics[0].terms[0] if metrics[0].checked_loss else LossTerm(MAE())
    limits = np.array([[model.upper_limit()] for model in models], float)

    def measure(block: Block) -> _Tally:
        predictions = predict(block)
        targets = np.broadcast_to(block.y, predictions.shape)
        errors = block.weighted(error(Pairs(predictions, block.y, (predictions[:, :1], 0.0))))
        positions = np.broadcast_to(block.start + np.arange(float(block.size)), predictions.shape)
        counted = [
            predictions == block.exposed(limits),
            *(test(predictions) for test in outside.values()),
        ]
        return _Tally(
            _farthest(np.stack([targets, predictions], axis=1)),
            _heaviest(errors, positions, targets),
            errors.sum(axis=1),
            np.stack([np.count_nonzero(each, axis=1) for each in counted], axis=1),
        )

    tally, weights = rows.map_reduce(measure, _Tally.joined), sample.weighted(np.ones(sample.size))
    tally.heaviest[:, 1] = table_rows[tally.heaviest[:, 1].astype(int)]
    return [
        Extremes(
            rows.count,
            np.stack([sample.y, predictions, weights]),
            farthest,
            heaviest,
            float(total),
            int(counts[0]),
            dict(zip(outside, counts[1:].tolist(), strict=True)),
        )
        for predictions, farthest, heaviest, total, counts in zip(
            predict(sample), *tally, strict=True
        )
    ]


def _heaviest(errors: Floats, *facts: Floats) -> Floats:
    """For each model its largest errors, and these facts about their rows."""
    count = min(HEAVY_ROWS, errors.shape[1])
    chosen = np.argpartition(errors, -count, axis=1)[:, -count:]
    return np.stack([np.take_along_axis(each, chosen, axis=1) for each in (errors, *facts)], axis=1)


def _farthest(pairs: Floats) -> Floats:
    """Of (model, target or prediction, row): the largest errors, and the ends of both ranges."""
    count = min(FARTHEST_ROWS, pairs.shape[2])
    errors = np.argpartition(np.abs(pairs[:, 0] - pairs[:, 1]), -count, axis=1)[:, -count:]
    chosen = np.concatenate([errors, pairs.argmin(axis=2), pairs.argmax(axis=2)], axis=1)
    return np.take_along_axis(pairs, chosen[:, None], axis=2)
