"""Chooses the exact solver from the loss's family, never from the loss itself."""

import dataclasses

import numpy as np

from lossopt.losses.core import MAE, MSE
from lossopt.losses.families import BentKink, Kinked, Squared, SquaredOnLink
from lossopt.losses.links import LINKS
from lossopt.solvers.degenerate.rounding import real_residuals
from lossopt.solvers.exact import kinked, least_squares, linearised, newton, reweighted
from lossopt.solvers.precision import NEGLIGIBLE, SUM_ROUNDING
from lossopt.solvers.problem import Problem, Solution
from lossopt.solvers.wide.route import any_basis
from lossopt.support.arrays import Floats
from lossopt.support.statistics import typical_size, weighted_median

MOST_ROWS_FOR_SCALE = 200_000
NORMAL_MEDIAN_SIZE = 0.6744897501960817
SAVED_DIGITS = 1e-8  # what is lost by a target that was saved to eight digits


def solve(problem: Problem, start: Floats | None = None, most_steps: int | None = None) -> Solution:
    """The optimum of a convex problem; for any other, the local minimum near `start`."""
    loss = problem.loss
    family = problem.family
    if family is Squared and not problem.l1.any():
        return least_squares.solve(problem)
    if family is Kinked:
        return kinked.solve(problem, most_steps)
    if family is SquaredOnLink:
        rows = problem.rows.with_rates(LINKS[loss.link].to_linear)
        plain = dataclasses.replace(problem, rows=rows, loss=MSE(), link="identity")
        return solve(plain, None, most_steps)
    start = problem.constant_start() if start is None else start
    bent = family is BentKink and most_steps is None
    if bent and (found := reweighted.solve(problem, start)):
        return found
    one_kink = isinstance(loss, Kinked) and not loss.dead_zone()
    if one_kink and loss.family("identity") is Kinked and most_steps is None:
        found = linearised.solve(problem, start)
        if found.status == "converged":
            return found
        start = found.beta
    found = newton.solve(problem, start, most_steps)
    return found if problem.convex else found._replace(excess=None)


def shortest_lasso(problem: Problem, beta: Floats, scales: Floats) -> tuple[Floats, list[int]]:
    """The least of the optima that share `beta`'s signs, and the columns in which they differ."""
    used = np.flatnonzero(beta[1:])
    if len(used) < 2:
        return beta, []
    rows = problem.rows.changed(lambda block: block._replace(design=block.design.columns(used)))
    basis = any_basis(rows, problem.intercept)
    if not (collinear := basis.collinear()):
        return beta, []
    places, shortest = np.append(0, used + 1), beta.copy()
    shortest[places] = basis.shortest(beta[places, None], scales[places])[:, 0]
    as_good = problem.penalty(shortest) <= problem.penalty(beta) * (1 + NEGLIGIBLE)
    return shortest if as_good else beta, used[collinear].tolist()


def median_fit(problem: Problem) -> Floats:
    """The unpenalised MAE fit to the same rows, which outlying targets cannot move."""
    nothing = np.zeros_like(problem.l1)
    plain = dataclasses.replace(problem, loss=MAE(), link="identity", l1=nothing, l2=nothing)
    if problem.rows.count <= problem.rows.width + 1:
        # With a free coefficient for each row, least squares passes through them all too.
        through = least_squares.solve(dataclasses.replace(plain, loss=MSE()))
        if through.basis and len(through.basis.kept) == problem.rows.count:
            return through.beta
    return kinked.solve(plain, None).beta


def robust_start(problem: Problem) -> Floats:
    """Where a non-convex loss with a link starts: the median fit on the link's scale."""
    rows = problem.rows.with_rates(LINKS[problem.link].to_linear)
    if rows.map_reduce(lambda block: int(not np.isfinite(block.y).all())):
        return problem.constant_start()
    return median_fit(dataclasses.replace(problem, rows=rows))


def residual_sigma(problem: Problem, median: Floats) -> float:
    """The median absolute residual, as a standard deviation.

    Where over half the rows are fitted exactly it is that of the other residuals, and where all
    are, that of the targets about their median or else about zero.
    """
    rows = problem.rows.sample(MOST_ROWS_FOR_SCALE)
    # Large terms that cancel in a prediction leave their rounding errors in it.
    terms = problem.sample.design.absolute().matvec(np.abs(np.append(0, median[1:])))
    rounding = SUM_ROUNDING * typical_size(np.abs(problem.sample.y) + terms / 10)
    if not np.median(np.abs(rows.y)):  # then the terms may be nothing but rounding themselves
        rounding = max(rounding, NEGLIGIBLE * typical_size(rows.y))
    centred = rows.y - weighted_median(rows.y, rows.w)
    # So does a target that was computed from the features, and saved to eight digits or more.
    rounding = max(rounding, SAVED_DIGITS * np.median(np.abs(centred)))
    for deviations in (real_residuals(rows, median), centred, rows.y):
        sizes = np.abs(deviations)
        for chosen in (slice(None), sizes > rounding):
            weights = None if rows.w is None else rows.w[chosen]
            if len(sizes[chosen]) and (size := weighted_median(sizes[chosen], weights)) > rounding:
                return size / NORMAL_MEDIAN_SIZE
    return 1.0
