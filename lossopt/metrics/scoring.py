"""Many linear models scored at once, in one pass over the rows."""

from collections.abc import Sequence

import numpy as np

from lossopt.losses.arrays import Array, double_precision
from lossopt.metrics.metric import Metric, Pairs, Term
from lossopt.predictor import Models
from lossopt.rows import Block, Rows, add

CACHED_VALUES = 2**18
MOST_GATHERED_VALUES = 2**25


def score(
    rows: Rows, models: Models, metrics: Sequence[Metric], first: Block | None = None
) -> dict[str, Array]:
    """Each metric's value for each model. Sums of squares are taken about the `first` row."""
    terms = [term for metric in metrics for term in metric.terms]
    sums = term_sums(rows, models, terms, first=first)
    values = {metric.name: metric.value(sums) for metric in metrics if not metric.whole}
    values |= _score_whole(rows, models, [metric for metric in metrics if metric.whole])
    return {metric.name: values[metric.name] for metric in metrics}


def term_sums(
    rows: Rows, models: Models, terms: Sequence[Term], units: int = 0, first: Block | None = None
) -> dict[Term, Array]:
    """Each term's weighted sum for each model; given a count of `units`, for each unit too.

    Sums over other rows can be added to these if they were given the same `first` row.
    """
    terms = list(dict.fromkeys(terms))
    if not terms:
        return {}
    first = first or rows.head
    together = 16 if len(models.betas) > 24 else len(models.betas)
    groups = [models.part(slice(at, at + together)) for at in range(0, len(models.betas), together)]
    with double_precision():
        anchors = [(group.predict(first.X[:1]), first.y[0]) for group in groups]

    def total(block: Block, values: Array, count: int) -> Array:
        if not units:
            return np.broadcast_to(block.total(values), count)
        by_unit = [
            np.bincount(block.units, row, units) for row in np.atleast_2d(block.weighted(values))
        ]
        return np.broadcast_to(by_unit, (count, units))

    def measure(block: Block) -> Array:
        # Tiles that stay in cache, yet are large enough for threads not to queue for Python.
        size = block.size if units else CACHED_VALUES // together
        result = 0.0
        for start in range(0, block.size, size):
            tile, parts = block.select(slice(start, start + size)), []
            for group, anchor in zip(groups, anchors, strict=True):
                pairs = Pairs(group.predict(tile.X), tile.y, anchor)
                parts.append([total(tile, term(pairs), len(group.betas)) for term in terms])
            result = add(result, np.concatenate(parts, axis=1))
        return result

    return dict(zip(terms, rows.sum(measure), strict=True))


def _score_whole(rows: Rows, models: Models, metrics: Sequence[Metric]) -> dict[str, Array]:
    """Metrics of order, which need all of a model's predictions in one place."""
    values: dict[str, list[float]] = {metric.name: [] for metric in metrics}
    together = max(1, MOST_GATHERED_VALUES // rows.count)
    for at in range(0, len(models.betas) if metrics else 0, together):
        gathered = predicted(rows, models.part(slice(at, at + together)))
        with double_precision():
            for predictions in np.ascontiguousarray(gathered.X.T):
                usable = np.isfinite(predictions).all()
                for metric in metrics:
                    assert metric.whole
                    value = metric.whole(predictions, gathered.y, gathered.w) if usable else np.nan
                    values[metric.name].append(value)
    return {name: np.array(found) for name, found in values.items()}


def predicted(rows: Rows, models: Models) -> Block:
    """The rows with each model's predictions in place of the features."""
    return rows.changed(lambda block: block._replace(X=models.predict(block.X).T)).everything()
