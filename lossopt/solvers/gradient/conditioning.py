"""Coordinates for a round of training, in which the way ahead is about 1 long and bends by 1."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.losses.families import Squared
from lossopt.losses.links import LINKS
from lossopt.solvers.basis import Basis, whiten
from lossopt.solvers.gradient.levels_matrix import LevelsMatrix
from lossopt.solvers.precision import LAST_DIGITS
from lossopt.solvers.problem import Problem
from lossopt.solvers.wide.route import AnyBasis, basis_of, trains_on_codes
from lossopt.support.arrays import Floats

NARROWEST = 1e-6
"""Of a typical error. A second difference over less than this is mostly rounding."""
WIDTHS = 7
"""Enough that neighbouring widths, from the narrowest to a typical error, differ tenfold."""
LEAST_CURVATURE = 1e-9
"""Of the mean. Rows where the loss is flat must still keep the coordinates finite."""
LARGEST_MOVE = 5.0
"""How far a unit step may move a row's logarithm. Adam's first steps are a tenth of a unit."""


class Preconditioner(NamedTuple):
    """beta = origin + matrix @ theta, and the optimizer sees gain × the objective."""

    matrix: Floats | LevelsMatrix
    gain: float


def between(
    problem: Problem, origin: Floats, aim: Floats, known: "AnyBasis | None"
) -> Preconditioner:
    """Whiten the rows by the loss's curvature between two points, and make their distance 1.

    Only the shape and the size of the region come from `aim`; the optimizer finds the direction.
    A `known` basis of the problem spares finding out again which columns repeat others.
    """
    typical = problem.error_sizes(aim)[0]
    if problem.link != "identity":
        typical = min(typical, 1.0)
    if problem.family is Squared:
        rows = problem.weighted_by_unit(2).changed(
            lambda block: block._replace(w=2 * block.weights)
        )
    else:
        rows = problem.rows.changed(
            lambda block: block.reweighted(_curvature(problem, block, origin, aim, typical))
        )
    floor = LEAST_CURVATURE * rows.total_weight / rows.count or 1.0
    rows = rows.changed(lambda block: block._replace(w=block.weights + floor))
    way, kept = aim - origin, np.arange(len(aim))
    if isinstance(known, Basis) and len(known.dependent) and not problem.penalised:
        way[known.kept], kept = known.on_kept(way), np.delete(kept, known.dependent)
        rows = rows.changed(lambda block: block._replace(design=block.design.columns(kept[1:] - 1)))
    region = _Region(problem, way[kept], typical, _penalty_curvature(problem, origin, aim)[kept])
    basis, distance = region.measured(rows)
    if problem.link != "identity":
        rows = _with_far_rows_held(rows, basis, distance)
        basis, _ = region.measured(rows)
    mean_curvature = rows.total_weight / problem.rows.total_weight
    gain = 1 / (mean_curvature * distance**2)
    if not isinstance(basis, Basis):
        return Preconditioner(distance * LevelsMatrix.whitening(basis), gain)
    matrix = np.zeros((len(aim), basis.matrix.shape[1]))
    matrix[kept] = basis.matrix * distance
    return Preconditioner(matrix, gain)


@dataclasses.dataclass(frozen=True)
class _Region:
    problem: Problem
    way: Floats
    typical: float
    penalty_curvature: Floats

    def measured(self, rows: Rows) -> tuple[AnyBasis, float]:
        """The basis of rows that are weighted by curvature, and the way's length in it."""
        way, total = self.way, rows.total_weight
        ridge = self.penalty_curvature * (self.problem.rows.total_weight / total)
        basis: AnyBasis
        if trains_on_codes(self.problem.rows):
            basis = basis_of(self.problem.rows, self.problem.intercept, ridge).weighted(rows, ridge)
        else:
            basis = whiten(rows, self.problem.intercept, ridge if ridge.any() else None)
        square = rows.map_reduce(lambda block: block.total(block.design.matvec(way) ** 2)) / total
        return basis, float(np.sqrt(square + ridge @ way**2)) or self.typical


def _curvature(
    problem: Problem, block: Block, origin: Floats, aim: Floats, typical: float
) -> Floats:
    """Each row's sharpest bend, by second differences that span at least its own move.

    Unlike a second derivative, that sees a kink nearby, and what an exponential does on the way.
    """
    start, end = block.design.matvec(origin), block.design.matvec(aim)
    middle = (start + end) / 2
    least = NARROWEST * np.sqrt(typical * np.maximum(typical, np.abs(middle)))
    width = np.maximum(np.abs(end - start) / 2, least)
    to_target = np.nan_to_num(np.abs(LINKS[problem.link].to_linear(block.rates) - middle), posinf=0)
    widest = np.maximum(2 * to_target, typical) if problem.link == "identity" else 1.0
    growth = np.maximum(widest / width, 1) ** (1 / (WIDTHS - 1))
    losses = functools.partial(problem.row_losses, targets=block.y, exposure=block.exposure)
    here, sharpest = losses(middle), np.zeros(block.size)
    rounding = LAST_DIGITS * np.abs(here)
    for _ in range(WIDTHS):
        bend = np.abs(losses(middle + width) + losses(middle - width) - 2 * here) - rounding
        sharpest = np.maximum(sharpest, np.where(np.isfinite(bend), bend, 0) / width**2)
        width = width * growth
    return sharpest


def _penalty_curvature(problem: Problem, origin: Floats, aim: Floats) -> Floats:
    """An l1 penalty is a kink at zero: the nearer a coefficient stays to it, the sharper."""
    if not problem.l1.any():
        return problem.l2
    costs = problem.l1 * np.maximum(np.abs(origin), np.abs(aim))
    least = NARROWEST**2 * problem.gap_scale(problem.objective(origin))
    return problem.l2 + problem.l1**2 / np.maximum(costs, least)


def _with_far_rows_held(rows: Rows, basis: AnyBasis, distance: float) -> Rows:
    """More weight for rows that an ordinary step would move far enough to overflow a link."""
    enough = rows.total_weight * (distance / LARGEST_MOVE) ** 2

    def held(block: Block) -> Block:
        squared_move = distance**2 * basis.leverage(block) * len(basis.kept) / LARGEST_MOVE**2
        # Rows that share a direction, as those of a category do, share the weight that holds it.
        weights = block.weights
        return block._replace(w=np.clip(weights * squared_move, weights, weights + enough))

    return rows.changed(held)
