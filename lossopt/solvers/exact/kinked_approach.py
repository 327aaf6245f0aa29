"""Getting near a kinked loss's optimum cheaply, by Newton steps on a smoothed loss.

Nothing here has to succeed: a poor guess costs time, and `kinked` proves the result.
"""

import numpy as np

from lossopt.design.rows import Block, Rows, joined, scattered
from lossopt.solvers import penalty
from lossopt.solvers.exact.kinked_program import Program
from lossopt.solvers.precision import NEGLIGIBLE, TINY
from lossopt.support.arrays import Floats

MOST_STEPS = 40
SHORTEST_CUT = 0.01  # of a step's length, in one try of the line search
RUNAWAY = 1e6  # a step this many times the largest residual has lost its way
NARROW_AFTER = 0.5  # of the width: a step this short lets the smoothing narrow
SETTLED = 0.15  # of the width: a step this short ends the approach
BARELY_SMOOTHED = 0.99  # leaves an ordinary row a hundredth of the width, and a far row most
DAMPING = 1e-6  # of the mean curvature, for directions that no near row touches
LEAST_WIDTH = 1e-290  # its inverse can still be summed over rows


def sensitivity(program: Program, block: Block) -> Floats | float:
    """How far each row's prediction moves with the coefficients, against an ordinary row's."""
    return np.maximum(program.basis.leverage(block), 1) if program.uneven else 1.0


def smoothed_slopes(
    program: Program, block: Block, residuals: Floats, widths: Floats | float
) -> Floats:
    return block.weighted(program.level - 0.5 + np.clip(residuals / (2 * widths), -0.5, 0.5))


def sample_by_weight(rows: Rows, size: int) -> Block:
    """Rows drawn in proportion to their weights, which then count equally."""
    if rows.head.w is None:
        return rows.sample(size)
    each = rows.total_weight / size

    def draw(block: Block) -> list[Block]:
        running = np.cumsum(block.weights)
        marks = scattered(int(running[-1] / each) + 1) * each
        return [block.select(np.searchsorted(running, marks[marks < running[-1]]))]

    sample = joined(rows.map_reduce(draw))
    return sample._replace(w=np.full(sample.size, each))


def sample_by_influence(program: Program, size: int) -> Block:
    """A reweighted sample in which rare categories, far rows and heavy rows are sure to appear."""
    rows = program.rows

    def draw(block: Block) -> list[Block]:
        weights = block.weights
        influence = weights * (1 + program.basis.leverage(block)) / rows.total_weight
        chance = np.minimum(size / 3 * (influence + 1 / rows.count), 1)
        chosen = np.random.default_rng(block.start).random(block.size) < chance
        return [block._replace(w=weights / chance).select(chosen)]

    return joined(rows.map_reduce(draw))


def robust_start(program: Program, block: Block) -> Floats:
    """Least squares, reweighted until outliers no longer set the residuals' size."""
    matrix = program.basis.matrix
    beta, weights, previous = np.zeros(len(matrix)), block.w, np.inf
    residuals = block.y
    for _ in range(8):
        normal = program.basis.expressed(block.design.gram(weights))
        moments = block.design.rmatvec(residuals if weights is None else weights * residuals)
        beta = beta + matrix @ _damped_solve(normal, moments @ matrix)
        residuals = block.residuals(beta)
        sizes = np.abs(residuals)
        size = _smallest(sizes, block.size // 2)
        if not 0 < size < previous / 2 or sizes.max() < size * block.size**0.5:
            break
        weights, previous = block.weighted(size / np.maximum(sizes, size)), size
    if program.intercept:
        beta[0] += _smallest(residuals, int(program.level * block.size))
    return beta


def approach(
    program: Program,
    block: Block,
    fixed_descent: Floats,
    beta: Floats,
    inside: int,
    share: float = 1.0,
) -> tuple[Floats, Floats, float]:
    """Narrow the smoothing until it holds `inside` rows. Gives beta, the Hessian and the width.

    The block holds `share` of all rows' weight, and takes that much of the penalties.
    """
    matrix, sensitivities = program.basis.matrix, sensitivity(program, block)
    l1, l2 = share * program.l1, share * program.l2
    residuals, count = block.residuals(beta), max(inside, block.size // 4)
    spread = 1 / np.linalg.norm(matrix, axis=1).clip(TINY)
    for _ in range(MOST_STEPS):
        sizes = np.abs(residuals) / sensitivities
        width = max(_smallest(sizes, count), NEGLIGIBLE * float(sizes.mean()), LEAST_WIDTH)
        widths, near = width * sensitivities, np.flatnonzero(sizes <= width)
        close = block.select(near)
        curvature = close.weighted(np.broadcast_to(0.5 / widths, sizes.shape)[near])
        # The l1 penalty is smoothed too, as a quadratic that touches it at beta.
        ridge = penalty.as_ridge(beta, l1, l2, width / spread / 100)
        hessian = program.basis.expressed(close.design.gram(curvature) + np.diag(ridge))
        outside = fixed_descent - ridge * beta
        descent = block.design.rmatvec(smoothed_slopes(program, block, residuals, widths)) + outside
        step = _damped_solve(hessian, descent @ matrix)
        move = matrix @ step
        change = block.design.matvec(move)

        # The slope along the line only falls, so secants from 0 soon find where it is near 0.
        first, length = float(descent @ move), 1.0
        for _ in range(12):
            slopes = smoothed_slopes(program, block, residuals - length * change, widths)
            slope = float(slopes @ change + (outside - length * ridge * move) @ move)
            if not slope < -0.5 * first:
                break
            length *= float(np.clip(np.divide(first, first - slope), SHORTEST_CUT, 0.5))
        beta, residuals = beta + length * move, residuals - length * change
        travelled = length * float(np.linalg.norm(step))
        if not travelled < RUNAWAY * sizes.max():
            return beta - length * move, hessian, width
        if travelled < NARROW_AFTER * width:
            if count <= inside and travelled < SETTLED * width:
                break
            count = max(inside, count // 3)
    return beta, hessian, width


def newton_pass(program: Program, beta: Floats, hessian: Floats, width: float) -> Floats:
    """One step in the basis, from the gradient on all rows and a sample's Hessian."""

    def descent(block: Block) -> Floats:
        residuals = block.residuals(beta)
        if not program.uneven:
            return block.design.rmatvec(program.slopes(block, residuals))
        widths = width * (sensitivity(program, block) - BARELY_SMOOTHED)
        return block.design.rmatvec(smoothed_slopes(program, block, residuals, widths))

    penalties = penalty.gradient(beta, program.l1, program.l2)
    return _damped_solve(
        hessian, (program.rows.map_reduce(descent) - penalties) @ program.basis.matrix
    )


def _damped_solve(matrix: Floats, vector: Floats) -> Floats:
    damping = DAMPING * np.trace(matrix) / max(len(matrix), 1) + TINY
    return np.linalg.solve(matrix + damping * np.eye(len(matrix)), vector)


def _smallest(values: Floats, rank: int) -> float:
    rank = min(rank, len(values) - 1)
    return float(np.partition(values, rank)[rank])
