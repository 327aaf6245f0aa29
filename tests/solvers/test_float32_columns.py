"""Float32's rounding is noise, but what is computed from float32 values is not."""

import numpy as np
import polars as pl
import pytest

import lossopt


def single(values):
    return values.astype("float32").astype(float)


@pytest.mark.parametrize("width", [0.01, 0.07])
def test_the_square_of_a_narrow_float32_column_is_information(width):
    u = single(47.6 + width * np.random.default_rng(0).random(300))
    X, y = np.c_[u, u * u], 20 * ((u - 47.6) / width - 0.5) ** 2
    assert np.mean((lossopt.ols(X, y).predict(X) - y) ** 2) < 1e-4


@pytest.mark.parametrize(
    ("north", "east", "width"), [(47.6, -122.3, 0.1), (47.6, -122.3, 0.01), (5.2e6, 5.5e5, 900)]
)
def test_an_interaction_of_float32_coordinates_is_information(north, east, width):
    rng = np.random.default_rng(0)
    a, b = rng.random((2, 300))
    y = 50 + 20 * (a - 0.5) * (b - 0.5) + 0.1 * rng.normal(size=300)
    table = pl.DataFrame({"n": single(north + a * width), "e": single(east + b * width), "y": y})
    found = lossopt.compare(table, "y", losses=["mse"], solver="exact", interactions=True)
    assert np.std(found.models["mse"].predict(table) - y) < 0.11


@pytest.mark.parametrize("centre", [20, 30_000])
@pytest.mark.parametrize("loss", ["mse", "mae"])
@pytest.mark.parametrize("settings", [{}, {"intercept": False}, {"l1": 0.01}, {"l2": 0.01}])
def test_the_objective_is_that_of_the_rows_as_given(centre, loss, settings):
    rng = np.random.default_rng(0)
    c = rng.normal(centre, 2, 120)
    X, y = single(np.c_[c, 1.8 * c + 32, c / 7]), c + rng.normal(size=120)
    found = lossopt.fit(X, y, loss, "exact", **settings)
    errors, coef = np.abs(found.predict(X) - y), found.coef
    penalty = settings.get("l1", 0) * np.abs(coef).sum() + settings.get("l2", 0) * coef @ coef / 2
    expected = np.mean(errors**2 if loss == "mse" else errors) + penalty
    assert found.objective == pytest.approx(expected, rel=1e-9)
    assert found.status == "converged"
    assert np.abs(coef).max() < 2 or settings == {"intercept": False}


@pytest.mark.parametrize("gappy", [["c", "f"], ["c"]])
def test_a_gap_does_not_hide_that_float32_columns_are_collinear(gappy):
    rng = np.random.default_rng(0)
    c = rng.normal(20, 5, 30)
    columns = {"c": single(c), "f": single(1.8 * c + 32), "y": c + rng.normal(size=30)}
    for name in gappy:
        columns[name][3] = np.nan
    model = lossopt.compare(columns, "y", losses=["mse"], solver="exact").models["mse"]
    assert np.abs(model.coef).max() < 20


@pytest.mark.parametrize("unit", [1.8, 1e-6])
def test_many_ill_scaled_relations_leave_the_objective_true(unit):
    rng = np.random.default_rng(0)
    c, z, noise = rng.normal([[1000], [0], [0]], 0.5, (3, 40))
    X = np.c_[single(np.c_[c, unit * (c + 32), 2 * c, z + c, single(c) ** 2]), z, np.ones(40)]
    found = lossopt.ols(X, c + noise)
    assert found.objective == pytest.approx(np.mean((found.predict(X) - c - noise) ** 2), rel=1e-5)
