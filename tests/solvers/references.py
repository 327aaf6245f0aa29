"""Seeded problems, and answers to them that share no code with the solvers."""

from fractions import Fraction

import numpy as np
from scipy import optimize, sparse


def linear_data(seed, rows=200, columns=4):
    """Heavy-tailed noise about a plane, with every second slope zero."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    slopes = random.uniform(1, 2, columns) * (np.arange(columns) % 2 == 0)
    return X, 3 + X @ slopes + random.standard_t(3, rows)


def positive_data(seed, rows=200, columns=4):
    """Gamma noise about a log-linear mean."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    slopes = 0.4 * (np.arange(columns) % 2 == 0)
    return X, np.exp(1 + X @ slopes) * random.gamma(4, 1 / 4, rows)


def some_weights(seed, rows=200):
    return np.random.default_rng([seed, 1]).uniform(0.2, 3, rows)


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def pinball_by_highs(X, y, costs, level=0.5, l1=0.0, intercept=True, zone=0.0):
    """The [intercept, *coef] that minimises Σ costs·pinball(r beyond ±zone) + l1·Σ|coef|."""
    rows, columns = X.shape
    eye = sparse.identity(rows)
    solution = optimize.linprog(
        np.r_[0, np.full(2 * columns, l1), level * costs, (1 - level) * costs, np.zeros(rows)],
        A_eq=sparse.hstack([with_ones(X), -X, eye, -eye, eye]),
        b_eq=y,
        bounds=[(None, None) if intercept else (0, 0)]
        + [(0, None)] * (2 * columns + 2 * rows)
        + [(-zone, zone)] * rows,
    )
    assert solution.success, solution.message
    x = solution.x
    return np.r_[x[0], x[1 : columns + 1] - x[columns + 1 : 2 * columns + 1]]


def exact_pinball(X, y, weights, level, beta):
    """Σ weights·pinball(r) with no rounding error."""
    beta, level = [Fraction(value) for value in beta], Fraction(level)
    weights = np.ones(len(y)) if weights is None else weights
    total = Fraction(0)
    for row, target, weight in zip(with_ones(X).tolist(), y, weights, strict=True):
        residual = Fraction(target) - sum(Fraction(x) * b for x, b in zip(row, beta, strict=True))
        total += Fraction(weight) * residual * (level - (residual < 0))
    return total


def is_pinball_optimum(X, y, costs, level, beta):
    """Whether slopes in [level - 1, level] for the rows on the plane balance all other rows.

    Such slopes solve the dual program, so they prove the optimum.
    """
    design = with_ones(X) * (costs / costs.mean())[:, None]
    residuals = y - with_ones(X) @ beta
    on_plane = np.abs(residuals) <= 1e-11 * (np.abs(y) + np.abs(with_ones(X)) @ np.abs(beta) + 1)
    if not on_plane.any():
        return False
    pull = (level - (residuals < 0))[~on_plane] @ design[~on_plane]
    distinct, counts = np.unique(design[on_plane], axis=0, return_counts=True)
    balance = optimize.linprog(
        np.zeros(len(counts)), A_eq=distinct.T * counts, b_eq=-pull, bounds=(level - 1, level)
    )
    return balance.success


def objective(per_row, X, y, beta, weights=None, inverse_link=None, l1=0.0, l2=0.0):
    linear = with_ones(X) @ beta
    values = per_row(linear if inverse_link is None else inverse_link(linear), y)
    penalty = l1 * np.abs(beta[1:]).sum() + l2 / 2 * beta[1:] @ beta[1:]
    return np.average(values, weights=weights) + penalty


def least_by_scipy(per_row, X, y, start, weights=None, inverse_link=None, l1=0.0, l2=0.0):
    """The least objective of a smooth loss, with each slope split in two to make l1 smooth."""
    columns = X.shape[1]

    def split_objective(x):
        beta = np.r_[x[0], x[1 : columns + 1] - x[columns + 1 :]]
        return objective(per_row, X, y, beta, weights, inverse_link, l2=l2) + l1 * x[1:].sum()

    return optimize.minimize(
        split_objective,
        np.r_[start[0], np.maximum(start[1:], 0), np.maximum(-start[1:], 0)],
        method="L-BFGS-B",
        jac="3-point",
        bounds=[(None, None)] + [(0, None)] * (2 * columns),
        options={"ftol": 1e-15, "gtol": 1e-10},
    ).fun
