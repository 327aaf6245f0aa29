"""Losses as objectives of LightGBM and XGBoost."""

import pickle

import jax.numpy as jnp
import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xgboost

import lossopt
from lossopt import InputError
from lossopt.boosting import objective
from lossopt.losses import MAE, MAPE, MSE, Quantile, Tukey
from lossopt.losses.registry import BUILT_IN

RNG = np.random.default_rng(0)
X = RNG.integers(4, size=(800, 1)).astype(float)
LEVELS = np.arange(4.0)[:, None]
CENTRES = np.array([10.0, 40, 20, 80])
Y = CENTRES[X[:, 0].astype(int)] * RNG.lognormal(0, 0.1, len(X))
W = np.where(CENTRES[X[:, 0].astype(int)] < Y, 9.0, 1.0)
LIGHTGBM = {"verbose": -1, "num_threads": 1, "learning_rate": 0.3, "force_col_wise": True}
XGBOOST = {"base_score": 0, "nthread": 1}


def by_lightgbm(given, y=Y, weight=None, rounds=60):
    rows = lightgbm.Dataset(X, y, weight=weight)
    booster = lightgbm.train(LIGHTGBM | {"objective": given}, rows, rounds)
    return given.predictions(booster.predict(LEVELS, num_threads=1))


def by_xgboost(given, y=Y, weight=None, rounds=60):
    rows = xgboost.DMatrix(X, y, weight=weight, nthread=1)
    booster = xgboost.train(XGBOOST, rows, rounds, obj=given)
    return given.predictions(booster.inplace_predict(LEVELS))


def of_levels(statistic, *columns):
    return [statistic(*(each[X[:, 0] == level] for each in columns)) for level in range(4)]


def weighted_means(y=Y, w=W):
    return of_levels(lambda y, w: np.average(y, weights=w), y, w)


both = pytest.mark.parametrize("boost", [by_lightgbm, by_xgboost])


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_loss_learns_in_any_units(name):
    for boost, scale in ((by_lightgbm, 1e-6), (by_xgboost, 1e9), (by_xgboost, 1e-6)):
        found = boost(objective(name, Y * scale), Y * scale, rounds=30)
        assert found / scale == pytest.approx(CENTRES, rel=0.07)


def pinball(predictions, targets):
    return jnp.maximum(0.9 * (targets - predictions), 0.1 * (predictions - targets))


@both
@pytest.mark.parametrize("loss", [Quantile(0.9), pinball, 2 * Quantile(0.9) + 0 * MSE()])
def test_a_quantile_is_found_however_it_is_written(boost, loss):
    expected = of_levels(lambda y: np.quantile(y, 0.9), Y)
    assert boost(objective(loss, Y), rounds=100) == pytest.approx(expected, rel=0.015)


@both
def test_weights_count_once_wherever_they_are_given(boost):
    for ours, theirs in ((W, None), (None, W), (W, 3 * W)):
        found = boost(objective("mse", Y, ours), weight=theirs)
        assert found == pytest.approx(weighted_means(), rel=1e-4)
    with pytest.raises(InputError, match="different weights"):
        boost(objective("mse", Y, W), weight=1 / W)


@both
def test_targets_keep_the_digits_that_labels_lose(boost):
    found = boost(objective("mse", Y + 1e12), Y + 1e12)
    assert found - 1e12 == pytest.approx(of_levels(np.mean, Y), rel=1e-3)


def test_exposure_gives_rates():
    exposure = RNG.uniform(1, 9, len(X))
    counts = RNG.poisson(exposure * Y / 40)
    given = objective("poisson", counts, exposure=exposure)
    expected = of_levels(lambda y, e: y.sum() / e.sum(), counts, exposure)
    assert by_lightgbm(given, counts) == pytest.approx(expected, rel=1e-4)
    assert given.predictions([0, 0], [1, 3]) == pytest.approx(given.predictions([0]) * [1, 3])


@pytest.mark.parametrize("loss", [MAE(), Tukey(), Tukey(5.0), "cauchy"])
def test_wild_targets_are_ignored_but_a_far_region_is_not(loss):
    y = Y + 1000 * (X[:, 0] == 3) + 1e6 * (np.arange(len(Y)) % 20 == 0)
    found = by_lightgbm(objective(loss, y), y, rounds=100)
    assert found == pytest.approx(np.add(CENTRES, [0, 0, 0, 1000]), rel=0.04)


