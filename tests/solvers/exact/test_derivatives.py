"""The built-in losses' closed forms, against JAX's derivatives of their formulas."""

import subprocess
import sys

import numpy as np
import pytest

from lossopt import losses
from lossopt.losses.arrays import double_precision
from lossopt.losses.registry import BUILT_IN
from lossopt.solvers.exact.derivatives import derivatives
from lossopt.solvers.gradient import autodiff

VARIANTS = [
    losses.Quantile(0.8, smoothing=0.7),
    losses.EpsilonInsensitive(0.4, smoothing=0.7),
    losses.MAPE(smoothing=0.3, floor=2.0),
    losses.SMAPE(smoothing=0.3),
    losses.Expectile(0.9),
    losses.Linex(-2.0, 0.1),
    losses.Tweedie(2.5),
    *(losses.Barron(alpha, 0.8) for alpha in (-2.0, 0.0, 2.0, 3.0)),
]
EVERY_LOSS = [*(kind().scaled(0.7) for kind in BUILT_IN.values()), *VARIANTS]


@pytest.mark.parametrize("loss", EVERY_LOSS, ids=repr)
def test_closed_forms_agree_with_jax(loss):
    random = np.random.default_rng(0)
    linear, targets, exposure = random.uniform(0.1, 3, (3, 200))
    if loss.predictions == "real":
        linear[:40] *= -1
        targets[20:60] *= -1
    cases = [(loss.link, None), ("identity", exposure), ("log", exposure), ("log1p", None)]
    for link, factors in cases:
        with double_precision():
            ours = derivatives(loss, link, linear, targets, 0.0, 1.0, factors)
            theirs = autodiff.derivatives(loss, link, linear, targets, factors)
        np.testing.assert_allclose(ours, theirs, rtol=1e-8, atol=1e-10)


def test_exact_fits_of_built_in_losses_do_not_load_jax():
    script = """
import sys, numpy as np, lossopt
X = np.random.default_rng(0).normal(size=(80, 3))
for name in lossopt.losses.names():
    lossopt.fit(X[:, 1:], np.exp(X.sum(axis=1) / 3), name)
assert "jax" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
