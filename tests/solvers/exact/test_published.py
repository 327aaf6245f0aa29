"""Certified, published and independently computed results on public tables."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from lossopt import evaluate, fit, losses, ols

NIST = ["Filip", "Longley", "NoInt1", "NoInt2", "Norris", "Pontius"]
NIST += [f"Wampler{number}" for number in range(1, 6)]

# The target, the columns left out, the least RMSE, MAE, MAPE and MSPE, and the MAPE of OLS.
OPTIMA = {
    "real/housing.csv": (
        "median_house_value",
        ["total_bedrooms"],
        (68949.8352, 48821.2738, 0.242258341, 0.10680647, 0.288875),
    ),
    "real/hour.csv": (
        "cnt",
        ["instant", "dteday", "casual", "registered"],
        (141.796667, 101.018029, 0.81251028, 0.780164561, 3.34791),
    ),
    "real/winequality-red.csv": (
        "quality",
        [],
        (0.645575067, 0.493748733, 0.0893481145, 0.0151329187, 0.0916849),
    ),
    "classic/engel.csv": (
        "foodexp",
        [],
        (113.62133, 74.7231176, 0.114604248, 0.0206526986, 0.125396),
    ),
    "classic/cars.csv": (
        "dist",
        ["rownames"],
        (15.068856, 11.276, 0.303233553, 0.157413496, 0.383688),
    ),
}


@pytest.fixture
def classic(reference_data):
    return lambda name: pd.read_csv(reference_data / "classic" / f"{name}.csv")


def nist_problem(path):
    """X, y, whether there is an intercept, and the certified estimates and standard errors."""
    certified = np.array(re.findall(r"^ +B(\d+) +(\S+) +(\S+)", path.read_text(), re.M), float)
    data = np.loadtxt(path, skiprows=60)
    X = data[:, 1:] if data.shape[1] > 2 else data[:, 1:] ** np.arange(1, certified[-1, 0] + 1)
    return X, data[:, 0], bool(certified[0, 0] == 0), certified[:, 1], certified[:, 2]


@pytest.mark.parametrize("name", NIST)
def test_nist_coefficients_and_standard_errors(reference_data, name):
    X, y, intercept, estimates, errors = nist_problem(reference_data / "nist" / f"{name}.dat")
    found = ols(X, y, intercept=intercept)
    hardest = name == "Filip"
    assert_allclose(found.beta[-len(errors) :], estimates, rtol=1e-7 if hardest else 1e-13)
    assert_allclose(
        found.standard_errors[-len(errors) :],
        errors,
        rtol=1e-7 if hardest else 1e-11,
        atol=0 if errors.any() else 1e-13,
    )


@pytest.mark.parametrize(("solver", "allowed"), [("exact", 5e-8), ("adam", 1e-6)])
@pytest.mark.parametrize("file", OPTIMA)
def test_training_optima(reference_data, file, solver, allowed):
    target, unused, (rmse, mae, mape, mspe, mape_of_ols) = OPTIMA[file]
    table = pd.read_csv(reference_data / file, sep=";" if "wine" in file else ",")
    X, y = pd.get_dummies(table.drop(columns=[target, *unused]), dtype=float), table[target]
    for loss, least in {"mse": rmse**2, "mae": mae, "mape": mape, "mspe": mspe}.items():
        found = fit(X, y, loss, solver)
        reached = evaluate(predictions=found.predict(X), targets=y, metrics=loss)[loss]
        assert reached == pytest.approx(least, rel=allowed)
        assert found.objective == pytest.approx(reached, rel=1e-10)
        assert found.gap <= allowed
    scores = evaluate(predictions=ols(X, y).predict(X), targets=y, metrics="mape")
    assert scores["mape"] == pytest.approx(mape_of_ols, rel=5e-6)


@pytest.mark.parametrize("unit", [1, 1e-9])
def test_engel_median(classic, unit):
    engel = classic("engel")
    found = fit(engel.income, engel.foodexp * unit, "mae")
    assert_allclose(found.beta / unit, [81.4822474, 0.5601806], rtol=1e-7)


def test_engel_quantiles(classic):
    engel, levels = classic("engel"), [0.05, 0.25, 0.5, 0.75, 0.95]
    slopes = [fit(engel.income, engel.foodexp, losses.Quantile(at)).coef[0] for at in levels]
    assert_allclose(slopes, [0.343, 0.474, 0.560, 0.644, 0.709], atol=5e-4)


def test_stackloss(classic):
    X = classic("stackloss")
    y = X.pop("STACKLOSS")
    median, huber = fit(X, y, "mae"), fit(X, y, losses.Huber(1.345 * 2.44071379))
    assert_allclose(median.beta, [-39.68985507, 0.83188406, 0.57391304, -0.06086957], atol=5e-9)
    assert_allclose(huber.beta, [-41.0265, 0.8294, 0.9261, -0.1278], atol=5e-5)


def test_anscombe_and_galton(classic):
    sets, galton = classic("anscombe"), classic("Galton")
    for number in "1234":
        x, y = sets["x" + number], sets["y" + number]
        line = ols(x, y)
        assert (round(line.intercept, 2), round(line.coef[0], 3)) == (3.0, 0.5)
        r = evaluate(predictions=line.predict(x), targets=y, metrics="pearson_r")["pearson_r"]
        assert round(r, 3) in (0.816, 0.817)
    assert_allclose(fit(sets.x3, sets.y3, "mae").beta, [4.01, 0.345])
    assert fit(sets.x4, sets.y4, "mae").objective == pytest.approx(0.902727, abs=5e-7)
    assert_allclose(ols(galton.parent, galton.child).beta, [23.94153, 0.646291], rtol=1e-6)


def test_correlation_cannot_rank_the_lines_through_cars(classic):
    cars, r2 = classic("cars"), []
    for loss, beta in {
        "mse": (-17.579095, 3.932409),
        "mae": (-11.6, 3.4),
        "mape": (-9.5, 2.875),
        "mspe": (-9.224427, 2.638838),
    }.items():
        found = fit(cars.speed, cars.dist, loss)
        assert_allclose(found.beta, beta, atol=5e-7)
        predictions = found.predict(cars.speed)
        scores = evaluate(predictions=predictions, targets=cars.dist, metrics=["pearson_r", "r2"])
        assert scores["pearson_r"] == pytest.approx(0.806895, abs=5e-7)
        r2.append(scores["r2"])
    assert_allclose([max(r2), min(r2)], [0.651, 0.375], atol=5e-4)
