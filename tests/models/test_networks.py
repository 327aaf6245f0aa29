"""Networks in a study. Most share one network and one list of losses, so that they compile once."""

import json
import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt.design.matrix import Dense
from lossopt.models import Network, form
from lossopt.models.network.inputs import Inputs

NOISE = 0.3
SLOPE = 1.0  # read by `Own`, so that a test can change its code


class Own(Network):
    name = "own"
    sizes: tuple[int, ...] = (16,)

    def init(self, key, features):
        random, [width] = np.random.default_rng(0), self.sizes
        hidden, last = random.normal(size=(features, width)), random.normal(size=(width, 1))
        return {"hidden": hidden, "bias": np.zeros(width), "last": last, "level": 0.0, "count": 1}

    def apply(self, params, X):
        hidden = jnp.tanh(SLOPE * X @ params["hidden"] + params["bias"])
        return (hidden @ params["last"] + params["level"]) ** params["count"]


del form._NAMED["own"]  # other tests list the forms


@pytest.fixture
def registered(monkeypatch):
    monkeypatch.setitem(form._NAMED, "own", Own)


def surface(rows, seed):
    random = np.random.default_rng(seed)
    a, b = random.uniform(-2, 2, (2, rows))
    median = np.exp(2 + np.sin(2 * a) + a / 2 + b**2 / 2)  # from 2 to 100
    y = median * random.lognormal(0, NOISE, rows)
    return pl.DataFrame({"a": a, "b": b, "y": y}), median * np.exp(-(NOISE**2))


def study(table, model="mlp", **settings):
    usual = {"losses": ["mse", "mape"], "split": "holdout", "solver": {"steps": 200}}
    return lossopt.compare(table, "y", metric="mape", model=model, **usual | settings)


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    results = study(surface(6000, 0)[0], ["mlp", Own()], solver="adam", split="none")
    for name in ("mlp", "own"):
        (folder / f"{name}.json").write_bytes(results.models[f"mape_model={name}"].stored())
    return results, folder


@pytest.mark.parametrize("name", ["mlp", "own"])
def test_mape_wins_and_comes_near_the_least_possible(both, name):
    (results, _), (fresh, ideal) = both, surface(20_000, 1)
    errors = {
        loss: np.abs(results.models[f"{loss}_model={name}"].predict(fresh) / fresh["y"] - 1).mean()
        for loss in ("mse", "mape")
    }
    assert errors["mape"] < 1.04 * np.abs(ideal / fresh["y"] - 1).mean() < 0.93 * errors["mse"]
    fits = results.fits.filter(pl.col("candidate").str.ends_with(name))
    assert set(fits["status"]) == {"trained"} and fits["gap"].is_null().all()


def test_every_loss_starts_from_the_same_model(both):
    curves = both[0].curves.filter(step=0, metric="mape")
    starts = dict(curves.select("candidate", "value").rows())
    assert starts["mse_model=own"] == starts["mape_model=own"] != starts["mape_model=mlp"]


def test_a_saved_mlp_predicts_the_same_without_jax(both):
    results, folder = both
    (table := surface(5, 2)[0]).write_csv(folder / "rows.csv")
    code = "import lossopt, sys; lossopt.models.Network; m = lossopt.load_model('mlp.json')\n"
    code += "print(m.predict('rows.csv').tolist()); assert 'jax' not in sys.modules"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=folder)
    assert json.loads(printed) == results.models["mape_model=mlp"].predict(table).tolist()


