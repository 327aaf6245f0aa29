"""Each loss's line through the points, and its metrics."""

import warnings
from typing import NamedTuple

import numpy as np

from lossopt.losses.core import MAPE
from lossopt.losses.registry import LossLike
from lossopt.metrics.evaluation import evaluate
from lossopt.models.fitting import fit
from lossopt.solvers.fit import Fit
from lossopt.support.arrays import Floats

LOSSES: dict[str, LossLike] = {
    "OLS": "mse",
    "MAE": "mae",
    "Huber": "huber",
    "MAPE": MAPE(drop_zeros=True),
}
METRICS = ("rmse", "mae", "mape", "r2")


class Line(NamedTuple):
    fit: Fit
    scores: dict[str, float]


def fit_lines(points: Floats) -> tuple[dict[str, Line], str]:
    """The lines that the points determine, and a note on what is missing."""
    x, y = points.T
    if len(np.unique(x)) < 2:
        return {}, "A line needs two points with different x."
    lines = {}
    # The window shows a fit's status and an undefined metric itself.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        for name, loss in LOSSES.items():
            if name != "MAPE" or y.any():
                found = fit(x, y, loss, "exact")
                scores = evaluate(
                    predictions=found.predict(x), targets=y, metrics=METRICS, zero_targets="drop"
                )
                lines[name] = Line(found, scores)
    return lines, "" if y.all() else "MAPE leaves out the points whose y is 0."
