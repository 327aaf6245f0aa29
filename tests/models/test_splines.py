"""The spline form: its basis, its accuracy and its behaviour beyond the training range."""

import numpy as np
import polars as pl
import pytest
from scipy.interpolate import BSpline

import lossopt
from lossopt.design.spline_basis import spline_for

pytestmark = pytest.mark.filterwarnings("ignore::lossopt.UnfamiliarDataWarning")


def curved(rows, seed=0):
    rng = np.random.default_rng(seed)
    x, kind = rng.uniform(0, 6, rows), rng.choice([*"abc"], rows)
    median = np.exp(2 + np.sin(x) + (kind == "b"))
    return pl.DataFrame({"x": x, "kind": kind, "y": median * rng.lognormal(0, 0.2, rows)}), median


@pytest.fixture(scope="module")
def results():
    losses = ["mae", {"name": "mae", "link": "log", "label": "mae_log"}]
    return lossopt.compare(curved(800)[0], "y", losses=losses, metric="mae", model="splines")


@pytest.mark.parametrize("seed", range(3))
def test_the_basis_spans_the_quadratic_splines_on_its_knots(seed):
    x = np.random.default_rng(seed).lognormal(size=300)
    spline = spline_for(0, x, 7)
    knots = np.pad(spline.knots, 2, mode="edge")
    theirs = BSpline.design_matrix(x, knots, 2).toarray()
    ours = np.column_stack([np.ones(300), spline.basis(x)])
    assert ours.shape == theirs.shape
    assert ours @ np.linalg.lstsq(ours, theirs)[0] == pytest.approx(theirs, abs=1e-8)


def test_it_finds_the_curve_with_a_proof_and_a_tuned_penalty(results):
    fresh, median = curved(2000, seed=1)
    model = results.models["mae_log"]
    assert results.best == "mae_log" and model.parameters["l2"] > 0
    assert np.abs(model.predict(fresh) / median - 1).mean() < 0.04
    assert results.fits.filter(candidate="mae")["gap"].max() <= 1e-6
    assert not results.curves.filter(candidate="mae_log").is_empty()


def test_it_stays_level_beyond_the_training_range(results):
    rows = {"x": [-1e9, -1, 7, 1e9], "kind": ["a"] * 4}
    low, near_low, near_high, high = results.models["mae"].predict(rows)
    assert (low, high) == (near_low, near_high)


def test_it_is_saved_and_its_effects_are_drawn(results, tmp_path):
    results.save(tmp_path)
    table = curved(50, seed=2)[0]
    model = lossopt.load_model(tmp_path / "models" / "mae_log.json")
    assert np.array_equal(model.predict(table), results.models["mae_log"].predict(table))
    assert (tmp_path / "figures" / "effects.png").exists()
    x, drawn = results.effects.filter(candidate="mae_log", feature="x")["value", "prediction"]
    assert np.corrcoef(np.sin(x), np.log(drawn))[0, 1] > 0.99


def test_a_winner_that_needs_no_penalty_gets_its_frontier():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 1000)
    table = pl.DataFrame({"x": x, "y": (2 + np.sin(3 * x)) * rng.lognormal(0, 0.4, 1000)})
    losses = [{"name": "mape", "l2": "shared"}]
    results = lossopt.compare(
        table, "y", metric="mape", losses=losses, model="splines", solver="exact"
    )
    assert "l2" not in results.models["mape"].parameters
    assert results.frontier["score"].is_sorted() and len(results.frontier) > 3