def test_a_saved_network_needs_its_own_code(both, monkeypatch, tmp_path):
    (results, folder), table = both, surface(5, 2)[0]
    with pytest.raises(lossopt.InputError, match="--plugin"):
        lossopt.load_model(folder / "own.json")
    monkeypatch.setitem(form._NAMED, "own", Own)
    expected = results.models["mape_model=own"].predict(table)
    np.testing.assert_array_equal(lossopt.load_model(folder / "own.json").predict(table), expected)
    edited = json.loads((folder / "own.json").read_text()) | {"settings": {"sizes": [8]}}
    (tmp_path / "edited.json").write_text(json.dumps(edited))
    with pytest.raises(lossopt.InputError, match="had the shapes"):
        lossopt.load_model(tmp_path / "edited.json")

    class Changed(Own):
        name = "own"

        def apply(self, params, X):
            return super().apply(params, -X)

    with pytest.raises(lossopt.InputError, match="other values with the same parameters"):
        lossopt.load_model(folder / "own.json")


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["weights"].clear(),
        lambda model: model["weights"].pop(),
        lambda model: model["weights"][0].pop(),
        lambda model: model["weights"][0][0].pop(),
        lambda model: model.update(weights=[[model["weights"][0]], *model["weights"][1:]]),
        lambda model: model["inputs"].update(spread=[1]),
        lambda model: model["inputs"].update(evenings=[{"term": 0, "knots": [0, 1], "values": []}]),
    ],
)
def test_a_damaged_mlp_is_refused_as_it_is_read(both, damage, tmp_path):
    damage(model := json.loads((both[1] / "mlp.json").read_text()))
    (tmp_path / "mlp.json").write_text(json.dumps(model))
    with pytest.raises(lossopt.InputError, match="damaged: its arrays do not fit together"):
        lossopt.load_model(tmp_path / "mlp.json")


def test_skewed_targets_that_are_linear_stay_linear():
    table = surface(300, 3)[0].with_columns(b=pl.col("b") > 1.2)
    table = table.with_columns(y=3 + pl.col("a") + 12 * pl.col("b"))
    assert study(table).score("mse", "mape") < 1e-4


def test_units_do_not_matter():
    table = surface(300, 3)[0]
    usual = study(table).score("mse", "mape")
    for factor in (1e-6, 1e9):
        scaled = study(table.with_columns(pl.col("y") * factor, pl.col("a") / factor))
        assert scaled.score("mse", "mape") == pytest.approx(usual, rel=1e-3)


def test_weights_exposure_and_a_bias_limit_are_honoured():
    random = np.random.default_rng(4)
    a, days, high = random.normal(size=600), random.uniform(1, 9, 600), np.arange(600) % 2
    table = pl.DataFrame({"a": a, "b": a**2, "days": days, "w": 1 + 2 * high})
    table = table.with_columns(y=days * (1 + 4 * high))
    losses = ["mse", "mape", {"name": "mse", "target_transform": "log", "label": "logs"}]
    options = {"weight": "w", "exposure": "days", "losses": losses, "split": "none"}
    solver = {"steps": 300, "early_stopping": False}
    for limit, expected in {None: [4, 1, 5**0.75], 0.1: [4, 3.6, 3.6]}.items():
        results = study(table, solver=solver, bias_limit=limit, **options)
        rates = [results.models[each].predict(table) / days for each in ("mse", "mape", "logs")]
        np.testing.assert_allclose(np.median(rates, axis=1), expected, rtol=0.06)


def test_a_limit_is_reached_when_outliers_hold_the_total():
    table = surface(300, 3)[0].with_columns(y=pl.when(pl.col("a") > 1.9).then(1e9).otherwise("y"))
    model = study(table, bias_limit=0.05).models["mape"]
    assert model.predict(table).sum() == pytest.approx(0.95 * table["y"].sum())


def test_noise_stops_training_early_and_a_wild_rate_diverges():
    table = surface(80, 5)[0].with_columns(pl.col("y").shuffle(0))
    fits = study(table, solver={"early_stopping": 50, "learning_rate": [0.01, 1e6]}).fits
    assert fits.filter(candidate="mape_lr=0.01")["steps"].max() < 500
    assert set(fits.filter(candidate="mse_lr=1e+06")["status"]) == {"diverged"}


