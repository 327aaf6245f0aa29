"""The best fit whose weighted total lies within a limit of the targets' total.

A fit's level is its mean prediction per unit of exposure, on the link's scale. It rises one for
one with the intercept, so where the limit binds, centring the columns turns it into a fixed
intercept. Under a link the centre moves with the fit, and that is repeated.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.errors import InputError
from lossopt.losses.links import LINKS
from lossopt.solvers import starts
from lossopt.solvers.exact import dispatch as exact
from lossopt.solvers.precision import NEGLIGIBLE, SOLVE_ROUNDING
from lossopt.solvers.problem import TOLERANCE, Problem, Solution
from lossopt.support.arrays import Floats, Positions

MOST_ROUNDS = 50
STEP_LENGTHS = (3.0, 2.0, 1.4, 1.0, 0.7, 0.5, 0.25, 0.06, 0.01, 0.001)
"""The plane ignores how the limit bends: steps fall short of a lower one and overshoot an upper."""


class BiasLimit:
    def __init__(self, rows: Rows, link: str, limit: float) -> None:
        """`rows` are all rows, with their targets as given."""

        def measure(block: Block) -> tuple[Floats, float, int, int]:
            exposure = block.exposed(block.weights).sum()
            return block.total(block.y), exposure, int(block.y.max() > 0), int(block.y.min() < 0)

        total, self.exposure, positive, negative = rows.map_reduce(measure)
        if not (positive or negative):
            raise InputError("bias_limit is a share of the targets' total, but every target is 0")
        if positive and negative:
            raise InputError(
                "bias_limit is a share of the targets' total, so they must all have one sign; "
                "these are both positive and negative"
            )
        if negative and link != "identity":
            raise InputError(f"bias_limit with the {link} link needs targets that are not negative")
        self.rows, self.link = rows, link
        # Just inside, so that rounding leaves the total within the limit.
        limit = max(limit - SOLVE_ROUNDING, 0)
        rates = total / self.exposure * np.array([1 - limit, 1 + limit])
        self.low, self.high = np.sort(LINKS[link].to_linear(rates))

    def level(self, beta: Floats) -> float:
        if self.link == "identity":
            return float(self.centre(beta) @ beta)

        def log_total(block: Block) -> float:
            linear = block.design.matvec(beta)
            top = linear.max()
            return float(top + np.log(block.total(block.exposed(np.exp(linear - top)))))

        return float(self.rows.map_reduce(log_total, np.logaddexp) - np.log(self.exposure))

    def centre(self, beta: Floats) -> Floats:
        """The level's gradient: the mean of [1 X], under a link weighted by the predictions."""
        level = None if self.link == "identity" else self.level(beta)

        def measure(block: Block) -> Floats:
            weights = block.exposed(block.weights)
            if level is not None:
                weights = weights * np.exp(block.design.matvec(beta) - level)
            return block.design.rmatvec(weights)

        sums = self.rows.map_reduce(measure)
        return sums / sums[0]

    def broken_by(self, beta: Floats) -> float | None:
        """The end of the allowed levels that this fit lies beyond, if any."""
        level = self.level(beta)
        nearest = float(np.clip(level, self.low, self.high))
        # Without slack, a fit that is unbiased but for rounding would break a limit of 0.
        slack = NEGLIGIBLE * abs(nearest) if self.low == self.high else 0.0
        return nearest if abs(level - nearest) > slack else None

    def at_level(self, beta: Floats, level: float) -> Floats:
        return np.append(beta[0] + (level - self.level(beta)), beta[1:])

    def inside(self, beta: Floats) -> Floats:
        level = self.broken_by(beta)
        return beta if level is None else self.at_level(beta, level)


class Boundary(NamedTuple):
    """The problem on the plane that touches the limit at a fit, in centred columns."""

    problem: Problem
    centre: Floats
    kept: Positions
    """The entries of `beta` that it has."""

    @classmethod
    def at(cls, problem: Problem, limit: BiasLimit, beta: Floats, kept: Positions) -> "Boundary":
        centre = limit.centre(beta)
        rows = problem.rows
        if len(kept) < len(beta):
            rows = rows.changed(
                lambda part: part._replace(design=part.design.columns(kept[1:] - 1))
            )
        centred = dataclasses.replace(
            problem,
            rows=rows.shifted(centre[kept[1:]]),
            intercept=False,
            fixed_intercept=float(centre @ beta),
            l1=problem.l1[kept],
            l2=problem.l2[kept],
        )
        return cls(centred, centre, kept)

    def centred(self, beta: Floats) -> Floats:
        return np.append(self.problem.fixed_intercept, beta[self.kept[1:]])

    def uncentred(self, centred: Floats) -> Floats:
        beta = np.zeros(len(self.centre))
        beta[self.kept] = centred
        beta[0] -= self.centre[1:] @ beta[1:]
        return beta


