"""Changes to the data that must change the answer only as the mathematics says."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from lossopt import fit, losses, ols
from tests.solvers import references as known

X, y = known.positive_data(0)
each_loss = pytest.mark.parametrize(
    "loss",
    ["mse", "mspe", "mae", "mape", losses.Quantile(0.83), "huber", "poisson", "cauchy"],
    ids=str,
)


@each_loss
def test_units_offsets_and_order_do_not_matter(loss):
    expected, order = fit(X, y, loss).predict(X), np.random.default_rng(0).permutation(len(y))
    moved = X * [1e-9, 1, 1e4, 1e9] + [0, 1e6, -3e4, 0]
    assert_allclose(fit(moved, y, loss).predict(moved), expected, atol=1e-6)
    assert_allclose(fit(X[order], y[order], loss).predict(X), expected, atol=1e-7)
    for unit in 1e-9, 1e12:
        assert_allclose(fit(X, y * unit, loss).predict(X) / unit, expected, atol=1e-7)


@each_loss
def test_weights_are_repeated_rows_and_zero_masks_anything(loss):
    counts = np.random.default_rng(1).integers(0, 4, len(y))
    repeated = fit(X.repeat(counts, axis=0), y.repeat(counts), loss)
    weighted = fit(X, np.where(counts, y, np.nan), loss, weights=counts * 1e-7)
    assert_allclose(weighted.beta, repeated.beta, atol=1e-7)
    assert weighted.objective == pytest.approx(repeated.objective)


@pytest.mark.parametrize("loss", ["mse", "mae", "huber", "poisson"])
def test_collinear_columns_get_the_least_norm_and_a_note(loss):
    table = pd.DataFrame(X, columns=list("abcd")).assign(twice_a=2 * X[:, 0], five=5.0)
    alone, found = fit(X, y, loss).coef, fit(table, y, loss)
    assert_allclose(found.coef, [alone[0] / 5, *alone[1:], 2 * alone[0] / 5, 0], atol=1e-7)
    assert "of a, twice_a, five:" in found.notes[0]


@pytest.mark.parametrize("rows", [2000, 16_000, 50_000])
def test_a_constant_column_and_full_dummies_are_seen_on_many_rows(rows):
    features, target = known.linear_data(2, rows)
    design = np.c_[features, np.full(rows, 5.0), np.eye(3)[np.arange(rows) % 3]]
    found = ols(design, target)
    centred = design - design.mean(axis=0)
    assert_allclose(found.coef, np.linalg.lstsq(centred, target, rcond=1e-9)[0], atol=1e-9)
    assert "of column 4, column 5, column 6, column 7:" in found.notes[0]


@pytest.mark.parametrize("loss", ["mse", "mae", "huber"])
def test_more_columns_than_rows(loss):
    wide, target = known.linear_data(3, 10, 25)
    shortest = np.linalg.pinv(wide - wide.mean(axis=0), rcond=1e-10) @ target
    assert_allclose(fit(wide, target, loss).coef, shortest, atol=1e-7)


def test_weighted_standard_errors():
    design, weights = known.with_ones(X), known.some_weights(0)
    inverse = np.linalg.inv(design.T * weights @ design)
    residuals = y - design @ inverse @ (weights * y @ design)
    expected = np.sqrt(inverse.diagonal() * (weights @ residuals**2) / (len(y) - 5))
    assert_allclose(ols(X, y, weights).standard_errors, expected, rtol=1e-10)


@pytest.mark.parametrize("seed", range(3))
def test_an_automatic_scale_does_not_depend_on_where_the_tied_targets_lie(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(500, 2))
    y = random.lognormal(size=500) * (random.random(500) < 0.3)
    at_zero, shifted = fit(X, y, "huber"), fit(X, y + 1, "huber")
    assert at_zero.loss.delta == pytest.approx(shifted.loss.delta)
    assert at_zero.beta == pytest.approx(shifted.beta - [1, 0, 0])
    assert fit(X, 0 * y, "smape").objective == 0
