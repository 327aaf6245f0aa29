"""Damped Newton's method for any smooth loss, and for kinked ones by ever narrower smoothing."""

import collections
import dataclasses
import functools

import numpy as np

from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows
from lossopt.losses.families import Squared
from lossopt.solvers.basis import GRAM_LIMIT, Basis, whiten, whiten_by_sample
from lossopt.solvers.exact import quasi_newton
from lossopt.solvers.exact.derivatives import derivatives
from lossopt.solvers.exact.newton_step import State, is_determined, step_from
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.solvers.wide.route import AnyBasis, basis_of, is_wide
from lossopt.support.arrays import Floats

MOST_STEPS = 200
LEAST_DAMPING = 1e-10
PATIENCE = 6
"""After this many steps that gain next to nothing, rounding has the last word."""
WARM_DAMPING = 1e-4  # for a start that is a sample's optimum
STAGE_DAMPING = 1e-2  # for a start that is the optimum of wider smoothing
REUSE_DAMPING = 0.1  # above it, the damping changes the Hessian too much to reuse it
RETRY_DAMPING = 1e-6  # the least to build on after a step that had to be shortened
FINAL_GAP = 1e-10  # narrower smoothing is not worth another stage
CLOSE_GAIN = 1e-11  # of the objective: a fall that its rounding hides
NO_GAIN = 1e-17  # of the objective: less than its last digit
ROUGH_GAIN = 1e-2  # of the objective: enough where another method goes on
WIDE_ROUNDING = 0.1  # of a typical error
ALLOWED_RISE = 1e-10  # of the objective, once rounding hides the gain
TO_BOUNDARY = 0.8  # of the way to a prediction of 0
ARMIJO = 1e-4  # the customary share of the predicted fall that a step must deliver
SHORTEST_STEP = 1e-18  # of a full step; a shorter one changes nothing


def solve(problem: Problem, start: Floats, most_steps: int | None) -> Solution:
    rows, ridge = problem.rows, problem.ridge()
    if is_wide(rows):
        return _by_stages(problem, basis_of(rows, problem.intercept, ridge), start, 1.0, most_steps)
    if problem.family is Squared:  # the lasso, whose Hessian is the Gram matrix at every step
        state = _evaluate(problem, None, 1.0, start, 0.0)
        of_gram = whiten(rows, problem.intercept, ridge, state.hessian - np.diag(problem.l2))
        return _minimise(problem, of_gram, state, 0.0, most_steps or MOST_STEPS, 1.0)
    sample_size = max(16_000, 50 * rows.width)
    sample = rows.sample(sample_size) if rows.count > 4 * sample_size else None
    basis = sample and whiten_by_sample(sample, problem.intercept, ridge)
    damping = 1.0
    if sample and basis and problem.convex and most_steps is None and not problem.loss.has_kink:
        rough = _by_stages(
            dataclasses.replace(problem, rows=MemoryRows(sample)), basis, start, 1.0, None
        )
        if rough.status == "converged":
            start, damping = rough.beta, WARM_DAMPING
    basis = basis or whiten(rows, problem.intercept, ridge)
    if basis.condition >= GRAM_LIMIT and not problem.penalised:
        return _in_whitened_columns(problem, basis, start, most_steps)
    if not sample and most_steps is None and quasi_newton.suits(problem):
        found = quasi_newton.solve(problem, basis, start)
        if found.status == "converged":
            return found
        if found.objective < problem.objective(start):
            start = found.beta
    return _by_stages(problem, basis, start, damping, most_steps)


def approach(problem: Problem, basis: AnyBasis, start: Floats) -> Floats:
    """A point near a kinked loss's minimum, by a few steps with the kink widely rounded."""
    linear_size, absolute, relative = problem.errors_ahead(start)
    softer = problem.loss.softened(WIDE_ROUNDING * absolute, WIDE_ROUNDING * relative)
    staged = dataclasses.replace(problem, loss=softer)
    state = _evaluate(staged, basis, linear_size, start, 1.0)
    return _minimise(staged, basis, state, 1.0, MOST_STEPS, linear_size, ROUGH_GAIN).beta


