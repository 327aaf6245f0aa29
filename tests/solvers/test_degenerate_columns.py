"""Columns that leave the optimum undetermined: by rounding, or by zero targets."""

import numpy as np
import polars as pl
import pytest

import lossopt


@pytest.mark.parametrize("loss", ["mse", "mae", "huber"])
def test_rank_is_judged_at_the_inputs_precision(loss):
    rng = np.random.default_rng(0)
    celsius = rng.uniform(-5, 35, 200)
    X, y = np.c_[celsius, 1.8 * celsius + 32], 2 * celsius + rng.normal(size=200)
    single, double = (lossopt.fit(X.astype(kind), y, loss) for kind in ("float32", "float64"))
    assert single.beta == pytest.approx(double.beta, rel=1e-4)
    assert "collinear" in single.notes[0]
    table = pl.DataFrame(X.astype("float32")).with_columns(y=y)
    model = lossopt.compare(table, "y", losses=[loss], solver="exact").models[loss]
    assert np.abs(model.coef).max() < 2


def test_float32_columns_that_really_differ_keep_their_coefficients():
    rng = np.random.default_rng(0)
    X = (rng.uniform(1, 2, (200, 1)) + 2e-5 * rng.normal(size=(200, 2))).astype("float32")
    assert lossopt.ols(X, X.astype(float) @ [3, -1]).coef == pytest.approx([3, -1])


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_column_with_no_finite_optimum_is_named(loss):
    X = pl.DataFrame({"age": [3, 1, 4, 1, 5, 9, 2], "closed": [0, 0, 0, 0, 1, 1, 1]})
    [note] = lossopt.fit(X, [2, 3, 1, 4, 0, 0, 0], loss).notes
    assert "no finite optimum in closed:" in note
    assert not lossopt.fit(X, [2, 3, 0, 4, 0, 1, 0], loss).notes
    assert not lossopt.fit(X, [2, 3, 1, 4, 0, 0, 0], loss, l2=0.1).notes


@pytest.mark.parametrize("digits", [15, 17])
@pytest.mark.parametrize("zeros", [0, 240])
def test_a_scale_is_not_set_from_a_float32_targets_rounding(digits, zeros):
    X = np.random.default_rng(0).uniform(5, 9, (300, 2))
    X[:zeros] = 0
    y = X @ [1.0, 0.3]
    saved = np.array([float(f"{value:.{digits}g}") for value in y.astype("float32").tolist()])
    exact, rounded = (lossopt.fit(X, each, "huber") for each in (y, saved))
    assert rounded.loss.delta == pytest.approx(exact.loss.delta, rel=1e-4)


def test_small_real_noise_on_a_float32_target_still_sets_the_scale():
    rng = np.random.default_rng(0)
    X = rng.uniform(5, 9, (2000, 2))
    y = (X @ [1.0, 0.3] + 1e-4 * rng.normal(size=2000)).astype("float32")
    assert lossopt.fit(X, y, "huber").loss.delta == pytest.approx(1.345e-4, rel=0.1)
