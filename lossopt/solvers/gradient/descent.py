"""Training with optax, in rounds, until each run is near its optimum."""

import dataclasses
from collections.abc import Callable, Sequence

import jax
import numpy as np

from lossopt.solvers.exact import newton
from lossopt.solvers.gradient import conditioning
from lossopt.solvers.gradient.batch import Run
from lossopt.solvers.gradient.conditioning import Preconditioner
from lossopt.solvers.gradient.loop import Optimizer
from lossopt.solvers.gradient.stopping import EarlyStopping
from lossopt.solvers.gradient.trainer import Trainer
from lossopt.solvers.problem import TOLERANCE, Solution
from lossopt.support import forks
from lossopt.support.arrays import Floats

ROUNDS = (*[300] * 7, 600, 600, 1200, 2400, 2400)
"""Fresh coordinates help more than a long round does, except against mini-batches' noise."""
SETTLING = 0.2
"""What is left of a smoothing width after each round, and of the steps after a failed one."""
STALLED = 0.3
"""A round that leaves more than this share of the gap has met another local minimum."""
RECORDS_PER_DOUBLING = 3
MOST_MATRIX_ENTRIES = 2**25
DIVERGED = 100  # times the starting objective
PROBE_STEPS = 30  # of Newton's method, ample from a point that is near a minimum