def _in_whitened_columns(
    problem: Problem, basis: Basis, start: Floats, most_steps: int | None
) -> Solution:
    """The Hessian of nearly collinear columns keeps too few digits; that of their basis has all."""
    first = int(problem.intercept)  # the basis's first column is the intercept's own
    rows = problem.rows.changed(
        lambda block: block._replace(design=Dense(basis.whitened(block)[:, first:]))
    )
    to_beta = np.column_stack([np.eye(len(start), 1), basis.matrix[:, first:]])
    nothing = np.zeros(rows.width + 1)
    theta, own = nothing.copy(), basis.on_kept(start)
    theta[0] = start[0]  # stays, unless the intercept is free
    theta[1 - first :] = np.linalg.solve(to_beta[basis.kept, 1 - first :], own)
    whitened = dataclasses.replace(problem, rows=rows, l1=nothing, l2=nothing)
    found = _by_stages(whitened, whiten(rows, problem.intercept), theta, 1.0, most_steps)
    beta = to_beta @ found.beta
    return found._replace(beta=beta, objective=problem.objective(beta), basis=basis)


def _by_stages(
    problem: Problem, basis: AnyBasis, beta: Floats, damping: float, most_steps: int | None
) -> Solution:
    """Solve with the loss's kinks rounded ten times less at each stage. A smooth loss takes one."""
    linear_size, absolute, relative = problem.errors_ahead(beta)
    steps, earlier, best = 0, None, Solution(beta, np.inf, None, 0, "step_limit")
    for stage in range(2, 16):
        softer = problem.loss.softened(absolute * 0.1**stage, relative * 0.1**stage)
        limit = MOST_STEPS if most_steps is None else most_steps - steps
        staged = problem if softer == problem.loss else dataclasses.replace(problem, loss=softer)
        start = beta
        if earlier is not None and not problem.l1.any():
            # The solution is piecewise linear in the width.
            start = min(beta, beta + (beta - earlier) / 10, key=staged.objective)
        state = _evaluate(staged, basis, linear_size, start, damping)
        found = _minimise(staged, basis, state, damping, limit, linear_size)
        steps, damping = steps + found.steps, STAGE_DAMPING
        earlier, beta = beta if stage > 2 else None, found.beta
        if staged is problem:
            return found._replace(steps=steps)
        # Smoothing only lowers a kinked loss, so the smoothed optimum bounds the true one.
        objective, excess = problem.objective(beta), None
        if not problem.convex and 0 <= objective <= problem.negligible_loss:
            return Solution(beta, objective, None, steps, "converged", basis)
        if problem.loss.has_kink and found.excess is not None:
            excess = abs(objective - found.objective) + found.excess
        if excess is None and best.excess is not None:
            break
        best = Solution(beta, objective, excess, steps, "step_limit", basis)
        if steps >= (most_steps or np.inf) or _within(FINAL_GAP, problem, best):
            break
    return best._replace(status="converged") if _within(TOLERANCE, problem, best) else best


def _within(gap: float, problem: Problem, found: Solution) -> bool:
    return found.excess is not None and found.excess <= gap * problem.gap_scale(found.objective)


