"""The one door to the solvers: it chooses the route for each spec."""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from lossopt.design.matrix import MOST_DENSE_TERMS
from lossopt.design.rows import MemoryRows, Rows
from lossopt.errors import InputError
from lossopt.losses.arrays import double_precision
from lossopt.losses.registry import is_built_in
from lossopt.solvers import bias_limit, standard_errors, starts
from lossopt.solvers.basis import Basis
from lossopt.solvers.bias_limit import Limited
from lossopt.solvers.degenerate.row_span import RowSpan
from lossopt.solvers.degenerate.separation import Separation
from lossopt.solvers.exact import dispatch as exact
from lossopt.solvers.finishing import finished
from lossopt.solvers.fit import Fit
from lossopt.solvers.gradient import conditioning
from lossopt.solvers.gradient.conditioning import Preconditioner
from lossopt.solvers.gradient.levels_matrix import LevelsMatrix
from lossopt.solvers.preparation import Problems
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.solvers.wide.route import (
    gathered,
    has_small_core,
    is_slow_to_train,
    is_wide,
    trains_on_codes,
)
from lossopt.support.arrays import Floats, Integers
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
            self.rows = gathered(rows)
        self.names = names or [f"column {index}" for index in range(rows.width)]
        self._problems = Problems(self.rows, standardise)

    def fit(
        self,
        specs: Sequence[FitSpec],
        seed: int,
        progress: Callable[[float], None] = lambda _: None,
        judge: Callable[[Fit], Floats] | None = None,
    ) -> list[Fit]:
        """`progress` is told of each share of a fit as it is done.

        Training stops early only with a `judge`, which says how bad each step of a fit's path is.
        """
        others = [spec for spec in specs if not self._in_span(spec)]
        fits = iter(self._fit(others, seed, progress, judge))
        if not (ridges := [spec for spec in specs if self._in_span(spec)]):
            return list(fits)
        span, narrow = self._narrowed
        with double_precision():
            in_span = iter([span.in_terms(fit) for fit in narrow.fit(ridges, seed, progress)])
        return [next(in_span if self._in_span(spec) else fits) for spec in specs]

    @functools.cached_property
    def _has_few_rows(self) -> bool:
        # Raw columns can differ so much in size that a rotation would lose the small ones.
        rows = self.rows
        return self._problems.standardise and rows.count < rows.width and not is_wide(rows)

    def _in_span(self, spec: FitSpec) -> bool:
        is_ridge = spec.l2 > 0 and not (spec.l1 or spec.constant or spec.solver.early_stopping)
        return is_ridge and spec.intercept and spec.solver.conditioning and self._has_few_rows

    @functools.cached_property
    def _narrowed(self) -> tuple[RowSpan, "Fitter"]:
        span = RowSpan(self.rows.everything(), self._problems.scales[1:])
        return span, Fitter(MemoryRows(span.block))

    def _fit(
        self,
        specs: Sequence[FitSpec],
        seed: int,
        progress: Callable[[float], None],
        judge: Callable[[Fit], Floats] | None,
    ) -> list[Fit]:
        tall = self.rows.width < NARROW_WIDTH and self.rows.count * self.rows.width > MANY_ENTRIES
        with double_precision(), single_threaded_blas(tall or has_small_core(self.rows)):
            solved: dict[int, Solution] = {}
            unfinished: dict[int, Solution] = {}
            for index, spec in enumerate(specs):
                if not spec.solver.trains:
                    found = self._exact(spec, spec.solver.steps)
                    # Newton's method fails on a kink that a loss does not declare; Adam does not.
                    final = spec.solver != SolverSettings("auto") or is_slow_to_train(self.rows)
                    if found.status == "converged" or final:
                        solved[index] = found
                        progress(1)
                    else:
                        unfinished[index] = found
            trained = [index for index in range(len(specs)) if index not in solved]
            if trained:
                from lossopt.solvers.gradient import descent

                runs = [self._run(specs[index]) for index in trained]
                if judge:
                    runs = [
                        run._replace(
                            judge=functools.partial(self._judged, specs[index], run.known, judge)
                        )
                        for index, run in zip(trained, runs, strict=True)
                    ]
                for index, run in zip(trained, descent.train(runs, seed, progress), strict=True):
                    solved[index] = self._within_limit(specs[index], run)
            for index, found in unfinished.items():
                beaten = found.objective + TOLERANCE * abs(found.objective)
                if np.isfinite(beaten) and not solved[index].objective <= beaten:
                    solved[index] = found
            return [self._finished(spec, solved[index]) for index, spec in enumerate(specs)]

    def standard_errors(
        self, spec: FitSpec, fit: Fit, clusters: Integers | None = None
    ) -> Floats | None:
        """Sandwich errors, where the fit has any. `clusters` numbers each row's group."""
        if not self._has_errors(spec, fit) or self.rows.width > standard_errors.MOST_TERMS:
            return None

        problem, origin = self.problem(spec), self._problems.origin(spec)

        def sandwich() -> Floats:
            rows = problem.rows.changed(lambda block: block._replace(units=None))
            if clusters is not None:
                grouped = self.rows.changed(
                    lambda block: block._replace(units=clusters[block.start :][: block.size])
                )
                rows = Problems(grouped, standardise=False).seen_by(spec)
            return standard_errors.sandwich(problem, origin, self._exact(spec, None).beta, rows)

        groups = None if clusters is None else hashlib.sha256(clusters.tobytes()).digest()
        with double_precision():
            return self._problems.once((problem, "errors", groups), sandwich)

    def problem(self, spec: FitSpec) -> Problem:
        if spec.loss.needs_scale and spec.intercept and self._has_few_rows:
            # The scale comes from a median fit's residuals, which are the same in the span.
            spec = dataclasses.replace(spec, loss=self._narrowed[1].problem(spec).loss)
        return self._problems.of(spec)

    def optimum(self, spec: FitSpec) -> float | None:
        """The least objective, where an exact solver finds it."""
        if self._in_span(spec):
            return self._narrowed[1].optimum(spec)
        if not self.problem(spec).convex:
            return None
        found = self._exact(spec, None)
        is_optimum = found.status == "converged" and not (found.at_limit and found.excess is None)
        return found.objective if is_optimum else None

    @property
    def separation(self) -> Separation | None:
        return self._problems.separation

    def _has_errors(self, spec: FitSpec, fit: Fit) -> bool:
        problem, free = self.problem(spec), not (fit.at_bias_limit or spec.constant)
        return free and fit.status == "converged" and not problem.penalised and problem.convex

    def _finished(self, spec: FitSpec, solution: Solution) -> Fit:
        fit = finished(self._problems, self.names, spec, solution)
        if not self._has_errors(spec, fit):
            return fit
        problem, origin = self.problem(spec), self._problems.origin(spec)
        # Training stops just short of the kinks that the optimum lies on.
        optimum = self._exact(spec, None) if solution.path else solution
        if standard_errors.is_ordinary(problem) and optimum.basis:
            at_once = isinstance(optimum.basis, Basis)
            make = standard_errors.classical if at_once else standard_errors.DeferredClassical
            errors = make(problem, origin, optimum.objective, optimum.basis)
            return dataclasses.replace(fit, _errors=errors)
        if self.rows.width > standard_errors.MOST_TERMS:
            return fit
        return dataclasses.replace(fit, _errors=standard_errors.Deferred(problem, origin, optimum))

    def _judged(
        self,
        spec: FitSpec,
        known: Solution,
        judge: Callable[[Fit], Floats],
        path: dict[int, Floats],
    ) -> Floats:
        run = self._within_limit(spec, known._replace(status="trained", path=path))
        return judge(finished(self._problems, self.names, spec, run))

    def _start(self, problem: Problem) -> Floats | None:
        """The best of many starts for a loss that is not convex; None for a convex one."""
        if problem.convex:
            return None
        return self._problems.once(
            (problem, "start"), lambda: starts.best(problem, self._robust(problem))
        )

    def _robust(self, problem: Problem) -> Floats:
        if problem.link == "identity":
            start = self._problems.median(problem)
        else:
            shared = problem.rows, problem.link, problem.intercept
            start = self._problems.once(shared, lambda: exact.robust_start(problem))
        if not is_built_in(problem.loss):
            start = start * (1 + NUDGE)  # it passes through rows, where a root's slope is NaN
        # A penalty can make it worse than a flat model, and it may lie outside the loss's domain.
        flat = problem.constant_start()
        bar = problem.objective(flat) if problem.penalised else np.inf
        return start if problem.objective(start) < bar else flat

    def _exact(self, spec: FitSpec, most_steps: int | None) -> Solution:
        return self._limited(spec, most_steps).solution

    def _limited(self, spec: FitSpec, most_steps: int | None) -> Limited:
        problem, limit, once = self.problem(spec), self._problems.limit(spec), self._problems.once
        free = once(
            (problem, most_steps), lambda: exact.solve(problem, self._start(problem), most_steps)
        )
        if limit is None or not np.isfinite(free.beta).all():
            return Limited(free)
        return once(
            (problem, limit, most_steps), lambda: bias_limit.solve(problem, limit, free, most_steps)
        )

    def _within_limit(self, spec: FitSpec, run: Solution) -> Solution:
        if (limit := self._problems.limit(spec)) is None:
            return run
        return bias_limit.after_training(self.problem(spec), limit, self._limited(spec, None), run)

    def _run(self, spec: FitSpec) -> "Run":
        from lossopt.solvers.gradient.batch import Run

        problem, (known, boundary, on_boundary) = self.problem(spec), self._limited(spec, None)
        if boundary and on_boundary:
            problem, known = boundary.problem, on_boundary
        coded = trains_on_codes(problem.rows)
        if problem.rows.width > MOST_DENSE_TERMS and not coded:
            cause = (
                "within a bias limit" if boundary else "with so many beside the largest category"
            )
            raise InputError(
                f"optax cannot train {problem.rows.width:,} terms {cause}. "
                "Use the solver 'auto', with no training settings."
            )
        if not spec.solver.conditioning:
            # The trained parameters are the coefficients of the raw columns, starting from zero.
            first = (
                np.append(1, self._problems.origin(spec)) if problem.intercept else 0 * problem.l1
            )
            matrix = (
                LevelsMatrix.raw(first) if coded else np.vstack([first, np.eye(len(first))[1:]])
            )
            start, raw = problem.offset, Preconditioner(matrix, 1.0)
            return Run(problem, spec.solver, start, raw, known._replace(basis=None))

        def conditioned() -> tuple[Floats, Preconditioner]:
            start = aim = problem.constant_start()
            if np.isfinite(known.objective):
                aim = known.beta
                start = start if problem.convex else starts.above_minimum(problem, aim)
            return start, conditioning.between(problem, start, aim, known.basis)

        return Run(
            problem, spec.solver, *self._problems.once((problem, "conditioned"), conditioned), known
        )
