"""The `model` key, with a form that has no coefficients."""

import json
import runpy
import subprocess
import sys

import jsonschema
import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt.models import form
from lossopt.study.config import candidates, document, loading

PLUGIN = """
import numpy as np
from lossopt.models import Fitted, ModelForm, Predictor

class Step(Predictor, frozen=True, eq=False):
    at: float
    levels: np.ndarray

    def predict(self, design):
        return self.levels[(design.dense()[:, 0] > self.at).astype(int)]

class Stump(ModelForm):
    name = "stump"
    predictor = Step
    at: float = 0.0
    unused: tuple[int, ...] = ()

    def fit(self, training, specs):
        rows = training.rows.everything()
        above = rows.design.dense()[:, 0] > self.at
        levels = np.array([rows.y[~above].mean(), rows.y[above].mean()])
        return [Fitted(Step(self.at, levels)) for _ in specs]
"""
CARS = {"data": {"dataset": "cars"}, "losses": ["mae"]}


@pytest.fixture
def stump(tmp_path, monkeypatch):
    for name in form.BUILT_IN:
        form.lookup(name)
    monkeypatch.setattr(form, "_NAMED", dict(form._NAMED))
    (tmp_path / "mine.py").write_text(PLUGIN)
    return runpy.run_path(str(tmp_path / "mine.py"))["Stump"]


def forms(**settings):
    checked = loading.load(CARS | settings)
    found = candidates.of_config(checked, checked.losses, document.Document())
    return {each.label: each.form for each in found}


def test_each_spelling_gives_its_forms_and_labels(stump):
    linear = form.lookup("linear")()
    for written in ({"name": "stump", "at": 2}, stump(at=2), [stump(at=2)]):
        assert forms(model=written) == {"mae": stump(at=2)}
    assert forms(model={"name": "stump", "unused": [1, 2]}) == {"mae": stump(unused=(1, 2))}
    assert forms(model=["linear", {"name": "stump", "at": [0, 1.5]}]) == {
        "mae_model=linear": linear,
        "mae_model=stump": stump(),
        "mae_model=stump_at=1.5": stump(at=1.5),
    }
    own = {"name": "mae", "model": "stump"}
    beside_two = forms(model=["linear", "splines"], losses=["mse", own])
    assert list(beside_two) == ["mse_model=linear", "mse_model=splines", "mae_model=stump"]
    assert forms(losses=["mae", own]) == {"mae": linear, "mae_model=stump": stump()}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("model: [linear, stmp]", r"line 2, model\[1\].*did you mean 'stump'"),
        ("model:\n  name: stump\n  att: 1", "line 4, model.att.*did you mean 'at'"),
        ("model: {name: stump, at: far}", "model.at: expected `number`"),
        ("model: []", "an empty list"),
        ("losses: [{name: mae, model: 3}]", r"losses\[0\].model: a model is a name"),
        ("model: {name: gone, defined_in: a.py}", "the model 'gone'.*--plugin a.py"),
    ],
)
def test_a_mistake_in_a_model_is_named(stump, tmp_path, text, expected):
    (tmp_path / "c.yaml").write_text("data: {dataset: cars}\n" + text)
    with pytest.raises(lossopt.InputError, match=expected):
        loading.load(tmp_path / "c.yaml")


def test_a_setting_that_could_change_is_refused(stump):
    with pytest.raises(lossopt.InputError, match="unused cannot be a list"):
        forms(model=stump(unused=[1]))


def test_a_predictor_cannot_overwrite_a_key_of_the_model_file(stump, tmp_path):
    (tmp_path / "clash.py").write_text(PLUGIN.replace("levels", "label"))
    clashing = runpy.run_path(str(tmp_path / "clash.py"))["Stump"]
    with pytest.raises(lossopt.InputError, match="cannot be named 'label'"):
        lossopt.run(CARS | {"model": clashing(at=15.0), "solver": "exact"})


def test_a_form_without_coefficients_reaches_the_report_and_a_saved_model(stump, tmp_path, command):
    x = np.linspace(-1, 2, 60)
    y = np.where(x > 0.5, 9.0, 2.0) + np.sin(40 * x) / 10
    pl.DataFrame({"x": x, "y": y}).write_csv("t.csv")
    model = ["linear", stump(at=0.5)]
    results = lossopt.compare("t.csv", "y", "out", losses=["mse"], solver="exact", model=model)
    best = "mse_model=stump_at=0.5"
    assert results.best == best
    assert results.summary["candidates"]["ols"]["model"] == "linear"
    page = (tmp_path / "out/report.html").read_text()
    table = page.partition("<h2>Coefficients")[2].partition("<h2>")[0]
    assert "mse_model=linear" in table and best not in table
    assert lossopt.Results.load("out").summary == results.summary
    assert lossopt.run("out/config.yaml").scores.equals(results.scores)

    schema = jsonschema.Draft202012Validator(json.loads(command("schema")[1]))
    schema.validate(document.read(tmp_path / "out/config.yaml").values)
    assert schema.is_valid(CARS | {"model": {"name": "stump", "at": 1}})
    assert not schema.is_valid(CARS | {"model": {"name": "stump", "at": "far"}})
    assert "stump" in command("list")[1]
    flags = "--target y --losses mse --solver exact --model stump --out flagged"
    assert command("compare", "t.csv", *flags.split())[0] == 0
    assert lossopt.load_model("flagged/models/mse.json").form == "stump"

    predict = ["predict", f"out/models/{best}.json", "t.csv", "--plugin", "mine.py"]
    printed = subprocess.check_output([sys.executable, "-m", "lossopt", *predict])
    expected = np.where(x > 0.5, y[x > 0.5].mean(), y[x <= 0.5].mean())
    np.testing.assert_allclose(pl.read_csv(printed)["prediction"], expected)
