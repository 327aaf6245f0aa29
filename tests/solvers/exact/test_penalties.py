"""Penalties, links and smooth losses, against scikit-learn and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm

from lossopt import fit, losses
from tests.solvers import references as known

SOLVERS = ["exact", "adam"]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("l1", "l2"), [(0.5, 0), (0, 0.5), (0.5, 0.5)])
def test_elastic_net(l1, l2, solver):
    (X, y), weights = known.linear_data(0), known.some_weights(0)
    if l1:
        peer = linear_model.ElasticNet((l1 + l2) / 2, l1_ratio=l1 / (l1 + l2), tol=1e-14)
    else:
        peer = linear_model.Ridge(l2 / 2 * weights.sum())
    peer.fit(X, y, sample_weight=weights)
    found = fit(X, y, "mse", solver, weights=weights, l1=l1, l2=l2)
    assert_allclose(found.coef, peer.coef_, atol=1e-9 if solver == "exact" else 3e-3)
    assert list(found.coef == 0) == list(peer.coef_ == 0)
    assert (found.coef == 0).any() == bool(l1)


@pytest.mark.parametrize(("rows", "columns", "unit"), [(200, 4, 1e5), (20, 40, 1)])
def test_weak_lasso_and_wide_lasso(rows, columns, unit):
    X, y = known.linear_data(1, rows, columns)
    peer = linear_model.Lasso(0.015, tol=1e-13, max_iter=10**6).fit(X, y * unit)
    found = fit(X, y * unit, "mse", "exact", l1=0.03)
    assert_allclose(found.coef, peer.coef_, rtol=1e-6)


@pytest.mark.parametrize("solver", SOLVERS)
def test_quantile_lasso(solver):
    X, y = known.linear_data(2)
    peer = linear_model.QuantileRegressor(quantile=0.7, alpha=0.08).fit(X, y)
    loss = losses.Quantile(0.7)
    found = fit(X, y, loss, solver, l1=0.08)
    least = known.objective(loss.per_row, X, y, np.r_[peer.intercept_, peer.coef_], l1=0.08)
    assert found.objective == pytest.approx(least, rel=1e-6)
    assert list(found.coef == 0) == [False, True, False, True]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("rows", "columns", "l2"), [(200, 4, 0.3), (5, 15, 0.1), (10, 15, 100)])
def test_mae_ridge(rows, columns, l2, solver):
    X, y = known.linear_data(3, rows, columns)
    peer = svm.SVR(kernel="linear", epsilon=0, C=1 / (l2 * rows), tol=1e-9).fit(X, y)
    beta = np.r_[peer.intercept_, peer.coef_[0]]
    least = known.objective(losses.MAE().per_row, X, y, beta, l2=l2)
    assert least * (1 - 1e-4) <= fit(X, y, "mae", solver, l2=l2).objective <= least * (1 + 1e-6)


@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_log_link_deviances(power):
    (X, y), weights = known.positive_data(4), known.some_weights(4)
    peer = linear_model.TweedieRegressor(
        power=power, alpha=0.05, link="log", solver="newton-cholesky", tol=1e-12
    ).fit(X, y, sample_weight=weights)
    loss = {1: "poisson", 2: "gamma"}.get(power, losses.Tweedie(power))
    found = fit(X, y, loss, weights=weights, l2=0.1)
    assert found.link == "log"
    assert_allclose(found.predict(X), peer.predict(X), rtol=1e-7)


def test_poisson_on_more_rows_than_its_first_sample():
    X, y = known.positive_data(5, 70_000)
    peer = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X, y)
    assert_allclose(fit(X, y, "poisson").coef, peer.coef_, atol=1e-8)


@pytest.mark.parametrize(
    ("name", "link", "solver"),
    [(name, "identity", "exact") for name in ("mspe", "huber", "log_cosh", "expectile", "linex")]
    + [("mse", "log", "exact"), ("huber", "identity", "adam"), ("poisson", "log", "adam")],
)
def test_smooth_losses_with_both_penalties(name, link, solver):
    (X, y), weights = known.positive_data(6), known.some_weights(6)
    found = fit(X, y, name, solver, weights=weights, link=link, l1=0.02, l2=0.1)
    problem = found.loss.per_row, X, y
    settings = weights, np.exp if link == "log" else None, 0.02, 0.1
    assert found.objective == pytest.approx(known.objective(*problem, found.beta, *settings))
    least = known.least_by_scipy(*problem, np.r_[1.0, np.zeros(4)], *settings)
    assert found.objective == pytest.approx(least, rel=1e-6)


@pytest.mark.parametrize("name", ["cauchy", "tukey"])
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.3, 0), (0, 100), (1000, 100)])
@pytest.mark.parametrize("noise", [0, 1])
def test_converged_means_a_local_minimum_even_from_a_perfect_start(name, l1, l2, noise):
    X, y = known.linear_data(7, 40)
    y = noise * y + X @ [1, 2, 3, 4] / 3
    found = fit(X, y, name, "exact", l1=l1, l2=l2)
    least = known.least_by_scipy(found.loss.per_row, X, y, found.beta, l1=l1, l2=l2)
    assert found.objective <= least * (1 + 1e-8) + 1e-20
    assert found.gap is None
