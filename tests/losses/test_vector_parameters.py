"""A parameter with a value per column must have as many values as there are columns."""

import jax
import numpy as np
import pytest

import lossopt
from lossopt import InputError, losses

LEVELS = losses.Quantile(level=[0.1, 0.5, 0.9])


@pytest.mark.parametrize("shape", [(4, 2), (4, 1), (4,)])
@pytest.mark.parametrize(
    "loss", [LEVELS, losses.Huber([1, 2, 3]), LEVELS + losses.MSE(), losses.MSE() * [1, 2, 3]]
)
def test_the_wrong_length_is_refused(loss, shape):
    p, y = np.ones(shape), np.zeros(shape)
    for call in (loss, loss.per_row, jax.jit(loss)):
        with pytest.raises(InputError, match=r"(level|delta|factors) has shape \(3,\)"):
            call(p, y)
    with pytest.raises(InputError, match="one for each column"):
        lossopt.evaluate(predictions=p, targets=y, metrics=loss)


@pytest.mark.parametrize("rows", [3, 5])
@pytest.mark.parametrize("loss", [LEVELS, LEVELS + losses.MSE()])
def test_a_fit_needs_one_value(loss, rows):
    with pytest.raises(InputError, match="level"):
        lossopt.fit(np.arange(rows), np.arange(rows) ** 2, loss)


def test_a_sum_scores_each_column_by_its_own_value():
    y = np.tile([1.0, 2.0, 3.0], (3, 1))
    [score] = lossopt.evaluate(predictions=0 * y, targets=y, metrics=2 * LEVELS).values()
    assert score == pytest.approx(2 * (0.1 * 1 + 0.5 * 2 + 0.9 * 3) / 3)


def test_ragged_lists_are_refused():
    with pytest.raises(InputError, match="level has lists of unequal lengths"):
        losses.Quantile(level=[[0.1], [0.2, 0.3]])
    with pytest.raises(InputError, match="predictions"):
        losses.MSE()([[1.0], [2.0, 3.0]], [1.0, 2.0])
