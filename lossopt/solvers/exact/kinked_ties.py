"""Proving an optimum that a large share of rows lies exactly on, as with mostly zero targets.

A linear program over so many tied rows would be slow, and is not needed: a sample finds the plane,
and what remains is to find slopes for the tied rows that balance the gradient of all the others.
"""

import numpy as np

from lossopt.design.rows import Block
from lossopt.solvers.exact.kinked_program import Program, Vertex
from lossopt.solvers.precision import NEGLIGIBLE, SOLVE_ROUNDING
from lossopt.support.arrays import Floats

MOST_PASSES = 12


def proved(program: Program, beta: Floats, rounding: float) -> Vertex | None:
    """`beta` if it is the only optimum, else None. Residuals up to `rounding` are ties."""
    matrix, level = program.basis.matrix, program.level
    tilt = np.zeros_like(beta)

    def measure(block: Block) -> tuple[Floats, Floats, float]:
        residuals = block.residuals(beta)
        tied = np.abs(residuals) <= rounding
        wanted = level - 0.5 - block.design.matvec(tilt)
        slopes = np.where(tied, np.clip(wanted, level - 1, level), level - (residuals < 0))
        adjustable = block.select(tied & (slopes == wanted))
        missed = program.cost(block, residuals * tied) - block.total(slopes * residuals * tied)
        return (
            block.design.rmatvec(block.weighted(slopes)),
            adjustable.design.gram(adjustable.w),
            float(missed),
        )

    for _ in range(MOST_PASSES):
        descent, gram, missed = program.rows.map_reduce(measure)
        surplus = (descent - program.l2 * beta) @ matrix
        curvatures, axes = np.linalg.eigh(program.basis.expressed(gram))
        if curvatures[0] <= NEGLIGIBLE * program.rows.total_weight:
            return None
        if np.abs(surplus).max() <= SOLVE_ROUNDING * program.rows.total_weight:
            return Vertex(beta, missed, True)
        tilt += matrix @ (axes @ (surplus @ axes / curvatures))
    return None
