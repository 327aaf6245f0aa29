"""`evaluate` against scikit-learn, SciPy and worked examples."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as peer

from lossopt import InputError, UndefinedMetricWarning, evaluate, losses
from lossopt.metrics.catalogue import METRICS

random = np.random.default_rng(0)
TARGETS = np.round(random.lognormal(1, 0.5, 500), 1)
PREDICTIONS = np.round(TARGETS * random.lognormal(0.1, 0.3, 500), 1)
COUNTS = random.integers(0, 4, 500)

PEERS = {
    "mae": peer.mean_absolute_error,
    "mse": peer.mean_squared_error,
    "rmse": peer.root_mean_squared_error,
    "mape": peer.mean_absolute_percentage_error,
    "mspe": lambda y, p: peer.mean_squared_error(y / y, p / y),
    "rmspe": lambda y, p: peer.root_mean_squared_error(y / y, p / y),
    "smape": lambda y, p: np.mean(2 * abs(y - p) / (y + p)),
    "wape": lambda y, p: abs(y - p).sum() / y.sum(),
    "rmsle": peer.root_mean_squared_log_error,
    "median_ae": peer.median_absolute_error,
    "max_error": peer.max_error,
    "bias": lambda y, p: p.sum() / y.sum() - 1,
    "pearson_r": lambda y, p: stats.pearsonr(y, p).statistic,
    "pearson_r2": lambda y, p: stats.pearsonr(y, p).statistic ** 2,
    "spearman_r": lambda y, p: stats.spearmanr(y, p).statistic,
    "r2": peer.r2_score,
    "quantile": peer.mean_pinball_loss,
    "poisson": peer.mean_poisson_deviance,
    "gamma": peer.mean_gamma_deviance,
}


def value(metric, predictions, targets, **options):
    [found] = evaluate(predictions=predictions, targets=targets, metrics=metric, **options).values()
    return found


@pytest.mark.parametrize("name", sorted({*PEERS, *METRICS}))
def test_against_peers_with_weights_as_repeated_rows(name):
    plain = PEERS[name](TARGETS, PREDICTIONS)
    assert value(name, PREDICTIONS, TARGETS) == pytest.approx(plain, rel=1e-11)
    repeated = PEERS[name](TARGETS.repeat(COUNTS), PREDICTIONS.repeat(COUNTS))
    for unit in 1, 1e307:
        found = value(name, PREDICTIONS, np.where(COUNTS, TARGETS, np.nan), weights=COUNTS * unit)
        assert found == pytest.approx(repeated, rel=1e-11)


def test_zero_targets_under_percentages():
    pair = [1.2, 0.1, 2.4, 8], [1, 0, 2.4, 7]
    with pytest.raises(InputError, match=r"1 target is zero \(first at index 1\).*drop.*floor"):
        value("mape", *pair)
    assert value("mape", *pair, zero_targets="drop") == pytest.approx(0.8 / 7)
    assert value("mape", *pair, zero_targets={"floor": 1.0}) == pytest.approx((0.3 + 1 / 7) / 4)
    assert value("wape", *pair) == pytest.approx(0.125)


@pytest.mark.parametrize("unit", [1e-20, 1, 1e20])
def test_mape_at_any_scale(unit):
    assert value("mape", [0.2 * unit], [0.1 * unit]) == pytest.approx(1)


def test_the_two_r_squared_differ():
    names = ["r2", "pearson_r", "pearson_r2"]
    scores = evaluate(predictions=[4, 5, 6], targets=[1, 2, 3], metrics=names)
    assert list(scores.values()) == pytest.approx([-12.5, 1, 1])


def test_rmse_takes_its_root_last():
    assert value("rmse", np.zeros(80_000), np.repeat([2, 1], 40_000)) == pytest.approx(1.581139)


def test_r2_keeps_its_digits():
    assert value("r2", 1e12 + np.array([1, 2, 4]), 1e12 + np.array([1, 3, 4])) == pytest.approx(
        11 / 14
    )
    faint = value("r2", [1e9, 1, 2, 4], [1e9, 1, 3, 4], weights=[1e-30, 1, 1, 1])
    assert faint == pytest.approx(11 / 14)


def test_losses_mappings_and_functions_are_metrics():
    pair = {"predictions": [1, 2], "targets": [1, 3]}
    scores = evaluate(**pair, metrics=[losses.Quantile(0.1), losses.Quantile(0.9)])
    assert scores == pytest.approx({"quantile_level=0.1": 0.05, "quantile_level=0.9": 0.45})
    assert value({"name": "quantile", "level": 0.9}, **pair) == pytest.approx(0.45)
    assert value(lambda p, t: p - t, **pair) == -0.5


@pytest.mark.parametrize(
    ("name", "predictions", "targets", "reason"),
    [
        ("r2", [0.1, 0.2, 0.3], [0.1, 0.1, 0.1], "targets are constant"),
        ("pearson_r", [0.1, 0.1, 0.1], [1, 2, 3], "constant"),
        ("spearman_r", [0.1, 0.1, 0.1], [1, 2, 3], "constant"),
        ("wape", [1, 2], [0, 0], "every target is zero"),
        ("bias", [1, 2, 3], [0.1, 0.2, -0.3], "add up to zero"),
        ("rmsle", [-2, 1], [1, 2], "outside its domain"),
    ],
)
def test_undefined_metrics_give_their_reason(name, predictions, targets, reason):
    with pytest.warns(UndefinedMetricWarning, match=reason):
        scores = evaluate(predictions=predictions, targets=targets, metrics=[name, "mae"])
    assert np.isnan(scores[name])
    assert list(scores.reasons) == [name]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"predictions": [[1, 2, 3]]}, "must be equal"),
        ({"predictions": [], "targets": []}, "empty"),
        ({"predictions": [1, np.nan, 3]}, r"predictions\[1\]"),
        ({"weights": [1, -1, 1]}, "negative"),
        ({"weights": [[1], [2, 3]]}, "real numbers"),
        ({"metrics": ["spearman"]}, "did you mean 'spearman_r'"),
        ({"zero_targets": "skip"}, "zero_targets is"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"predictions": [1, 2, 3], "targets": [1, 2, 4], **change})
