"""Weighted least squares and ridge on a wide design, refined from the residuals."""

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.solvers.precision import LAST_DIGITS
from lossopt.solvers.wide.basis import WideBasis
from lossopt.solvers.wide.route import basis_of
from lossopt.support.arrays import Floats

MOST_REFINEMENTS = 8


def least_squares(
    rows: Rows, intercept: bool, ridge: Floats | None = None
) -> tuple[Floats, WideBasis, float, float]:
    """Beta, its basis, the mean squared residual, and how far that may exceed the least."""
    basis, total = basis_of(rows, intercept, ridge).weighted(rows, ridge), rows.total_weight
    beta = np.zeros(rows.width + 1)
    ridge = np.zeros_like(beta) if ridge is None else ridge

    def measure(block: Block) -> tuple[Floats, float]:
        residuals = block.residuals(beta) if beta.any() else block.y
        weighted = block.weighted(residuals)
        return block.design.rmatvec(weighted), float(weighted @ residuals)

    previous = np.inf
    for _ in range(MOST_REFINEMENTS):
        moments, squares = rows.map_reduce(measure)
        descent = moments - total * ridge * beta
        change = basis.factorised.solve(descent)
        beta, excess = beta + change, abs(float(change @ descent))
        if excess <= LAST_DIGITS * squares or excess >= previous / 2:
            break
        previous = excess
    return beta, basis, squares / total, excess / total
