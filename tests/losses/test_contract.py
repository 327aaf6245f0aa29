import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from lossopt import losses
from lossopt.losses.registry import BUILT_IN

VARIANTS = [
    losses.Quantile([0.9, 0.5], 0.2),
    losses.Barron(2),
    losses.MAE() + 0.5 * losses.Poisson(),
]


@pytest.mark.parametrize("loss", [*map(losses.get, BUILT_IN), *VARIANTS], ids=repr)
def test_keeps_the_contract(loss):
    losses.check(loss)
    assert pickle.loads(pickle.dumps(loss)) == loss


class FalseClaims(losses.Cauchy):
    convex = True
    estimates = "mean"


@pytest.mark.parametrize(
    ("loss", "broken"),
    [
        (FalseClaims, {"convexity", "best constant"}),
        (lambda p, y: ((p - y) ** 2).mean(), {"values"}),
        (lambda p, y: np.abs(np.asarray(p) - y), {"jit"}),
        (lambda p, y: jax.lax.stop_gradient(p - y) * (p - y), {"gradient"}),
        (lambda p, y: jnp.log(jnp.cosh(p - y)), {"extremes", "precision"}),
        (lambda p, y: ((p - y) / y) ** 2, {"domain"}),
    ],
)
def test_a_bad_loss_fails(loss, broken):
    with pytest.raises(losses.ContractError) as caught:
        losses.check(loss)
    assert broken <= caught.value.failures.keys()
