"""One loss fitted to every inner fold, at one penalty after another.

Tuning needs only a ranking, so these fits round off kinks, stop early and prove nothing.
"""

import dataclasses

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from lossopt.design.rows import MemoryRows
from lossopt.losses.families import Squared
from lossopt.losses.links import LINKS
from lossopt.models.inner_folds import InnerFolds
from lossopt.solvers import penalty
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.problem import Problem
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.statistics import typical_size

MOST_STEPS = 20
CLOSE_ENOUGH = 1e-4  # of the objective: far less than held-out rows can tell apart
KINK_WIDTH = 0.15  # in typical errors
DIFFERENCE = 1e-3  # in typical errors; slopes by differences spare loading and compiling JAX
LEAST_CURVATURE = 1e-3  # of the mean, for rows on which the loss is flat
STALE = 0.25  # the relative change in the rows' curvatures that is worth new Gram matrices
JITTER = 1e-10  # of a Gram matrix's diagonal, so that rounding leaves it positive definite
L1_ROUNDS = 4  # of standing a ridge in for the lasso
L1_KINK_WIDTH = 0.1  # in standard errors of a coefficient
LEAST_FACTOR, MOST_FACTOR = 0.1, 3.0  # by which one step's length may differ from the last


class ExactPath:
    """Whole fits to the first fold alone, for designs too wide for a Gram matrix."""

    def __init__(self, inner: InnerFolds, spec: FitSpec) -> None:
        self.block, self._spec = inner.block, spec.solved_directly()
        self._fitter = Fitter(MemoryRows(inner.block.select(inner.train[0])), standardise=True)

    def advance(self, l1: float, l2: float) -> Floats:
        [fit] = self._fitter.fit([dataclasses.replace(self._spec, l1=l1, l2=l2)], 0)
        return fit.predictor.beta[None]


class WarmPath:
    """Newton-like steps from the last penalty's fits. Arrays have a row for each fold."""

    def __init__(self, inner: InnerFolds, spec: FitSpec, problem: Problem) -> None:
        self.block = inner.centred if spec.intercept else inner.block
        self._inner, self._link, self._unrounded = inner, LINKS[spec.link], problem.loss
        self._is_quadratic = problem.loss.family(spec.link) is Squared
        self._free = slice(0 if spec.intercept else 1, None)
        self._scales = np.append(0, inner.spreads)
        rows = spec.transformed(self.block)
        weights = np.asarray(problem.loss.row_weights(rows.y, rows.weights))
        self._rows = rows._replace(w=weights)
        self._shares = inner.train * weights / (inner.train @ weights)[:, None]
        self._betas = np.zeros((len(inner.train), len(self._scales)))
        self._betas[:, 0] = problem.constant_start()[0]
        self._curvatures = np.zeros(self.block.size)
        self._has_moved = True

    def advance(self, l1: float, l2: float) -> Floats:
        """Each fold's coefficients under these penalties on standardised terms."""
        with np.errstate(all="ignore"):
            if self._has_moved:
                self._adapt()
            lasso, ridge = l1 * self._scales, l2 * self._scales**2
            width = L1_KINK_WIDTH * self._size / np.sqrt(self.block.size)
            near_zero = width / np.append(1, self._scales[1:])
            for _ in range(L1_ROUNDS if l1 else 1):
                self._descend(penalty.as_ridge(self._betas, lasso, ridge, near_zero))
        return self._betas.copy()

    def _losses(self, linear: Floats) -> Floats:
        predictions = self._rows.exposed(self._link.to_prediction(linear))
        return np.asarray(self._loss.unchecked(*np.broadcast_arrays(predictions, self._rows.y)))

    def _adapt(self) -> None:
        """Suit the rounding of kinks and the Gram matrices to the errors as they now are."""
        self._has_moved = False
        rows, linears = self._rows, self._rows.design.matvec(self._betas)
        linear = linears.mean(axis=0)
        # Training errors can vanish, so the sizes are those of held-out ones.
        folds, tested = np.nonzero(self._inner.test)
        errors = (rows.y - rows.exposed(self._link.to_prediction(linears)))[folds, tested]
        linear_y = self._link.to_linear(rows.rates)
        self._size = size = typical_size(linear_y[tested] - linears[folds, tested])
        widths = typical_size(errors), typical_size(errors / rows.y[tested])
        self._loss = self._unrounded.softened(*(KINK_WIDTH * width for width in widths))

        below, middle, above = self._losses(linear + size * np.array([[-1], [0], [1]]))
        bends = (below - 2 * middle + above) / size**2
        secants = np.abs(above - below) / (2 * size) / np.maximum(np.abs(linear_y - linear), size)
        curvatures = np.nan_to_num(np.fmax(bends, secants), posinf=0)
        curvatures = rows.weighted(curvatures + (LEAST_CURVATURE * curvatures.mean() or 1.0))
        if np.abs(curvatures - self._curvatures).sum() > STALE * curvatures.sum():
            self._curvatures, self._grams = curvatures, self._inner.grams(rows, curvatures)

    def _measure(self, betas: Floats, ridge: Floats) -> tuple[Floats, Floats]:
        """The objectives and their gradients."""
        design, step = self._rows.design, DIFFERENCE * self._size
        values, gradients = (ridge * betas**2).sum(axis=1) / 2, ridge * betas
        linear, counted = design.matvec(betas), self._shares > 0
        below, above = (np.where(counted, self._losses(linear + by), 0) for by in (-step, step))
        values += np.einsum("fr,fr->f", self._shares, below + above) / 2
        gradients += [design.rmatvec(each) / (2 * step) for each in self._shares * (above - below)]
        return values, gradients

    def _descend(self, ridge: Floats) -> None:
        free, factors = self._free, []
        for gram, diagonal in zip(self._grams, ridge, strict=True):
            hessian = gram + np.diag(
                diagonal + JITTER * (gram.diagonal() + self._scales**2 * gram[0, 0])
            )
            factors.append(cho_factor(hessian[free, free].T, overwrite_a=True, check_finite=False))
        values, gradients = self._measure(self._betas, ridge)
        lengths, directions = np.ones(len(values)), np.zeros_like(gradients)
        for _ in range(MOST_STEPS):
            for fold, factor in enumerate(factors):
                directions[fold, free] = cho_solve(factor, -gradients[fold, free], False, False)
            falls = -(gradients * directions).sum(axis=1)
            if not falls.sum() > CLOSE_ENOUGH * np.abs(values).sum():
                return
            trials = self._betas + lengths[:, None] * directions
            if self._is_quadratic:
                self._betas = trials
                return
            self._has_moved = True
            reached, slopes = self._measure(trials, ridge)
            better = reached < values
            self._betas[better], values[better] = trials[better], reached[better]
            gradients[better] = slopes[better]
            # The length at which the slope along this step would have been zero.
            ideal = falls / np.maximum(falls + (slopes * directions).sum(axis=1), 0)
            most = np.where(better, MOST_FACTOR, 0.5)
            lengths *= np.clip(np.nan_to_num(ideal), LEAST_FACTOR, most)
