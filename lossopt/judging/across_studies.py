"""A grid's scores: their mean and spread over seeds, and the candidates' ranks on each table."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from lossopt.judging.result_tables import GridStudy
from lossopt.metrics.metric import badness

# Two optimizers that both converge on one loss give scores as close as this.
SAME_SCORE = 1e-3
_SCORES = {
    "dataset": pl.String,
    "train_rows": pl.Int64,
    "training_rows": pl.Int64,
    "candidate": pl.String,
    "metric": pl.String,
    "value": pl.Float64,
    "barred": pl.Boolean,
}


def dataset_of(study: GridStudy) -> str:
    return str(study["where"].get("dataset", study["summary"]["data"]))


def means(studies: Sequence[GridStudy]) -> pl.DataFrame:
    """`training_rows` is what a fold really trained on, which `train_rows` only limits."""
    return means_and_bars(studies).drop("barred")


def means_and_bars(studies: Sequence[GridStudy]) -> pl.DataFrame:
    """`barred` says that a candidate may not win in most of the seeds."""
    rows = []
    for study in studies:
        summary = study["summary"]
        place = dataset_of(study), study["where"].get("train_rows"), study["training_rows"]
        barred = {*summary["outside_domain"], *summary["over_bias_limit"]}
        rows += [
            (*place, label, metric, np.nan if value is None else value, label in barred)
            for metric, values in summary["scores"].items()
            for label, value in values.items()
        ]
    return (
        pl.DataFrame(rows, _SCORES, orient="row")
        .group_by("dataset", "train_rows", "candidate", "metric", maintain_order=True)
        .agg(
            mean=pl.col("value").mean(),
            sd=pl.col("value").std(),
            seeds=pl.len().cast(pl.Int64),
            training_rows=pl.col("training_rows").max(),
            barred=pl.col("barred").mean() > 1 / 2,
        )
    )


def ranks(studies: Sequence[GridStudy], metric: str | None = None) -> pl.DataFrame:
    """By the deciding metric's mean, among the candidates that every table has. 1 is the best."""
    summary = studies[0]["summary"]
    metric = metric or summary["metric"]
    better = summary["metrics"][metric]["better"]
    shared = set.intersection(*(set(study["summary"]["candidates"]) for study in studies))
    deciding = means_and_bars(studies).filter(pl.col("candidate").is_in(shared), metric=metric)

    def ranked(own: pl.DataFrame) -> pl.DataFrame:
        values = badness(better, own["mean"].to_numpy())
        errors = 1 + values if better == "higher" else values
        errors = np.where(own["barred"].to_numpy() | np.isnan(errors), np.inf, errors)
        # Each pair has two places to share out, and those that score the same get half each.
        beaten = errors[:, None] * (1 - np.sign(errors[:, None]) * SAME_SCORE) > errors
        places = 1 + (len(errors) - 1 + beaten.sum(axis=1) - beaten.sum(axis=0)) / 2
        return own.select("dataset", "train_rows", "candidate", rank=places)

    return pl.concat(map(ranked, deciding.partition_by("dataset", "train_rows")))


def at_largest(table: pl.DataFrame) -> pl.DataFrame:
    """The rows of the largest training size, on which the verdict rests."""
    return table.filter(pl.col("train_rows").eq_missing(pl.col("train_rows").max()))


def mean_ranks(ranked: pl.DataFrame) -> dict[str, float]:
    """Over the tables, best first. Among equals, the one that was listed first leads."""
    found = ranked.group_by("candidate", maintain_order=True).agg(pl.col("rank").mean())
    return dict(found.sort("rank", maintain_order=True).iter_rows())
