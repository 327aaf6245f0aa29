"""Users' own functions as losses."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest

import lossopt
from tests.solvers.exact.test_families import skewed


@dataclasses.dataclass
class Lopsided:
    level: float

    def __call__(self, predictions, targets):
        costs = jnp.where(targets > predictions, self.level, 1 - self.level)
        return costs * (targets - predictions) ** 2


@pytest.mark.parametrize("solver", ["exact", "adam"])
def test_a_changed_variable_is_noticed(solver):
    (X, y, _), loss = skewed(0), Lopsided(0.5)
    for loss.level in (0.5, 0.9):
        expected = lossopt.fit(X, y, {"name": "expectile", "level": loss.level})
        assert lossopt.fit(X, y, loss, solver).beta == pytest.approx(expected.beta, rel=1e-3)


def test_a_slope_that_is_nan_at_zero_does_not_stop_the_fit():
    X, y, _ = skewed(0)
    fit = lossopt.fit(X, y, lambda p, t: jnp.sqrt((p - t) ** 2 / t))
    best = lossopt.fit(X, y, "mae", weights=y**-0.5).objective * np.mean(y**-0.5)
    assert fit.objective == pytest.approx(best, rel=1e-5)


def test_values_for_each_row_are_sent_to_weights():
    X, y, w = skewed(0)
    with pytest.raises(lossopt.InputError, match="as weights"):
        lossopt.fit(X, y, lambda p, t: w * (p - t) ** 2)
