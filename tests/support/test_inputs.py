"""Arrays, frames and series give the same numbers at every door."""

import datetime
from decimal import Decimal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import metrics

import lossopt
from lossopt import InputError, losses
from lossopt.sklearn import LossRegressor

x, y = np.array([1.0, 2, 4, 7]), np.array([3.0, 4, 9, 13])
MODEL, ESTIMATOR = lossopt.ols(x, y), LossRegressor().fit(x[:, None], y)
DOORS = {
    "X": lambda values, w=None: lossopt.ols(values, y, w).coef[0],
    "y": lambda values, w=None: lossopt.ols(x, values, w).coef[0],
    "predict": lambda values, w=None: MODEL.predict(values)[0],
    "evaluate": lambda values, w=None: lossopt.evaluate(predictions=values, targets=y, weights=w),
    "loss": lambda values, w=None: losses.Poisson()(y, values, w),
    "estimator": lambda values, w=None: LossRegressor().fit(x[:, None], values, w).coef_[0],
}
GAPPY = [1, 2, None, 7]
DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 4, 7)]


@pytest.mark.parametrize(
    "values",
    [
        GAPPY,
        [1, Decimal(2), pd.NA, 7],
        np.ma.array([1, 2, -99, 7], mask=[0, 0, 1, 0]),
        np.ma.array([1, 2, "?", 7], object, mask=[0, 0, 1, 0]),
        jnp.array([1, 2, np.nan, 7], jnp.bfloat16),
        pd.Series([1, 2, pd.NA, 7]),
        pd.Series(GAPPY, dtype="Int64"),
        pd.Series(GAPPY, dtype="int64[pyarrow]"),
        pd.array(GAPPY, dtype="Float32"),
        pl.Series(GAPPY),
        pl.Series(GAPPY).cast(pl.Decimal(5, 1)),
        pa.array(GAPPY),
        pa.chunked_array([GAPPY[:2], GAPPY[2:]]),
    ],
)
def test_a_missing_value_counts_for_nothing_at_weight_0_and_is_never_a_number(values):
    for name, door in DOORS.items():
        assert door(values, [1, 1, 0, 1]) == pytest.approx(door(x, [1, 1, 0, 1]), rel=1e-6), name
    assert np.isnan([DOORS["loss"](values), MODEL.predict(values)[2]]).all()
    for name in ("X", "y", "evaluate", "estimator"):
        with pytest.raises(InputError, match="NaN"):
            DOORS[name](values)


@pytest.mark.parametrize(
    "values",
    [
        ["1", "2", "4", "7"],
        np.array(DAYS, "datetime64[D]"),
        np.ma.array(np.array(DAYS, "datetime64[D]")),
        pd.Categorical([1, 2, 4, 7]),
        pd.Series([1, 2, 4, 7], dtype="category"),
        pd.Series(["1", "2", "4", "7"]),
        pd.Series(pd.to_datetime(DAYS, utc=True)),
        pd.Series(pd.to_timedelta([1, 2, 4, 7], "D")),
        pl.Series(DAYS),
        pl.Series(["1", "2", "4", "7"], dtype=pl.Categorical),
        pa.array(DAYS),
        pa.array([1, 2, 4, 7]).dictionary_encode(),
    ],
)
def test_what_is_not_numbers_is_refused(values):
    for door in DOORS.values():
        with pytest.raises(InputError, match="real numbers"):
            door(values)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"size": x, "odd": pd.to_datetime(DAYS)}),
        pl.DataFrame({"size": x, "odd": DAYS}),
        pa.table({"size": x, "odd": DAYS}),
    ],
)
def test_a_refused_column_is_named(table):
    for door in (DOORS["X"], MODEL.predict, ESTIMATOR.predict, lambda X: LossRegressor().fit(X, y)):
        with pytest.raises(InputError, match="column 'odd' of X"):
            door(table)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_model_predicts_from_any_kind_of_table(frame):
    fit = lossopt.ols(pa.table({"a": x, "b": x > 3}), frame({"y": 2 * x + 5 * (x > 3)}))
    assert fit.features == ("a", "b")
    assert fit.predict(frame({"a": [10, 0], "b": [False, True]})) == pytest.approx([20, 5])
    with pytest.raises(InputError, match="in that order"):
        fit.predict(frame({"b": [True], "a": [1]}))


def test_the_estimator_heeds_a_mask_on_its_features():
    masked = np.ma.array([[1], [2], [-99], [7]], mask=[0, 0, 1, 0])
    found = LossRegressor().fit(masked, y, [1, 1, 0, 1]).coef_[0]
    assert found == pytest.approx(np.polyfit(x[[0, 1, 3]], y[[0, 1, 3]], 1)[0])
    for rows in (masked, list(masked)):
        with pytest.raises(ValueError, match="NaN"):
            ESTIMATOR.predict(rows)


def test_the_same_labels_in_another_order_are_refused():
    features, backwards = pd.DataFrame({"x": x}), pd.Series(y)[::-1]
    for call in (
        lambda: lossopt.ols(features, backwards),
        lambda: lossopt.ols(x, pd.Series(y), backwards),
        lambda: lossopt.evaluate(predictions=features["x"], targets=backwards),
        lambda: losses.MSE()(features["x"], backwards),
        lambda: losses.MSE().per_row(features["x"], backwards),
    ):
        with pytest.raises(InputError, match="another order"):
            call()
    by_position = np.polyfit(x, y[::-1], 1)[0]
    assert LossRegressor().fit(features, backwards).coef_[0] == pytest.approx(by_position)
    relabelled = backwards.set_axis(list("abcd"))
    assert lossopt.ols(features, relabelled).coef[0] == pytest.approx(by_position)


def test_the_same_columns_in_another_order_are_refused():
    table = pl.DataFrame({"a": x, "b": y})
    for door in (losses.MSE(), lambda p, t: lossopt.evaluate(predictions=p, targets=t)):
        with pytest.raises(InputError, match="same order"):
            door(table, table["b", "a"])


@pytest.mark.parametrize("weights", [None, x, x[:, None], np.c_[x, x]])
def test_each_column_is_scored_and_the_scores_averaged(weights):
    targets, predictions = np.c_[x, 100 + y], np.c_[x[::-1], 104 + x]
    found = lossopt.evaluate(predictions=predictions, targets=targets, weights=weights)
    peers = metrics.mean_absolute_error, metrics.root_mean_squared_error, metrics.r2_score
    w = None if weights is None else x
    expected = [peer(targets, predictions, sample_weight=w) for peer in peers]
    assert list(found.values()) == pytest.approx(expected)


def test_one_column_of_targets_is_scored_like_a_vector():
    found = lossopt.evaluate(predictions=x, targets=y[:, None], metrics="r2")
    assert found["r2"] == pytest.approx(metrics.r2_score(y, x))


def test_traced_values_gain_no_operation():
    found = jax.make_jaxpr(losses.MSE())(x, y)
    assert str(found) == str(jax.make_jaxpr(lambda p, t: jnp.mean((t - p) ** 2))(x, y))
