"""Weighted least squares and ridge: by the Gram matrix where safe, else by QR; then refined."""

from collections.abc import Callable

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.solvers.basis import GRAM_LIMIT, Basis, whiten, whiten_by_qr
from lossopt.solvers.exact import compensated
from lossopt.solvers.precision import LAST_DIGITS
from lossopt.solvers.problem import Problem, Solution
from lossopt.solvers.wide.route import AnyBasis, is_wide
from lossopt.support.arrays import Floats

MOST_REFINEMENTS = 8
FEW_ENTRIES = 2000  # so small a design takes no noticeable time by the most accurate route
QR_CONDITION = 100  # above it, the Gram matrix loses four digits of the standard errors
CAREFUL_CONDITION = 1e3  # above it, refinement needs residuals of twice the precision


def solve(problem: Problem) -> Solution:
    rows = problem.less_offset(problem.weighted_by_unit(2))
    share = rows.total_weight / problem.rows.total_weight
    ridge = problem.l2 / (2 * share) if problem.penalised else None
    method: Callable[[Rows, bool, Floats | None], tuple[Floats, AnyBasis, float, float]]
    method = least_squares
    if is_wide(rows):
        from lossopt.solvers.wide.least_squares import least_squares as method
    beta, basis, mean_square, excess = method(rows, problem.intercept, ridge)
    beta = beta + problem.offset
    objective = share * mean_square + problem.penalty(beta)
    if not np.isfinite(objective):  # the squares overflowed
        return Solution(beta, objective, None, 1, "diverged", basis)
    return Solution(beta, objective, share * excess, 1, "converged", basis)


def least_squares(
    rows: Rows, intercept: bool, ridge: Floats | None = None
) -> tuple[Floats, Basis, float, float]:
    """Beta, its basis, the mean squared residual, and how far that may exceed the least."""
    gram, moments = rows.map_reduce(
        lambda block: (block.design.gram(block.w), block.design.rmatvec(block.weighted(block.y)))
    )
    basis = whiten(rows, intercept, ridge, gram)
    few_entries = rows.count * rows.width <= FEW_ENTRIES
    # Standard errors get no refinement.
    if few_entries and QR_CONDITION < basis.condition < GRAM_LIMIT:
        basis = whiten_by_qr(rows, intercept, ridge)
    matrix, total = basis.matrix, rows.total_weight
    beta = matrix @ (moments @ matrix) / total
    # Twice the precision costs twenty times the work: spent where it is needed or unnoticeable.
    careful = basis.condition > CAREFUL_CONDITION or few_entries
    previous = np.inf
    for _ in range(MOST_REFINEMENTS):
        moments, squares = (_precise_moments if careful else _plain_moments)(rows, beta)
        step = (moments / total - (0 if ridge is None else ridge * beta)) @ matrix
        excess, change = float(step @ step), matrix @ step
        beta = beta + change
        settled = np.all(np.abs(change) <= LAST_DIGITS * np.abs(beta))
        if (
            settled
            or excess >= previous / 2
            or (not careful and excess <= LAST_DIGITS * squares / total)
        ):
            break
        previous = excess
    return beta, basis, float(squares / total), excess


def _plain_moments(rows: Rows, beta: Floats) -> tuple[Floats, float]:
    """[1 X]ᵀWr and rᵀWr, for the residuals r."""

    def measure(block: Block) -> tuple[Floats, float]:
        residuals = block.residuals(beta)
        weighted = block.weighted(residuals)
        return block.design.rmatvec(weighted), float(weighted @ residuals)

    return rows.map_reduce(measure)


def _precise_moments(rows: Rows, beta: Floats) -> tuple[Floats, float]:
    """The same with twice the digits in both products, since large residuals cancel in Xᵀr."""

    def measure(block: Block) -> compensated.Pair:
        columns = np.vstack([block.y, np.ones(block.size), block.design.dense().T])
        residuals, low = compensated.dot(columns, np.concatenate([[1.0], -beta]))
        high, error = (
            (residuals, 0) if block.w is None else compensated.two_product(residuals, block.w)
        )
        columns[0] = residuals
        sums, errors = compensated.dot(columns.T, high)
        return sums, errors + columns @ (block.weighted(low) + error)

    sums = np.add(*rows.map_reduce(measure, compensated.add_pairs))
    return sums[1:], sums[0]
