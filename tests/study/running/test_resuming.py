"""Only fits that are known to be the same are reused."""

import jax
import jax.numpy as jnp
import numpy as np
import optax
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lossopt
from lossopt import losses
from lossopt.study.running import checkpoints, fingerprints
from lossopt.study.running.checkpoints import Checkpoints

TABLE = pl.DataFrame({"x": np.arange(12.0), "y": np.arange(12.0) ** 1.5 + 1})
KNOB = {"value": 1.0}


class Taken(Exception):
    pass


@pytest.fixture(autouse=True)
def knob():
    KNOB["value"] = 1.0


@pytest.fixture
def fingerprint(monkeypatch, tmp_path):
    """That of a study's first candidate, or None if its fits would never be reused."""

    def stop(self, out, study):
        raise Taken(fingerprints.of_candidates(study).get(study.plan.candidates[0].label))

    def take(table=TABLE, **settings):
        with pytest.raises(Taken) as taken:
            lossopt.compare(table, "y", tmp_path, **{"losses": ["mse"]} | settings)
        return taken.value.args[0]

    monkeypatch.setattr(Checkpoints, "__init__", stop)
    return take


@pytest.fixture
def interrupted(monkeypatch, tmp_path):
    """Runs a study that leaves its checkpoints, as one does that is stopped at the very end."""
    monkeypatch.setattr(checkpoints, "discard", lambda _: None)
    monkeypatch.setattr(lossopt.Results, "save", lambda *_: None)
    return lambda **settings: lossopt.compare(
        TABLE, "y", tmp_path, solver="exact", split={"folds": 2}, metrics=["mae"], **settings
    )


def shifted(predictions, targets):
    return (predictions - KNOB["value"] - targets) ** 2


def in_an_inner_jit(predictions, targets):
    costs = np.arange(2000.0)
    costs[1000] = KNOB["value"]
    return jax.jit(lambda errors: errors**2 * jnp.mean(costs))(predictions - targets)


def in_the_slope_alone(predictions, targets):
    square = jax.custom_jvp(lambda x: x**2)
    square.defjvps(lambda change, _, x: 2 * KNOB["value"] * x * change)
    return square(predictions - targets)


class Shifted(losses.Loss):
    convex = True

    def per_row(self, predictions, targets):
        return shifted(predictions, targets)


class Declared(losses.Loss):
    @property
    def convex(self):
        return KNOB["value"] == 1

    def per_row(self, predictions, targets):
        return (predictions - targets) ** 2


CHANGES = {
    "function": lambda: {"losses": [shifted]},
    "inner jit": lambda: {"losses": [in_an_inner_jit]},
    "slope": lambda: {"losses": [in_the_slope_alone]},
    "class": lambda: {"losses": [Shifted()]},
    "declaration": lambda: {"losses": [Declared()]},
    "part of a sum": lambda: {"losses": [losses.MAE() + Shifted()]},
    "factor": lambda: {"losses": [losses.MAE() + KNOB["value"] * losses.MSE()]},
    "metric": lambda: {"metrics": ["mae", shifted]},
    "optimizer": lambda: {"solver": {"name": optax.sgd(KNOB["value"])}},
    "line search": lambda: {"solver": {"name": optax.lbfgs(KNOB["value"])}},
    "optimizer's schedule": lambda: {
        "solver": {"name": optax.adam(optax.linear_schedule(1.0, KNOB["value"] / 2, 5, 100))}
    },
    "schedule": lambda: {"solver": {"learning_rate": lambda step: KNOB["value"] / (1 + step)}},
    "column's name": lambda: {"table": TABLE.rename({"x": f"x{KNOB['value']}"})},
}


@pytest.mark.parametrize("settings", CHANGES.values(), ids=CHANGES)
def test_the_least_change_shows_and_nothing_else_does(fingerprint, settings):
    before = fingerprint(**settings())
    assert before is not None
    assert fingerprint(**settings()) == before
    KNOB["value"] += 1e-6
    assert fingerprint(**settings()) != before


def test_code_that_jax_cannot_see_into_is_never_reused(fingerprint):
    def hidden(predictions, targets):
        return jax.pure_callback(shifted, predictions, predictions, targets)

    assert fingerprint(losses=[hidden]) is None
    assert fingerprint(metrics=["mae", lambda p, y: np.abs(np.asarray(p - y))]) is None


def test_folds_of_two_losses_are_not_mixed(interrupted):
    def intercepts(results, label):
        return results.coefficients.filter(candidate=label, term="intercept")["value"].to_numpy()

    interrupted(losses=[Shifted()])
    KNOB["value"] = 5.0
    results = interrupted(losses=[Shifted()])
    assert intercepts(results, "Shifted") == pytest.approx(intercepts(results, "ols") + 5)
    assert "6 finished fits" in " ".join(results.summary["notes"])  # those of the baselines


def test_damaged_checkpoints_are_fitted_again(interrupted, tmp_path):
    expected = interrupted(losses=["mae"])
    empty, cut, zeroed, *whole = (tmp_path / checkpoints.FOLDER).iterdir()
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:-9])
    zeroed.write_bytes(zeroed.read_bytes()[:-9] + bytes([1] * 9))
    results = interrupted(losses=["mae"])
    assert f"{len(whole)} finished fits" in " ".join(results.summary["notes"])
    assert_frame_equal(results.scores, expected.scores)
