"""Every training setting takes effect, or is refused."""

import numpy as np
import optax
import pytest

from lossopt import InputError, fit
from tests.solvers import references as known

X, y = known.linear_data(0)
pytestmark = pytest.mark.filterwarnings("ignore::lossopt.ConvergenceWarning")


@pytest.mark.parametrize(
    ("name", "options"),
    [("adam", {"b1": 0.3, "b2": 0.6, "eps": 0.5}), ("sgd", {"momentum": 0.7, "nesterov": True})],
)
def test_options_give_the_steps_of_a_plain_optax_loop(name, options):
    design, optimizer = known.with_ones(X), getattr(optax, name)(0.05, **options)
    beta = np.zeros(5, np.float32)
    state = optimizer.init(beta)
    for _ in range(6):
        updates, state = optimizer.update(2 * (design @ beta - y) @ design / len(y), state)
        beta = beta + np.asarray(updates)
    raw = {"learning_rate": 0.05, "schedule": "constant", "steps": 6, "conditioning": False}
    assert fit(X, y, "mse", name, options=options, **raw).beta == pytest.approx(beta, abs=1e-5)


def test_the_seed_draws_an_optimizers_noise():
    first, again, other = (fit(X, y, "mse", "noisy_sgd", steps=5, seed=s).beta for s in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize(
    ("solver", "settings", "message"),
    [
        ("rprop", {"schedule": "cosine"}, "rprop .* no schedule"),
        ("rprop", {"learning_rate": optax.constant_schedule(0.1)}, "rprop .* no schedule"),
        ("lbfgs", {"schedule": "linear"}, "lbfgs .* no schedule"),
        ("lbfgs", {"learning_rate": 0.1}, "leave learning_rate out"),
        ("lbfgs", {"options": {"memory_size": 2.5}}, "memory_size"),
        ("lbfgs", {"options": {"linesearch": None}}, "linesearch"),
        ("adam", {"options": {"b1": None}}, "b1"),
        ("adam", {"options": {"b1": True}}, "b1 is a number"),
        ("adam", {"options": {"b1": float("nan")}}, "options"),
        ("adam", {"options": {"b2": 1.0}}, "b2"),
        ("adam", {"options": {"nesterov": 0.5}}, "true or false"),
        ("adam", {"options": {"mu_dtype": 3}}, "mu_dtype"),
        ("sgd", {"options": {"nesterov": True}}, "nesterov"),
        ("noisy_sgd", {"options": {"seed": 3}}, "set seed"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(solver, settings, message):
    with pytest.raises(InputError, match=message):
        fit(X, y, "mse", solver, **settings)