class Limited(NamedTuple):
    solution: Solution
    boundary: Boundary | None = None
    """Where the limit binds."""
    on_boundary: Solution | None = None
    """The solution of the boundary's own problem."""


def solve(problem: Problem, limit: BiasLimit, free: Solution, most_steps: int | None) -> Limited:
    """The best fit within the limit, given the best without it."""
    # The shortest of equally good fits may have another total on rows that the loss drops.
    basis = free.basis if problem.rows.count == limit.rows.count else None
    if (level := limit.broken_by(free.beta)) is None:
        return Limited(free._replace(basis=basis))
    beta, kept = free.beta, np.arange(len(free.beta))
    if free.basis:  # once centred, collinear columns would pass their rounding off as an intercept
        beta, kept = np.zeros_like(beta), free.basis.kept
        beta[kept] = free.basis.on_kept(free.beta)
    objective, beta = _start(problem, limit, beta, level)
    if len(kept) == 1:
        return Limited(
            Solution(beta, objective, 0.0, free.steps, "converged", basis, at_limit=True)
        )

    steps, flat_limit = free.steps, limit.link == "identity"
    for _ in range(MOST_ROUNDS):
        boundary = Boundary.at(problem, limit, beta, kept)
        start = boundary.centred(beta)
        if flat_limit and not problem.convex:
            start = starts.best(boundary.problem, start)
        found = exact.solve(boundary.problem, start, most_steps)
        before, way, steps = objective, boundary.uncentred(found.beta) - beta, steps + found.steps
        settled = flat_limit or before - found.objective <= TOLERANCE / 10 * problem.gap_scale(
            before
        )
        lengths = [1.0] if settled else STEP_LENGTHS
        objective, beta = _along(problem, limit, level, beta, np.outer(lengths, way))
        if settled or most_steps or not objective < before:
            break
    # The level is convex, so the plane cuts off no fit that keeps an upper limit.
    excess = None
    if found.excess is not None and (flat_limit or limit.level(free.beta) > level):
        excess = max(objective - found.objective + found.excess, 0.0)
    status = found.status if settled else "step_limit"
    solution = Solution(beta, objective, excess, steps, status, basis, None, at_limit=True)
    tied = tuple(int(kept[column + 1] - 1) for column in found.tied)
    return Limited(solution._replace(tied=tied), boundary, found)


def _along(
    problem: Problem, limit: BiasLimit, level: float, beta: Floats, moves: Floats
) -> tuple[float, Floats]:
    """The best of `beta` and of these ever shorter moves from it, brought back to the level."""
    least, best = problem.objective(beta), beta
    for move in moves:
        trial = limit.at_level(beta + move, level)
        if (objective := problem.objective(trial)) <= least:
            least, best = objective, trial
        elif best is not beta:
            break
    return least, best


def _start(problem: Problem, limit: BiasLimit, beta: Floats, level: float) -> tuple[float, Floats]:
    """The best of the fit shifted, a flat model and the fit rescaled, with its objective."""
    trials = [limit.at_level(beta, level), limit.at_level(np.zeros_like(beta), level)]
    if limit.link == "identity" and (own := limit.level(beta)):
        trials.append(beta * (level / own))
    objectives = np.nan_to_num([*map(problem.objective, trials)], nan=np.inf, posinf=np.inf)
    return float(objectives.min()), trials[np.argmin(objectives)]


def after_training(problem: Problem, limit: BiasLimit, best: Limited, run: Solution) -> Solution:
    """A run on the boundary, or on the problem itself, with every step brought within the limit."""

    def limited(beta: Floats) -> Floats:
        if best.boundary is None:
            return limit.inside(beta)
        return limit.at_level(best.boundary.uncentred(beta), level)

    level, known = limit.level(best.solution.beta), best.solution
    beta = limited(run.beta)
    objective, excess = problem.objective(beta), None
    if run.excess is not None and known.excess is not None:
        excess = max(objective - known.objective, 0.0)
    return run._replace(
        beta=beta,
        objective=objective,
        excess=excess,
        basis=run.basis and known.basis,
        path={step: limited(each) for step, each in (run.path or {}).items()},
        at_limit=known.at_limit,
    )
