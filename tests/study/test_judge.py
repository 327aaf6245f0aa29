"""Predictions made elsewhere, judged as a study judges its own."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics as reference

import lossopt
from lossopt import InputError


def wages(rows, seed=0):
    rng = np.random.default_rng(seed)
    level = np.exp(rng.normal(size=rows))
    return level * rng.lognormal(0, 0.6, rows), {"mean": 1.2 * level, "low": 0.7 * level}


def interval(results, candidate, to, metric):
    found = results.comparisons.filter(candidate=candidate, reference=to, metric=metric)
    return found.select("difference", "low", "high").row(0)


def test_scores_and_intervals_are_those_of_independent_tools():
    y, given = wages(800)
    results = lossopt.judge(targets=y, predictions=given, metric="mape")
    assert results.best == "low" and results.summary["tied"] == []
    assert "low has the best mape" in results.verdict and "OLS" not in results.verdict
    for name, values in given.items():
        assert results.score(name) == pytest.approx(
            reference.mean_absolute_percentage_error(y, values)
        )
        assert results.score(name, "r2") == pytest.approx(reference.r2_score(y, values))
    paired = stats.ttest_rel(*(np.abs(given[name] / y - 1) for name in ("low", "mean")))
    _, low, high = interval(results, "low", "mean", "mape")
    ends = paired.confidence_interval()
    assert (low, high) == pytest.approx(ends, abs=0.05 * (ends.high - ends.low))


@pytest.mark.parametrize("rows", [300, 2500, 6000])
def test_a_holdout_studys_own_predictions_give_its_scores_and_intervals(rows):
    y, given = wages(rows)
    weights = np.random.default_rng(1).integers(0, 4, rows)
    table = pl.DataFrame({"x": given["low"], "w": weights, "y": y})
    shared = {"metrics": ["mape", "rmse", "median_ae", "bias"], "seed": 3}
    study = lossopt.compare(
        table, "y", weight="w", split="holdout", losses=["mae", "mape"], solver="exact", **shared
    )
    held = study.held_out
    judged = lossopt.judge(
        targets=held["y"],
        predictions=held.select("ols", "mae", "mape"),
        weights=held["w"],
        **shared,
    )
    assert judged.best == study.best
    for metric in shared["metrics"]:
        assert judged.score("mae", metric) == pytest.approx(study.score("mae", metric), rel=1e-9)
        for pair in (("mape", "ols"), ("mae", "ols"), ("ols", study.best)):
            assert interval(judged, *pair, metric) == pytest.approx(interval(study, *pair, metric))


@pytest.mark.parametrize("key", ["groups", "time"])
def test_rows_that_err_together_widen_the_interval(key):
    rng, runs = np.random.default_rng(0), np.arange(600) // 40
    y = rng.normal(size=15)[runs] + rng.normal(0, 0.1, 600)
    given = {"up": np.full(600, 0.5), "down": np.full(600, -0.5)}
    labels = {"groups": [f"shop {run}" for run in runs], "time": pd.date_range("2024", periods=600)}
    results = lossopt.judge(targets=y, predictions=given, metric="mae", **{key: labels[key]})
    by_run = (np.abs(y + 0.5) - np.abs(y - 0.5)).reshape(15, 40).mean(axis=1)
    ends = stats.ttest_1samp(by_run, 0).confidence_interval()
    _, low, high = interval(results, "down", "up", "mae")
    assert high - low == pytest.approx(ends.high - ends.low, rel=0.2)


def test_a_lone_column_is_measured_against_the_best_constant():
    y, given = wages(400)
    good = lossopt.judge(targets=y, predictions=given["low"], metric="mae")
    assert good.score("constant") == pytest.approx(np.abs(y - np.median(y)).mean())
    assert "no rival" in good.verdict and "It beats the best constant" in good.verdict
    bad = lossopt.judge(targets=y, predictions={"constant": y[::-1]}, metric="mae")
    assert bad.best == "constant" and "worse than the best constant" in bad.verdict
    assert bad.score("best_constant") == good.score("constant")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predictions": {"a": [1.0, 2.0]}}, r"predictions\['a'\] has shape \(2,\).*4 rows"),
        ({"predictions": {"a": [1, np.nan, 2, 3]}}, r"NaN .* predictions\['a'\]\[1\]"),
        ({"predictions": {}}, "from 1 to"),
        ({"targets": [1, 2, np.inf, 3]}, r"targets\[2\]"),
        ({"targets": [1, 0, 2, 3], "metric": "mape"}, "zero"),
        ({"groups": [1, 2]}, "groups needs one value for each"),
        ({"groups": [1, 1, 1, 1]}, "too few groups"),
        ({"groups": [1, 1, 2, 2], "time": [1, 2, 3, 4]}, "not both"),
        ({"weights": [1, -1, 1, 1]}, "weights"),
    ],
)
def test_bad_input_is_named(change, message):
    usual = {"targets": [1, 2, 4, 3], "predictions": {"a": [1, 3, 3, 3]}}
    with pytest.raises(InputError, match=message):
        lossopt.judge(**usual | change)


def test_the_command_writes_a_folder_with_segments(command):
    y, given = wages(200)
    table = pl.DataFrame({"wage": y, **given, "town": ["north", "south"] * 100})
    table.write_csv("given.csv", separator=";", decimal_comma=True)
    flags = ["--target", "wage", "--metric", "mae", "--by", "town", "--predictions", "mean", "low"]
    status, said, _ = command("judge", "given.csv", *flags)
    assert status == 0 and "Scores of the given predictions" in said
    results = lossopt.Results.load("results/given")
    north = results.segments.filter(candidate="low", segment="north", metric="mae")
    assert north["value"].item() == pytest.approx(np.abs(y - given["low"])[::2].mean())
    assert command("report", "results/given")[0] == 0

    table.with_columns(pl.col("low").shift(1)).write_csv("given.csv")
    status, _, error = command("judge", "given.csv", *flags)
    assert status == 2 and "'low' has no prediction in 1 row" in error and "line 2" in error
    status, _, error = command("judge", "given.csv", *flags[:-1], "town")
    assert status == 2 and "column 'town': 'north' is not a number" in error


def test_labels_may_come_in_any_container():
    y, given = wages(60)
    runs = np.arange(60) // 6

    def found(**labels):
        results = lossopt.judge(targets=y, predictions=given, metrics=["mae"], **labels)
        return interval(results, "low", "mean", "mae")

    groups = [
        runs[:, None],
        pd.Categorical(runs),
        pd.MultiIndex.from_arrays([runs // 2, runs % 2]),
        [*runs[:54].tolist(), *"zzzzzz"],
    ]
    assert {found(groups=each) for each in groups} == {found(groups=runs)}
    assert found(time=np.datetime64("2020-01") + runs) == found(time=runs)


def test_predictions_are_numbers_whatever_they_look_like():
    days = 20200101 + np.arange(25)
    results = lossopt.judge(targets=np.full(25, 20200101), predictions={"date": days}, metric="mae")
    assert results.score("date") == 12


def test_rounded_predictions_do_not_make_rows_copies():
    rng = np.random.default_rng(0)
    y = rng.integers(1, 40, 1500)
    wrong = {name: rng.random(1500) < share for name, share in {"a": 0.05, "b": 0.3}.items()}
    given = {name: y + each for name, each in wrong.items()}
    results = lossopt.judge(targets=y, predictions=given, metrics=["mae"])
    ends = stats.ttest_rel(1.0 * wrong["b"], 1.0 * wrong["a"]).confidence_interval()
    assert interval(results, "b", "a", "mae")[1:] == pytest.approx(ends, abs=0.005)


def test_the_verdict_names_predictions_that_cannot_be_ranked_or_are_too_good():
    y, given = wages(50)
    flat = {"flat": np.ones(50), "low": given["low"]}
    said = lossopt.judge(targets=y, predictions=flat, metric="pearson_r").verdict
    assert "flat cannot be ranked" in said and "no rival" not in said
    assert "without seeing" in lossopt.judge(targets=y, predictions=given | {"leak": y}).verdict
    assert "e-1" not in lossopt.judge(targets=y, predictions=given, metric="r2").verdict
