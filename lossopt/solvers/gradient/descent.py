"""Training with optax, in rounds, until each run is provably near its optimum."""

from collections.abc import Callable, Sequence

import jax
import numpy as np

from lossopt.solvers.exact import newton
from lossopt.solvers.gradient import conditioning
from lossopt.solvers.gradient.batch import Run
from lossopt.solvers.gradient.conditioning import Preconditioner
from lossopt.solvers.gradient.loop import Optimizer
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
        key = id(run.problem.rows), optimizer, solver.steps, solver.batch_size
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
    rounds = (trainer.solver.steps,) if trainer.solver.steps else ROUNDS
    left, done = states, 0

    def tick(steps: int) -> None:
        progress(0.0 if done else len(states) * steps / rounds[0])

    for steps in rounds:
        paths = trainer.train(
            [state.next_round() for state in left],
            np.array([state.smoothing_widths() for state in left]),
            steps,
            _recorded(done, steps),
            tick,
        )
        for state, path in zip(left, paths, strict=True):
            state.follow(path)
        left, done = [state for state in left if not state.finished], done + steps
        if not left:
            break
    return [state.solution for state in states]


def _recorded(done: int, steps: int) -> list[int]:
    """Steps of this round to keep, evenly spaced on a log axis of all steps."""
    doublings = np.arange(RECORDS_PER_DOUBLING * np.log2(done + steps)) / RECORDS_PER_DOUBLING
    wanted = np.round(2**doublings).astype(int) - done
    return sorted({*wanted[wanted > 0].tolist(), steps})


class _RunState:
    """One run's way through the rounds: where the next starts, and in which coordinates."""

    solution: Solution

    def __init__(self, run: Run) -> None:
        self.run, self.problem, self.preconditioner = run, run.problem, run.preconditioner
        self.origin, self.origin_objective = run.start, run.problem.objective(run.start)
        self.path, self.finished = {0: run.start}, False
        self.step_scale = self.smoothing = self.restart = 1.0

    def next_round(self) -> Run:
        return self.run._replace(start=self.origin, preconditioner=self.preconditioner)

    def smoothing_widths(self) -> Floats:
        """Absolute and relative, for a smoothing that shrinks to start the round from."""
        if not self.problem.loss.shrinks_smoothing:
            return np.zeros(2)
        return self.smoothing * np.array(self.problem.error_sizes(self.origin)[1:])

    def follow(self, path: dict[int, Floats]) -> None:
        """Take in a round's path, judge its end, and prepare the next round if one is needed."""
        problem, solver, done = self.problem, self.run.solver, max(self.path)
        self.path |= {done + step: beta for step, beta in path.items()}
        steps = max(self.path)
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
        proved = settled and problem.convex
        arrived = settled and abs(objective - best) <= TOLERANCE * problem.gap_scale(best)
        # Default training must match the deepest minimum known; other training may rest in any.
        behind = self.run.solver.is_default and objective > best
        if not (proved or arrived or (settled and behind)):
            probe = newton.solve(problem, beta, most_steps=PROBE_STEPS)
            best = min(best, probe.objective) if behind else probe.objective
            # At a kink Newton's method cannot tell; then progress must have ceased.
            if probe.status != "converged" and not failed:
                earlier = self.origin_objective
                if self.run.solver.steps:
                    earlier = problem.objective(self.path[sorted(self.path)[-2]])
                best = min(best, objective - abs(earlier - objective))
        excess = max(objective - best, 0.0)
        gap = excess / problem.gap_scale(best)
        status = "converged" if gap <= TOLERANCE else "step_limit"
        return solution._replace(excess=excess if proved else None, status=status), gap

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
