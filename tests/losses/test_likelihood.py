"""Barron's likelihood against integration, closed forms and samples of known shape."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from lossopt import InputError
from lossopt.losses import Barron, BarronLikelihood

SHAPES = np.array([0, 1e-3, 0.1, 0.5, 1, 1.9, 2 - 2**-12, 2, 2 + 2**-12, 3, 10, 1000])


def log_normaliser(alpha):
    return BarronLikelihood(alpha)(0.0, 0.0)


@pytest.mark.parametrize("alpha", SHAPES)
def test_the_normaliser_matches_adaptive_quadrature(alpha):
    loss = Barron(alpha, 1.0)
    area, _ = integrate.quad(lambda x: np.exp(-loss(0.0, x)), 0, np.inf, epsabs=1e-10, epsrel=0)
    assert log_normaliser(alpha) == pytest.approx(np.log(2 * area), abs=1e-9)


def test_closed_forms():
    r = np.array([-3.0, 0.0, 0.4, 50.0])
    for alpha, noise in (0, stats.cauchy(scale=3 * 2**0.5)), (2, stats.norm(scale=3)):
        assert BarronLikelihood(alpha, 3).per_row(0 * r, r) == pytest.approx(
            -noise.logpdf(r), 1e-12
        )
    assert log_normaliser(1) == pytest.approx(np.log(2 * np.e * special.k1(1)), 1e-12)


def test_float32_values_and_slopes():
    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(log_normaliser)))(np.append(SHAPES, -0.1))
    assert np.asarray(values[:-1]) == pytest.approx(list(map(log_normaliser, SHAPES)), abs=1e-6)
    expected = np.array([(log_normaliser(at + 1e-8) - log_normaliser(at)) / 1e-8 for at in SHAPES])
    smooth = SHAPES != 2
    assert np.asarray(slopes[:-1])[smooth] == pytest.approx(expected[smooth], rel=1e-3, abs=1e-6)
    assert np.isfinite(slopes[:-1]).all() and np.isnan(values[-1])
    with pytest.raises(InputError, match="alpha must be a finite number at least 0"):
        BarronLikelihood(-0.1)


@jax.jit
@jax.value_and_grad
def objective(logs, noise):
    return BarronLikelihood(*jnp.exp(logs))(jnp.zeros_like(noise), noise)


@pytest.mark.parametrize(("alpha", "scale"), [(0.2, 0.1), (1, 5), (2, 0.5), (3, 2)])
def test_shape_and_scale_are_recovered(alpha, scale):
    x = np.sinh(np.linspace(-10, 10, 20_001))
    areas = integrate.cumulative_trapezoid(np.exp(-Barron(alpha, 1.0).per_row(0 * x, x)), x)
    noise = scale * np.interp((np.arange(4000) + 0.5) / 4000, areas / areas[-1], x[1:])
    found = optimize.minimize(objective, [-0.5, 0], (noise,), "L-BFGS-B", jac=True)
    assert np.exp(found.x) == pytest.approx([alpha, scale], rel=0.03)
