from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from scipy import special
from sklearn import metrics

import lossopt
from lossopt import InputError, losses
from lossopt.losses.registry import BUILT_IN

p, y, w = np.random.default_rng(0).lognormal(size=(3, 50))


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        (losses.MSE(), metrics.mean_squared_error),
        (losses.MAE(), metrics.mean_absolute_error),
        (losses.MAPE(), metrics.mean_absolute_percentage_error),
        (losses.MSLE(), metrics.mean_squared_log_error),
        (losses.Poisson(), metrics.mean_poisson_deviance),
        (losses.Gamma(), metrics.mean_gamma_deviance),
        (losses.Tweedie(1.3), partial(metrics.mean_tweedie_deviance, power=1.3)),
        (losses.Quantile(0.8), partial(metrics.mean_pinball_loss, alpha=0.8)),
    ],
)
def test_agrees_with_scikit_learn(loss, peer):
    assert loss(p, y, w) == pytest.approx(peer(y, p, sample_weight=w))


def test_agrees_with_scipy_and_optax():
    assert losses.Huber(0.7).per_row(p, y) == pytest.approx(special.huber(0.7, y - p))
    assert losses.PseudoHuber(0.7).per_row(p, y) == pytest.approx(special.pseudo_huber(0.7, y - p))
    assert losses.LogCosh()(p, y) == pytest.approx(
        float(optax.log_cosh(jnp.array(p - y)).mean()), rel=1e-5
    )


def test_mape_has_no_hidden_floor():
    rows = np.array([1.2, 0.1, 2.4, 8]), np.array([1, 0, 2.4, 7])
    with pytest.raises(InputError, match=r"zero.*drop"):
        losses.MAPE()(*rows)
    assert losses.MAPE(drop_zeros=True)(*rows) == pytest.approx(0.114286, abs=1e-6)
    assert losses.MAPE()([2e-30], [1e-30]) == pytest.approx(1)


def test_awkward_numbers():
    assert jax.grad(losses.MAE())(1.0, 1.0) == jax.grad(losses.Quantile(0.9))(1.0, 1.0) == 0
    assert losses.MAE(smoothing=1e-3)(0, 2) == pytest.approx(1.9995)
    found = losses.LogCosh().per_row(jnp.zeros(2), jnp.array([100, 1e-4]))
    np.testing.assert_allclose(found, [99.30685, 5e-9], rtol=1e-5)
    assert losses.MSE()(jnp.bfloat16(1000), jnp.int32(1001)) == 1
    assert losses.MSE()(jnp.float16(0), jnp.float16(300)) == 90_000
    assert np.isnan(jax.grad(losses.Poisson())(-1.0, 2.0))


@pytest.mark.parametrize("make", [partial(losses.Huber, 0), partial(losses.Quantile, 1.5)])
def test_bad_parameters_raise(make):
    with pytest.raises(InputError, match="must be"):
        make()


def test_best_constants():
    best = partial(lossopt.fit, np.empty((3, 0)), [1, 2, 10])
    found = [best(name).intercept for name in ("mse", "mae", "mape", "mspe")]
    assert found == pytest.approx([13 / 3, 2, 1, 1.269841])
    found = [best(name, weights=[1, 1, 3]).intercept for name in ("mse", "mae")]
    assert found == pytest.approx([6.6, 10])


@pytest.mark.parametrize("name", BUILT_IN)
def test_nan_survives_a_large_compiled_sum(name):
    # XLA compiles large sums differently, and then drops NaN from min and max.
    targets = np.append(np.ones(100_000), np.nan)
    assert np.isnan(jax.jit(losses.get(name))(np.ones_like(targets), targets))


@pytest.mark.parametrize(
    ("loss", "expected"),
    [
        (losses.MSPE(), 4 / 9),
        (losses.SMAPE(), 1),
        (losses.Expectile(0.8), 3.2),
        (losses.EpsilonInsensitive(0.5), 1.5),
        (losses.Cauchy(2), 2 * np.log(2)),
        (losses.Tukey(4), 16 / 6 * (1 - 0.75**3)),
        (losses.Barron(0, 1), np.log(3)),
        (losses.Barron(-2, 1), 1),
        (losses.Linex(1, 1), np.exp(-2) + 1),
    ],
)
def test_published_definitions_at_prediction_1_and_target_3(loss, expected):
    assert loss(1, 3) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "shift"), [("mse", 0.5), ("mae", 0), ("mape", -1), ("mspe", -1.5)]
)
def test_best_constant_of_a_lognormal(name, shift):
    targets = np.exp(1 + 0.5 * special.ndtri((np.arange(20_000) + 0.5) / 20_000))
    found = lossopt.fit(np.empty((20_000, 0)), targets, name).intercept
    assert found == pytest.approx(np.exp(1 + shift * 0.25), rel=2e-3)