def test_mape_fits_exact_targets_exactly():
    y = CENTRES[X[:, 0].astype(int)]
    assert by_lightgbm(objective("mape", y), y) == pytest.approx(CENTRES, rel=1e-10)


def test_a_wild_target_does_not_throw_its_leaf():
    rng = np.random.default_rng(0)
    rows, fresh = rng.uniform(-1, 1, (2, 2000, 4))
    y = 10 * rows[:, 0] + rng.normal(size=2000) + 1000 * (rng.random(2000) < 0.1)
    given = objective("huber", y)
    booster = lightgbm.train(LIGHTGBM | {"objective": given}, lightgbm.Dataset(rows, y), 40)
    found = given.predictions(booster.predict(fresh, num_threads=1))
    assert np.abs(found - 10 * fresh[:, 0]).mean() < 1.5


def test_zeros_under_mape_are_refused_or_left_out():
    y = np.where(np.arange(len(Y)) % 3, Y, 0)
    with pytest.raises(InputError, match="divides by the target"):
        objective("mape", y)
    for given in (objective(MAPE(drop_zeros=True), y), objective("mape", y, y > 0)):
        assert by_lightgbm(given, y) == pytest.approx(CENTRES, rel=0.04)


def test_the_scikit_learn_wrappers():
    given = objective("mse", pd.Series(Y))
    shared = {"objective": given, "learning_rate": 0.3, "n_estimators": 60, "n_jobs": 1}
    theirs = lightgbm.LGBMRegressor(verbose=-1, **shared)
    ours = xgboost.XGBRegressor(base_score=0, eval_metric=given.sklearn_metric, **shared)
    ours.fit(X, Y, sample_weight=W, eval_set=[(X[:99], Y[:99])], verbose=False)
    for model in (theirs.fit(X, Y, sample_weight=W), ours):
        found = pickle.loads(pickle.dumps(given)).predictions(model.predict(LEVELS))
        assert found == pytest.approx(weighted_means(), rel=1e-4)
    errors = given.predictions(ours.predict(X[:99])) - Y[:99]
    reported = ours.evals_result()["validation_0"]["sklearn_metric"][-1]
    assert reported == pytest.approx(np.mean(errors**2), rel=1e-4)


def test_cross_validation_reports_the_loss_in_the_targets_units():
    given = objective("mae", pl.Series(Y))
    least = np.mean(np.abs(Y - CENTRES[X[:, 0].astype(int)]))
    settings = LIGHTGBM | {"objective": given}
    curves = lightgbm.cv(
        settings, lightgbm.Dataset(X, Y), 30, nfold=2, stratified=False, feval=given.lightgbm_metric
    )
    assert curves["valid mae-mean"][-1] == pytest.approx(least, rel=0.03)
    rows = xgboost.DMatrix(X, Y, nthread=1)
    curves = xgboost.cv(XGBOOST, rows, 30, nfold=2, obj=given, custom_metric=given.xgboost_metric)
    assert curves["test-mae-mean"].iloc[-1] == pytest.approx(least, rel=0.03)


@both
def test_rows_that_cannot_be_matched_are_refused(boost):
    for given, y in ((objective("mae", Y[:-1]), Y), (objective("mae", Y), np.log(Y))):
        with pytest.raises(InputError, match="labels are not the objective's"):
            boost(given, y)
    for given in (objective("mae", Y, W), objective("mae", Y, exposure=W)):
        with pytest.raises(InputError, match="weights or exposure are not known"):
            boost(given, Y[::-1].copy())


def test_xgboost_must_start_from_zero():
    with pytest.raises(InputError, match="base_score=0"):
        xgboost.train({"nthread": 1}, xgboost.DMatrix(X, Y, nthread=1), 2, obj=objective("mae", Y))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("mae", []), "one value for each row"),
        (("mae", [1, np.nan]), "NaN"),
        (("mae", [1, 2], [1]), "weights has shape"),
        (("mae", [1, 2], None, "logit"), "unknown link"),
        (("mae", [-1, -2], None, "log"), "no target is positive"),
        (("poisson", [0, 0]), "no target is positive"),
        ((lambda p, y: np.abs(np.asarray(p - y)), [1, 2]), "jax.numpy"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(InputError, match=message):
        lossopt.boosting.objective(*arguments)
