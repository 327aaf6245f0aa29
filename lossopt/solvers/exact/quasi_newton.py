"""L-BFGS in the basis, for smooth convex losses on tables whose Hessians are costly.

Where rows curve about alike, the Hessian in the basis is near a multiple of the identity, so a
few gradients do the work of Newton's method. Elsewhere this soon gives way to it.
"""

import itertools

import numpy as np

from lossopt.design.rows import Block
from lossopt.solvers.basis import Basis
from lossopt.solvers.exact.derivatives import derivatives, slopes
from lossopt.solvers.exact.newton_step import clearly_convex
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.support.arrays import Floats

FEWEST_TERMS, FEWEST_ENTRIES = 16, 500_000  # below either, Newton's further digits come cheap
FINAL_GAIN = 3e-11  # of the first objective. The step that it predicts is still taken
GRACE_STEPS, SLOWEST_FALL = 4, 0.2  # after so many steps, the gain must shrink at this rate
STEEPEST_END = 0.9  # of a step's first slope, as in Wolfe's condition
FLAT = 1e-3  # of a typical curvature: the gap counts this much for a row, or nothing


def suits(problem: Problem) -> bool:
    rows = problem.rows
    costly = rows.width >= FEWEST_TERMS and rows.count * rows.width >= FEWEST_ENTRIES
    bounded = problem.link == "identity" and problem.loss.predictions != "real"
    return costly and problem.convex and not (problem.loss.has_kink or problem.l1.any() or bounded)


def solve(problem: Problem, basis: Basis, start: Floats) -> Solution:
    """The optimum, or another start for Newton's method. `basis` must be that of all rows."""
    matrix, curvature = basis.matrix, 2 * problem.stiffness()[1]
    beta, gradient, length = start, _gradient(problem, start) @ matrix, 1.0
    # Gradients alone lead the way, since a loss costs more to compute than its slope.
    scale = problem.gap_scale(
        problem.block_loss(problem.sample, start) / problem.sample.weights.sum()
    )
    secants: list[tuple[Floats, Floats]] = []
    for steps in itertools.count(1):
        step = -length * _inverse_times(gradient, secants, curvature)
        gain = -gradient @ step / 2
        if length == 1 and gain <= FINAL_GAIN * scale:
            return _with_gap(problem, basis, beta + matrix @ step, steps)
        if not gain <= SLOWEST_FALL ** (steps - GRACE_STEPS) * scale * length:
            break
        change = _gradient(problem, beta + matrix @ step) @ matrix - gradient
        # Along the step the slope starts at -2·gain. Ending as steep upwards, it went too far.
        if not 0 < change @ step < 2 * gain * (1 + STEEPEST_END):
            length /= 4
            continue
        beta, gradient, length = beta + matrix @ step, gradient + change, 1.0
        secants.append((step, change))
        curvature = float(change @ change / (step @ change))
    return Solution(beta, problem.objective(beta), None, steps, "step_limit", basis)


def _gradient(problem: Problem, beta: Floats) -> Floats:
    def measure(block: Block) -> Floats:
        linear = block.design.matvec(beta) if beta[1:].any() else np.full(block.size, beta[0])
        each = slopes(problem.loss, problem.link, linear, block.y, block.exposure)
        return block.design.rmatvec(block.weighted(each))

    return problem.rows.map_reduce(measure) / problem.rows.total_weight + problem.l2 * beta


def _inverse_times(
    vector: Floats, secants: list[tuple[Floats, Floats]], curvature: float
) -> Floats:
    """Apply the inverse Hessian that BFGS builds from each step and its change in the gradient."""
    if not secants:
        return vector / curvature
    step, change = secants[-1]
    along = step @ vector / (step @ change)
    rest = _inverse_times(vector - along * change, secants[:-1], curvature)
    return rest + (along - change @ rest / (step @ change)) * step


def _with_gap(problem: Problem, basis: Basis, beta: Floats, steps: int) -> Solution:
    """With a bound on the fall that Newton's method would predict, found without its Hessian.

    That Hessian is at least `floor` times the Gram matrix of the rows that curve more than
    `floor`, and in the basis this is the identity less the part of the few other rows.
    """
    floor, matrix = FLAT * problem.stiffness()[1], basis.matrix

    def measure(block: Block) -> tuple[Floats, ...]:
        values, each, bends = derivatives(
            problem.loss, problem.link, block.design.matvec(beta), block.y, 0, 1, block.exposure
        )
        flat = block.select(~(bends >= floor))
        gradient = block.design.rmatvec(block.weighted(each))
        return block.total(values), gradient, flat.design.gram(flat.w)

    value, gradient, missing = (
        part / problem.rows.total_weight for part in problem.rows.map_reduce(measure)
    )
    objective = float(value) + problem.penalty(beta)
    gradient = (gradient + problem.l2 * beta) @ matrix
    square = float(gradient @ gradient)
    if missing.any():
        least = np.eye(len(gradient)) - basis.expressed(missing)
        convex = clearly_convex(least)
        square = float(gradient @ np.linalg.solve(least, gradient)) if convex else np.inf
    excess = square / (2 * floor)
    done = np.isfinite(objective) and excess <= TOLERANCE / 10 * problem.gap_scale(objective)
    return Solution(beta, objective, excess, steps, "converged" if done else "step_limit", basis)
