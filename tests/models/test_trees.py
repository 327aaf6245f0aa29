"""Boosted trees as a model form."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt import InputError, UnfamiliarDataWarning
from lossopt.models.trees import predictor, training

NOISE = 0.5
HOLDOUT, ALL_ROWS = {"kind": "holdout"}, {"kind": "none"}


def surface(rows, seed):
    rng = np.random.default_rng(seed)
    a, b = rng.uniform(-1, 1, (2, rows))
    median = np.exp(np.sin(3 * a) + b**2)
    return pl.DataFrame({"a": a, "b": b, "y": median * rng.lognormal(0, NOISE, rows)}), median


def trained(table, loss, **keywords):
    keywords = {"model": "trees", "split": ALL_ROWS} | keywords
    results = lossopt.compare(table, "y", losses=[loss], **keywords)
    return next(model for model in results.models.values() if model.form == "trees")


@pytest.fixture(scope="module")
def study():
    losses, table = ["mse", "mape"], surface(6000, 0)[0]
    return lossopt.compare(table, "y", metric="mape", losses=losses, model="trees", split=HOLDOUT)


@pytest.fixture
def saved(study, tmp_path):
    (tmp_path / "model.json").write_bytes(study.models["mape"].stored())
    return tmp_path / "model.json"


def test_mape_wins_and_comes_near_the_least_possible(study):
    fresh, median = surface(5000, 1)
    y = fresh["y"].to_numpy()
    least = np.mean(np.abs(median * np.exp(-(NOISE**2)) / y - 1))
    assert study.best == "mape"
    assert np.mean(np.abs(study.models["mape"].predict(fresh) / y - 1)) < 1.07 * least


def test_an_unlucky_threshold_on_a_single_column_does_not_end_training():
    x = np.random.default_rng(0).normal(size=300)
    table = pl.DataFrame({"x": x, "y": 3 * np.sin(2 * x) + x})
    errors = trained(table, "mse").predict(table) - table["y"].to_numpy()
    assert np.abs(errors).mean() < 0.15  # a constant's is 2


def test_curves_end_at_the_fit(study):
    fit = study.fits.filter(candidate="mape").row(0, named=True)
    assert (fit["status"], fit["gap"]) == ("trained", None)
    curve = study.curves.filter(candidate="mape", step=fit["steps"])
    assert curve["value"].is_close(fit["objective"]).any()
    assert curve["value"].is_close(study.score("mape", "mape")).any()


def test_a_saved_model_predicts_without_jax(study, saved):
    code = (
        "import sys, lossopt, polars\n"
        "lossopt.models.form.lookup('trees')()\n"
        "assert 'lightgbm' not in sys.modules\n"
        "sys.modules['sklearn'] = sys.modules['pandas'] = None\n"  # LightGBM would load them
        "rows = polars.DataFrame({'a': [0.3], 'b': [0.1]})\n"
        f"print(lossopt.load_model({str(saved)!r}).predict(rows)[0])\n"
        "assert 'jax' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", code]).split()[-1]
    assert float(printed) == study.models["mape"].predict(pl.DataFrame({"a": [0.3], "b": [0.1]}))


def test_damaged_trees_are_refused(saved):
    values = json.loads(saved.read_text())
    values["trees"] = values["trees"].replace("left_child=", "left_child=9", 1)
    saved.write_text(json.dumps(values))
    with pytest.raises(InputError, match="trees are damaged"):
        lossopt.load_model(saved)


def test_without_lightgbm_the_extra_is_named(saved, monkeypatch):
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    predictor._parsed.cache_clear()
    table = surface(50, 0)[0]
    for attempt in (
        lambda: trained(table, "mae"),
        lambda: lossopt.load_model(saved).predict(table),
    ):
        with pytest.raises(InputError, match=r"lossopt\[trees\]"):
            attempt()


def test_threads_do_not_change_the_trees(monkeypatch):
    table = surface(1500, 0)[0]
    monkeypatch.setattr(training, "VALUES_FOR_THREADS", 0)
    found = []
    for cores in (1, 2):
        monkeypatch.setattr(training, "free_cores", lambda cores=cores: cores)
        found.append(trained(table, "mae", model={"name": "trees", "rounds": 3}))
    assert found[0] == found[1]


@pytest.mark.parametrize("levels", [6, 300])
def test_levels_are_learned_and_a_new_one_gets_their_average(levels):
    rng = np.random.default_rng(0)
    shop, effects = np.arange(30 * max(levels, 20)) % levels, rng.uniform(0, 10, levels)
    y = effects[shop] + rng.normal(0, 0.1, len(shop))
    table = pl.DataFrame({"shop": [f"s{each}" for each in shop], "y": y})
    model = trained(table, "mse")
    assert np.abs(model.predict(table) - effects[shop]).mean() < 0.2
    with pytest.warns(UnfamiliarDataWarning):
        new = model.predict(pl.DataFrame({"shop": ["new"]}))
    assert new == pytest.approx(effects.mean(), abs=1.5 if levels > 16 else 0.5)


@pytest.mark.parametrize("x", [np.ones(400), np.arange(400) % 2], ids=["constant", "binary"])
def test_weights_exposure_and_transforms(x):
    rng = np.random.default_rng(0)
    w, days = rng.uniform(0, 3, (2, len(x))) ** 2 + 0.1
    y = days * (1 + x) * rng.lognormal(w / 30, 0.05)
    table = pl.DataFrame({"x": x, "w": w, "days": days, "y": y})
    at_once = {"weight": "w", "exposure": "days", "model": {"name": "trees", "learning_rate": 1.0}}
    model = trained(table, {"name": "mse", "target_transform": "log"}, **at_once)
    rate = np.exp(np.average(np.log(y / days)[x == 1], weights=w[x == 1]))
    assert model.predict(table)[x == 1] == pytest.approx(rate * days[x == 1], rel=1e-4)


def test_a_bias_limit_holds():
    table = surface(400, 0)[0]
    model = trained(table, {"name": "mape", "link": "log"}, metric="mape", bias_limit=0.05)
    assert model.predict(table).sum() / table["y"].sum() == pytest.approx(0.95)


@pytest.mark.parametrize(
    ("loss", "settings", "message"),
    [
        ({"name": "mae", "intercept": False}, {}, "intercept"),
        ({"name": "mae", "l1": 0.1}, {}, "penalty"),
        ("mae", {"leaves": 1}, "leaves"),
        ("mae", {"learning_rate": 0.0}, "learning_rate"),
    ],
)
def test_what_trees_cannot_honour_is_refused(loss, settings, message):
    with pytest.raises(InputError, match=message):
        trained(surface(50, 0)[0], loss, model={"name": "trees"} | settings)
