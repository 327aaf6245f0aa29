"""A saved config runs again, or says what it needs."""

import json
import subprocess
import sys

import jsonschema
import optax
import pytest
from polars.testing import assert_frame_equal

import lossopt
from lossopt import losses
from lossopt.study.config import candidates, document
from lossopt.study.config import loading as config
from lossopt.study.config.plan import make_plan
from lossopt.study.results import storage

CARS = {"data": {"dataset": "cars"}, "split": "none", "solver": "exact"}
PLUGIN = "def square(p, y):\n    return (p - y) ** 2\n"


class Taken(Exception):
    pass


@pytest.fixture
def saved(monkeypatch, tmp_path):
    """The config.yaml that a study would save, with no fitting."""

    def stop(*arguments):
        raise Taken(make_plan(*arguments).config)

    def save(**settings):
        with monkeypatch.context() as patch, pytest.raises(Taken) as taken:
            patch.setattr("lossopt.study.running.pipeline.make_plan", stop)
            lossopt.run(CARS | settings)
        (path := tmp_path / "config.yaml").write_bytes(storage._yaml(taken.value.args[0]))
        return path

    return save


def first_loss(path):
    checked = config.load(path)
    return candidates.of_config(checked, checked.losses, document.Document(None))[0].spec.loss


def test_a_sum_is_saved_as_a_config_would_spell_it_and_reruns(tmp_path):
    total = losses.MAE() + 0.1 * losses.MSE()
    first = lossopt.run(CARS | {"losses": [total], "metrics": [total]})
    (path := tmp_path / "config.yaml").write_bytes(storage.files(first)["config.yaml"])
    assert "sum: {mae: 1.0, mse: 0.1}" in path.read_text()
    assert_frame_equal(lossopt.run(path).scores, first.scores)


def test_parts_keep_their_parameters_and_the_schema_accepts_them(saved, command):
    quantiles = losses.get("quantile", level=0.1) + 2 * losses.get("quantile", level=0.9)
    path = saved(
        losses=[3 * quantiles + losses.get("huber"), {"sum": {"mae": 1}}], metric=quantiles
    )
    loss = first_loss(path)
    assert loss.needs_scale
    assert loss([0.0], [0.5]) == pytest.approx(3 * (0.1 + 2 * 0.9) * 0.5 + 0.5**2 / 2)
    schema = jsonschema.Draft202012Validator(json.loads(command("schema")[1]))
    schema.validate(document.read(path).values)
    for wrong in ({"mea": 1}, {"mae": -1}, [{"loss": {"name": "huber", "delta": 0}}]):
        assert not schema.is_valid(CARS | {"losses": [{"sum": wrong}]})


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"mea": 1}, "did you mean 'mae'"),
        ({"mae": -1}, "each factor must be"),
        ({"mae": [1, 2]}, "one value"),
        ({}, "a sum maps losses to factors"),
        (["mae", "mse"], "a sum maps losses to factors"),
        ([{"loss": {"name": "huber", "detla": 1}}], "did you mean 'delta'"),
        ([{"loss": {"delta": 1}}], "a loss is a name"),
    ],
)
def test_a_mistake_in_a_sum_is_named(written, expected):
    with pytest.raises(lossopt.InputError, match=rf"losses\[0\]: .*{expected}"):
        config.load(CARS | {"losses": [{"sum": written}]})


def test_a_class_is_saved_as_its_loss(saved):
    assert first_loss(saved(losses=[losses.MAE])) == losses.MAE()


def mae(predictions, targets):
    """A namesake of the built-in loss, which a rerun must not take for it."""
    return (predictions - targets) ** 2


class Unnamed(losses.MSE):
    pass


@pytest.mark.parametrize(
    ("settings", "place"),
    [
        ({"losses": [mae]}, r"losses\[0\]: name: <Python object: mae>"),
        ({"losses": [lambda p, y: p - y]}, r"losses\[0\]"),
        ({"losses": [losses.MAE() + Unnamed()]}, r"losses\[0\]"),
        ({"metrics": ["mae", Unnamed()]}, r"metrics\[1\]"),
        ({"solver": optax.adam(0.1)}, "solver: name: <Python object: GradientTransformation"),
        ({"solver": {"learning_rate": optax.constant_schedule(1)}}, "solver: learning_rate"),
    ],
)
def test_an_object_from_python_is_asked_for(saved, settings, place):
    with pytest.raises(lossopt.InputError, match=f"{place}.* was given from Python"):
        config.load(saved(**settings))


def test_a_plugin_is_asked_for_and_then_the_config_loads(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGIN)
    code = f"""
import pathlib, lossopt, mine
from lossopt.study import plugins
from lossopt.study.results import storage
from lossopt.study.config import loading as config
results = lossopt.run({CARS} | {{"losses": ["mse"], "metrics": ["mae", mine.square]}})
pathlib.Path("c.yaml").write_bytes(storage.files(results)["config.yaml"])
try:
    config.load("c.yaml")
except lossopt.InputError as error:
    print(error)
plugins.load("mine.py")
again = lossopt.run("c.yaml")
assert again.scores.equals(results.scores)
assert b"mine.py" in storage.files(again)["config.yaml"]
"""
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert f"--plugin {tmp_path / 'mine.py'}" in done.stdout
