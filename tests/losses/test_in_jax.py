"""Losses inside other people's JAX code."""

import dataclasses
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import lossopt
from lossopt import losses
from lossopt.losses.registry import BUILT_IN

p, y, w = np.random.default_rng(0).lognormal(0, 0.7, size=(3, 12))
p[0] = y[0]
X = np.column_stack([p, w])

WITH_PARAMETERS = [loss for loss in map(losses.get, BUILT_IN) if jax.tree.leaves(loss)]
SPECIAL = [
    *(losses.Barron(alpha, 0.8) for alpha in (-3, 0, 1e-5, 0.999, 1.999, 2.001, 4)),
    *(losses.Tweedie(power) for power in (1, 1 + 1e-5, 2 - 1e-5, 2, 3)),
    losses.EpsilonInsensitive(0, 0.2),
    losses.Quantile(0.8, 0.3),
    losses.MAPE(0.1, floor=0.9),
    0.3 * losses.Huber(0.5) + losses.Tweedie(1),
]
parameter_gradient = jax.jit(jax.grad(lambda loss, p, y: loss(p, y)))


def differences(loss, step=1e-6):
    """One-sided and of second order, since some parameters sit at the bottom of their range."""
    leaves, structure = jax.tree.flatten(loss)

    def moved(change):
        return jax.tree.unflatten(structure, (leaves + change).tolist())(p, y)

    changes = step * np.eye(len(leaves))
    return [(4 * moved(each) - moved(2 * each) - 3 * loss(p, y)) / (2 * step) for each in changes]


@pytest.mark.parametrize("loss", [*WITH_PARAMETERS, *SPECIAL], ids=repr)
def test_gradients_in_parameters_match_finite_differences(loss):
    found = jax.tree.leaves(parameter_gradient(loss, p, y))
    assert np.array(found) == pytest.approx(differences(loss), rel=1e-4, abs=1e-6)


def test_barrons_slope_in_alpha_at_its_limits():
    def slope(alpha):
        return float(jax.grad(lambda alpha: losses.Barron(alpha, 1)(0.0, 2.0))(alpha))

    assert slope(0.0) == pytest.approx(0.0858, abs=1e-4)
    # Near 2 it is r²/4 · (log(r²/|alpha - 2|) - 2), which has no bound.
    for distance in (2**-14, -(2**-14), 2**-20):
        assert slope(2 + distance) == pytest.approx(np.log(4 / abs(distance)) - 2, rel=1e-3)
    assert slope(2 + 2**-20) < slope(2.0) < 20


@pytest.mark.parametrize("loss", WITH_PARAMETERS, ids=repr)
def test_array_parameters_stay_arrays(loss):
    arrays = {name: jnp.array(float(value)) for name, value, _ in loss.declared()}
    twin = dataclasses.replace(loss, **arrays)
    assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves(twin))
    assert twin in {dataclasses.replace(loss, **arrays)}
    assert twin.has_kink == loss.has_kink
    assert twin(p, y) == pytest.approx(loss(p, y), rel=1e-5)


@pytest.mark.parametrize("scalar", [jnp.array, np.array])
def test_fits_and_metrics_take_a_scalar_array(scalar):
    for make in (losses.Quantile, lambda value: scalar(2) * losses.Huber(value)):
        found, expected = (lossopt.fit(X, y, make(value)) for value in (scalar(0.75), 0.75))
        assert found.beta.tolist() == expected.beta.tolist()
    scores = lossopt.evaluate(predictions=p, targets=y, metrics=losses.Quantile(scalar(0.75)))
    assert scores["quantile"] == pytest.approx(np.maximum(0.75 * (y - p), 0.25 * (p - y)).mean())


def test_array_parameters_keep_the_checks():
    with pytest.raises(lossopt.InputError, match="zero"):
        losses.MAPE(floor=jnp.array(0.0))(p, 0 * y)
    with pytest.raises(lossopt.InputError, match="positive"):
        losses.Tweedie(jnp.array(2.0))(p, 0 * y)
    with pytest.raises(lossopt.InputError, match="must not be 0"):
        losses.Linex([1, 0])
    assert np.isnan(jax.jit(lambda loss: loss(p, 0 * y))(losses.Tweedie(2)))


@pytest.mark.parametrize("kind", [list, tuple, np.array, jnp.array])
def test_a_level_per_column(kind):
    levels, residuals = np.array([0.1, 0.5, 0.9]), (y - p).reshape(4, 3)
    expected = np.maximum(levels * residuals, (levels - 1) * residuals).mean()
    loss, rows = losses.Quantile(kind(levels.tolist())), (p.reshape(4, 3), y.reshape(4, 3))
    [score] = lossopt.evaluate(predictions=rows[0], targets=rows[1], metrics=loss).values()
    found = [loss(*rows), jax.jit(loss)(*rows), score]
    assert np.array(found) == pytest.approx(expected, rel=1e-5)


def test_a_loss_made_before_jax_is_imported_is_a_pytree():
    code = """
import importlib.util, sys, lossopt
loss = lossopt.fit([0, 1, 2, 3], [1, 3, 2, 5], lossopt.losses.Quantile(0.75)).loss
assert importlib.util.find_spec("jax") and "jax" not in sys.modules
import jax
assert jax.jit(lambda loss: loss(0.0, 4.0))(loss) == 3
assert importlib.import_module("importlib.resources").files("jax").joinpath("version.py").is_file()
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_changed_closure_leaves_the_callers_caches_alone():
    traces, centre = [], 0.0

    class Shifted(losses.Loss):
        convex = True
        scale: float = losses.parameter(above=0, sigmas=1.0, rounds_kink=True)

        def per_row(self, predictions, targets):
            return (targets - predictions + centre) ** 2 / self.scale

    @jax.jit
    def callers(loss):
        traces.append(None)
        return loss.scale

    callers(Shifted())
    for centre in (0.0, 5.0):
        fit = lossopt.fit(X, y, Shifted())
        assert fit.intercept == pytest.approx(lossopt.ols(X, y).intercept + centre)
        callers(fit.loss)
    assert len(traces) == 1


@pytest.mark.parametrize(
    "loss", [*map(losses.get, BUILT_IN), losses.Tweedie(2), losses.Barron(2)], ids=repr
)
def test_strict_promotion_and_nan_checks_pass(loss):
    counts = np.arange(12) + (loss.targets not in ("real", "non-negative"))
    rows = jnp.asarray(p), jnp.asarray(counts), jnp.asarray(w > 0.7)
    both = jax.value_and_grad(lambda loss, *rows: loss(*rows), (0, 1))
    with jax.numpy_dtype_promotion("strict"), jax.debug_nans(True):
        value, _ = both(loss, *rows)
        with jax.disable_jit():
            assert float(loss(*rows)) == pytest.approx(float(value), rel=1e-5)
        with jax.enable_x64(True):
            jax.eval_shape(both, loss, *rows)
    assert float(value) == pytest.approx(loss(p, counts, w > 0.7), rel=1e-4)
