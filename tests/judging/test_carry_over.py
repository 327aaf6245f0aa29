"""Whether the linear model's best loss carries over, and what a form says it cannot do."""

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt import InputError
from lossopt.models import Fitted, ModelForm, Predictor, form


class Scaled(Predictor):
    factor: float

    def predict(self, design):
        return self.factor * design.dense()[:, 0]


@pytest.fixture
def told(monkeypatch):
    """A form that predicts x times the factor that it is told for each loss."""
    form.lookup("linear")
    monkeypatch.setattr(form, "_NAMED", dict(form._NAMED))

    class Told(ModelForm):
        name = "told"
        predictor = Scaled
        streams = takes_solver = takes_penalties = False
        mse: float = 1.0
        mape: float = 1.0

        def fit(self, training, specs):
            return [Fitted(Scaled(getattr(self, spec.loss.name)), "trained") for spec in specs]

    return Told


def study(**settings):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 9, 500)
    table = pl.DataFrame({"x": x, "y": x * rng.lognormal(0, 0.6, 500)})
    usual = {"metric": "mape", "losses": ["mse", "mape"], "split": "holdout"}
    return lossopt.compare(table, "y", **usual | settings)


@pytest.mark.parametrize(
    ("mse", "mape", "said"),
    [
        (1.5, 0.7, "That carries over to told"),
        (0.7, 1.5, "That does not carry over to told"),
        (0.7, 0.8, "That may carry over to told"),
    ],
)
def test_the_verdict_says_whether_the_loss_carries_over(told, mse, mape, said):
    results = study(model=[told(mse, mape), "linear"], solver="exact")
    assert "For the linear model, the mape loss does best" in results.verdict
    assert said in results.verdict and "Caution" not in results.verdict


def test_a_swept_solver_gives_a_form_without_one_a_single_fit(told):
    results = study(model=["linear", "told"], losses=["mse"], solver={"name": ["exact", "auto"]})
    assert results.candidates["candidate"].to_list()[:3] == [
        "mse_solver=exact_model=linear",
        "mse_model=told",
        "mse_solver=auto_model=linear",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"solver": "sgd"}, "told takes no solver"),
        ({"losses": [{"name": "mse", "solver": {"steps": 5}}]}, "told takes no solver"),
        ({"losses": [{"name": "mse", "l2": "auto"}]}, "told takes no l1 or l2"),
        ({"stream": True, "part_rows": 100}, "told needs all rows in memory"),
    ],
)
def test_what_a_form_cannot_honour_is_refused(told, tmp_path, settings, message):
    pl.DataFrame({"x": range(300), "y": range(1, 301)}).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=message):
        lossopt.compare(tmp_path / "rows.parquet", "y", model="told", **settings)
