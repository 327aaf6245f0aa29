"""Losses that are not convex end in their deepest basin."""

import numpy as np
import pytest

from benchmarks.starts import best_of_random_starts, problem
from lossopt import fit, losses

pytestmark = pytest.mark.filterwarnings("error::lossopt.ConvergenceWarning")


@pytest.mark.parametrize(
    ("loss", "link", "seed"),
    [
        ("smape", "identity", 0),
        ("smape", "identity", 5),
        ("tukey", "identity", 17),
        ("mse", "log", 33),
        ("huber", "log", 0),
        ("mae", "log", 0),
    ],
)
def test_a_fit_is_as_good_as_the_best_of_random_starts(loss, link, seed):
    X, y = problem(seed)
    exact, trained = (fit(X, y, loss, solver, link=link) for solver in ("exact", "adam"))
    with np.errstate(all="ignore"):
        least = best_of_random_starts(X, y, exact.loss, link, seed)
    assert max(exact.objective, trained.objective) <= 1.01 * least
    assert np.array_equal(exact.beta, fit(X, y, loss, "exact", link=link).beta)
    first = trained.path[0][0] + X @ trained.path[0][1:]
    assert trained.loss(np.exp(first) if link == "log" else first, y) > 1.01 * trained.objective


@pytest.mark.parametrize("solver", ["exact", "adam"])
def test_a_penalised_tukey_fit_without_intercept_leaves_its_maximum(solver):
    random = np.random.default_rng(0)
    X = random.lognormal(0, 1, (60, 1))
    y, loss, l2 = 20 + random.normal(0, 0.5, 60), losses.Tukey(scale=2.0), 1e-3
    slopes = np.linspace(0, 40, 4001)[:, None]
    by_grid = loss.formula(slopes * X.T, y).mean(axis=1) + l2 / 2 * slopes[:, 0] ** 2
    assert by_grid.min() < 0.98 * by_grid[0]
    found = fit(X, y, loss, solver, intercept=False, l2=l2)
    assert found.objective <= by_grid.min() * (1 + 1e-5)


def test_a_large_table_is_searched_through_a_sample():
    """The median fit follows far rows that tell another story; the deepest basin ignores them."""
    random = np.random.default_rng(0)
    x = np.r_[random.normal(size=4000), random.normal(12, 0.5, 1000)]
    y = np.r_[2 * x[:4000], np.full(1000, -20.0)] + random.normal(0, 0.3, 5000)
    assert fit(x, y, "mae").coef[0] < 0
    assert fit(x, y, losses.Tukey(scale=1.5)).coef[0] == pytest.approx(2, abs=0.02)
