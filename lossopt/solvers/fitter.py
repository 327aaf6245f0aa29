"""The one door to the solvers: it chooses the route for each spec."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lossopt.design.rows import Rows
from lossopt.losses.arrays import double_precision
from lossopt.losses.registry import is_built_in
from lossopt.solvers import starts
from lossopt.solvers.exact import dispatch as exact
from lossopt.solvers.finishing import finished
from lossopt.solvers.fit import Fit
from lossopt.solvers.gradient import conditioning
from lossopt.solvers.gradient.conditioning import Preconditioner
from lossopt.solvers.preparation import Problems
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.solvers.rounding import exactly_collinear
from lossopt.solvers.separation import Separation
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.threads import single_threaded_blas

if TYPE_CHECKING:
    from lossopt.solvers.gradient.batch import Run
NUDGE = 1e-9  # moves a start off the rows that it passes through
NARROW_WIDTH = 100  # below it, sharing out blocks beats the threads of BLAS
MANY_ENTRIES = 50_000  # enough to repay switching those threads off


class Fitter:
    """Fits specs to one set of rows, and does what they have in common once.

    Every weight must be positive. With `standardise`, penalties apply to standardised features.
    """

    def __init__(self, rows: Rows, names: Sequence[str] = (), standardise: bool = False) -> None:
        with double_precision():
            self.rows = exactly_collinear(rows)
        self.names = names or [f"column {index}" for index in range(rows.width)]
        self._problems = Problems(self.rows, standardise)

    def fit(
        self,
        specs: Sequence[FitSpec],
        seed: int,
        progress: Callable[[float], None] = lambda _: None,
    ) -> list[Fit]:
        """`progress` is told of each share of a fit as it is done."""
        tall = self.rows.width < NARROW_WIDTH and self.rows.count * self.rows.width > MANY_ENTRIES
        with double_precision(), single_threaded_blas(tall):
            solved: dict[int, Solution] = {}
            unfinished: dict[int, Solution] = {}
            for index, spec in enumerate(specs):
                if not spec.solver.trains:
                    found = self._exact(spec, spec.solver.steps)
                    # Newton's method fails on a kink that a loss does not declare; Adam does not.
                    if found.status == "converged" or spec.solver != SolverSettings("auto"):
                        solved[index] = found
                        progress(1)
                    else:
                        unfinished[index] = found
            trained = [index for index in range(len(specs)) if index not in solved]
            if trained:
                from lossopt.solvers.gradient import descent

                runs = [self._run(specs[index]) for index in trained]
                solved.update(zip(trained, descent.train(runs, seed, progress), strict=True))
            for index, found in unfinished.items():
                beaten = found.objective + TOLERANCE * abs(found.objective)
                if np.isfinite(beaten) and not solved[index].objective <= beaten:
                    solved[index] = found
            return [
                finished(self._problems, self.names, spec, solved[index])
                for index, spec in enumerate(specs)
            ]

    def problem(self, spec: FitSpec) -> Problem:
        return self._problems.of(spec)

    def optimum(self, spec: FitSpec) -> float | None:
        """The least objective, where it can be proved."""
        if not self.problem(spec).convex:
            return None
        found = self._exact(spec, None)
        return found.objective if found.status == "converged" else None

    @property
    def separation(self) -> Separation | None:
        return self._problems.separation

    def _start(self, problem: Problem) -> Floats | None:
        """The best of many starts for a loss that is not convex; None for a convex one."""
        if problem.convex:
            return None
        return self._problems.once(
            (problem, "start"), lambda: starts.best(problem, self._robust(problem))
        )

    def _robust(self, problem: Problem) -> Floats:
        start = (
            self._problems.median(problem)
            if problem.link == "identity"
            else exact.robust_start(problem)
        )
        if not is_built_in(problem.loss):
            start = start * (1 + NUDGE)  # it passes through rows, where a root's slope is NaN
        # A penalty can make it worse than a flat model, and it may lie outside the loss's domain.
        flat = problem.constant_start()
        bar = problem.objective(flat) if problem.penalised else np.inf
        return start if problem.objective(start) < bar else flat

    def _exact(self, spec: FitSpec, most_steps: int | None) -> Solution:
        problem = self.problem(spec)
        return self._problems.once(
            (problem, most_steps), lambda: exact.solve(problem, self._start(problem), most_steps)
        )

    def _run(self, spec: FitSpec) -> "Run":
        from lossopt.solvers.gradient.batch import Run

        problem, known = self.problem(spec), self._exact(spec, None)
        if not spec.solver.conditioning:
            # The trained parameters are the coefficients of the raw columns, starting from zero.
            matrix = np.eye(len(problem.l1))
            matrix[0] = [spec.intercept, *self._problems.origin(spec)]
            start, raw = np.zeros(len(matrix)), Preconditioner(matrix, 1.0)
            return Run(problem, spec.solver, start, raw, known._replace(basis=None))

        def conditioned() -> tuple[Floats, Preconditioner]:
            start = aim = problem.constant_start()
            if np.isfinite(known.objective):
                aim = known.beta
                start = start if problem.convex else starts.above_minimum(problem, aim)
            return start, conditioning.between(problem, start, aim)

        return Run(
            problem, spec.solver, *self._problems.once((problem, "conditioned"), conditioned), known
        )
