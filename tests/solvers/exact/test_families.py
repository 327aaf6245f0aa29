"""Losses that are solved through another loss's solver."""

import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.linear_model import ElasticNet

import lossopt


def skewed(seed, rows=200):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, 2))
    return X, np.exp(2 + X @ [0.5, -0.2] + random.normal(0, 0.5, rows)), random.uniform(1, 3, rows)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("l1", "l2"), [(0, 0), (0.01, 0.02)])
def test_no_direct_search_improves_a_smape_fit(seed, l1, l2):
    X, y, w = skewed(seed)
    y[:3] = 0, -4, 1e-3

    def objective(beta):
        p = beta[0] + X @ beta[1:]
        penalty = l1 * np.abs(beta[1:]).sum() + l2 / 2 * beta[1:] @ beta[1:]
        return np.average(2 * np.abs(y - p) / (np.abs(y) + np.abs(p)), weights=w) + penalty

    fit = lossopt.fit(X, y, "smape", weights=w, l1=l1, l2=l2)
    near = {"initial_simplex": fit.beta + 1e-4 * np.eye(4, 3), "fatol": 1e-12, "xatol": 1e-9}
    assert fit.objective == pytest.approx(objective(fit.beta))
    assert (
        fit.objective < minimize(objective, fit.beta, method="Nelder-Mead", options=near).fun + 1e-6
    )


@pytest.mark.parametrize("l1", [1e-3, 0.3, 0.6])
def test_msle_is_an_elastic_net_on_the_log_target(l1):
    X, y, w = skewed(0)
    peer = ElasticNet((l1 + 0.1) / 2, l1_ratio=l1 / (l1 + 0.1), tol=1e-12).fit(X, np.log1p(y), w)
    fit = lossopt.fit(X, y, "msle", weights=w, l1=l1, l2=0.1)
    assert fit.predict(X) == pytest.approx(np.expm1(peer.predict(X)))
    assert list(fit.coef == 0) == list(peer.coef_ == 0)


@pytest.mark.parametrize("loss", ["mse", "huber", "mae"])
def test_a_lasso_shares_a_repeated_column_evenly_and_says_so(loss):
    X, y, _ = skewed(1)
    fit = lossopt.fit(np.column_stack([X, X[:, 0]]), y, loss, l1=0.01)
    assert fit.coef[0] == pytest.approx(fit.coef[2], rel=1e-10)
    assert "column 0, column 2" in fit.notes[0]
