"""A loss that bends away from its kink, as a sequence of exact weighted MAE fits."""

import dataclasses

import numpy as np

from lossopt.design.rows import Block
from lossopt.losses.core import MAE
from lossopt.losses.families import BentKink
from lossopt.solvers.exact import kinked
from lossopt.solvers.precision import NEGLIGIBLE
from lossopt.solvers.problem import Problem, Solution
from lossopt.support.arrays import Floats

MOST_FITS = 40


def solve(problem: Problem, start: Floats) -> Solution | None:
    """A point that its own slopes lead back to, or None if the fits do not descend to one."""
    beta, objective = start, problem.objective(start)
    for fits in range(1, MOST_FITS + 1):
        if (tangent := _tangent(problem, beta)) is None:
            break
        found = kinked.solve(tangent, None)
        reached = problem.objective(found.beta)
        fall = (objective - reached) / problem.gap_scale(objective)
        if found.status != "converged" or not fall > -NEGLIGIBLE:
            break
        beta, objective = found.beta, reached
        if fall < NEGLIGIBLE:
            return Solution(beta, objective, None, fits, "converged", found.basis)
    return None


def _tangent(problem: Problem, beta: Floats) -> Problem | None:
    """The MAE problem with the same slopes at `beta`; None if the loss is flat on most rows."""
    loss = problem.loss
    assert isinstance(loss, BentKink)

    def weighted(block: Block) -> Block:
        predictions = block.exposed(block.design.matvec(beta))
        return block.reweighted(np.asarray(loss.steepness(predictions, block.y)))

    rows = problem.rows.changed(weighted).where(lambda block: block.weights > 0)
    if 2 * rows.count <= problem.rows.count or not np.isfinite(rows.total_weight):
        return None
    share = problem.rows.total_weight / rows.total_weight
    return dataclasses.replace(
        problem, rows=rows, loss=MAE(), l1=share * problem.l1, l2=share * problem.l2
    )
