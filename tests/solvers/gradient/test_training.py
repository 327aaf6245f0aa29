"""Training with optax: optimizers, schedules, batches, and what a fit says about itself."""

import warnings

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from lossopt import ConvergenceWarning, fit, losses
from lossopt.solvers.settings import SCHEDULES, optimizers
from tests.solvers import references as known

X, y = known.linear_data(0)
LEAST_MSE = np.linalg.lstsq(known.with_ones(X), y)[1][0] / len(y)
LEAST_MAE = known.objective(losses.MAE().per_row, X, y, known.pinball_by_highs(X, y, np.ones(200)))
may_stop_short = pytest.mark.filterwarnings("ignore::lossopt.ConvergenceWarning")


@may_stop_short
@pytest.mark.parametrize("name", optimizers())
def test_every_optimizer_descends_and_reports_its_true_gap(name):
    found = fit(X, y, "mse", name, steps=150)
    gap = np.mean((y - found.predict(X)) ** 2) / LEAST_MSE - 1
    assert gap < 0.5 * (y.var() / LEAST_MSE - 1)
    assert found.gap == pytest.approx(gap, abs=1e-12)
    assert (found.status == "converged") == (gap <= 1e-6)


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "lbfgs"},
        {"solver": optax.sgd(0.5)},
        {"solver": optax.chain(optax.clip(1.0), optax.sgd(0.5))},
        {"solver": "sgd", "learning_rate": optax.cosine_decay_schedule(0.5, 300)},
        {"solver": "sgd", "learning_rate": lambda step: 0.5 if step < 100 else 0.1},
        {"solver": "adam", "options": {"b1": 0.5}},
        *({"solver": "sgd", "schedule": name} for name in SCHEDULES),
    ],
)
def test_settings_reach_the_optimum(settings):
    assert fit(X, y, **settings).objective == pytest.approx(LEAST_MSE, rel=1e-6)


@pytest.mark.parametrize("loss", ["mae", losses.MAE(smoothing="auto")], ids=str)
def test_adam_reaches_a_kinked_optimum(loss):
    assert fit(X, y, loss, "adam").objective == pytest.approx(LEAST_MAE, rel=1e-6)


@may_stop_short
def test_lbfgs_stays_near_a_kinked_optimum():
    assert fit(X, y, "mae", "lbfgs").objective == pytest.approx(LEAST_MAE, rel=1e-3)


def test_a_function_with_an_undeclared_kink():
    found = fit(X, y, lambda predictions, targets: jnp.abs(targets - predictions))
    assert found.objective == pytest.approx(LEAST_MAE, rel=1e-6)
    assert found.gap is None


@may_stop_short
def test_mini_batches_follow_the_seed():
    first, again, other = (
        fit(X, y, "mse", "adam", batch_size=32, steps=300, seed=seed) for seed in (1, 1, 2)
    )
    assert first.objective == pytest.approx(LEAST_MSE, rel=1e-2)
    assert np.array_equal(first.beta, again.beta)
    assert not np.array_equal(first.beta, other.beta)


@pytest.mark.parametrize("solver", ["exact", "adam"])
@pytest.mark.parametrize("steps", [1, 3, 6, 30])
def test_a_gap_never_understates(solver, steps):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = fit(X, y, "mae", solver, steps=steps)
    assert found.steps <= steps
    assert found.gap >= found.objective / LEAST_MAE - 1 - 1e-12
    assert (found.status == "converged") == (found.gap <= 1e-6) == (not caught)


def test_divergence_is_a_status():
    with pytest.warns(ConvergenceWarning, match="diverged. Lower learning_rate"):
        found = fit(X, y, "mse", "sgd", learning_rate=1000)
    assert (found.status, found.gap) == ("diverged", None)


def test_without_conditioning_large_columns_defeat_adam():
    with pytest.warns(ConvergenceWarning):
        assert fit(X + 1000, y, "mse", "adam", steps=300, conditioning=False).gap > 0.1
    assert fit(X + 1000, y, "mse", "adam", steps=300).gap <= 1e-6


@pytest.mark.parametrize("x64", [False, True])
def test_results_are_float64_and_jax_settings_are_left_alone(x64):
    with jax.enable_x64(x64):
        found = fit(X.astype(np.float32), y, "mse", "adam")
        assert jnp.ones(1).dtype == (np.float64 if x64 else np.float32)
    assert type(found.coef) is np.ndarray
    assert found.coef.dtype == found.predict(X).dtype == np.float64
