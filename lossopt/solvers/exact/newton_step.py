"""The step to the minimum of a quadratic model of the objective, with or without an L1 penalty."""

from typing import NamedTuple

import numpy as np

from lossopt.solvers.basis import Basis
from lossopt.solvers.exact import interior_point
from lossopt.solvers.precision import LAST_DIGITS, SOLVE_ROUNDING, SUM_ROUNDING, TINY
from lossopt.solvers.problem import Problem
from lossopt.solvers.wide.route import AnyBasis
from lossopt.support.arrays import Floats, Mask, Positions


class State(NamedTuple):
    beta: Floats
    objective: float
    gradient: Floats
    hessian: Floats


def step_from(problem: Problem, basis: AnyBasis, state: State) -> tuple[Floats, float, bool]:
    """The step to the quadratic model's minimum, the predicted fall, and whether it is convex."""
    if not isinstance(basis, Basis):
        from lossopt.solvers.wide import newton_step

        return newton_step.step_from(problem, basis, state)
    matrix = basis.matrix
    movable = np.asarray(matrix.any(axis=1))
    guess = _lasso_by_pivoting(problem.l1, state, movable) if problem.l1.any() else None
    if guess is not None and problem.convex:
        return guess - state.beta, _lasso_gain(problem, state, guess - state.beta), True
    gradient = state.gradient @ matrix
    hessian = basis.expressed(state.hessian)
    if len(hessian) > 16 and not problem.l1.any() and clearly_convex(hessian):
        step = -np.linalg.solve(hessian, gradient)
        return matrix @ step, float(-gradient @ step / 2), True
    curvatures, axes = np.linalg.eigh(hessian)
    least = LAST_DIGITS * np.abs(curvatures).max(initial=0) + TINY
    convex = bool(np.all(curvatures > -least))
    curvatures = np.maximum(np.abs(curvatures), least)
    if problem.l1.any():
        if guess is None:
            guess = _lasso_by_interior_point(problem, state, matrix @ axes, curvatures)
        return guess - state.beta, _lasso_gain(problem, state, guess - state.beta), convex
    step = -axes @ (gradient @ axes / curvatures)
    return matrix @ step, float(-gradient @ step / 2), convex


def clearly_convex(hessian: Floats) -> bool:
    """A Cholesky factor tells at a tenth of the cost of the eigenvalues."""
    try:
        np.linalg.cholesky(hessian - SOLVE_ROUNDING * np.trace(hessian) * np.eye(len(hessian)))
    except np.linalg.LinAlgError:
        return False
    return True


def is_determined(problem: Problem, state: State) -> bool:
    """Whether a lasso's Hessian shows that the terms in use are not collinear."""
    if not problem.l1.any() or problem.l2.any() or state.hessian.ndim == 1:
        return False
    used = np.append(problem.intercept, state.beta[1:] != 0)
    return clearly_convex(_scaled(state.hessian, np.flatnonzero(used))[0])


def _scaled(hessian: Floats, terms: Positions) -> tuple[Floats, Floats]:
    """These terms' part of the Hessian with a unit diagonal, and the sizes that were taken out."""
    sizes = np.sqrt(np.abs(hessian.diagonal()[terms])).clip(TINY)
    return hessian[np.ix_(terms, terms)] / sizes / sizes[:, None], sizes


def _lasso_gain(problem: Problem, state: State, move: Floats) -> float:
    shrinkage = problem.l1 @ (np.abs(state.beta) - np.abs(state.beta + move))
    return abs(shrinkage - (state.gradient + state.hessian @ move / 2) @ move)


def _lasso_by_interior_point(
    problem: Problem, state: State, axes: Floats, curvatures: Floats
) -> Floats:
    """An interior point finds which coefficients are zero; then the others are solved exactly."""
    l1, beta = problem.l1, state.beta
    columns, movable = np.flatnonzero(l1), np.asarray(axes.any(axis=1))
    A = 2 * l1[columns, None] * axes[columns]
    t = -2 * l1[columns] * beta[columns]
    hinges = interior_point.Hinges(
        A, t, A.sum(axis=0) / 2 + state.gradient @ axes, np.diag(curvatures)
    )
    size = problem.gap_scale(state.objective) / len(columns)
    point = interior_point.minimise(
        hinges, np.full(len(columns), 0.5), size, interior_point.MOST_STEPS
    )
    trial = beta + axes @ point.theta
    # A coefficient is zero if the penalty's unused slope would be enough to bring it there.
    unused = 2 * l1[columns] * np.minimum(point.shares, 1 - point.shares)
    trial[columns[np.abs(trial * state.hessian.diagonal())[columns] <= unused]] = 0
    exact = _with_signs(l1, state, trial, np.sign(trial), movable)[0]
    return exact if np.all(np.sign(exact[columns]) == np.sign(trial[columns])) else trial


def _lasso_by_pivoting(l1: Floats, state: State, movable: Mask) -> Floats | None:
    """Guess the signs, solve, and correct those that prove wrong. None if that does not settle."""
    signs = np.sign(state.beta)
    for _ in range(8):
        start = np.where((signs != 0) | (l1 == 0), state.beta, 0.0)
        beta, unique = _with_signs(l1, state, start, signs, movable)
        if not unique:
            break
        slope = state.gradient + state.hessian @ (beta - state.beta)
        entering = -np.sign(slope) * (np.abs(slope) > l1) * movable
        better = np.where(signs == 0, entering, signs * (signs * beta > 0))
        if np.all((better == signs) | (l1 == 0)):
            return beta
        signs = better
    return None


def _with_signs(
    l1: Floats, state: State, start: Floats, signs: Floats, movable: Mask
) -> tuple[Floats, bool]:
    """The quadratic model's minimum if the coefficients have these signs; whether it is unique."""
    free = np.flatnonzero(movable & ((signs != 0) | (l1 == 0)))
    slope = state.gradient + state.hessian @ (start - state.beta) + l1 * signs
    scaled, sizes = _scaled(state.hessian, free)
    beta, scaled_slope = start.copy(), slope[free] / sizes
    unique = clearly_convex(scaled)
    step = (
        np.linalg.solve(scaled, scaled_slope)
        if unique
        else np.linalg.lstsq(scaled, scaled_slope, SUM_ROUNDING)[0]
    )
    beta[free] -= step / sizes
    return beta, unique
