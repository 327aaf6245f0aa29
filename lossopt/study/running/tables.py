"""Fold results laid out as the rows of the results tables."""

import functools
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from lossopt.judging import figure_data
from lossopt.judging.comparison import Comparison
from lossopt.judging.result_tables import SCHEMAS
from lossopt.study.config.candidates import Candidate
from lossopt.study.running.fold_result import FoldResult

Row = tuple[str | float | None, ...]


def tables(
    by_label: dict[str, list[FoldResult]],
    comparison: Comparison,
    shown: Sequence[str],
    **more: Iterable[Row],
) -> dict[str, pl.DataFrame]:
    results = [result for folds in by_label.values() for result in folds]
    rows: dict[str, Iterable[Row]] = {
        "scores": (
            (label, index, side, metric.name, scores[metric.name])
            for label, folds in comparison.folds.items()
            for index, fold in enumerate(folds)
            for side, scores in fold.scores.items()
            for metric in comparison.metrics
        ),
        "fits": map(_fit, results),
        "curves": (row for each in results for row in _curves(each)),
        "comparisons": comparison.rows,
        **figure_data.tables(comparison, shown),
        **more,
    }
    found = {name: pl.DataFrame(list(rows[name]), SCHEMAS[name], orient="row") for name in rows}
    return found | {"coefficients": _coefficients(results)}


def candidates(planned: Sequence[Candidate]) -> pl.DataFrame:
    """With a column for each swept setting."""
    rows = [
        (each.label, each.spec.loss.label, each.form.name, each.spec.output_link, each.role.value)
        for each in planned
    ]
    table = pl.DataFrame(rows, SCHEMAS["candidates"], orient="row")
    keys = dict.fromkeys(key for each in planned for key in each.swept if key not in table.columns)
    return table.with_columns(
        _swept(key, [each.swept.get(key) for each in planned]) for key in keys
    )


def _swept(key: str, values: list[object]) -> pl.Series:
    plain = [each if isinstance(each, int | float | None) else str(each) for each in values]
    return pl.Series(key, plain, strict=False)


def windows(comparison: Comparison, spans: Sequence[tuple[str, str]]) -> Iterator[Row]:
    """The scores of each fold of a time split, with its first and last time."""
    for label, folds in comparison.folds.items():
        for index, (fold, span) in enumerate(zip(folds, spans, strict=False)):
            for metric, value in fold.scores["test"].items():
                yield label, index, *span, fold.picture.rows, metric, value


def _fit(fit: FoldResult) -> Row:
    parameters = " ".join(f"{name}={value:.10g}" for name, value in fit.parameters.items())
    return (
        fit.label,
        fit.fold,
        fit.status,
        fit.steps,
        fit.objective,
        fit.gap,
        fit.solver,
        parameters,
    )


def _curves(result: FoldResult) -> Iterator[Row]:
    for side, curves in result.curves.items():
        for metric, values in curves.items():
            for step, value in zip(result.curve_steps, values.tolist(), strict=True):
                yield result.label, result.fold, step, side, metric, value


def _coefficients(results: Sequence[FoldResult]) -> pl.DataFrame:
    """Built by columns, since a category can give a fit 100,000 rows."""
    names = functools.cache(lambda terms: pl.Series(["intercept", *terms]))
    schema = SCHEMAS["coefficients"]
    return pl.concat(
        pl.DataFrame({"term": names(tuple(each.terms)), "value": each.coefficients})
        .with_columns(
            candidate=pl.lit(each.label),
            fold=each.fold,
            standard_error=pl.lit(None) if each.standard_errors is None else each.standard_errors,
        )
        .select(pl.col(name).cast(kind) for name, kind in schema.items())
        for each in results
        if each.coefficients is not None
    )
