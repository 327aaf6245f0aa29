"""The contents of summary.json."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from lossopt.rows import MemoryRows
from lossopt.solvers.basis import spreads
from lossopt.study import verdict
from lossopt.study.comparison import Comparison
from lossopt.study.finding import Finding
from lossopt.study.folds import Fold
from lossopt.study.job import Job
from lossopt.study.record import FORMAT

MOST_SHOWN = 11
SHOWN_IN_A_CROWD = 6
ROWS_FOR_SPREADS = 20_000


def summarised(
    job: Job, whole: Fold, comparison: Comparison, findings: Sequence[Finding], notes: Sequence[str]
) -> dict[str, Any]:
    table, split = job.table, job.split
    sample = whole.train.sample(ROWS_FOR_SPREADS)
    return {
        "format": FORMAT,
        "data": table.name,
        "target": table.target,
        "rows": table.rows,
        "dropped": table.dropped,
        "features": table.features,
        "left_out": table.left_out,
        "reading": table.reading,
        "split": {"kind": split.kind, "folds": split.folds, "resampled": split.dependence},
        "metric": comparison.metric.name,
        "best": comparison.best,
        "tied": comparison.tied,
        "unstable": list(comparison.unstable),
        "outside_domain": comparison.outside_domain,
        "verdict": verdict.sentences(comparison, job.plan, findings, weighted=bool(table.weight)),
        "notes": list(notes),
        "ranking": [
            *comparison.ranked,
            *(label for label in comparison.folds if label not in comparison.ranked),
        ],
        "shown": _shown(job, comparison),
        "metrics": {
            metric.name: {
                "better": metric.better,
                "percent": metric.percent,
                "description": metric.description,
            }
            for metric in comparison.metrics
        },
        "scores": {
            metric.name: {
                label: value if np.isfinite(value) else None
                for label, value in comparison.scores[metric.name].items()
            }
            for metric in comparison.metrics
        },
        "candidates": {
            each.label: {
                "loss": each.recipe.loss.label,
                "estimates": verdict.estimand(each.recipe.loss, each.recipe.target_transform),
                "link": each.recipe.output_link,
                "bias": comparison.score(each.label, "bias") if job.plan.has_total else None,
            }
            for each in job.plan.candidates
        },
        "term_spreads": dict(
            zip(whole.encoder.terms, spreads(MemoryRows(sample)).tolist(), strict=True)
        ),
        "truth": table.truth,
    }


def _shown(job: Job, comparison: Comparison) -> list[str]:
    """The candidates that figures single out: OLS, the best of each loss, then the next best."""
    losses = {
        each.label: (each.recipe.loss.label, each.recipe.output_link)
        for each in job.plan.candidates
    }
    usable = [
        label
        for label in dict.fromkeys([*comparison.ranked, *losses])
        if label not in ("ols", "constant")
        and all(np.isfinite(fold.sample).all() for fold in comparison.folds[label])  # type: ignore[arg-type]
    ]
    leaders = {losses[label]: label for label in reversed(usable)}.values()
    count = len(usable) if len(usable) <= MOST_SHOWN else max(len(leaders), SHOWN_IN_A_CROWD)
    chosen = sorted(usable, key=lambda label: label not in leaders)[: min(count, MOST_SHOWN)]
    return [*(label for label in losses if label in chosen), "ols"]
