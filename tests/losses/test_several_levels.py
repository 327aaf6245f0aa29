"""Several quantiles or expectiles of one target."""

import jax
import numpy as np
import pytest

from lossopt import InputError, MetricState, evaluate, losses

LEVELS = np.array([0.1, 0.5, 0.8])
QUANTILES = losses.Quantile(LEVELS.tolist())


def sample(rows):
    random = np.random.default_rng(rows)
    return random.normal(size=(rows, 3)), random.normal(size=rows), random.uniform(1, 3, rows)


@pytest.mark.parametrize("rows", [1, 3, 7])
@pytest.mark.parametrize("shape", [(-1,), (-1, 1)])
@pytest.mark.parametrize(
    ("loss", "power"), [(QUANTILES, 1), (losses.Expectile(tuple(LEVELS)), 2), (1 * QUANTILES, 1)]
)
def test_each_column_meets_its_rows_target_and_weight(loss, power, shape, rows):
    p, y, w = sample(rows)
    r = y[:, None] - p
    expected = np.average((abs(LEVELS - (r < 0)) * abs(r) ** power).mean(axis=1), weights=w)
    given = {"predictions": p, "targets": y.reshape(shape), "weights": w.reshape(shape)}
    assert [loss(**given), *evaluate(**given, metrics=loss).values()] == pytest.approx(
        [expected] * 2
    )


def test_under_jax_with_as_many_rows_as_levels():
    p, y, w = sample(3)
    slopes = (p > y[:, None]) - LEVELS
    whole = jax.jit(jax.grad(lambda loss, *rows: loss(*rows), 1))(QUANTILES, p, y, w)
    assert np.asarray(whole) == pytest.approx(slopes * w[:, None] / w.sum() / 3, rel=1e-5)
    by_row = jax.jit(jax.vmap(jax.grad(QUANTILES)))(p, y)
    assert np.asarray(by_row) == pytest.approx(slopes / 3, rel=1e-5)
    state = MetricState(QUANTILES).update(predictions=p, targets=y, weights=w)
    assert state.compute()["quantile"] == pytest.approx(QUANTILES(p, y, w), rel=1e-5)


@pytest.mark.parametrize(
    ("loss", "predictions", "targets"),
    [
        (QUANTILES, (3,), (3,)),
        (QUANTILES, (3, 1), (3,)),
        (QUANTILES, (3, 5), (5,)),
        (QUANTILES, (3, 3), (1, 3)),
        (losses.Quantile(0.5), (3, 3), (3,)),
    ],
)
def test_shapes_that_could_pair_the_wrong_rows_are_refused(loss, predictions, targets):
    given = {"predictions": np.ones(predictions), "targets": np.ones(targets)}
    for call in (loss, lambda **rows: evaluate(**rows, metrics=loss), MetricState(loss).update):
        with pytest.raises(InputError, match="shape"):
            call(**given)


def test_two_lists_of_levels_are_told_apart():
    p, y, _ = sample(7)
    wider = losses.Quantile([0.05, 0.5, 0.95])
    assert evaluate(predictions=p, targets=y, metrics=[QUANTILES, wider]) == pytest.approx(
        {"quantile_level=0.1,0.5,0.8": QUANTILES(p, y), "quantile_level=0.05,0.5,0.95": wider(p, y)}
    )
    with pytest.raises(InputError, match="mae has no list of levels"):
        evaluate(predictions=p, targets=y, metrics=[QUANTILES, "mae"])


def test_an_empty_list_of_levels_is_refused():
    with pytest.raises(InputError, match="level"):
        losses.Quantile([])
