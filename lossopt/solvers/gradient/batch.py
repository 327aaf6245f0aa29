"""Runs that one compiled loop trains side by side, for one round."""

import bisect
import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import numpy as np

from lossopt.design.rows import Block
from lossopt.losses.arrays import Array
from lossopt.losses.families import Squared
from lossopt.solvers.basis import GRAM_LIMIT, Basis
from lossopt.solvers.gradient import loop
from lossopt.solvers.gradient.conditioning import Preconditioner
from lossopt.solvers.gradient.device_rows import padded_width
from lossopt.solvers.gradient.levels_matrix import LevelsMatrix
from lossopt.solvers.gradient.objectives import (
    Conditioned,
    DeviceLevels,
    MeanLoss,
    Measured,
    Quadratic,
)
from lossopt.solvers.problem import Problem, Solution
from lossopt.solvers.settings import SolverSettings
from lossopt.support.arrays import Floats

SLOTS = 64
"""For recorded steps, used in a circle. On a log axis they last for a million steps."""


class Run(NamedTuple):
    problem: Problem
    solver: SolverSettings
    start: Floats
    preconditioner: Preconditioner
    known: Solution
    """The exact solver's answer, which training is measured against."""
    judge: Callable[[dict[int, Floats]], Floats] | None = None
    """For early stopping: how bad each beta of a path is on rows that were set aside."""

    @property
    def is_coded(self) -> bool:
        return isinstance(self.preconditioner.matrix, LevelsMatrix)

    @property
    def is_quadratic(self) -> bool:
        """Whether the Gram matrix gives the gradient, with digits to spare."""
        problem, basis = self.problem, self.known.basis
        squared = problem.family is Squared and not (self.solver.batch_size or self.is_coded)
        return squared and not (isinstance(basis, Basis) and basis.condition >= GRAM_LIMIT)

    @property
    def is_bounded(self) -> bool:
        """Whether a step can take predictions out of the loss's domain."""
        return self.problem.link == "identity" and self.problem.loss.predictions != "real"


class Expansion(NamedTuple):
    """A squared loss about a point near its optimum, where the least digits cancel."""

    centre: Floats
    slope: Floats
    hessian: Floats

    @classmethod
    def of(cls, run: Run) -> "Expansion":
        centre = run.known.beta if np.isfinite(run.known.objective) else run.start

        def measure(block: Block) -> tuple[Floats, Floats]:
            residuals = block.weighted(block.residuals(centre))
            return block.design.rmatvec(residuals), block.design.gram(block.w)

        moments, gram = run.problem.weighted_by_unit(2).map_reduce(measure)
        factor = 2 / run.problem.rows.total_weight
        return cls(centre, -factor * moments, factor * gram)


class Batch:
    """Use within `jax.enable_x64`. Arrays have a row per run."""

    def __init__(
        self,
        runs: Sequence[Run],
        loss: MeanLoss | Sequence[Expansion],
        optimizer: loop.Optimizer,
        steps: int,
        guarded: bool,
    ) -> None:
        """`guarded` says whether any run that shares the compiled loop is bounded."""
        self.runs, self.optimizer = runs, optimizer
        self.turn = threading.Lock()  # to be held by the thread that advances it
        self.rates = np.stack([run.solver.rates(steps) for run in runs], axis=1)
        self.bounded = np.array([run.is_bounded for run in runs]) if guarded else None
        self.origins = self._padded([run.start for run in runs])
        self.matrices = self._matrices([run.preconditioner.matrix for run in runs])
        gains = np.array([run.preconditioner.gain for run in runs])
        l1 = self._padded([run.problem.l1 for run in runs])
        l2 = self._padded([run.problem.l2 for run in runs])
        if isinstance(loss, MeanLoss):
            self.loss: MeanLoss | Quadratic = loss
        else:
            self.loss = Quadratic(*jax.device_put([*map(self._padded, zip(*loss, strict=True))]))
        matrices = jax.device_put(self.matrices)
        self.objective = Conditioned(self.origins, matrices, gains, (l1, l2), self.loss)
        self.position = loop.begin(optimizer, np.zeros_like(self.origins), self.rates[0], SLOTS)

    def _matrices(self, given: Sequence[Floats | LevelsMatrix]) -> Floats | DeviceLevels:
        if not isinstance(only := given[0], LevelsMatrix):
            return self._padded([each for each in given if isinstance(each, np.ndarray)])
        diagonal = self._padded([only.diagonal])[0]
        columns = np.pad(only.columns, ((0, len(diagonal) - len(only.columns)), (0, 0)))
        return DeviceLevels(*jax.device_put((diagonal, columns, only.places)))

    def _padded(self, arrays: Sequence[Floats]) -> Floats:
        width = padded_width(len(self.runs[0].start) - 1)
        result = np.zeros((len(arrays), *[width] * arrays[0].ndim))
        for row, array in zip(result, arrays, strict=True):
            row[tuple(map(slice, array.shape))] = array
        return result

    def advance(self, loss: MeanLoss | Quadratic | Measured, plan: loop.Plan, until: int) -> None:
        objective = self.objective._replace(loss=loss)
        position = loop.advance(self.optimizer, objective, plan, self.position, until)
        self.position = jax.block_until_ready(position)

    def betas(self, thetas: Array) -> Floats:
        if isinstance(self.matrices, DeviceLevels):
            moves = jax.vmap(self.matrices.matvec)(jax.device_put(thetas[:, 0]))
            return self.origins + np.asarray(moves)[:, None]
        return self.origins + (self.matrices @ np.asarray(thetas)[..., None])[..., 0]

    def paths(self, recorded: Sequence[int], first: int) -> list[dict[int, Floats]]:
        """Each run's beta after the steps from `recorded[first]` on. A line search may stop."""
        taken, length = int(self.position.steps), len(self.runs[0].start)
        last = bisect.bisect_left(recorded, taken)
        places = np.arange(min(first, last), last + 1)
        steps = [min(recorded[place], taken) for place in places.tolist()]
        betas = self.betas(np.asarray(self.position.records)[places % SLOTS])[..., :length]
        return [dict(zip(steps, path, strict=True)) for path in betas.swapaxes(0, 1)]
