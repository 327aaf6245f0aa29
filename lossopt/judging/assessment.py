"""One fold's predictions, reduced to scores and to what intervals and findings will need."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from lossopt.design.predictor import Predictor
from lossopt.design.rows import Rows
from lossopt.judging.extremes import Extremes, extremes
from lossopt.losses.arrays import double_precision
from lossopt.metrics.catalogue import METRICS
from lossopt.metrics.metric import Metric, one
from lossopt.metrics.scoring import predicted, score, term_sums
from lossopt.support.arrays import Floats, Positions, sums_by

Side = Literal["train", "test"]


class JudgedRows(NamedTuple):
    sides: dict[Side, Rows]
    """The last side is the one that counts."""
    unit_count: int
    typical_target: float
    """The same in every fold. Sums of squares are taken about it, so that the folds' add up."""
    table_rows: Positions
    """Where the rows of the last side stand in their table."""


class Assessment(msgspec.Struct):
    """What one model's predictions showed on one fold. It is small, whatever the rows' number."""

    picture: Extremes
    scores: dict[Side, dict[str, float]] = {}
    """side -> metric -> value. It always has `bias`."""
    sums: dict[str, list[np.ndarray]] = {}
    """metric -> each of its terms, summed over the held-out rows of each resampling unit."""
    order_influence: dict[str, np.ndarray] = {}
    """For metrics that are no sum over rows; see `influence`."""
    influence_everywhere: dict[str, np.ndarray] = {}
    """As `influence`, on all rows, which shows how the folds' models differ."""
    shares: np.ndarray = msgspec.field(default_factory=lambda: np.zeros(0))
    """Each unit's share of the held-out weight."""

    def influence(self, metric: Metric) -> Floats:
        """Each resampling unit's contribution to the error of the held-out score."""
        if metric.of_all_rows:
            return self.order_influence[metric.name]
        return metric.unit_influence(self.sums[metric.name])


def assess(
    judged: JudgedRows, models: Sequence[Predictor], metrics: Sequence[Metric], sample_size: int
) -> list[Assessment]:
    """The first metric decides. `sample_size` rows are kept for the figures."""
    *_, last = judged.sides.values()
    pictures = extremes(last, judged.table_rows, models, metrics, sample_size)
    found = [Assessment(picture) for picture in pictures]
    units = judged.unit_count if "test" in judged.sides else 0
    summed = [metric for metric in (METRICS["bias"], *metrics) if not metric.of_all_rows]
    terms = [one, *(term for metric in summed for term in metric.terms)]
    first = last.head._replace(y=np.array([judged.typical_target]))
    sums = {
        side: term_sums(rows, models, terms, units, first) for side, rows in judged.sides.items()
    }
    for side, rows in judged.sides.items():
        totals = {term: each.sum(axis=1) if units else each for term, each in sums[side].items()}
        values = {metric.name: metric.value(totals) for metric in summed}
        values |= score(rows, models, [metric for metric in metrics if metric.of_all_rows])
        for index, own in enumerate(found):
            own.scores[side] = {name: float(each[index]) for name, each in values.items()}
    if not units:
        return found
    for metric in summed:
        everywhere = [
            np.sum([side[term] for side in sums.values()], axis=0) for term in metric.terms
        ]
        for index, influence in enumerate(metric.unit_influence(everywhere)):
            found[index].sums[metric.name] = [sums["test"][term][index] for term in metric.terms]
            found[index].influence_everywhere[metric.name] = influence
    for own, model in zip(found, models, strict=True):
        own.shares = sums["test"][one][0] / sums["test"][one][0].sum()
        own.order_influence = _order_influence(last, model, metrics, units)
    return found


def _order_influence(
    rows: Rows, model: Predictor, metrics: Sequence[Metric], units: int
) -> dict[str, Floats]:
    if not any(metric.influence for metric in metrics):
        return {}
    [predictions], block = predicted(rows, [model])
    weights = block.weighted(np.ones(block.size)) / rows.total_weight
    assert block.units is not None
    with double_precision():
        return {
            metric.name: sums_by(
                block.units, metric.influence(predictions, block.y, weights), units
            )
            for metric in metrics
            if metric.influence
        }


def overall_score(folds: Sequence[Assessment], metric: Metric) -> float:
    """The score of all held-out predictions together; where folds do not pool, their mean.

    A mean of folds' RMSEs would be no RMSE: with one row in each fold it is the MAE.
    """
    if "test" in folds[0].scores and metric.pools:
        with np.errstate(all="ignore"):
            return float(metric.finish(*map(np.sum, pooled_sums(folds, metric))))
    *_, side = folds[0].scores
    return float(np.mean([fold.scores[side][metric.name] for fold in folds]))


def pooled_sums(folds: Sequence[Assessment], metric: Metric) -> list[Floats]:
    return list(np.sum([fold.sums[metric.name] for fold in folds], axis=0))
