"""Fold results laid out as the rows of the results tables."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from lossopt.judging.comparison import Comparison
from lossopt.judging.result_tables import SCHEMAS, Row, table_of
from lossopt.study.config.candidates import Candidate
from lossopt.study.running.fold_result import FoldResult


def with_swept(table: pl.DataFrame, planned: Sequence[Candidate]) -> pl.DataFrame:
    """The table of candidates, with a column for each swept setting."""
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


def fits(results: Sequence[FoldResult]) -> pl.DataFrame:
    return table_of("fits", map(_fit, results))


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


def curves(results: Sequence[FoldResult]) -> pl.DataFrame:
    """Built a curve at a time, since a sweep can have a million points."""
    found = [
        (result, side, metric, values)
        for result in results
        for side, by_metric in result.curves.items()
        for metric, values in by_metric.items()
    ]
    if not found:
        return table_of("curves", ())
    firsts = [(result.label, result.fold, 0, side, name, 0.0) for result, side, name, _ in found]
    owners = np.repeat(np.arange(len(found)), [len(values) for *_, values in found])
    return table_of("curves", firsts)[owners].with_columns(
        step=np.concatenate([result.curve_steps for result, *_ in found]).astype(np.int64),
        value=np.concatenate([values for *_, values in found], dtype=float),
    )


def coefficients(results: Sequence[FoldResult]) -> pl.DataFrame:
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
