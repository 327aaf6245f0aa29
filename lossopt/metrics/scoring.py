"""Many models scored at once, in one pass over the rows."""

from collections.abc import Sequence

import numpy as np

from lossopt.design.matrix import Dense
from lossopt.design.predictor import Predictor, predicting
from lossopt.design.rows import Block, Rows, add
from lossopt.losses.arrays import double_precision
from lossopt.metrics.metric import Metric, Pairs, Term
from lossopt.support.arrays import Floats

CACHED_VALUES = 2**18
MOST_GATHERED_VALUES = 2**25
# Beyond the first number, models are scored in groups of the second, which stay in cache.
MOST_TOGETHER, GROUP_SIZE = 24, 16


def score(
    rows: Rows, models: Sequence[Predictor], metrics: Sequence[Metric], first: Block | None = None
) -> dict[str, Floats]:
    """Each metric's value for each model. Sums of squares are taken about the `first` row."""
    terms = [term for metric in metrics for term in metric.terms]
    sums = term_sums(rows, models, terms, first=first)
    values = {metric.name: metric.value(sums) for metric in metrics if not metric.of_all_rows}
    values |= _score_by_order(rows, models, [metric for metric in metrics if metric.of_all_rows])
    return {metric.name: values[metric.name] for metric in metrics}


def term_sums(
    rows: Rows,
    models: Sequence[Predictor],
    terms: Sequence[Term],
    units: int = 0,
    first: Block | None = None,
) -> dict[Term, Floats]:
    """Each term's weighted sum for each model; given a count of `units`, for each unit too.

    Sums over other rows can be added to these if they were given the same `first` row.
    """
    terms = list(dict.fromkeys(terms))
    if not terms:
        return {}
    first = first or rows.head
    together = GROUP_SIZE if len(models) > MOST_TOGETHER else len(models)
    groups = [predicting(models[at : at + together]) for at in range(0, len(models), together)]
    with double_precision():
        anchors = [(predict(first), first.y[0]) for predict in groups]

    def total(block: Block, values: Floats, count: int) -> Floats:
        if block.units is None or not units:
            return np.broadcast_to(block.total(values), count)
        by_unit = [
            np.bincount(block.units, row, units) for row in np.atleast_2d(block.weighted(values))
        ]
        return np.broadcast_to(by_unit, (count, units))

    def measure(block: Block) -> Floats:
        # Tiles that stay in cache, yet are large enough for threads not to queue for Python.
        size = block.size if units else CACHED_VALUES // together
        result = np.zeros(())
        for start in range(0, block.size, size):
            tile, sums = block.select(slice(start, start + size)), []
            for predict, anchor in zip(groups, anchors, strict=True):
                pairs = Pairs(predict(tile), tile.y, anchor)
                sums.append([total(tile, term(pairs), len(anchor[0])) for term in terms])
            result = add(result, np.concatenate(sums, axis=1))
        return result

    return dict(zip(terms, rows.map_reduce(measure), strict=True))


def _score_by_order(
    rows: Rows, models: Sequence[Predictor], metrics: Sequence[Metric]
) -> dict[str, Floats]:
    """Metrics of order, which need all of a model's predictions in one place."""
    values: dict[str, list[float]] = {metric.name: [] for metric in metrics}
    together = max(1, MOST_GATHERED_VALUES // rows.count)
    for at in range(0, len(models) if metrics else 0, together):
        found, judged = predicted(rows, models[at : at + together])
        y, w = judged.y, judged.w
        with double_precision():
            for predictions in found:
                usable = np.isfinite(predictions).all()
                for metric in metrics:
                    assert metric.of_all_rows
                    value = metric.of_all_rows(predictions, y, w) if usable else np.nan
                    values[metric.name].append(value)
    return {name: np.array(found) for name, found in values.items()}


def predicted(rows: Rows, models: Sequence[Predictor]) -> tuple[Floats, Block]:
    """A row of predictions for each model, and the rows' targets, weights and units."""
    predict = predicting(models)
    gathered = rows.changed(
        lambda block: block._replace(design=Dense(predict(block).T), exposure=None)
    )
    block = gathered.everything()
    return np.ascontiguousarray(block.design.dense().T), block
