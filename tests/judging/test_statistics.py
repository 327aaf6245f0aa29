"""Each part of the intervals and the tuning, against an answer worked out another way."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lossopt
from lossopt.models import tuning


def study(table, **settings):
    return lossopt.compare(pl.DataFrame(table), "y", **{"solver": "exact"} | settings)


def line(rng, rows, noise):
    return {"x": (x := rng.normal(size=rows)), "y": 3 * x + noise}


def differences(results, label):
    """Each held-out row's absolute error, less that of OLS."""
    errors = [
        (rows["actual"] - rows["predicted"]).abs().to_numpy()
        for rows in (results.predictions.filter(candidate=each) for each in (label, "ols"))
    ]
    return errors[0] - errors[1]


def width_over_students(results, label):
    low, high = stats.ttest_1samp(differences(results, label), 0).confidence_interval()
    ours = results.comparisons.filter(candidate=label, reference="ols", metric="mae")
    assert ours["difference"].item() == pytest.approx((low + high) / 2)
    return (ours["high"] - ours["low"]).item() / (high - low)


def test_more_rivals_take_more_evidence_to_rule_out():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 4))
    table = {f"x{at}": X[:, at] for at in range(4)} | {"y": X.sum(axis=1) + rng.normal(size=4000)}
    losses = [
        {"name": "quantile", "level": np.linspace(0.35, 0.65, 61).round(3).tolist()},
        {"name": "mse", "l2": np.linspace(0.01, 0.3, 30).round(3).tolist()},
    ]
    results = study(table, losses=losses, metrics=["mae"], split={"kind": "holdout"})
    rivals = results.comparisons.filter(reference=results.best).with_columns(
        z=pl.col("difference") / (pl.col("high") - pl.col("low")) * 2 * 1.96
    )
    tied = rivals.filter(pl.col("candidate").is_in(results.summary["tied"]))
    alone, bonferroni = stats.norm.isf([0.025 / 2, 0.025 / 2 / len(rivals)])
    assert 1.1 * alone < tied["z"].max() < bonferroni


def test_a_skewed_difference_gets_the_bootstraps_wider_interval(tmp_path):
    rng = np.random.default_rng(1)
    x = rng.lognormal(0, 1.5, 60)
    pl.DataFrame({"x": x, "y": 3 * x}).write_csv(tmp_path / "test.csv")
    settings = {"losses": [{"name": "mse", "l2": 1.0}], "metrics": ["mae"]}
    table = line(rng, 200, rng.normal(0, 0.01, 200))
    results = study(table, test_path=tmp_path / "test.csv", **settings)
    values = differences(results, "mse")
    draws = rng.choice(values, (20_000, len(values)))
    ratios = (draws.mean(axis=1) - values.mean()) / stats.sem(draws, axis=1)
    critical = np.quantile(np.abs(ratios), 0.95)
    ours = results.comparisons.filter(candidate="mse", reference="ols")
    assert critical > 1.3 * stats.t.isf(0.025, 59)
    assert ours["high"].item() - values.mean() == pytest.approx(critical * stats.sem(values), 0.2)


def test_models_that_differ_between_folds_widen_the_interval():
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 30))
    table = {f"x{at}": X[:, at] for at in range(30)} | {"y": X[:, 0] + rng.normal(size=300)}
    settings = {"losses": ["mae"], "metrics": ["mae"]}
    one_model = study(table, split={"kind": "holdout", "test_fraction": 0.5}, **settings)
    assert width_over_students(one_model, "mae") == pytest.approx(1, abs=0.1)
    assert width_over_students(study(table, **settings), "mae") > 1.15


def test_a_penalty_tuned_on_a_sample_is_scaled_to_all_rows(monkeypatch):
    """With slopes of spread s and noise of spread 1, the best l2 is 2 / (s² × rows)."""
    monkeypatch.setattr(tuning, "MOST_ROWS", 300)
    rng, rows, spread = np.random.default_rng(3), 9000, 0.1
    X = rng.normal(size=(rows, 60))
    table = {f"x{at}": X[:, at] for at in range(60)}
    table["y"] = X @ rng.normal(0, spread, 60) + rng.normal(size=rows)
    results = study(table, losses=[{"name": "mse", "l2": "auto"}], split="none")
    assert 1 / 4 < results.models["mse"].parameters["l2"] / (2 / spread**2 / rows) < 4
