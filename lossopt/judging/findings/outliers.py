"""Rows that stand out among the residuals of OLS, fitted to all rows."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import stdtr

from lossopt.design.predictor import Predictor
from lossopt.design.rows import Block, Rows
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.metrics.metric import Metric
from lossopt.models.fitting import fit
from lossopt.support.arrays import Floats
from lossopt.support.statistics import weighted_median
from lossopt.support.wording import counted

MOST_SUSPECTS = 1000
ROWS_FOR_PATTERNS = 20_000
# A residual below this share of the targets' size is rounding.
ROUNDING = 1e-6
# Single outliers are worth a note if they make this share of the error, and are this significant.
LEAST_OUTLYING, OUTLIER_LEVEL = 0.25, 0.01
FAR_IN_MEDIANS = 10
ROWS_PER_TERM = 25


def findings(
    rows: Rows, ols: Predictor, locate: Callable[[int], str], metric: Metric
) -> Iterator[Finding]:
    sample = rows.sample(ROWS_FOR_PATTERNS)
    fitted = sample.exposed(ols.predict(sample.design))
    exact = np.linalg.norm(sample.y - fitted) <= ROUNDING * np.linalg.norm(sample.y - sample.y[0])
    if exact or rows.count - rows.width < 4:
        return
    if outliers := _single_outliers(rows, ols, locate) or _crowd_of_outliers(sample, fitted):
        advice = f"They pull the squared losses far more than they count in {metric.name}."
        if metric.loss and metric.loss.estimates in ("mean", "expectile", "exponential mean"):
            advice = f"If they are real, {metric.name} charges for them in full; so check them."
        yield Finding(Topic.OUTLIERS, f"{outliers} {advice}")


def _single_outliers(rows: Rows, ols: Predictor, locate: Callable[[int], str]) -> str | None:
    def largest(facts: Floats) -> Floats:
        return facts[:, np.argsort(-facts[0], kind="stable")[:MOST_SUSPECTS]]

    def measure(block: Block) -> tuple[float, Floats]:
        squares = block.weighted((block.y - block.exposed(ols.predict(block.design))) ** 2)
        return squares.sum(), largest(np.stack([squares, block.start + np.arange(block.size)]))

    total, (squares, positions) = rows.map_reduce(
        measure, lambda one, other: (one[0] + other[0], largest(np.hstack([one[1], other[1]])))
    )
    # Each residual against the spread of all the others, corrected for having looked at every row.
    freedom = rows.count - rows.width - 2
    removed = np.minimum(squares / total * rows.count / (freedom + 1), 1 - ROUNDING)
    chance = 2 * rows.count * stdtr(freedom, -np.sqrt(freedom * removed / (1 - removed)))
    outlying = squares[chance < OUTLIER_LEVEL]
    if outlying.sum() <= LEAST_OUTLYING * total:
        return None
    return (
        f"{outlying.sum() / total:.0%} of OLS's squared error comes from "
        f"{counted(len(outlying), 'row')} (the worst at {locate(int(positions[0]))})."
    )


def _crowd_of_outliers(sample: Block, fitted: Floats) -> str | None:
    """Many outliers hide each other from OLS, but not from a median line along its predictions."""
    if sample.size < ROWS_PER_TERM * (sample.design.width + 1):
        return None
    distances = np.abs(sample.y - fit(fitted, sample.y, "mae", weights=sample.w).predict(fitted))
    typical = weighted_median(distances, sample.w)
    far, squares = distances > FAR_IN_MEDIANS * typical, (sample.y - fitted) ** 2
    if typical <= ROUNDING * distances.max() or 2 * sample.total(squares * far) <= sample.total(
        squares
    ):
        return None
    return (
        f"{far.mean():.1%} of the rows lie over {FAR_IN_MEDIANS} typical errors from the rest, "
        "and make most of OLS's squared error."
    )
