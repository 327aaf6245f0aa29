"""Outcomes laid out as the rows of the results tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from lossopt.study import pictures
from lossopt.study.comparison import Comparison
from lossopt.study.outcome import Outcome
from lossopt.study.record import SCHEMAS

Row = tuple[Any, ...]


def tables(comparison: Comparison, shown: Sequence[str]) -> dict[str, pl.DataFrame]:
    outcomes = [outcome for folds in comparison.folds.values() for outcome in folds]
    metrics = [metric.name for metric in comparison.metrics]
    samples = {label: pictures.pooled(comparison.folds[label]) for label in shown}
    rows: dict[str, list[Row]] = {
        "scores": [
            (each.label, each.fold, part, metric, scores[metric])
            for each in outcomes
            for part, scores in each.scores.items()
            for metric in metrics
        ],
        "fits": [
            (
                each.label,
                each.fold,
                each.status,
                each.steps,
                each.objective,
                each.gap,
                each.solver,
                parameters(each),
            )
            for each in outcomes
        ],
        "curves": [row for each in outcomes for row in _curves(each)],
        "coefficients": [row for each in outcomes for row in _coefficients(each)],
        "comparisons": comparison.rows,
        "predictions": [
            (label, *row)
            for label in shown
            for row in pictures.points(comparison.folds[label]).tolist()
        ],
        "trends": [(label, *row) for label in shown for row in pictures.trend(samples[label])],
        "murphy": [
            (label, *row)
            for label in shown
            for row in pictures.murphy(samples[label], comparison.metric.checked_loss)
        ],
    }
    return {
        name: pl.DataFrame(rows[name], schema, orient="row") for name, schema in SCHEMAS.items()
    }


def parameters(outcome: Outcome) -> str:
    return " ".join(f"{name}={value:.10g}" for name, value in outcome.parameters.items())


def _curves(outcome: Outcome) -> Iterator[Row]:
    for part, curves in outcome.curves.items():
        for metric, values in curves.items():
            for step, value in zip(outcome.curve_steps, values.tolist(), strict=True):
                yield outcome.label, outcome.fold, step, part, metric, value


def _coefficients(outcome: Outcome) -> Iterator[Row]:
    errors = outcome.standard_errors
    for index, term in enumerate(["intercept", *outcome.terms]):
        error = None if errors is None else float(errors[index])
        yield outcome.label, outcome.fold, term, float(outcome.beta[index]), error
