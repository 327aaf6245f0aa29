"""Outcomes laid out as the rows of the results tables."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from lossopt.judging import figure_data as pictures
from lossopt.judging.comparison import Comparison
from lossopt.judging.result_tables import SCHEMAS
from lossopt.study.running.fold_result import FoldResult

Row = tuple[Any, ...]


def tables(
    by_label: dict[str, list[FoldResult]], comparison: Comparison, shown: Sequence[str]
) -> dict[str, pl.DataFrame]:
    results = [result for folds in by_label.values() for result in folds]
    metrics = [metric.name for metric in comparison.metrics]
    samples = {label: pictures.pooled(comparison.folds[label]) for label in shown}
    rows: dict[str, list[Row]] = {
        "scores": [
            (each.label, each.fold, part, metric, scores[metric])
            for each in results
            if each.assessment
            for part, scores in each.assessment.scores.items()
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
            for each in results
        ],
        "curves": [row for each in results for row in _curves(each)],
        "coefficients": [row for each in results for row in _coefficients(each)],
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


def parameters(result: FoldResult) -> str:
    return " ".join(f"{name}={value:.10g}" for name, value in result.parameters.items())


def _curves(result: FoldResult) -> Iterator[Row]:
    for part, curves in result.curves.items():
        for metric, values in curves.items():
            for step, value in zip(result.curve_steps, values.tolist(), strict=True):
                yield result.label, result.fold, step, part, metric, value


def _coefficients(result: FoldResult) -> Iterator[Row]:
    values, errors = result.coefficients, result.standard_errors
    if values is None:
        return
    for index, term in enumerate(["intercept", *result.terms]):
        error = None if errors is None else float(errors[index])
        yield result.label, result.fold, term, float(values[index]), error