def _minimise(
    problem: Problem,
    basis: AnyBasis,
    state: State,
    damping: float,
    limit: int,
    typical: float,
    enough: float = NO_GAIN,
) -> Solution:
    evaluate = functools.partial(_evaluate, problem, basis, typical)
    quadratic = damping == 0  # only a Hessian that never changes goes undamped
    previous, fresh, steps, done = np.inf, True, 0, False
    recent = collections.deque([np.inf] * PATIENCE, PATIENCE)
    while steps < limit and np.isfinite(state.objective) and np.isfinite(state.hessian).all():
        steps += 1
        scale = problem.gap_scale(state.objective)
        move, gain, convex = step_from(problem, basis, state)
        # This close, rounding decides whether the objective falls; the gradient still knows.
        close = gain <= CLOSE_GAIN * scale
        # A gain that leaps up is the damping letting go, and no sign of a standstill.
        if gain <= enough * scale or (close and fresh and previous / 2 <= gain <= 4 * previous):
            state, done = state._replace(beta=state.beta + move), True
            previous = gain
            break
        small = gain <= TOLERANCE / 10 * scale
        if small and recent[0] - state.objective <= TOLERANCE / 1000 * scale:
            previous, done = gain, True
            break
        recent.append(state.objective)
        # While steps shrink fast the Hessian, the costly part, has hardly changed.
        reuse = damping <= REUSE_DAMPING and gain <= min(previous / 20, scale / 10) and convex
        reuse = reuse or quadratic
        full_damping = max(damping / 20, LEAST_DAMPING) if convex else min(1.0, damping * 10)
        length = longest = _longest_step(problem, state.beta, move)
        trial = evaluate(state.beta + length * move, None if reuse else full_damping)
        while not trial.objective <= state.objective + (
            ALLOWED_RISE * scale if close else -ARMIJO * length * gain
        ):
            length /= 4
            if length < SHORTEST_STEP:
                break
            trial = evaluate(state.beta + length * move, None)
        if length < SHORTEST_STEP:
            previous, done = gain, small and fresh
            break
        if length < longest:
            damping = min(1.0, max(damping, RETRY_DAMPING) * 3 / length**0.5)
            trial = evaluate(trial.beta, damping)
        elif not reuse:
            damping = full_damping
        if quadratic:
            trial = trial._replace(hessian=state.hessian)
        fresh, previous = trial.hessian.size > 0, gain
        state = trial if fresh else trial._replace(hessian=_updated(state, trial))
    status = "converged" if done else "step_limit" if np.isfinite(state.objective) else "diverged"
    found = Solution(state.beta, state.objective, previous if done else None, steps, status, basis)
    return found._replace(determined=done and is_determined(problem, state))


def _longest_step(problem: Problem, beta: Floats, move: Floats) -> float:
    """The share of `move` that keeps predictions positive, where the link does not see to that."""
    if problem.link != "identity" or problem.loss.predictions != "positive":
        return 1.0
    steepest = problem.rows.map_reduce(
        lambda block: float((-block.design.matvec(move) / block.design.matvec(beta)).max()), max
    )
    return 1 / max(1.0, steepest / TO_BOUNDARY)


def _updated(before: State, after: State) -> Floats:
    """The BFGS update: the old Hessian, corrected along the step just taken."""
    if before.hessian.ndim == 1:
        return before.hessian
    move, change = after.beta - before.beta, after.gradient - before.gradient
    expected = before.hessian @ move
    if not 0.1 * (expected @ move) < change @ move < 10 * (expected @ move):
        return before.hessian
    gained, lost = change / np.sqrt(change @ move), expected / np.sqrt(expected @ move)
    return before.hessian + np.outer(gained, gained) - np.outer(lost, lost)


def _evaluate(
    problem: Problem, basis: "AnyBasis | None", typical: float, beta: Floats, damping: float | None
) -> State:
    """The objective and the derivatives of its smooth part; no damping, an empty Hessian."""
    loss, link, wide = problem.loss, problem.link, not isinstance(basis, Basis | None)

    def measure(block: Block) -> tuple[Floats, Floats, Floats | list[Floats]]:
        values, slopes, *curvature = derivatives(
            loss, link, block.design.matvec(beta), block.y, damping, typical, block.exposure
        )
        sums = block.total(values), block.design.rmatvec(block.weighted(slopes))
        if wide or not curvature:
            return *sums, [block.weighted(part) for part in curvature]
        if problem.family is Squared and (curvature[0] == 2).all():  # needs no scaled copy
            return *sums, 2 * block.design.gram(block.w)
        return *sums, block.design.gram(block.weighted(curvature[0]))

    value, gradient, parts = problem.rows.map_reduce(measure)
    total, hessian = problem.rows.total_weight, np.empty((0, 0))
    if damping is not None:  # a wide design's Hessian is kept as its rows' curvatures
        hessian = (
            np.concatenate(parts) / total if wide else np.divide(parts, total) + np.diag(problem.l2)
        )
    objective = float(value / total) + problem.penalty(beta)
    return State(beta, objective, gradient / total + problem.l2 * beta, hessian)
