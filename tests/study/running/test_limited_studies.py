"""A bias limit or an exposure beside the other parts of a study."""

import numpy as np
import polars as pl
import pytest

import lossopt


def study(table, **settings):
    return lossopt.compare(pl.DataFrame(table), "y", **{"solver": "exact"} | settings)


def test_a_baseline_that_wins_by_breaking_the_limit_is_called_out():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=600), "y": rng.poisson(0.3, 600)}
    results = study(table, metric="wape", losses=["mse"], bias_limit=0.05)
    assert results.best == "constant"
    assert "breaks it: its bias is -100.0%. Within the limit, train with mse" in results.verdict


def test_a_capped_model_keeps_the_limit_on_its_training_rows():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1, 300)
    table = pl.DataFrame({"x": x, "y": x * rng.lognormal(0, 1, 300)})
    bare = lossopt.fit(x, table["y"], "mape", link="log", bias_limit=0.05).predict(x)
    assert bare.max() > 10 * table["y"].max()
    losses = [{"name": "mape", "link": "log"}]
    results = study(table, metric="mape", losses=losses, bias_limit=0.05)
    total = results.models["mape"].predict_typed(table).sum()
    assert total / table["y"].sum() == pytest.approx(0.95, abs=1e-5)


@pytest.mark.parametrize("rule", ["shared", "auto"])
def test_the_chosen_penalty_of_a_log_target_ignores_the_unit_of_exposure(rule):
    rng = np.random.default_rng(0)
    X, years = rng.normal(size=(60, 20)), rng.uniform(1, 3, 60)
    table = {f"x{at}": X[:, at] for at in range(20)}
    table["y"] = years * np.exp(X[:, 0] / 2 + rng.normal(0, 0.5, 60))
    losses = [{"name": "mse", "target_transform": "log", "l2": rule}]
    in_years, in_days = (
        study(table | {"e": years * unit}, exposure="e", losses=losses).models["mse"].parameters
        for unit in (1, 365)
    )
    assert in_days["l2"] == pytest.approx(in_years["l2"])
