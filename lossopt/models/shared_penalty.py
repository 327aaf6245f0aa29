"""`l2: shared`: ridge regression chooses how far to shrink, and every loss shrinks that far."""

from typing import NamedTuple

import numpy as np

from lossopt.design.rows import Block, MemoryRows
from lossopt.losses.core import MSE
from lossopt.losses.links import LINKS
from lossopt.models.inner_folds import InnerFolds
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.problem import SAMPLE_ROWS, Problem
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.statistics import typical_size

# The first of each stands for no penalty, but copes with collinear terms.
STRENGTHS = np.append(1e-9, np.logspace(-5, 1, 19))
WIDE_STRENGTHS = np.array([1e-4, 0.03, 0.3, 3])  # times the number of terms for each row
CLEAR_GAIN = 0.01  # of the squared error
SHIFTS = np.linspace(-6, 6, 25)  # in typical errors: a loss's own level lies among them
REACH = 2  # shifts to either side: one typical error, which rounds off any kink


class Shrinkage(NamedTuple):
    """A ridge strength for standardised terms, and how it did on rows that it did not see."""

    strength: float
    rows: Block
    linear: Floats
    errors: Floats


def shrinkage(inner: InnerFolds, link: str) -> Shrinkage | None:
    """None unless a penalty clearly lowers the squared error on the link's scale."""
    block = _on_link_scale(inner.centred if inner.is_wide else inner.for_ridge[0], link)
    strengths, betas = _whole_fits(inner, block) if inner.is_wide else _ridges(inner, block)
    tests = [np.flatnonzero(test) for test in inner.test[: len(betas)]]
    linear = np.hstack(
        [block.design.select(test).matvec(beta) for test, beta in zip(tests, betas, strict=True)]
    )
    held_out = np.concatenate(tests)
    errors = block.y[held_out] - linear
    squares = errors**2 @ block.weights[held_out]
    best = int(np.argmin(squares))
    # Both the gain and the best strength fall in proportion to the number of rows.
    if not (squares[0] - squares[best]) * inner.share > CLEAR_GAIN * squares[0]:
        return None
    few = slice(None, None, -(-len(held_out) // SAMPLE_ROWS))
    rows = inner.block.select(held_out[few])
    return Shrinkage(strengths[best] * inner.share, rows, linear[best, few], errors[best, few])


def matching_l2(found: Shrinkage, spec: FitSpec, problem: Problem) -> float:
    """The strength in units of the loss's own curvature, at errors of the fitted size."""
    rows, loss, size = spec.transformed(found.rows), problem.loss, typical_size(found.errors)
    targets = rows.y
    values = LINKS[spec.link].to_prediction(found.linear + size * SHIFTS[:, None])
    losses = np.asarray(loss.unchecked(*np.broadcast_arrays(rows.exposed(values), targets)))
    weights = np.asarray(loss.row_weights(targets, rows.weights))
    usable = np.isfinite(losses).all(axis=0) & (weights > 0)
    if not usable.any():
        return found.strength * problem.stiffness()[1]
    losses, weights = losses[:, usable], weights[usable] / weights[usable].sum()
    level = REACH + int(np.argmin(losses[REACH:-REACH] @ weights))
    below, middle, above = losses[[level - REACH, level, level + REACH]]
    curvature = (below - 2 * middle + above) @ weights / size**2
    if not curvature > 0:
        return 0.0
    # Outliers make least squares shrink hard. A loss that they do not sway has no such need.
    noise = ((above - below) / (2 * size * curvature)) ** 2 @ weights
    relief = min(1.0, noise / (found.errors[usable] ** 2 @ weights))
    return float(found.strength * curvature * relief)


def _on_link_scale(block: Block, link: str) -> Block:
    """A least-squares problem with about the signal and the noise of a model with this link."""
    rates, weights = block.rates, block.exposed(block.weights)
    if link == "log" and rates.min() <= 0:
        # Zeros have no log, and a tiny offset would make outliers of them.
        rates = np.maximum(rates, 0)
        rates = rates + (np.average(rates, weights=weights) or 1.0)
    return Block(block.design, np.asarray(LINKS[link].to_linear(rates)), weights)


def _ridges(inner: InnerFolds, block: Block) -> tuple[Floats, list[Floats]]:
    """The strengths and, for each fold, the coefficients at each, from one decomposition."""
    betas, spreads = [], inner.for_ridge[1]
    for train, gram in zip(inner.train, inner.grams(block, block.weights), strict=True):
        weights = train * block.weights / (train @ block.weights)
        means, level = gram[0, 1:], weights @ block.y
        covariances = block.design.rmatvec(weights * (block.y - level))[1:] / spreads
        correlations = (gram[1:, 1:] - np.outer(means, means)) / np.outer(spreads, spreads)
        variances, axes = np.linalg.eigh(correlations)
        shrunk = covariances @ axes / (np.maximum(variances, 0) + STRENGTHS[:, None])
        slopes = shrunk @ axes.T / spreads
        betas.append(np.column_stack([level - slopes @ means, slopes]))
    return STRENGTHS, betas


def _whole_fits(inner: InnerFolds, block: Block) -> tuple[Floats, list[Floats]]:
    """The same for a few strengths and the first fold alone."""
    strengths = WIDE_STRENGTHS * block.design.width / block.size
    specs = [FitSpec(MSE(), l2=2 * float(each)) for each in strengths]
    fits = Fitter(MemoryRows(block.select(inner.train[0])), standardise=True).fit(specs, 0)
    return strengths, [np.array([fit.predictor.beta for fit in fits])]
