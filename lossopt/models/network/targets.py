"""The targets as one loss sees them, and the scale on which a network's values meet them."""

import numpy as np
from msgspec.structs import replace

from lossopt.design.linear_predictor import safeguards
from lossopt.design.rows import Block, MemoryRows
from lossopt.losses.links import LINKS
from lossopt.models.output import Output, straightened
from lossopt.solvers.problem import Problem
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.statistics import typical_size, weighted_median

FARTHEST = 10  # typical deviations: a target beyond them is taken to lie there, for the scale alone
SPREAD = 2  # of the targets, in a network's values; with less, a small start stays nearly linear
KNEE = 10  # times the mean's lead over the median; anything from 5 to 15 does about as well
NUDGE = 0.1  # in the network's values, over which a loss's slope is measured
STEEPEST = 100  # times the mean slope, unless some row is steeper at the start
CONSTANT_SCALE = 1e-6  # of targets that are all the same, so that the network stays on them


def knee_for(rows: Block, inputs: Floats) -> float:
    """Where the output bends under the identity link, for positive targets.

    If they are skewed, the small ones need fine steps and the large ones long steps, which a
    straight output cannot give at once. It stays straight as far as a linear model explains them.
    """
    weights = rows.exposed(rows.weights)
    lead = np.average(_about_median(rows.rates, weights)[1], weights=weights)
    if lead <= 0:
        return 0.0
    X, y = inputs - inputs.mean(axis=0), rows.rates - rows.rates.mean()
    residuals = y - X @ np.linalg.lstsq(X.T @ X, y @ X)[0]
    return float(KNEE * lead * np.linalg.norm(residuals) / np.linalg.norm(y))


def _output(spec: FitSpec, rows: Block, knee: float) -> Output:
    """Values of 0 give a flat model, and values near 1 span the targets. No loss has a say."""
    link, weights = spec.output_link, rows.exposed(rows.weights)
    knee = knee if link == "identity" and rows.y.min() > 0 else 0.0
    linear = straightened(LINKS[link].to_linear(rows.rates), knee)
    if np.isfinite(linear).all():
        middle, deviations = _about_median(linear, weights)
        shift = np.average(deviations, weights=weights)
        scale = np.sqrt(np.average((deviations - shift) ** 2, weights=weights)) / SPREAD
        scale = scale or CONSTANT_SCALE * (abs(middle) or 1)
        output = Output(link, float(middle + shift), float(scale), knee=knee)
    else:  # a logarithm does not reach some targets
        mean = np.average(np.abs(rows.rates), weights=weights) or 1.0
        output = Output(link, float(LINKS[link].to_linear(np.asarray(mean))), 1 / SPREAD)
    return _with_floor(output, spec, rows)


def _about_median(values: Floats, weights: Floats) -> tuple[float, Floats]:
    """The median, and the deviations from it, with the farthest pulled in."""
    middle = weighted_median(values, weights)
    reach = FARTHEST * typical_size(values - middle)
    return middle, np.clip(values - middle, -reach, reach)


def _with_floor(output: Output, spec: FitSpec, rows: Block) -> Output:
    """Targets that are never negative get no negative prediction. A log link also gets a cap."""
    if output.link != "identity":
        return output.guarded(MemoryRows(rows))
    least = rows.y.min()
    if least > 0 or spec.loss.predictions != "real":
        guards = safeguards(MemoryRows(rows), [])
        return replace(output, low=guards.low if guards else output.scale * CONSTANT_SCALE)
    return replace(output, low=0.0) if least == 0 else output


def ideal_values(output: Output, rows: Block) -> Floats:
    """About the values that would predict each row exactly, with the farthest pulled in."""
    link = LINKS[output.link]
    linear = straightened(link.to_linear(rows.rates), output.knee)
    if not np.isfinite(linear).all():  # then only their differences count
        linear = link.to_linear(
            np.maximum(rows.rates, 0) + link.to_prediction(np.asarray(output.start))
        )
        linear += output.start - linear.mean()
    return np.clip((linear - output.start) / output.scale, -FARTHEST * SPREAD, FARTHEST * SPREAD)


class Targets:
    """`rows` have the targets, weights and exposure that the loss is taken over."""

    def __init__(self, spec: FitSpec, problem: Problem, rows: Block, knee: float) -> None:
        self.problem, self.output = problem, _output(spec, rows, knee)
        has_exposure, rows = rows.exposure is not None, spec.transformed(rows)
        exposure = rows.exposure
        if has_exposure and exposure is None:  # the fold's losses share one compiled loop
            exposure = np.ones(rows.size)
        weights = np.asarray(problem.loss.row_weights(rows.y, rows.weights), float)
        self.rows = Block.of_targets(rows.y, weights / weights.mean(), exposure)
        ends = np.array([self.output.low, self.output.high], float)
        ends = LINKS[self.output.link].to_linear(ends)
        self.bounds = np.where(np.isnan(ends), [-np.inf, np.inf], ends)

    def losses(self, linear: Floats, rows: Block) -> Floats:
        held = np.clip(linear, *self.bounds)
        return np.where(rows.weights > 0, self.problem.row_losses(held, rows.y, rows.exposure), 0)

    def mean_loss(self, linear: Floats) -> float:
        """Given the linear predictor of the rows that `sample` picks for that many."""
        rows = MemoryRows(self.rows).sample(len(linear))
        return float(rows.total(self.losses(linear, rows)) / (rows.weights.sum() or 1))

    def gain_and_steepest(self) -> tuple[float, float]:
        """What makes the flat model's slopes about 1 in any units, and a bound on any slope."""
        below, above = self.output.linear(np.array([-NUDGE, NUDGE]))
        flat, run = np.ones(self.rows.size), above - below
        rise = self.losses(above * flat, self.rows) - self.losses(below * flat, self.rows)
        slopes = np.nan_to_num(np.abs(rise) / run, posinf=0)
        typical = float(self.rows.total(slopes)) / self.rows.size or 1.0
        return 2 * NUDGE / (typical * run), max(STEEPEST * typical, 2 * slopes.max())
