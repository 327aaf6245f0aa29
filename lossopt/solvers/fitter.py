"""The one door to the solvers: condition the rows, solve each spec, and undo the conditioning."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.errors import InputError, listing
from lossopt.losses.arrays import Array, double_precision
from lossopt.losses.core import MSE
from lossopt.losses.links import LINKS
from lossopt.losses.registry import is_built_in
from lossopt.solvers import basis, starts
from lossopt.solvers.exact import compensated
from lossopt.solvers.exact import dispatch as exact
from lossopt.solvers.fit import Fit
from lossopt.solvers.gradient import conditioning
from lossopt.solvers.gradient.conditioning import Coordinates
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.solvers.rounding import exactly_collinear
from lossopt.solvers.separation import Separation, find_separation
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.support.threads import single_threaded_blas

T = TypeVar("T")


class Fitter:
    """Fits specs to one set of rows, and does what they have in common once.

    Every weight must be positive. With `standardise`, penalties apply to standardised features.
    """

    def __init__(self, rows: Rows, names: Sequence[str] = (), standardise: bool = False) -> None:
        with double_precision():
            self.rows, self.standardise = exactly_collinear(rows), standardise
        self.names = names or [f"column {index}" for index in range(rows.width)]
        self._kept: dict[Any, Any] = {}

    def fit(
        self,
        specs: Sequence[FitSpec],
        seed: int,
        progress: Callable[[float], None] = lambda _: None,
    ) -> list[Fit]:
        """`progress` is told of each share of a fit as it is done."""
        tall = self.rows.width < 100 and self.rows.count * self.rows.width > 50_000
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
            return [self._finished(spec, solved[index]) for index, spec in enumerate(specs)]

    def problem(self, spec: FitSpec) -> Problem:
        """The spec as the solvers see it, with any scale that its loss left out set."""

        def build() -> Problem:
            if not is_built_in(spec.loss):
                from lossopt.solvers.exact.derivatives import check_own_loss

                with double_precision():
                    check_own_loss(spec.loss)
            scales = np.zeros(1 if spec.constant else self.rows.width + 1)
            if (spec.l1 or spec.l2) and not spec.constant:
                scales[1:] = self._scales[1:]
            penalties = spec.l1 * scales, spec.l2 * scales**2
            problem = Problem(self._rows(spec), spec.loss, spec.link, spec.intercept, *penalties)
            if not spec.loss.needs_scale:
                return problem
            sigma = exact.residual_sigma(problem, self._median(problem))
            return dataclasses.replace(problem, loss=spec.loss.scaled(sigma))

        # The repr tells a parameter left to "auto" from the same number given.
        settings = [value for key, value in vars(spec).items() if key != "solver"]
        return self._once((*settings, repr(spec.loss)), build)

    def optimum(self, spec: FitSpec) -> float | None:
        """The least objective, where it can be proved."""
        if not self.problem(spec).convex:
            return None
        found = self._exact(spec, None)
        return found.objective if found.status == "converged" else None

    @functools.cached_property
    def separation(self) -> Separation | None:
        return find_separation(self.rows)

    def _once(self, key: Any, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    @functools.cached_property
    def _scales(self) -> Array:
        """The size of each coefficient's unit, for penalties and for the shortest solution."""
        spreads = basis.spreads(self.rows) if self.standardise else np.ones(self.rows.width)
        return np.concatenate([[1.0], spreads])

    @functools.cached_property
    def _far_origin(self) -> Array:
        return basis.far_origin(self.rows)

    def _origin(self, spec: FitSpec) -> Array:
        if spec.constant:
            return np.zeros(0)
        return self._far_origin if spec.intercept else np.zeros(self.rows.width)

    def _rows(self, spec: FitSpec) -> Rows:
        origin, loss, transform = self._origin(spec), spec.loss, spec.target_transform

        def shifted() -> Rows:
            return self.rows.without_terms() if spec.constant else self.rows.shifted(origin)

        rows = plain = self._once(("shifted", spec.constant, spec.intercept), shifted)
        if transform != "identity":
            to_linear = LINKS[transform].to_linear
            rows = self._once(
                (plain, transform),
                lambda: plain.changed(lambda block: block._replace(y=to_linear(block.y))),
            )
        if loss.row_weights(np.ones(1), None) is None:
            return rows

        def weighted(block: Block) -> Block:
            return block._replace(w=np.asarray(loss.row_weights(block.y, block.w)))

        kept = self._once(
            (rows, loss), lambda: rows.changed(weighted).where(lambda each: each.w > 0)
        )
        if not kept.count:
            raise InputError(f"{loss.label} has no rows left: every target is zero")
        return kept

    def _median(self, problem: Problem) -> Array:
        return self._once((problem.rows, problem.intercept), lambda: exact.median_fit(problem))

    def _start(self, problem: Problem) -> Array:
        """The best of many starts for a loss that is not convex; None for a convex one."""
        if problem.convex:
            return None
        return self._once((problem, "start"), lambda: starts.best(problem, self._robust(problem)))

    def _robust(self, problem: Problem) -> Array:
        start = self._median(problem) if problem.link == "identity" else exact.robust_start(problem)
        if not is_built_in(problem.loss):
            start = start * (1 + 1e-9)  # it passes through rows, where a root's slope is NaN
        # A penalty can make it worse than a flat model, and it may lie outside the loss's domain.
        flat = problem.constant_start()
        bar = problem.objective(flat) if problem.penalised else np.inf
        return start if problem.objective(start) < bar else flat

    def _exact(self, spec: FitSpec, most_steps: int | None) -> Solution:
        problem = self.problem(spec)
        return self._once(
            (problem, most_steps), lambda: exact.solve(problem, self._start(problem), most_steps)
        )

    def _run(self, spec: FitSpec) -> Any:
        from lossopt.solvers.gradient.batch import Run

        problem, known = self.problem(spec), self._exact(spec, None)
        if not spec.solver.conditioning:
            # The trained parameters are the coefficients of the raw columns, starting from zero.
            matrix = np.eye(len(problem.l1))
            matrix[0] = [spec.intercept, *self._origin(spec)]
            start, raw = np.zeros(len(matrix)), Coordinates(matrix, 1.0)
            return Run(problem, spec.solver, start, raw, known._replace(basis=None))

        def conditioned() -> tuple[Array, Coordinates]:
            start = aim = problem.constant_start()
            if np.isfinite(known.objective):
                aim = known.beta
                start = start if problem.convex else starts.uphill(problem, aim)
            return start, conditioning.between(problem, start, aim)

        return Run(problem, spec.solver, *self._once((problem, "conditioned"), conditioned), known)

    def _finished(self, spec: FitSpec, solution: Solution) -> Fit:
        problem, origin, path = self.problem(spec), self._origin(spec), solution.path or {}
        betas = np.column_stack([*path.values(), solution.beta])
        notes = []
        collinear = solution.basis.collinear() if solution.basis else []
        if solution.basis and collinear:
            betas = solution.basis.shortest(betas, self._scales)
        elif problem.l1.any() and not spec.l2 and solution.status == "converged":
            betas[:, -1], collinear = exact.shortest_lasso(problem, solution.beta, self._scales)
        if collinear:
            notes.append(
                f"The data does not determine the coefficients of {self._named(collinear)}: they "
                "are constant or collinear. Of the equally good solutions this has the least norm."
            )
        if solution.tied:
            notes.append(
                f"The loss has several optima, which differ in {self._named(solution.tied)}. "
                "This one has the least squared error."
            )
        if spec.may_be_unbounded and (separation := self.separation):
            notes.append(
                f"There is no finite optimum in {self._named(separation.columns())}: only zero "
                "targets bear on that, and a log link cannot reach 0. Set l2 for a finite one."
            )
        if origin.any():
            betas[0] = compensated.dot(betas, np.concatenate([[1.0], -origin]))[0]
        betas = np.vstack([betas, np.zeros((self.rows.width + 1 - len(betas), betas.shape[1]))])
        gap = None
        if solution.excess is not None and solution.status != "diverged":
            gap = problem.gap(solution.objective, solution.excess)
        optimizer = spec.solver.optimizer
        return Fit(
            coef=betas[1:, -1].copy(),
            intercept=float(betas[0, -1]),
            objective=float(solution.objective),
            gap=None if gap is None else float(gap),
            status=solution.status,
            steps=int(solution.steps),
            loss=problem.loss,
            link=spec.output_link,
            solver="exact" if not path else optimizer if isinstance(optimizer, str) else "optax",
            notes=tuple(notes),
            standard_errors=None
            if path or spec.constant
            else self._standard_errors(spec, solution),
            path=dict(zip(path, betas.T, strict=False)),
        )

    def _standard_errors(self, spec: FitSpec, solution: Solution) -> Array:
        problem, found = self.problem(spec), solution.basis
        if (
            type(problem.loss) is not MSE
            or problem.penalised
            or problem.link != "identity"
            or not found
        ):
            return None
        freedom = problem.rows.count - len(found.kept)
        matrix = found.matrix.copy()
        matrix[0] -= self._origin(spec) @ matrix[1:]
        errors = np.linalg.norm(matrix, axis=1) * np.sqrt(solution.objective / (freedom or np.nan))
        errors[np.array(found.collinear(), int) + 1] = np.nan
        if spec.intercept and (
            found.relation[0].any() or self._origin(spec)[found.dependent - 1].any()
        ):
            errors[0] = np.nan
        return errors

    def _named(self, columns: Sequence[int]) -> str:
        return listing(self.names[column] for column in columns)
