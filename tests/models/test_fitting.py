"""`fit` and `ols` as users call them: cases with known answers, input types and bad input."""

import numpy as np
import optax
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

from lossopt import ConvergenceWarning, InputError, fit, losses, ols
from tests.solvers import references as known

X, y = known.linear_data(0, 20, 2)


@pytest.mark.parametrize(
    ("loss", "weights", "best"),
    [
        ("mse", None, 13 / 3),
        ("mae", None, 2),
        ("mape", None, 1),
        ("mspe", None, 1.269841),
        ("mse", [1, 1, 3], 6.6),
        ("mae", [1, 1, 3], 10),
    ],
)
def test_best_constant(loss, weights, best):
    assert fit(np.empty((3, 0)), [1, 2, 10], loss, weights=weights).intercept == pytest.approx(best)


@pytest.mark.parametrize(
    ("loss", "shift"), [("mse", 0.5), ("mae", 0), ("mape", -1), ("mspe", -1.5)]
)
def test_best_constant_for_a_lognormal_target(loss, shift):
    target = stats.lognorm(0.5, scale=np.e).ppf((np.arange(20_000) + 0.5) / 20_000)
    found = fit(np.empty((20_000, 0)), target, loss)
    assert found.intercept == pytest.approx(np.exp(1 + shift * 0.25), rel=1e-3)


def test_gradient_descent_on_large_values():
    x = np.arange(100, 600, 100)
    assert_allclose(fit(x, 2 * x + 1, "mse", "sgd").beta, [1, 2], rtol=1e-6)


def test_huber_on_timestamps_and_on_a_constant():
    t = np.linspace(1.7e12, 1.7e12 + 2e4, 24)
    assert fit(t, 0.002 * (t - t[0]) + 5, "huber").coef[0] == pytest.approx(0.002, rel=1e-9)
    assert_allclose(fit([10, 11, 28], [4.5] * 3, "huber").beta, [4.5, 0], atol=1e-12)


def test_ols_on_extreme_scales():
    x1, x2 = 1e7 * np.arange(1, 7), np.array([0, 1, 0, 1, 1, 0])
    found = ols(np.c_[x1, x2], 1e-7 * x1 + 5 * x2)
    assert_allclose(found.beta * [1, 1e7, 1], [0, 1, 5], atol=1e-12)
    found = ols(np.linspace(1.9e14, 2.5e14, 10), np.linspace(1, 0, 10))
    assert_allclose(found.beta, [25 / 6, -1e-13 / 6], rtol=1e-12)


def test_mae_ignores_an_outlier_and_warns_when_cut_short():
    x, target = [1, 2, 3, 4, 5], [1, 2, 3, 4, 100]
    found = fit(x, target, "mae")
    assert_allclose([*found.beta, found.objective], [0, 1, 19], atol=1e-12)
    with pytest.warns(ConvergenceWarning, match="in 1 step,"):
        assert fit(x, target, "mae", steps=1).status == "step_limit"


def test_a_scale_left_out_comes_from_the_median_fit():
    residuals = y - known.with_ones(X) @ known.pinball_by_highs(X, y, np.ones(len(y)))
    sigma = np.median(np.abs(residuals)) / stats.norm.ppf(0.75)
    assert fit(X, y, "huber").loss.delta == pytest.approx(1.345 * sigma)
    assert fit(X, y, losses.Huber(1.0)).loss.delta == 1


def test_overflow_is_not_convergence():
    with pytest.warns(ConvergenceWarning, match="diverged"):
        assert fit(X, y * 1e-200, "mspe", "exact").status == "diverged"


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.float32, np.int8, np.asfortranarray, pd.DataFrame, pl.DataFrame],
)
def test_input_types(convert):
    whole = np.round(10 * X)
    expected = np.linalg.lstsq(known.with_ones(whole), y)[0]
    assert_allclose(ols(convert(whole), pd.Series(y)).beta, expected, rtol=1e-12)


def test_predict_refuses_other_columns():
    table = pd.DataFrame(X, columns=["a", "b"])
    found = ols(table, y)
    with pytest.raises(InputError, match="columns b, a; the fit has a, b"):
        found.predict(table[["b", "a"]])
    with pytest.raises(InputError, match="1 columns; the fit has 2"):
        found.predict(X[:, 0])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": np.r_[X[:-1], [[0, np.nan]]]}, r"first at X\[19, 1\]"),
        ({"y": np.r_[np.inf, y[1:]]}, r"first at y\[0\]"),
        ({"y": y[1:]}, "X has 20 rows"),
        ({"y": np.c_[y, y]}, r"shape \(20, 2\)"),
        ({"X": [], "y": []}, "empty"),
        ({"X": [["a"]] * 20}, "real numbers"),
        ({"X": sparse.csr_array(X * np.nan)}, "NaN"),
        ({"X": X[:, :0], "intercept": False}, "nothing to fit"),
        ({"weights": -np.ones(20)}, "negative"),
        ({"weights": np.zeros(20)}, "all weights are zero"),
        ({"weights": np.full(20, np.nan)}, "weights has 20 NaN"),
        ({"y": np.arange(20), "loss": "mape"}, "1 target is zero"),
        ({"y": -np.ones(20), "loss": "poisson"}, "non-negative"),
        ({"loss": "hubr"}, "did you mean 'huber'"),
        ({"loss": lambda p, t: np.abs(p - t)}, "jax.numpy"),
        ({"loss": lambda p, t: np.abs(p - t), "solver": "adam"}, "jax.numpy"),
        ({"solver": "adm"}, "did you mean 'adam'"),
        ({"solver": "exact", "batch_size": 4}, "exact solver takes no"),
        ({"solver": "lbfgs", "batch_size": 4}, "same rows"),
        ({"solver": optax.sgd(1), "learning_rate": 1}, "its own learning rate"),
        ({"learning_rate": optax.constant_schedule(1), "schedule": "cosine"}, "leave schedule out"),
        ({"learning_rate": 0}, "above 0"),
        ({"link": "logit"}, "unknown link"),
        ({"l1": -1}, "at least 0"),
        ({"steps": True}, "whole number"),
        ({"seed": -1}, "seed must be"),
        ({"intercept": "no"}, "true or false"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        fit(**{"X": X, "y": y, **change})


def test_a_fit_needs_one_value_of_each_parameter():
    with pytest.raises(InputError, match="one value of delta"):
        fit(np.arange(5.0), [1, 3, 2, 5, 4], losses.Huber(np.ones(5)))
