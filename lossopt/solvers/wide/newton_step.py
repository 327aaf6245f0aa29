"""Newton's step on a wide design, with or without an L1 penalty."""

import numpy as np

from lossopt.solvers.exact import interior_point
from lossopt.solvers.exact.newton_step import State
from lossopt.solvers.precision import NEGLIGIBLE, SOLVE_ROUNDING, TINY
from lossopt.solvers.problem import Problem
from lossopt.solvers.wide.basis import WideBasis
from lossopt.solvers.wide.normal import Gram
from lossopt.support.arrays import Floats, Mask

MOST_PIVOTS = 6


def step_from(problem: Problem, basis: WideBasis, state: State) -> tuple[Floats, float, bool]:
    """The step to the quadratic model's minimum, the predicted fall, and whether it is convex.

    Here the state's `hessian` is each row's weighted curvature, without the penalty.
    """
    l1, l2, layout, free = problem.l1, problem.l2, basis.layout, basis.free
    normal = next((known for seen, known in basis.latest if seen is state.hessian), None)
    if normal is None:
        normal = layout.gram(state.hessian).factorised(l2, free)
        basis.latest[:] = [(state.hessian, normal)]
    convex = normal.definite or bool(state.hessian.min() >= 0)
    if not convex:
        normal = layout.gram(np.abs(state.hessian)).factorised(l2, free)
    if not l1.any():
        move = -normal.solve(state.gradient)
        return move, abs(float(state.gradient @ move)) / 2, convex
    model = _Lasso(normal.gram, l1, l2, free, state)
    beta = model.by_pivoting(np.sign(state.beta))
    if beta is None:
        beta = model.by_interior_point(problem.gap_scale(state.objective))
    shrinkage, move = l1 @ (np.abs(state.beta) - np.abs(beta)), beta - state.beta
    return move, abs(shrinkage - (state.gradient + model.slope(beta)) @ move / 2), convex


class _Lasso:
    """The quadratic model about a state, plus l1·|beta|."""

    def __init__(self, gram: Gram, l1: Floats, l2: Floats, free: Mask, state: State) -> None:
        self.gram, self.l1, self.l2, self.free, self.state = gram, l1, l2, free, state

    def slope(self, beta: Floats) -> Floats:
        move = beta - self.state.beta
        return self.state.gradient + self.gram.times(move) + self.l2 * move

    def by_pivoting(self, signs: Floats) -> Floats | None:
        """Solve with these signs, and correct those that prove wrong. None if that goes on."""
        l1 = self.l1
        for _ in range(MOST_PIVOTS):
            used = (signs != 0) | (l1 == 0)
            beta = np.where(used, self.state.beta, 0.0)
            normal = self.gram.factorised(self.l2, self.free & used)
            beta -= normal.solve(self.slope(beta) + l1 * signs)
            slope = self.slope(beta)
            entering = -np.sign(slope) * (np.abs(slope) > l1 * (1 + NEGLIGIBLE))
            better = np.where(signs == 0, entering, signs * (signs * beta > 0))
            if np.all((better == signs) | (l1 == 0)):
                return beta
            signs = better
        return None

    def by_interior_point(self, scale: float) -> Floats:
        columns, beta = np.flatnonzero(self.l1), self.state.beta
        costs, small = 2 * self.l1[columns], SOLVE_ROUNDING * scale / len(columns)

        def respond(pulls: Floats) -> interior_point.Response:
            descent = -self.slope(beta)
            descent[columns] += costs * (pulls + box[0] - 0.5)
            move = normal.solve(descent)
            return move, costs * move[columns]

        box = np.full((2, len(columns)), 0.5)
        slack = np.maximum(np.outer([1, -1], costs * beta[columns]), 0) + scale / len(columns)
        for _ in range(interior_point.MOST_STEPS):
            if not np.vdot(box, slack) > small * box.size:
                break
            ridge = self.l2.copy()
            ridge[columns] += interior_point.row_weights(box, slack) * costs**2
            normal = self.gram.factorised(ridge, self.free)
            residuals = -costs * beta[columns]
            box, slack, move = interior_point.stepped(box, slack, residuals, respond, small, True)
            beta = beta + move
        # A coefficient is zero if the penalty's unused slope would be enough to bring it there.
        curvatures = self.gram.whole_diagonal() + self.l2 + TINY
        beta = beta.copy()
        beta[columns[np.abs(beta * curvatures)[columns] <= costs * box.min(axis=0)]] = 0
        exact = self.by_pivoting(np.sign(beta))
        return beta if exact is None else exact
