"""A user's formula is evaluated in padded pieces, which must not show."""

import jax.numpy as jnp
import numpy as np
import pytest

import lossopt


@pytest.mark.parametrize(
    "loss",
    [lambda p, y: (p - y) ** 2 / jnp.var(y), lambda p, y: (p - y - jnp.mean(p - y)) ** 2],
)
def test_a_loss_that_looks_across_rows_is_refused(loss):
    with pytest.raises(lossopt.InputError, match="depends on other rows"):
        lossopt.fit(np.arange(9), np.arange(9) ** 2, loss)
