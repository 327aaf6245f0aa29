"""A kinked loss under a link: by an interior point, or else by exact fits along its tangents."""

import contextlib
import dataclasses
from collections.abc import Callable

import numpy as np

from lossopt.design.matrix import Design
from lossopt.design.rows import Block, MemoryRows
from lossopt.losses.asymmetric import Quantile
from lossopt.losses.families import Kinked
from lossopt.losses.links import LINKS
from lossopt.solvers.basis import Basis, whiten
from lossopt.solvers.exact import interior_point, kinked, newton
from lossopt.solvers.precision import LAST_DIGITS
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.solvers.wide.route import AnyBasis, basis_of, is_wide
from lossopt.support.arrays import Floats

MOST_FITS = 25
MOST_ROWS = 200_000  # the interior point holds its rows in memory; of more it takes a sample
MOST_STEPS = 60
FIRST_BARRIER = 0.1  # of the mean residual
FINAL_GAP = TOLERANCE / 10
LONGEST_MOVE = 1.0  # of a linear predictor in one step: beyond it, a tangent says nothing
BEND_SHARES = (0.99, 0.9, 0.0)
STEP_LENGTHS = (1.0, 0.5, 0.25)
LEAST_SLOPE = 1e-12
"""Of a typical error. It keeps the tangent finite for a row whose prediction has vanished."""


def solve(problem: Problem, start: Floats) -> Solution:
    """A local minimum, or the point where the link's bend came to matter more than the kinks."""
    beta, objective, fits = start, problem.objective(start), 0
    if not problem.l1.any():
        few = problem.rows.count <= MOST_ROWS or is_wide(problem.rows)
        sampled = dataclasses.replace(problem, rows=MemoryRows(problem.rows.sample(MOST_ROWS)))
        found = _by_interior_point(problem if few else sampled, start)
        if (reached := problem.objective(found.beta)) <= objective:
            if few and found.status == "converged":
                return found
            beta, objective = found.beta, reached
    while fits < MOST_FITS and np.isfinite(objective):
        tangent, share = _tangent(problem, beta)
        found, fits = kinked.solve(tangent, None), fits + 1
        if found.status != "converged":
            break
        promised = (tangent.objective(beta) - found.objective) / share
        before, way = objective, found.beta - beta
        for length in STEP_LENGTHS:
            if (reached := problem.objective(beta + length * way)) <= objective:
                beta, objective = beta + length * way, reached
                break
        if promised <= TOLERANCE / 10 * problem.gap_scale(objective):
            return Solution(beta, objective, None, fits, "converged", found.basis)
        if not objective < before:
            break
    return Solution(beta, objective, None, fits, "step_limit")


def _by_interior_point(problem: Problem, start: Floats) -> Solution:
    """One interior point method, whose every step takes the link's tangent and bend anew."""
    loss, link = problem.loss, LINKS[problem.link]
    assert isinstance(loss, Kinked)
    under, over = map(float, loss.costs())
    block = problem.weighted_by_unit(1).everything()
    design, costs = block.design, block.weights * ((under + over) / problem.rows.total_weight)
    make_basis = basis_of if is_wide(problem.rows) else whiten
    basis = make_basis(problem.rows, problem.intercept, problem.ridge())
    beta, rest = newton.approach(problem, basis, start), over / (under + over)
    linear = design.matvec(beta)
    residuals = costs * (block.y - link.to_prediction(linear))
    # On the central path of a narrow barrier, since a wide one would lead out of this basin.
    barrier = FIRST_BARRIER * np.abs(residuals).mean()
    slack = barrier + np.hypot(barrier, residuals / 2) + np.outer([-0.5, 0.5], residuals)
    box, share = barrier / slack, 0.0

    def respond(pulls: Floats) -> interior_point.Response:
        assert normal
        move = normal(surplus + design.rmatvec(growth * pulls))
        return move, growth * design.matvec(move)

    for step in range(MOST_STEPS):
        residuals, growth = costs * (block.y - link.to_prediction(linear)), costs * np.exp(linear)
        bends = (rest - box[0]) * growth
        surplus = -design.rmatvec(bends) - problem.l2 * beta
        objective = float(((residuals > 0) - rest) @ residuals) + problem.penalty(beta)
        small = FINAL_GAP * problem.gap_scale(objective)
        balanced = basis.steepness(surplus) <= TOLERANCE * growth.sum()
        if balanced and ((residuals > 0) - box[0]) @ residuals <= small:
            return Solution(beta, objective, None, step, "converged", basis)
        # After a step that went too far, every bend counts as upward, which shortens the next.
        weights = interior_point.row_weights(box, slack) * growth**2
        weights += bends if share == 1 else np.abs(bends)
        if (normal := _convex_normal(design, weights, problem.l2, basis)) is None:
            break
        next_box, next_slack, move = interior_point.stepped(
            box, slack, residuals, respond, small / box.size, False
        )
        change = design.matvec(move)
        share = 1 / max(1.0, np.abs(change).max() / LONGEST_MOVE)
        box, slack = box + share * (next_box - box), slack + share * (next_slack - slack)
        beta, linear = beta + share * move, linear + share * change
    return Solution(beta, objective, None, step, "step_limit", basis)


def _convex_normal(
    design: Design, weights: Floats, l2: Floats, basis: AnyBasis
) -> Callable[[Floats], Floats] | None:
    """Solves the normal equations, with as much downward bend as leaves them convex."""
    if not isinstance(basis, Basis):
        for share in BEND_SHARES:
            gram = basis.layout.gram(np.maximum(weights, share * weights))
            if (factors := gram.factorised(l2, basis.free)).definite:
                return factors.solve
        return None
    matrix = basis.matrix
    up, down = (
        design.select(rows).gram(np.abs(weights[rows]))
        for rows in (np.flatnonzero(~(weights < 0)), np.flatnonzero(weights < 0))
    )
    for share in BEND_SHARES:
        normal = basis.expressed(up - share * down + np.diag(l2))
        normal.flat[:: len(normal) + 1] *= 1 + LAST_DIGITS
        with contextlib.suppress(np.linalg.LinAlgError):
            if np.isfinite(np.linalg.cholesky(normal)).all():
                break
    else:
        return None
    return lambda descent: matrix @ np.linalg.solve(normal, descent @ matrix)


def _tangent(problem: Problem, beta: Floats) -> tuple[Problem, float]:
    """The problem with predictions linear about `beta`, and the ratio of its objective to ours."""
    loss, link = problem.loss, LINKS[problem.link]
    assert isinstance(loss, Kinked)
    under, over = map(float, loss.costs())
    least = LEAST_SLOPE * problem.flat_error_sizes[1]

    def straightened(block: Block) -> Block:
        linear = block.design.matvec(beta)
        slope = np.maximum(np.exp(linear), least)  # that of both the log and the log1p link
        targets = linear + (block.y - link.to_prediction(linear)) / slope
        return block._replace(y=targets).reweighted(slope)

    rows = problem.weighted_by_unit(1).changed(straightened)
    share = problem.rows.total_weight / (rows.total_weight * (under + over))
    tangent = dataclasses.replace(
        problem,
        rows=rows,
        loss=Quantile(level=under / (under + over)),
        link="identity",
        l1=share * problem.l1,
        l2=share * problem.l2,
    )
    return tangent, share
