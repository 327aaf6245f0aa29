"""The exact optimum of a kinked loss (MAE, MAPE, quantile) in O(np) memory.

After Portnoy and Koenker (1997): only rows near the best plane need the linear program, and the
others enter through their signs. Every assumed sign is checked on all rows afterwards. Wrong ones
join the program, or the band of free rows widens, so the result never rests on a sample.
"""

import numpy as np

from lossopt.design.rows import Block, MemoryRows, Rows, joined
from lossopt.errors import InputError
from lossopt.losses.families import Kinked
from lossopt.losses.registry import is_built_in
from lossopt.solvers.basis import whiten, whiten_by_sample
from lossopt.solvers.exact import kinked_approach as near
from lossopt.solvers.exact import kinked_ties
from lossopt.solvers.exact.kinked_program import Program, Vertex
from lossopt.solvers.precision import LAST_DIGITS, SUM_ROUNDING
from lossopt.solvers.problem import TOLERANCE, Problem, Solution, in_unit
from lossopt.solvers.wide.route import AnyBasis, is_wide
from lossopt.support.arrays import Floats, Positions
from lossopt.support.statistics import typical_size

SAMPLE_FACTOR = 0.3  # on Portnoy and Koenker's n^(2/3)·√p; Newton passes make up the rest
AS_ZERO = 1e-18  # of a coefficient's unit: too small to show in any nonzero target
NEARLY_PERFECT = 1e6  # times rounding: a sample's error that makes a perfect fit worth a try
CROWDED = 0.02  # of the width that evenly spread residuals would need
SMALL_BAND = 0.05  # a share of rows that is cheaper to solve than to narrow by another pass
SMALL_BAND_ROWS = 10_000  # the same, as a count
WIDEST_BAND = 0.6  # beyond this share of rows a band saves nothing
DIRECT_ROWS = 1500  # so few rows go straight to the interior point


def solve(problem: Problem, most_steps: int | None) -> Solution:
    loss = problem.loss
    assert isinstance(loss, Kinked)
    under, over = map(float, loss.costs())
    level = under / (under + over)
    rows = problem.weighted_by_unit(1)
    own_unit = rows is not problem.rows and not is_built_in(loss)
    if own_unit and rows.map_reduce(
        lambda block: np.sum(~np.isfinite(block.weights) | (block.weights < 0))
    ):
        raise InputError(f"{loss.label}: `unit` must be positive for every target")
    # The program sums over rows, with costs that add up to 1.
    to_mean = (under + over) / problem.rows.total_weight
    if zone := loss.dead_zone():
        rows = problem.rows.changed(lambda block: _at_both_edges(block, loss, level), growth=2)
        to_mean /= 2
    rows, offset = problem.less_offset(rows), problem.offset
    basis: AnyBasis
    if is_wide(rows):
        from lossopt.solvers.wide import kinked as wide

        penalties = problem.l1 / to_mean, problem.l2 / to_mean
        vertex, steps, basis = wide.solve(rows, level, problem.intercept, *penalties, most_steps)
        cost = None
    else:
        vertex, cost, program = _dense(problem, rows, level, to_mean, most_steps)
        steps, basis = program.steps, program.basis
    if cost is None:
        cost = rows.map_reduce(lambda block: _cost(block, level, vertex.beta))
    beta = vertex.beta + offset
    objective = problem.objective(beta) if zone else cost * to_mean + problem.penalty(beta)
    excess = max(vertex.excess, 0) * to_mean
    done = excess <= TOLERANCE * abs(objective) or (
        excess <= TOLERANCE * problem.gap_scale(objective) + problem.rounding_loss / 100
    )
    return Solution(
        beta,
        objective,
        excess if np.isfinite(excess) else None,
        steps,
        "converged" if done else "step_limit",
        basis,
        tied=vertex.tied,
    )


def _cost(block: Block, level: float, beta: Floats) -> float:
    residuals = block.residuals(beta)
    return float(block.weighted(np.subtract(level, residuals <= 0)) @ residuals)


