"""MAE, MAPE and quantile fits against proved optima, HiGHS and dual certificates."""

import json
import runpy
from fractions import Fraction

import numpy as np
import pytest

from lossopt import fit, losses
from tests.solvers import references as known


def test_hard_problems_with_proved_optima(reference_data):
    answers = json.loads((reference_data / "hard/answers.json").read_text())
    gaps = {}
    for name, X, y, weights, level in runpy.run_path(reference_data / "hard/cases.py")["cases"]():
        if name.startswith("mape"):
            found = fit(X, y, "mape", "exact")
        else:
            found = fit(X, y, losses.Quantile(level), "exact", weights=weights)
        reached = known.exact_pinball(X, y, weights, level, found.beta)
        excess = reached - Fraction(answers[name]["objective_exact"])
        gaps[name] = float(excess) / answers[name]["gap_scale"]
    assert len(gaps) == 44
    assert {name: gap for name, gap in gaps.items() if not gap <= 1e-6} == {}


def awkward(seed):
    random = np.random.default_rng(seed)
    X, y = known.linear_data(seed, 150)
    integers = random.integers(0, 3, X.shape).astype(float)
    plain = np.ones(len(y))
    yield X, y, plain
    yield X, np.where(random.random(150) < 0.7, X[:, 0], y), plain
    yield integers, np.round(y), plain
    yield integers > 1, np.maximum(np.round(y) - 4, 0), plain
    yield np.c_[X, X[:, 0], 5 * plain, 0 * plain, np.eye(3)[integers[:, 0].astype(int)]], y, plain
    yield np.c_[X, np.eye(150, 10)], y, plain
    yield random.random((10, 15)) < 0.1, y[:10], plain[:10]
    yield np.tile(X[:10], (15, 1)), np.tile(y[:10], 15), plain
    yield X, y, 10 ** random.uniform(-4, 4, 150)
    yield X, y, 1 / np.abs(y)


@pytest.mark.parametrize(("seed", "level"), list(enumerate([0.5, 0.5, 0.01, 0.25, 0.9, 0.99])))
def test_awkward_problems_in_any_units_against_highs(seed, level):
    loss = losses.Quantile(level)
    for X, y, weights in awkward(seed):
        X = X.astype(float)
        best = known.pinball_by_highs(X, y, weights, level)
        least = known.objective(loss.per_row, X, y, best, weights)
        for units, unit in (1.0, 1.0), (2.0 ** np.linspace(-30, 30, X.shape[1]).round(), 1e-9):
            found = fit(X * units, y * unit, loss, "exact", weights=weights)
            reached = known.objective(loss.per_row, X * units, y * unit, found.beta, weights)
            assert reached / unit <= least * (1 + 1e-8) + 1e-13


def defeating_a_subsample(kind, rows=60_000):
    random = np.random.default_rng(7)
    X, y = known.linear_data(7, rows)
    if kind == "rare categories":
        marks = np.zeros((rows, 10))
        marks[random.choice(rows, 55, replace=False), np.arange(10).repeat(np.arange(1, 11))] = 1
        return np.c_[X, marks], y + marks @ random.normal(0, 100, 10)
    if kind == "sorted":
        return X[np.argsort(y)], np.sort(y)
    if kind == "periodic":
        phase = np.arange(rows) % 24
        return np.c_[X, phase == 5], y + 20 * (phase % 2) + 50 * (phase == 5)
    if kind == "mass ties":
        return np.round(X), np.round(y)
    if kind == "constant and collinear":
        return np.c_[X, np.full(rows, 5.0), np.eye(3)[random.integers(3, size=rows)]], y
    X = random.standard_cauchy((rows, 4))
    return X, X.sum(axis=1) + y


@pytest.mark.parametrize("level", [0.5, 0.95])
@pytest.mark.parametrize(
    "kind",
    ["rare categories", "sorted", "periodic", "mass ties", "constant and collinear", "heavy tails"],
)
def test_large_inputs_have_a_dual_certificate(kind, level):
    X, y = defeating_a_subsample(kind)
    found = fit(X, y, losses.Quantile(level), "exact")
    assert known.is_pinball_optimum(X, y, np.ones(len(y)), level, found.beta)
    assert not known.is_pinball_optimum(X, y, np.ones(len(y)), level / 2, found.beta)


def test_large_mape_has_a_dual_certificate():
    X, y = known.positive_data(0, 60_000)
    assert known.is_pinball_optimum(X, y, 1 / y, 0.5, fit(X, y, "mape", "exact").beta)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1", [0, 0.05, 1000])
@pytest.mark.parametrize("epsilon", [0.0, 0.5, 100.0])
def test_dead_zone_and_l1_against_highs(epsilon, l1, intercept):
    (X, y), weights = known.linear_data(1), known.some_weights(1)
    loss = losses.EpsilonInsensitive(epsilon)
    best = known.pinball_by_highs(X, y, 2 * weights / weights.sum(), 0.5, l1, intercept, epsilon)
    found = fit(X, y, loss, "exact", weights=weights, l1=l1, intercept=intercept)
    least = known.objective(loss.per_row, X, y, best, weights, l1=l1)
    assert found.objective == pytest.approx(least, rel=1e-9, abs=1e-12)
    assert found.gap <= 1e-6


def test_a_target_of_zeros_is_solved_exactly():
    found = fit(known.linear_data(0)[0], np.zeros(200), "mae", "exact")
    assert np.abs(found.beta).max() < 1e-30
    assert found.status == "converged"


def test_among_tied_optima_the_least_squared_error_wins():
    found = fit([0, 0, 1, 1, 1, 1], [0, 2, 0, 1, 10, 13], "mae")
    assert found.beta == pytest.approx([1, 5])
    assert "several optima" in found.notes[0]


@pytest.mark.parametrize("loss", ["mae", "mape", "huber"])
@pytest.mark.parametrize("digits", [17, 10])
def test_a_target_that_is_a_sum_of_features_is_fitted_perfectly(loss, digits):
    X = np.random.default_rng(0).integers(1, 500, (20_000, 6)) / 7
    found = fit(X, np.round(X[:, 0] + X[:, 1], digits), loss, "exact")
    assert found.beta == pytest.approx([0, 1, 1, 0, 0, 0, 0], abs=1e-9)
