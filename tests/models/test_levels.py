"""Categories whose levels are many, rare, new or all zero."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array

import lossopt


def study(table, loss, **settings):
    return lossopt.compare(table, "y", losses=[loss], solver="exact", split="holdout", **settings)


def test_one_odd_level_does_not_speak_for_all_new_ones():
    rng = np.random.default_rng(0)
    products = [f"p{at % 150}" for at in range(900)]
    table = pd.DataFrame({"product": [*products, "odd"], "y": [*rng.normal(20, 1, 900), 500]})
    with pytest.warns(lossopt.UnfamiliarDataWarning):
        [new] = study(table, "mse").models["mse"].predict(pd.DataFrame({"product": ["new"]}))
    assert new == pytest.approx(table["y"].mean())


def test_without_an_intercept_every_level_has_a_term():
    X, y = pd.DataFrame({"g": list("aaabbc")}), [10, 10, 10, 20, 20, 30]
    fit = lossopt.ols(X, y, intercept=False)
    assert dict(zip(fit.terms, fit.coef, strict=True)) == pytest.approx(
        {"g=a": 10, "g=b": 20, "g=c": 30}
    )


@pytest.mark.parametrize("intercept", [True, False])
def test_a_new_level_gets_the_mean_count_though_some_levels_have_only_zeros(intercept):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"g": pd.Categorical(rng.integers(40, size=240))}), rng.poisson(0.2, 240)
    fit = lossopt.fit(X, y, "poisson", intercept=intercept)
    assert fit.predict(pd.DataFrame({"g": [99]})) == pytest.approx(y.mean(), 1e-4)


def test_a_level_may_come_back_as_text():
    fit = lossopt.ols(pd.DataFrame({"g": pd.Categorical([0, 0, 3])}), [1, 1, 7])
    assert fit.predict(pd.DataFrame({"g": ["3", "0"]})) == pytest.approx([7, 1])


def test_a_sparse_fit_keeps_a_nearly_collinear_column():
    rng = np.random.default_rng(0)
    x, z = rng.normal(size=(2, 1500))
    X = np.column_stack([np.eye(250)[rng.integers(250, size=1500), 1:], x, x + 3e-8 * z])
    assert lossopt.ols(csr_array(X), z + rng.normal(0, 0.1, 1500)).objective < 0.01


def test_a_tuned_lasso_may_choose_no_penalty():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 500))
    table = pd.DataFrame({"x": x, "z": z, "y": 1e4 * x + z + noise / 100})
    results = study(table, {"name": "mse", "l1": "auto"})
    assert results.score("mse") < 1.05 * results.score("ols")
