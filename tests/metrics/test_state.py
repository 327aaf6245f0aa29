"""`MetricState` in float32 against float64 answers for the same rows."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats
from sklearn.metrics import r2_score

from lossopt import InputError, MetricState, UndefinedMetricWarning, evaluate, losses
from lossopt.metrics.catalogue import METRICS

random = np.random.default_rng(3)
Y = random.lognormal(1, 0.6, (5, 8, 3)).astype(np.float32)
P = (Y * random.lognormal(0.1, 0.3, Y.shape)).astype(np.float32)
W = random.integers(0, 3, (5, 8)).astype(np.float32)
FEW = ["mape", "r2", "pearson_r", "max_error"]


def cubed(predictions, targets):
    return abs(targets - predictions) ** 3


def add(state, batch):
    return state.update(**dict(zip(("predictions", "targets", "weights"), batch, strict=False)))


@jax.jit
def scanned(state, *batches):
    return jax.lax.scan(lambda state, batch: (add(state, batch), None), state, batches)[0]


def test_every_running_metric_matches_evaluate_on_padded_columns():
    metrics = [name for name in METRICS if name not in ("median_ae", "spearman_r")]
    metrics += ["smape", "poisson", cubed, losses.Huber([1, 2, 3]) + losses.MAE()]
    w = W * np.array([0, 1, 1, 1, 1], np.float32)[:, None]
    p, y = (np.where(w[..., None] > 0, each, np.nan) for each in (P, Y))
    state = scanned(MetricState(metrics), p, y, w)
    rows = {"predictions": p.reshape(-1, 3), "targets": y.reshape(-1, 3), "weights": w.ravel()}
    expected = evaluate(**rows, metrics=metrics)
    assert list(state.compute()) == list(expected)
    assert state.compute() == pytest.approx(expected, rel=1e-5)
    assert jax.device_get(jax.jit(MetricState.compute)(state)) == pytest.approx(expected, rel=1e-5)


def test_large_offsets_merge_in_any_order():
    y = (np.array([[1e6], [1e6 + 3], [1e6 - 2]]) + random.normal(size=(3, 500))).astype(np.float32)
    p = (y + random.normal(size=y.shape)).astype(np.float32)
    empty = MetricState(["r2", "pearson_r"])
    stack = jax.vmap(add, (None, 0))(empty, (p, y))
    a, b, c = (jax.tree.map(lambda each, at=at: each[at], stack) for at in range(3))
    p, y = p.ravel().astype(float), y.ravel().astype(float)
    expected = {"r2": r2_score(y, p), "pearson_r": stats.pearsonr(y, p).statistic}
    travelled = pickle.loads(pickle.dumps(b))
    for state in stack.merge_stacked(), empty.merge(c).merge(travelled.merge(empty).merge(a)):
        assert state.compute() == pytest.approx(expected, rel=1e-6)
    with pytest.raises(InputError, match="merge_stacked"):
        stack.compute()


def test_single_rows_still_count_after_a_weight_of_two_to_the_24():
    w = np.append(2.0**24, np.ones(2**14))[:, None]
    state = scanned(MetricState("mae"), 0 * w, 1.0 * (w == 1), w)
    assert state.compute()["mae"] == pytest.approx(2**14 / w.sum(), rel=1e-6)


def test_a_distant_row_of_next_to_no_weight_costs_no_digits():
    batch = [1e9, 1, 2, 4], [1e9, 1, 3, 4], [1e-30, 1, 1, 1]
    assert add(MetricState("r2"), batch).compute()["r2"] == pytest.approx(11 / 14)


@pytest.mark.parametrize("half", [jnp.float16, jnp.bfloat16])
def test_half_precision_columns_against_whole_numbers(half):
    batch = jnp.array([[1000], [4]], half), np.array([1001, 304])
    assert add(MetricState("mse"), batch).compute() == {"mse": (1 + 300**2) / 2}


@pytest.mark.parametrize(
    ("side", "value", "undefined", "reason"),
    [
        (1, 0, ["mape"], "a target is zero"),
        (1, np.nan, FEW, "the targets include NaN"),
        (0, np.inf, FEW, "the predictions include NaN or infinite"),
        (2, -1, FEW, "a weight is negative"),
    ],
)
def test_compute_reports_a_bad_row_seen_under_jit(side, value, undefined, reason):
    batches = [P[..., 0].copy(), Y[..., 0].copy(), W + 1]
    batches[side][2, 3] = value
    with pytest.warns(UndefinedMetricWarning, match=reason):
        scores = scanned(MetricState(FEW), *batches).compute()
    assert [name for name in scores if np.isnan(scores[name])] == list(scores.reasons) == undefined


def test_constant_targets_and_no_rows_are_undefined():
    for weights, reason in (W, "constant"), (0 * W, "no row"):
        with pytest.warns(UndefinedMetricWarning, match=reason):
            scores = scanned(MetricState(FEW), P[..., 0], 0 * W + 0.1, weights).compute()
        assert np.isnan([scores["r2"], scores["pearson_r"]]).all()


def test_whole_numbers_beyond_32_bits():
    batch = np.array([2**33]), np.array([2**34])
    assert add(MetricState("mae"), batch).compute() == {"mae": 2**33}


def test_zero_targets_outside_jit():
    batch = [1.5, 1, 3], [1, 0, 4]
    with pytest.raises(InputError, match="1 target is zero"):
        add(MetricState("mape"), batch)
    assert add(MetricState("mape", zero_targets="drop"), batch).compute() == {"mape": 0.375}


def test_a_state_grows_to_fit_but_never_mixes_widths():
    state = add(MetricState("mae", columns=1), (P[0], Y[0]))
    assert state.compute()["mae"] == pytest.approx(abs(P[0] - Y[0]).mean())
    with pytest.warns(UndefinedMetricWarning, match="different numbers of columns"):
        add(state, (P[0, :, 0], Y[0, :, 0])).compute()


def test_refusals():
    for name in ("median_ae", "spearman_r"):
        with pytest.raises(InputError, match=f"{name} needs every row"):
            MetricState(["mae", name])
    with pytest.raises(InputError, match="same metrics"):
        MetricState(losses.Huber(1.0)).merge(MetricState(losses.Huber(2.0)))
    with pytest.raises(InputError, match="must be equal"):
        add(MetricState(), (P[0], Y[0, :, 0]))


def test_poisson_keeps_its_digits_for_large_counts():
    y = np.random.default_rng(0).poisson(4e6, 64).astype(np.float32)
    p = np.full_like(y, 4e6)
    expected = 2 * special.kl_div(y.astype(float), p.astype(float)).mean()
    assert add(MetricState("poisson"), (p, y)).compute()["poisson"] == pytest.approx(expected, 1e-3)


def test_what_jax_cannot_trace_is_told_what_to_use():
    with pytest.raises(InputError, match=r"jax\.numpy"):
        add(MetricState(lambda p, y: np.abs(p - y)), (P[0], Y[0]))
    with pytest.raises(InputError, match="MetricState"):
        jax.jit(lambda p: evaluate(predictions=p, targets=Y[0]))(P[0])