def _dense(
    problem: Problem, rows: Rows, level: float, to_mean: float, most_steps: int | None
) -> tuple[Vertex, float | None, Program]:
    """The optimum, and its cost if that came out on the way."""
    offset = problem.offset
    ridge = problem.ridge()
    sample_size = max(
        int(SAMPLE_FACTOR * (rows.count ** (2 / 3)) * (rows.width + 1) ** 0.5),
        100 * (rows.width + 1),
    )
    sample, basis = None, None
    if rows.count > 4 * sample_size:
        sample = near.sample_by_weight(rows, sample_size)
        basis = whiten_by_sample(sample, problem.intercept, ridge)
    program = Program(
        rows,
        level,
        problem.intercept,
        problem.l1 / to_mean,
        problem.l2 / to_mean,
        basis or whiten(rows, problem.intercept, ridge),
        most_steps,
        uneven=basis is None,
    )
    fixed_descent = np.zeros(rows.width + 1)
    if sample is None:
        block = rows.everything()
        start = near.robust_start(program, block)
        if problem.penalised and problem.penalty(start) > problem.objective(start + offset) / 2:
            # Its residuals would be no guide to the optimum's.
            start = problem.constant_start() - offset
        vertex = _in_memory(program, block, fixed_descent, start)
        cost = None
    else:
        vertex, cost = _from_sample(program, sample, ridge)
    if vertex is None:  # the method broke down; say so rather than guess
        vertex = Vertex(problem.constant_start() - offset, np.inf, False)
    if not (y := np.abs(problem.sample.y)).all():
        # The plane through many zero targets is reached only to 1e-40 or so, which is not 0.
        units = np.linalg.norm(program.basis.matrix, axis=1) * y[y > 0].min(initial=1.0)
        vertex = vertex._replace(
            beta=np.where(abs(vertex.beta) < AS_ZERO * units, 0.0, vertex.beta)
        )
    return vertex, cost, program


def _at_both_edges(block: Block, loss: Kinked, level: float) -> Block:
    """Each row twice, with a kink at each edge of its dead zone, and slopes that cancel between."""
    doubled = block.select(np.arange(block.size).repeat(2), 2 * block.start)
    zone = float(loss.dead_zone())
    shifts, unit = np.tile([zone, -zone], block.size), loss.unit(doubled.y)
    targets = doubled.y + (shifts if unit is None else shifts * np.asarray(unit))
    edges = in_unit(doubled, loss, 1)._replace(y=doubled._replace(y=targets).rates)
    if level == 0.5:
        return edges
    return edges.reweighted(np.tile([2 * (1 - level), 2 * level], block.size))


def _from_sample(
    program: Program, sample: Block, ridge: Floats | None
) -> tuple[Vertex | None, float | None]:
    rows, nothing = program.rows, np.zeros(program.rows.width + 1)
    guide = near.sample_by_influence(program, sample.size) if program.uneven else sample
    share = MemoryRows(guide).total_weight / rows.total_weight
    tail = min(program.level, 1 - program.level)
    inside = max(int(0.5 * tail * guide.size), 4 * len(nothing))
    start = near.robust_start(program, guide)
    beta, hessian, width = near.approach(program, guide, nothing, start, inside, share)
    # Only a mass of ties lets so many rows crowd into so narrow a width.
    rounding = SUM_ROUNDING * typical_size(guide.y)
    error = np.abs(guide.residuals(beta)).mean()
    if (
        error < NEARLY_PERFECT * rounding
        and ridge is None
        and (perfect := _perfect_fit(program, rounding))
    ):
        return perfect, perfect.excess
    crowded = width < max(CROWDED * inside / guide.size * error, rounding)
    if crowded and not program.l1.any():
        scaled = guide.reweighted(np.full(guide.size, 1 / share))
        guess = program.solve(scaled, nothing, beta)
        if (
            guess
            and guess.finished
            and (vertex := kinked_ties.proved(program, guess.beta, rounding))
        ):
            return vertex, None
    previous = np.inf
    for _ in range(6):
        step = near.newton_pass(program, beta, hessian / share, width)
        distance = float(np.linalg.norm(step))
        if not distance < min(previous, 5 * width):
            if program.uneven:
                distance = min(previous, 5 * width)
                break
            # The sample missed something that matters, such as one far row.
            program.basis, program.uneven = whiten(rows, program.intercept, ridge), True
            return _from_sample(program, sample, ridge)
        beta, previous = beta + program.basis.matrix @ step, distance
        # What is left after a step is in proportion to the Hessian's sampling error.
        distance *= min(2.0, 0.2 + 6 * (len(nothing) / inside) ** 0.5)
        sizes = np.abs(sample.residuals(beta)) / near.sensitivity(program, sample)
        if np.mean(sizes <= distance) < max(SMALL_BAND, SMALL_BAND_ROWS / rows.count):
            break
    sizes = np.abs(sample.residuals(beta)) / near.sensitivity(program, sample)
    fraction = max(float(np.mean(sizes <= distance)), _direct_size(program) / rows.count)
    return _by_band(program, rows, nothing, beta, sizes, fraction)


