"""The best constant prediction for a metric."""

import dataclasses

import numpy as np

from lossopt.design.rows import Rows
from lossopt.losses.core import MSE
from lossopt.losses.links import LINKS
from lossopt.metrics.metric import Metric
from lossopt.solvers.fit import Fit
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec


def best_constant(fitter: Fitter, metric: Metric) -> float:
    [fit] = fitter.fit([FitSpec(metric.loss or MSE(), constant=True)], seed=0)
    return float(LINKS[fit.link].to_prediction(for_metric(fit, fitter.rows, metric).intercept))


def for_metric(fit: Fit, rows: Rows, metric: Metric) -> Fit:
    """A metric that is no mean of a loss finds its own best constant, in place of this one."""
    if not (metric.best_constant and metric.of_all_rows):
        return fit
    block = rows.without_terms().everything()
    value = metric.best_constant(block.rates, block.weights)
    objective = metric.of_all_rows(block.exposed(np.full(block.size, value)), block.y, block.w)
    return dataclasses.replace(fit, intercept=value, objective=objective, gap=0.0)