def test_a_changed_network_is_not_resumed(tmp_path, monkeypatch, registered):
    config = {"data": {"target": "y"}, "model": "own", "losses": ["mse"], "solver": {"steps": 5}}
    table, done = surface(50, 6)[0], []

    def interrupt(share):
        done.append(share)
        if sum(done) > 0.99:
            raise KeyboardInterrupt

    def reused(folder, slope):
        done.clear()
        with pytest.raises(KeyboardInterrupt):
            lossopt.run(config, folder, table=table, progress=interrupt)
        monkeypatch.setattr(sys.modules[__name__], "SLOPE", slope)
        done.clear()
        with pytest.raises(KeyboardInterrupt):  # the first report is of what was reused
            lossopt.run(config, folder, table=table, progress=lambda at: interrupt(at + 1))
        return done[0] - 1

    assert reused(tmp_path / "same", 1.0) > 0.7 > reused(tmp_path / "changed", 2.0)


def test_an_equinox_module_trains_its_arrays_alone():
    class Module(eqx.Module):
        slopes: jax.Array
        order: jax.Array
        activation: object
        factor: float

    class Wrapped(Network):
        def init(self, key, features):
            return Module(np.zeros(features), np.arange(features)[::-1], jnp.abs, 2.0)

        def apply(self, params, X):
            assert params.factor == 2
            return params.activation(X[:, params.order]) @ params.slopes + params.slopes[0]

    Wrapped.name = "wrapped"
    table = surface(200, 7)[0].with_columns(y=1 + pl.col("b").abs())
    results = study(table, Wrapped(), losses=["mse"], solver="adam")
    assert results.score("mse", "mape") < results.score("ols", "mape")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"apply": lambda self, params, X: X}, r"one float for each row.*\(37, 2\)"),
        ({"apply": lambda self, params, X: np.tanh(X)[:, 0]}, "jax.numpy in place of numpy"),
        ({"apply": lambda self, params, X: params["absent"]}, "apply failed.*KeyError"),
        ({"apply": lambda self, params, X: X[:, 0] - X[:, 0].mean()}, "the other rows"),
        ({"init": lambda self, key, features: [1, 2]}, "nothing can train"),
        ({"apply": Network.apply}, "must define apply"),
    ],
)
def test_mistakes_in_a_network_are_named(changes, message, registered):
    faulty = type("Faulty", (Own,), {"name": "own", **changes})
    with pytest.raises(lossopt.InputError, match=message):
        study(surface(30, 8)[0], faulty())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "exact"}, "exact cannot train"),
        ({"losses": [{"name": "mse", "intercept": False}]}, "intercept: false"),
        ({"losses": [{"name": "mse", "l2": 1}]}, "no l1 or l2"),
        ({"model": type("Nameless", (Own,), {})()}, "`name` of its own"),
        ({"model": {"name": "mlp", "width": 0}}, "width is a whole number"),
    ],
)
def test_what_a_network_cannot_honour_is_refused(settings, message):
    with pytest.raises(lossopt.InputError, match=message):
        study(surface(30, 8)[0], **settings)


def test_thousands_of_levels_are_refused():
    table = surface(9000, 9)[0].with_columns(shop=pl.format("s{}", pl.int_range(9000) % 1500))
    with pytest.raises(lossopt.InputError, match="'shop' has 1,499"):
        study(table)


def test_inputs_stay_near_one_whatever_the_column():
    random = np.random.default_rng(10)
    plain, spiked = random.normal(1e9, 1, 5000), np.append(random.normal(size=4999), 1e12)
    X = np.column_stack([plain, spiked, random.lognormal(0, 3, 5000), np.arange(5000) < 2])
    inputs = Inputs.learned(Dense(np.column_stack([X, np.full(5000, 0.1)])), 5)
    seen, far = (inputs.of(Dense(np.column_stack([rows, rows[:, 0]]))) for rows in (X, X * 1e6))
    assert not seen[:, 4].any() and abs(far).max() < 25 and abs(seen[:, 3]).max() < 2
    assert np.subtract(*np.quantile(seen[:, :3], [0.75, 0.25], axis=0)).min() > 0.25
