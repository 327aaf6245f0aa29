"""Scores of held-out predictions within segments of the rows."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lossopt.design.predictor import Given
from lossopt.design.rows import Block, MemoryRows
from lossopt.metrics.metric import Metric
from lossopt.metrics.scoring import score, term_sums


def by_segment(
    judged: Block, labels: Sequence[str], segments: pl.Series, metrics: Sequence[Metric]
) -> pl.DataFrame:
    """`judged` has a column of predictions for each label in its design."""
    names = segments.unique(maintain_order=True)
    codes = segments.replace_strict(names, range(len(names))).to_numpy()
    rows, counts = MemoryRows(judged._replace(units=codes)), np.bincount(codes)
    models = [Given(column) for column in range(len(labels))]
    sums = term_sums(rows, models, [term for each in metrics for term in each.terms], len(names))
    values = {each.name: each.value(sums) for each in metrics if not each.of_all_rows}
    if of_order := [metric for metric in metrics if metric.of_all_rows]:
        members = np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])
        found = [score(MemoryRows(judged.select(own)), models, of_order) for own in members]
        values |= {each.name: np.transpose([own[each.name] for own in found]) for each in of_order}
    which_label, which_segment = np.divmod(np.arange(len(labels) * len(names)), len(names))
    keys = pl.DataFrame(
        {
            "candidate": pl.Series(labels).gather(which_label),
            "segment": names.cast(pl.String).fill_null("(missing)").gather(which_segment),
            "rows": counts[which_segment],
        }
    )
    return pl.concat(
        keys.with_columns(metric=pl.lit(metric.name), value=values[metric.name].ravel())
        for metric in metrics
    )