def _perfect_fit(program: Program, rounding: float) -> Vertex | None:
    """The plane through every row, if there is one. Residuals then have no signs to go by."""
    rows, beta = program.rows, program.tie_breaker[0]
    cost = rows.map_reduce(lambda block: program.cost(block, block.residuals(beta)))
    return Vertex(beta, cost, True) if cost <= rounding * rows.total_weight else None


def _direct_size(program: Program) -> int:
    """About how many rows an interior point needs, once Newton steps have done what they can."""
    return 14 * len(program.basis.kept) + 100


def _in_memory(
    program: Program, block: Block, fixed_descent: Floats, beta: Floats
) -> Vertex | None:
    direct = _direct_size(program)
    if block.size <= max(2 * direct, DIRECT_ROWS) or not len(program.basis.kept):
        return program.solve(block, fixed_descent, beta)
    beta, _, _ = near.approach(program, block, fixed_descent, beta, direct // 2)
    sizes = np.abs(block.residuals(beta)) / near.sensitivity(program, block)
    return _by_band(
        program, MemoryRows(block), fixed_descent, beta, sizes, direct / block.size, True
    )[0]


def _by_band(
    program: Program,
    rows: Rows,
    fixed_descent: Floats,
    beta: Floats,
    sizes: Floats,
    fraction: float,
    direct: bool = False,
) -> tuple[Vertex | None, float | None]:
    """The optimum and its cost. At first `fraction` of rows are free; `sizes` sample distances."""
    solve_band = Program.solve if direct else _in_memory
    while fraction < WIDEST_BAND:
        rank = int(fraction * len(sizes))
        width = np.partition(sizes, rank)[rank]
        free, fixed = _split(program, rows, beta, width)
        added = np.empty(0, np.intp)
        for _ in range(4):
            vertex = solve_band(program, free, fixed_descent + fixed, beta) if free.size else None
            if vertex is None:
                break
            cost, wrong, positions = _check(program, rows, beta, width, vertex.beta)
            new = ~np.isin(positions, added)
            wrong, added = wrong.select(new), np.concatenate([added, positions[new]])
            missed = float(wrong.total(np.abs(wrong.residuals(vertex.beta))))
            rounding = LAST_DIGITS * float(wrong.total(np.abs(wrong.y) + np.abs(sizes).mean()))
            if missed <= rounding or program.steps >= (program.most_steps or np.inf):
                finished = vertex.finished and missed <= rounding
                return vertex._replace(excess=vertex.excess + missed, finished=finished), cost
            if wrong.size > free.size:
                break
            free = joined([free, wrong])
            fixed = fixed - wrong.design.rmatvec(program.slopes(wrong, wrong.residuals(beta)))
        fraction = 3 * max(fraction, free.size / rows.count)
    return program.solve(rows.everything(), fixed_descent, beta), None


def _split(program: Program, rows: Rows, beta: Floats, width: float) -> tuple[Block, Floats]:
    """The rows within `width` of the plane, and minus the gradient of the others."""

    def measure(block: Block) -> tuple[list[Block], Floats]:
        residuals = block.residuals(beta)
        free = np.flatnonzero(np.abs(residuals) <= width * near.sensitivity(program, block))
        slopes = program.slopes(block, residuals)
        slopes[free] = 0
        return [block.select(free)], block.design.rmatvec(slopes)

    blocks, fixed = rows.map_reduce(measure)
    return joined(blocks), fixed


def _check(
    program: Program, rows: Rows, beta: Floats, width: float, trial: Floats
) -> tuple[float, Block, Positions]:
    """The cost at `trial`, and the rows outside the band that changed sign, with positions."""

    def measure(block: Block) -> tuple[float, list[Block], list[Positions]]:
        before, after = block.residuals(beta), block.residuals(trial)
        flipped = np.flatnonzero((before > 0) != (after > 0))
        flipped = flipped[
            np.abs(before[flipped]) > width * near.sensitivity(program, block.select(flipped))
        ]
        return program.cost(block, after), [block.select(flipped)], [block.start + flipped]

    cost, blocks, positions = rows.map_reduce(measure)
    return cost, joined(blocks), np.concatenate(positions)
