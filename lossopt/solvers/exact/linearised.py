"""A kinked loss under a link, as a sequence of exact fits along the link's tangents."""

import dataclasses

import numpy as np

from lossopt.design.rows import Block
from lossopt.losses.asymmetric import Quantile
from lossopt.losses.families import Kinked
from lossopt.losses.links import LINKS
from lossopt.solvers.exact import kinked
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.support.arrays import Floats

MOST_FITS = 25
STEP_LENGTHS = (1.0, 0.5, 0.25)
LEAST_SLOPE = 1e-12
"""Of a typical error. It keeps the tangent finite for a row whose prediction has vanished."""


def solve(problem: Problem, start: Floats) -> Solution:
    """A local minimum, or the point where the link's bend came to matter more than the kinks."""
    beta, objective, fits = start, problem.objective(start), 0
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
