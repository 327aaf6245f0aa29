"""A study's summary, from its table and its comparison."""

from collections.abc import Sequence

import numpy as np

from lossopt.design.rows import MemoryRows
from lossopt.judging import forms, verdict
from lossopt.judging.comparison import Comparison
from lossopt.judging.findings.finding import Finding
from lossopt.judging.result_tables import FORMAT, Summary
from lossopt.judging.roles import Role
from lossopt.solvers.basis import spreads
from lossopt.study.running.folds import Fold
from lossopt.study.running.study import Study

MOST_SHOWN = 11
SHOWN_IN_A_CROWD = 6
ROWS_FOR_SPREADS = 20_000


def summarised(
    study: Study,
    all_rows: Fold,
    comparison: Comparison,
    findings: Sequence[Finding],
    notes: Sequence[str],
) -> Summary:
    table, split = study.table, study.split
    sample = all_rows.train.sample(ROWS_FOR_SPREADS)
    return {
        "format": FORMAT,
        "data": table.name,
        "target": table.target,
        "rows": table.rows,
        "dropped": table.dropped,
        "features": dict(table.features),
        "left_out": table.left_out,
        "reading": dict(table.reading),
        "split": {"kind": split.kind, "folds": split.folds, "resampled": split.dependence},
        "metric": comparison.metric.name,
        "best": comparison.best,
        "tied": comparison.tied,
        "unstable": list(comparison.unstable),
        "outside_domain": comparison.outside_domain,
        "bias_limit": study.plan.bias_limit,
        "over_bias_limit": comparison.over_bias_limit,
        "grid": forms.grid(comparison),
        "verdict": verdict.sentences(comparison, findings, weighted=bool(table.weight)),
        "notes": list(notes),
        "ranking": [
            *comparison.ranked,
            *(label for label in comparison.folds if label not in comparison.ranked),
        ],
        "shown": _shown(comparison),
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
                "loss": each.spec.loss.label,
                "estimates": comparison.entrants[each.label].estimates,
                "role": each.role.value,
                "model": each.form.name,
                "link": each.spec.output_link,
                "bias": comparison.score(each.label, "bias") if study.plan.has_total else None,
            }
            for each in study.plan.candidates
        },
        "term_spreads": dict(
            zip(all_rows.encoder.terms, spreads(MemoryRows(sample)).tolist(), strict=True)
        ),
        "truth": table.truth,
    }


def _shown(comparison: Comparison) -> list[str]:
    """The candidates that figures single out: OLS, the best of each form and loss, then others."""
    entrants = comparison.entrants
    usable = [
        label
        for label in dict.fromkeys([*comparison.ranked, *entrants])
        if entrants[label].role is Role.RIVAL
        and all(np.isfinite(fold.picture.sample).all() for fold in entrants[label].folds)
    ]
    leaders = {
        *{entrants[label].shape: label for label in reversed(usable)}.values(),
        *{entrants[label].loss.label: label for label in reversed(usable)}.values(),
    }
    count = len(usable) if len(usable) <= MOST_SHOWN else max(len(leaders), SHOWN_IN_A_CROWD)
    chosen = sorted(usable, key=lambda label: label not in leaders)[: min(count, MOST_SHOWN)]
    return [*(label for label in entrants if label in chosen), comparison.baseline]
