"""Smooth and log-link fits on tables large enough for their quick routes."""

import dataclasses

import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from sklearn.linear_model import Lasso

from lossopt import fit, losses
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows
from lossopt.losses.arrays import double_precision
from lossopt.solvers.basis import whiten
from lossopt.solvers.exact import dispatch, linearised, quasi_newton
from lossopt.solvers.problem import Problem


def table(rows, columns):
    random = np.random.default_rng(3)
    X = random.normal(size=(rows, columns)) + random.normal(size=(rows, 1))
    signal = X @ random.normal(size=columns) / columns
    exposure, weights = random.uniform(0.5, 2, (2, rows))
    return X, exposure * np.exp(1 + signal + random.normal(0, 0.4, rows)), weights, exposure


def posed(loss, link, X, y, weights=None, exposure=None, l2=0.0):
    rows = MemoryRows(Block(Dense(X), y, weights, exposure=exposure))
    ridge = np.append(0, np.full(X.shape[1], l2))
    return Problem(rows, loss, link, True, 0 * ridge, ridge)


@pytest.mark.parametrize("l2", [0.0, 0.1])
@pytest.mark.parametrize(
    "loss", [losses.Huber(1.0), losses.LogCosh(0.5), losses.Expectile(0.9), losses.Gamma()], ids=str
)
def test_the_bound_without_a_hessian_holds(loss, l2):
    problem = posed(loss, loss.link, *table(3000, 60), l2)
    basis = whiten(problem.rows, True, problem.ridge())
    with double_precision():
        newtons = dispatch.solve(problem, most_steps=50)
        found = quasi_newton.solve(problem, basis, problem.constant_start())
        aside = quasi_newton._with_gap(problem, basis, found.beta + 1e-4, 0)
    assert found.objective == pytest.approx(newtons.objective, rel=1e-9)
    assert found.excess < 1e-6 * found.objective
    assert aside.status != "converged"
    assert aside.excess >= aside.objective - newtons.objective > 0


def test_a_category_on_which_the_loss_is_flat_gets_no_bound():
    X, y, *_ = table(3000, 60)
    X[:, 0], y[:2] = np.arange(3000) < 2, [100, -100]
    problem = posed(losses.Huber(1.0), "identity", X, y)
    optimum = dispatch.solve(problem).beta
    optimum[1] = 0  # as good as any value between the two rows
    assert quasi_newton._with_gap(problem, whiten(problem.rows, True), optimum, 0).excess == np.inf


def test_the_lasso_names_a_repeated_column_only_if_it_is_in_use():
    X, y, *_ = table(400, 20)
    peer = Lasso(0.01, tol=1e-13, max_iter=10_000).fit(X, y)
    found = fit(X, y, l1=0.02)
    np.testing.assert_allclose(found.coef, peer.coef_, atol=1e-8)
    assert not found.notes
    twice = fit(np.column_stack([X, X[:, np.argmax(abs(peer.coef_))]]), y, l1=0.02)
    assert "collinear" in twice.notes[0]


def test_no_small_move_improves_a_log_link_quantile_fit():
    X, y, weights, exposure = table(600, 12)
    problem = posed(losses.Quantile(0.8), "log", X, y, weights, exposure)
    found = linearised._by_interior_point(problem, problem.constant_start())
    assert found.status == "converged"
    A = np.column_stack([np.ones(600), X])
    predictions = exposure * np.exp(A @ found.beta)
    best = linprog(
        np.concatenate([np.zeros(13), 0.8 * weights, 0.2 * weights]) / weights.sum(),
        A_eq=np.hstack([predictions[:, None] * A, np.eye(600), -np.eye(600)]),
        b_eq=y - predictions,
        bounds=[(-0.01, 0.01)] * 13 + [(0, None)] * 1200,
    )
    assert found.objective == pytest.approx(best.fun, rel=1e-6)


@pytest.mark.parametrize(
    ("loss", "link"),
    [
        (losses.Poisson(), "identity"),
        (losses.Huber(1.0), "log"),
        (losses.MAE(), "log"),
        (losses.SMAPE(), "identity"),
    ],
    ids=str,
)
def test_exposure_and_a_fixed_intercept_are_kept(loss, link):
    X, y, weights, exposure = table(200, 1)
    problem = posed(loss, link, X, y, weights, exposure)
    problem = dataclasses.replace(problem, intercept=False, fixed_intercept=1.5)

    def objective(slope):
        linear = 1.5 + X @ slope
        return loss(exposure * (np.exp(linear) if link == "log" else linear), y, weights)

    with double_precision():
        found = dispatch.solve(problem)
    nearby = minimize(objective, found.beta[1:], method="Nelder-Mead")
    assert found.beta[0] == 1.5
    assert found.objective == pytest.approx(nearby.fun, rel=1e-6)