def train(runs: Sequence[Run], seed: int, progress: Callable[[float], None]) -> list[Solution]:
    """Train all runs, together where they can be. `progress` gets shares of a run as they pass."""
    forks.require_jax()
    groups: dict[object, list[int]] = {}
    for index, run in enumerate(runs):
        optimizer, solver = Optimizer.of(run.solver, seed), run.solver
        pacing = solver.steps, solver.warmup, solver.early_stopping, solver.record_every
        key = id(run.problem.rows), optimizer, solver.batch_size, pacing
        groups.setdefault(key, []).append(index)
    solutions: dict[int, Solution] = {}
    most = max(1, MOST_MATRIX_ENTRIES // len(runs[0].start) ** 2)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        for together in groups.values():
            for first in range(0, len(together), most):
                indexes = together[first : first + most]
                found = _in_rounds([runs[index] for index in indexes], seed, progress)
                solutions.update(zip(indexes, found, strict=True))
    return [solutions[index] for index in range(len(runs))]


def _in_rounds(runs: Sequence[Run], seed: int, progress: Callable[[float], None]) -> list[Solution]:
    trainer, states = Trainer(runs, seed), [_RunState(run) for run in runs]
    solver = trainer.solver
    rounds = (solver.steps,) if solver.steps else (ROUNDS[0] + (solver.warmup or 0), *ROUNDS[1:])
    left, done = states, 0

    def tick(steps: int) -> None:
        progress(0.0 if done else len(states) * steps / rounds[0])

    for steps in rounds:
        recorded = sorted({step - done for state in left for step in state.plan(done, steps)})
        widths = np.array([state.smoothing_widths() for state in left])
        starts = [state.next_round() for state in left]
        for paths in trainer.train(starts, widths, steps, recorded, tick):
            for state, path in zip(left, paths, strict=True):
                state.follow({done + step: beta for step, beta in path.items()})
            if all(state.finished for state in left):
                break
        for state in left:
            state.end_round()
        left, done = [state for state in left if not state.finished], done + steps
        if not left:
            break
    return [state.result() for state in states]


def spaced(
    done: int, last: int, every: int | None = None, per_doubling: float = RECORDS_PER_DOUBLING
) -> set[int]:
    """Steps after `done`: the multiples of `every`, or else evenly on a log axis up to `last`."""
    if every:
        return set(range(done - done % every + every, last + 1, every))
    doublings = np.arange(per_doubling * np.log2(last)) / per_doubling
    return {step for step in np.round(2**doublings).astype(int).tolist() if step > done} | {last}


class _RunState:
    """One run's way through the rounds: where the next starts, and in which coordinates."""

    solution: Solution

    def __init__(self, run: Run) -> None:
        self.run, self.problem, self.preconditioner = run, run.problem, run.preconditioner
        self.origin, self.origin_objective = run.start, run.problem.objective(run.start)
        self.path, self.finished = {0: run.start}, False
        self.step_scale = self.smoothing = self.restart = 1.0
        self.drawn, self.checked = {0}, {0}
        """The steps that its curve shows, and those that its progress is judged by."""
        self.stopping = EarlyStopping(run.solver.early_stopping or 0)
        self.follow(self.path)

    def plan(self, done: int, steps: int) -> set[int]:
        """The steps of the next round whose betas it needs."""
        drawn, checked = (
            spaced(done, done + steps, every) for every in (self.run.solver.record_every, None)
        )
        if self.run.judge:
            checked |= spaced(done, done + steps, self.stopping.interval)
        self.drawn |= drawn
        self.checked |= checked
        return drawn | checked

    def next_round(self) -> Run:
        solver = self.run.solver
        if solver.warmup and len(self.path) > 1:
            solver = dataclasses.replace(solver, warmup=None)
        return self.run._replace(
            solver=solver, start=self.origin, preconditioner=self.preconditioner
        )

    def smoothing_widths(self) -> Floats:
        """Absolute and relative, for a smoothing that shrinks to start the round from."""
        if not self.problem.loss.shrinks_smoothing:
            return np.zeros(2)
        return self.smoothing * np.array(self.problem.error_sizes(self.origin)[1:])

    def follow(self, path: dict[int, Floats]) -> None:
        """Take in a part of a round's path, unless it has stopped early."""
        if self.finished:
            return
        self.path |= path
        if self.run.judge and (checked := {step: path[step] for step in self._judged_by(path)}):
            for step, badness in zip(checked, self.run.judge(checked), strict=True):
                self.stopping.check(step, badness)
            self.finished = self.stopping.stopped_at is not None

    def _judged_by(self, path: dict[int, Floats]) -> list[int]:
        """Without the steps that are only there to be drawn, so that drawing changes no fit."""
        return [step for step in path if step in self.checked or step not in self.drawn]

    def result(self) -> Solution:
        """With the path that its curve shows. Early stopping keeps its best step."""
        problem, known = self.problem, self.run.known
        last = self.stopping.stopped_at or max(self.path)
        path = {step: self.path[step] for step in self.path if step in self.drawn and step < last}
        path[last] = self.path[last]
        if not self.run.judge or (
            not self.stopping.stopped_at and self.solution.status == "diverged"
        ):
            return self.solution._replace(path=path)
        beta = self.path[best := self.stopping.best_step]
        objective = problem.objective(beta)
        if problem.l1.any():
            beta, objective = self._with_true_zeros(beta, objective)
        has_optimum = known.status == "converged" and problem.convex
        excess = max(objective - known.objective, 0.0) if has_optimum else None
        return Solution(beta, objective, excess, last, "trained", known.basis, path, best_step=best)

    def end_round(self) -> None:
        """Judge where the round has led, and prepare the next if one is needed."""
        if self.finished:
            return
        problem, solver, steps = self.problem, self.run.solver, max(self.path)
        beta, objective = self.path[steps], problem.objective(self.path[steps])
        if np.isfinite(objective) and problem.l1.any():
            beta, objective = self._with_true_zeros(beta, objective)
        # Settings that the user chose are taken at their word, even if they lead uphill.
        failed = (
            solver.is_default
            and not objective <= self.origin_objective
            and np.isfinite(self.origin_objective)
        )
        if failed:
            beta, objective = self.origin, self.origin_objective
            self.step_scale *= SETTLING
        self.path[steps] = beta
        self.solution, gap = self._judged(beta, objective, failed)
        self.finished = self.solution.status == "diverged" or gap <= TOLERANCE / 2
        if not (self.finished or solver.steps):
            self._prepare(beta, objective)

    def _prepare(self, beta: Floats, objective: float) -> None:
        problem, solver, known = self.problem, self.run.solver, self.run.known
        ahead = known.objective < objective
        stalled = objective - known.objective > STALLED * (self.origin_objective - known.objective)
        if ahead and stalled and solver.is_default and not problem.convex:
            # Start again, further down the side of the deepest basin that is known.
            self.restart *= SETTLING**2
            beta = known.beta + self.restart * (self.run.start - known.beta)
            objective = problem.objective(beta)
        if solver.conditioning and solver.schedule != "constant":
            # Past the best point known, the way just travelled is the guide to the way ahead.
            aim = known.beta if ahead else self.origin
            matrix, gain = conditioning.between(problem, beta, aim, known.basis)
            self.preconditioner = Preconditioner(self.step_scale * matrix, gain)
            self.smoothing *= SETTLING
        self.origin, self.origin_objective = beta, objective

    def _judged(self, beta: Floats, objective: float, failed: bool) -> tuple[Solution, float]:
        """The run as it stands, and the relative improvement that is known to be left."""
        problem, known, steps = self.problem, self.run.known, max(self.path)
        solution = Solution(beta, objective, None, steps, "diverged", known.basis, self.path)
        if not objective <= 2 * known.objective < np.inf:
            # Leaving a start that was nearly perfect is not yet divergence.
            flat = problem.objective(problem.constant_start())
            start = np.fmax(problem.objective(self.run.start), flat)
            if not objective - start <= DIVERGED * problem.gap_scale(start):
                return solution, np.inf
        best, settled = known.objective, known.status == "converged"
        has_optimum = settled and problem.convex
        arrived = settled and abs(objective - best) <= TOLERANCE * problem.gap_scale(best)
        # Default training must match the deepest minimum known; other training may rest in any.
        behind = self.run.solver.is_default and objective > best
        if not (has_optimum or arrived or (settled and behind)):
            probe = newton.solve(problem, beta, most_steps=PROBE_STEPS)
            best = min(best, probe.objective) if behind else probe.objective
            # At a kink Newton's method cannot tell; then progress must have ceased.
            if probe.status != "converged" and not failed:
                earlier = self.origin_objective
                if self.run.solver.steps:
                    earlier = problem.objective(self.path[self._judged_by(self.path)[-2]])
                best = min(best, objective - abs(earlier - objective))
        excess = max(objective - best, 0.0)
        gap = excess / problem.gap_scale(best)
        status = "converged" if gap <= TOLERANCE else "step_limit"
        return solution._replace(excess=excess if has_optimum else None, status=status), gap

    def _with_true_zeros(self, beta: Floats, objective: float) -> tuple[Floats, float]:
        """Subgradient steps hover around 0. Zero the most coefficients that cost nothing so."""
        problem = self.problem
        costs = problem.l1 * np.abs(beta) / problem.gap_scale(objective)
        for threshold in 10.0 ** np.arange(-2, -10, -1):
            trial = np.where((costs < threshold) & (problem.l1 > 0), 0.0, beta)
            value = problem.objective(trial)
            if value <= objective + TOLERANCE / 10 * problem.gap_scale(objective):
                return trial, value
        return beta, objective
