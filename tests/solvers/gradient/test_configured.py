"""Clipping, warm-up, early stopping and the rate of recording, for the linear forms."""

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt.solvers.gradient.stopping import EarlyStopping
from lossopt.solvers.settings import SolverSettings

pytestmark = pytest.mark.filterwarnings("ignore::lossopt.ConvergenceWarning")
RAW = {"learning_rate": 0.01, "schedule": "constant", "conditioning": False}


def test_clipping_warmup_and_records_are_those_of_descent_by_hand():
    random = np.random.default_rng(0)
    X = random.normal(size=(40, 2))
    y = X @ [3, -2] + 1 + random.normal(size=40)
    fit = lossopt.fit(X, y, "mse", "sgd", steps=300, clip_norm=4, warmup=9, record_every=2, **RAW)
    design, path = np.column_stack([np.ones(40), X]), [np.zeros(3)]
    for step in range(1, 301):
        gradient = 2 * design.T @ (design @ path[-1] - y) / 40
        gradient *= min(1, 4 / np.linalg.norm(gradient))
        path.append(path[-1] - 0.01 * min(1, step / 10) * gradient)
    assert list(fit.path) == list(range(0, 301, 2))
    np.testing.assert_allclose(list(fit.path.values()), path[::2], atol=1e-10)


def test_stopping_waits_for_its_patience_and_passes_over_undefined_scores():
    stopping = EarlyStopping(3)
    for step, badness in enumerate([np.nan, 5, 4, 6, np.nan, 4, 1]):
        stopping.check(step, badness)
    assert (stopping.best_step, stopping.stopped_at) == (2, 5)


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(1)
    X = random.normal(size=(60, 30))
    return pl.DataFrame(X).with_columns(y=10 + X[:, 0] + 2 * random.normal(size=60))


@pytest.fixture(scope="module")
def overfitted(table):
    solver = {"early_stopping": 20, "record_every": [1, 7], "steps": 5000, "learning_rate": 0.01}
    return lossopt.compare(table, "y", losses=["mse"], solver=solver)


def test_an_early_stopped_fit_is_kept_with_its_gap_and_beats_the_optimum(overfitted):
    fits = overfitted.fits.filter(pl.col("candidate") == "mse_record_every=1")
    assert set(fits["status"]) == {"trained"} and fits["steps"].max() < 500
    assert fits["gap"].drop_nulls().min() > 0.01
    assert overfitted.score("mse_record_every=1", "rmse") < 0.8 * overfitted.score("ols", "rmse")


def test_the_best_step_is_reported_and_is_the_one_that_was_kept(overfitted):
    own = {"candidate": "mse_record_every=1", "fold": 0}
    [(steps, parameters)] = overfitted.fits.filter(**own).select("steps", "parameters").rows()
    best = int(parameters.partition("best_step=")[2])
    assert 20 <= steps - best <= 24  # the patience, and up to one interval between checks
    [drawn] = overfitted.curves.filter(**own, step=best, part="test", metric="rmse")["value"]
    [kept] = overfitted.scores.filter(**own, part="test", metric="rmse")["value"]
    assert drawn == pytest.approx(kept)


def test_a_bias_limit_holds_on_the_rows_set_aside_too(table):
    settings = {"solver": {"early_stopping": 20}, "split": "none", "bias_limit": 0.001}
    model = lossopt.compare(table, "y", losses=["mse"], **settings).models["mse"]
    assert abs(model.predict(table).sum() / table["y"].sum() - 1) < 0.00101


def test_recording_changes_no_fit(overfitted):
    often, seldom = (overfitted.models[f"mse_record_every={every}"] for every in (1, 7))
    assert often.coef == seldom.coef
    assert overfitted.config["solver"]["early_stopping"] == 20


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "exact", "early_stopping": 5}, "takes no early_stopping"),
        ({"name": "lbfgs", "clip_norm": 1}, "leave clip_norm out"),
        ({"name": "lbfgs", "warmup": 5}, "no schedule or warmup"),
        ({"steps": 5, "warmup": 5}, "leaves none of the 5 steps"),
        ({"early_stopping": True}, "early_stopping must be a whole number"),
        ({"clip_norm": 0}, "above 0"),
        ({"steps": 10**6, "record_every": 1}, "raise it"),
    ],
)
def test_settings_that_cannot_apply_are_refused(settings, message):
    with pytest.raises(lossopt.InputError, match=message):
        SolverSettings(**settings)
