"""Training with optax, in rounds, until each run is provably near its optimum."""

import functools
from collections.abc import Callable, Sequence

import jax
import numpy as np

from lossopt.losses.arrays import Array
from lossopt.solvers import batch_loss, newton
from lossopt.solvers.batch import Batch, Run
from lossopt.solvers.optax_step import Optimizer
from lossopt.solvers.problem import TOLERANCE, Problem, Solution

ROUNDS = (300, 600, 1200, 2400, 4800)
SETTLING = 0.2
RECORDS_PER_DOUBLING = 3
MOST_MATRIX_ENTRIES = 2**25


def train(runs: Sequence[Run], seed: int, progress: Callable[[float], None]) -> list[Solution]:
    """Train all runs, together where they can be. `progress` gets shares of a run as they pass."""
    groups: dict[object, dict[batch_loss.Kind, list[int]]] = {}
    for index, run in enumerate(runs):
        optimizer, solver = Optimizer.of(run.solver), run.solver
        key = (
            index
            if optimizer.solitary
            else (id(run.problem.rows), optimizer, solver.steps, solver.batch_size)
        )
        groups.setdefault(key, {}).setdefault(batch_loss.Kind.of(run.problem), []).append(index)
    solutions: dict[int, Solution] = {}
    most = max(1, MOST_MATRIX_ENTRIES // len(runs[0].start) ** 2)
    with jax.enable_x64(True), np.errstate(all="ignore"):
        for kinds in groups.values():
            together = [index for same in kinds.values() for index in same]
            for first in range(0, len(together), most):
                indexes = together[first : first + most]
                batch = Batch([runs[index] for index in indexes], seed)
                solutions.update(zip(indexes, _in_rounds(batch, progress), strict=True))
    return [solutions[index] for index in range(len(runs))]


def _in_rounds(batch: Batch, progress: Callable[[float], None]) -> list[Solution]:
    runs, length = batch.runs, batch.rows.width + 1
    betas = batch.padded([run.start for run in runs])
    paths = [{0: run.start} for run in runs]
    solutions: dict[int, Solution] = {}
    waiting, done, damping = list(range(len(runs))), 0, np.ones(len(runs))
    # Finer steps settle a run at a kink. A constant rate, or no conditioning, is taken at its word.
    settles = batch.conditioned & [run.solver.schedule != "constant" for run in runs]
    for steps in (batch.solver.steps,) if batch.solver.steps else ROUNDS:
        share = 0.0 if done else len(runs) / steps
        tick = functools.partial(progress, share)
        path = batch.train(betas, steps, damping, _recorded(done, steps), tick)
        betas = path[max(path)].copy()
        earlier = sorted(path)[-2:][0] if batch.solver.steps else done
        for index in list(waiting):
            paths[index] |= {done + step: rows[index, :length] for step, rows in path.items()}
            solutions[index], gap = _judged(runs[index], paths[index], earlier)
            if solutions[index].status == "diverged":
                betas[index] = batch.padded([runs[index].start])[0]
            if solutions[index].status == "diverged" or gap <= TOLERANCE / 2:
                waiting.remove(index)
            elif settles[index] and gap < 1e-2 and batch.optimizer.name != "lbfgs":
                damping[index] *= SETTLING
                batch.sharpen(index, betas[index, :length], damping[index] / 100)
        done += max(path)
        if not waiting:
            break
    return [solutions[index] for index in range(len(runs))]


def _recorded(done: int, steps: int) -> set[int]:
    """Steps of this round to keep, evenly spaced on a log axis of all steps."""
    doublings = np.arange(RECORDS_PER_DOUBLING * np.log2(done + steps)) / RECORDS_PER_DOUBLING
    return set((np.round(2**doublings).astype(int) - done).tolist())


def _judged(run: Run, path: dict[int, Array], earlier: int) -> tuple[Solution, float]:
    """The run as it stands, and the relative improvement that is known to be left."""
    problem, steps = run.problem, max(path)
    objective = problem.objective(path[steps])
    if np.isfinite(objective) and problem.l1.any():
        path[steps], objective = _with_true_zeros(run, path[steps], objective)
    solution = Solution(path[steps], objective, None, steps, "diverged", run.basis, path)
    best = run.optimum
    if best is None or not objective <= 2 * best:
        # Leaving a start that was nearly perfect is not yet divergence.
        start = np.fmax(problem.objective(run.start), problem.objective(problem.constant_start()))
        if not objective - start <= 100 * problem.gap_scale(start):
            return solution, np.inf
    if best is None:  # without a proved optimum, see whether Newton's method finds anything better
        probe = newton.solve(problem, path[steps], most_steps=30)
        best = probe.objective
        if probe.status != "converged":  # at a kink it cannot tell; then progress must have ceased
            best = min(best, objective - abs(problem.objective(path[earlier]) - objective))
    excess = max(objective - best, 0.0)
    gap = excess / problem.gap_scale(best)
    status = "converged" if gap <= TOLERANCE else "step_limit"
    return solution._replace(excess=None if run.optimum is None else excess, status=status), gap


def _with_true_zeros(run: Run, beta: Array, objective: float) -> tuple[Array, float]:
    """Subgradient steps hover around 0. Zero the most coefficients that cost nothing to zero."""
    problem: Problem = run.problem
    size = problem.error_sizes(beta)[0]
    effects = np.abs(beta) / np.linalg.norm(run.matrix, axis=1).clip(1e-300) / size
    for threshold in 10.0 ** np.arange(-2, -7, -1):
        trial = np.where((effects < threshold) & (problem.l1 > 0), 0.0, beta)
        value = problem.objective(trial)
        if value <= objective + TOLERANCE / 10 * problem.gap_scale(objective):
            return trial, value
    return beta, objective
