"""The second half of a study, which `judge` shares: from a comparison to its results."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from lossopt.data.table import Table
from lossopt.judging import figure_data, forms
from lossopt.judging.comparison import Comparison
from lossopt.judging.findings import scores
from lossopt.judging.findings.finding import Finding
from lossopt.judging.result_tables import FORMAT, SCHEMAS, ResultTables, Row, Summary, table_of
from lossopt.judging.roles import Role
from lossopt.judging.verdicts import of_study
from lossopt.metrics.catalogue import METRICS
from lossopt.metrics.metric import Metric
from lossopt.study.running.held_out import HeldOut

MOST_SHOWN = 11
SHOWN_IN_A_CROWD = 6


def concluded(
    comparison: Comparison,
    held_out: HeldOut,
    scaled_metrics: Callable[[], list[Metric]],
    findings: Sequence[Finding],
    notes: Sequence[str],
    config: dict[str, object],
) -> ResultTables:
    """All that follows from predictions alone. The tables about fits are left empty."""
    table = held_out.source
    findings = [*findings, *scores.findings(comparison, table.locate)]
    summary = _summary(table, comparison, findings, [*map(str, findings), *notes])
    rows: dict[str, Iterable[Row]] = {
        "scores": [
            (label, index, side, metric.name, values[metric.name])
            for label, folds in comparison.folds.items()
            for index, fold in enumerate(folds)
            for side, values in fold.scores.items()
            for metric in comparison.metrics
        ],
        "comparisons": comparison.rows,
        "candidates": [
            (label, each["loss"], each["model"], each["link"], each["role"])
            for label, each in summary["candidates"].items()
        ],
        **figure_data.tables(comparison, summary["shown"]),
    }
    tables = {name: table_of(name, rows.get(name, ())) for name in SCHEMAS}
    if table.by and held_out.labels:
        metrics = scaled_metrics()
        if comparison.has_total and all(each.name != "bias" for each in metrics):
            metrics = [*metrics, METRICS["bias"]]
        tables["segments"] = held_out.segments(metrics)
    predictions = held_out.table()
    tables["held_out"] = predictions if comparison.resampler else predictions.clear()
    return ResultTables(summary, config, {}, **tables)


def _summary(
    table: Table, comparison: Comparison, findings: Sequence[Finding], notes: Sequence[str]
) -> Summary:
    split = comparison.split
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
        "bias_limit": comparison.bias_limit,
        "over_bias_limit": comparison.over_bias_limit,
        "forms": forms.by_loss(comparison),
        "verdict": of_study.sentences(comparison, findings, weighted=bool(table.weight)),
        "findings": list(dict.fromkeys(finding.topic.value for finding in findings)),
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
            label: {
                "loss": each.loss_name,
                "estimates": each.estimates,
                "role": each.role.value,
                "model": each.form,
                "link": each.link,
                "bias": comparison.score(label, "bias") if comparison.has_total else None,
                "steps": each.steps,
                "sweep": each.sweep,
            }
            for label, each in comparison.entrants.items()
        },
        "term_spreads": {},
        "truth": table.truth,
        "studies": [],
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
        *{entrants[label].loss_name: label for label in reversed(usable)}.values(),
    }
    count = len(usable) if len(usable) <= MOST_SHOWN else max(len(leaders), SHOWN_IN_A_CROWD)
    chosen = sorted(usable, key=lambda label: label not in leaders)[: min(count, MOST_SHOWN)]
    return [*(label for label in entrants if label in chosen), comparison.baseline]
