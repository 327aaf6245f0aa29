"""`l2: auto`: the penalty that scores best on folds within the training rows."""

import dataclasses

import numpy as np

from lossopt.data.splits import TEST, TRAIN
from lossopt.metrics.metric import Metric, badness
from lossopt.metrics.scoring import Models, score
from lossopt.recipe import Recipe
from lossopt.rows import MemoryRows, scattered
from lossopt.solvers.settings import Solver
from lossopt.study.folds import Fold
from lossopt.workshop import Workshop

STRENGTHS = 10.0 ** np.array([-5, -4, -3, -2, -1.5, -1, -0.5, 0, 0.5, 1])
MOST_ROWS = 100_000


def tuned(recipe: Recipe, fold: Fold, metric: Metric, seed: int) -> Recipe:
    rows, inner = fold.train, fold.split.inner(fold.index)
    size = min(rows.count, MOST_ROWS)
    positions = (scattered(size) * (rows.count / size)).astype(np.intp)
    block = rows.take(positions)
    problem = Workshop(MemoryRows(block)).problem(recipe)
    # In units of the loss's own curvature, the same strengths suit every loss and target.
    penalties = STRENGTHS * problem.stiffness()[1]
    trials = [dataclasses.replace(recipe, l2=float(l2), solver=Solver("exact")) for l2 in penalties]
    totals = np.zeros(len(trials))
    for index in range(inner.folds):
        roles = inner.parts(index)[fold.roles == TRAIN][positions]
        train, test = (MemoryRows(block.select(roles == role)) for role in (TRAIN, TEST))
        if train.count and test.count:
            fits = Workshop(train, standardise=True).fit(trials, seed)
            models = Models(
                np.array([fit.beta for fit in fits]), [fit.link for fit in fits], fold.safeguards
            )
            values = badness(metric.better, score(test, models, [metric])[metric.name])
            totals += 0 if np.isnan(values).all() else np.nan_to_num(values, nan=np.inf)
    # The best penalty on a mean loss falls in proportion to the number of rows.
    best = int(np.argmax(totals <= totals.min() + 1e-12 * abs(totals.min())))
    return dataclasses.replace(recipe, l2=float(penalties[best] * size / rows.count))
