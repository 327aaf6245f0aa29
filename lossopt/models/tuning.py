"""`l2: auto`: the penalty that scores best on folds within the training rows."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lossopt.design.linear_predictor import Safeguards
from lossopt.design.rows import MemoryRows, scattered
from lossopt.metrics.metric import badness
from lossopt.metrics.scoring import score
from lossopt.models.form import Training
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec

STRENGTHS = 10.0 ** np.array([-5, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1])
MOST_ROWS = 100_000


def tuned(specs: Sequence[FitSpec], training: Training, guards: Safeguards | None) -> list[FitSpec]:
    """The specs, with each penalty that was left to the study chosen."""
    return [_tuned(spec, training, guards) if spec.is_tuned else spec for spec in specs]


def _tuned(spec: FitSpec, training: Training, guards: Safeguards | None) -> FitSpec:
    rows, metric = training.rows, training.metric
    spec = dataclasses.replace(spec, tunes_l2=False, shares_l2=False)
    guards = None if spec.output_link == "identity" else guards
    size = min(rows.count, MOST_ROWS)
    positions = (scattered(size) * (rows.count / size)).astype(np.intp)
    block = rows.take(positions)
    problem = Fitter(MemoryRows(block)).problem(spec)
    # In units of the loss's own curvature, the same strengths suit every loss and target.
    penalties = STRENGTHS * problem.stiffness()[1]
    trials = [
        dataclasses.replace(spec, l2=float(l2), solver=SolverSettings("exact")) for l2 in penalties
    ]
    totals = np.zeros(len(trials))
    for sides in training.inner_folds():
        train, test = (MemoryRows(block.select(side[positions])) for side in sides)
        if train.count and test.count:
            fits = Fitter(train, standardise=True).fit(trials, training.seed)
            models = [replace(fit.predictor, safeguards=guards) for fit in fits]
            values = badness(metric.better, score(test, models, [metric])[metric.name])
            totals += 0 if np.isnan(values).all() else np.nan_to_num(values, nan=np.inf)
    # The best penalty on a mean loss falls in proportion to the number of rows.
    best = int(np.argmax(totals <= totals.min() + 1e-12 * abs(totals.min())))
    return dataclasses.replace(spec, l2=float(penalties[best] * size / rows.count))
