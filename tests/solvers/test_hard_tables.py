"""Default training and the exact solvers on tables that are badly shaped for them."""

import warnings

import numpy as np
import pytest
from sklearn.linear_model import GammaRegressor, PoissonRegressor

from lossopt import ConvergenceWarning, fit, losses
from tests.solvers import references as known

pytestmark = pytest.mark.filterwarnings("error::lossopt.ConvergenceWarning")
FEW_ROUNDS = 1500


def mistyped_sizes():
    """Three measures of one size, of which two hold a slipped decimal point."""
    random = np.random.default_rng(0)
    size = random.uniform(4, 9, 8000)
    X = size[:, None] + random.normal(0, 0.03, (8000, 3))
    X[0, 1], X[1, 2] = 10 * X[0, 1], 10 * X[1, 2]
    return X, np.exp(3 + 0.8 * size + random.normal(0, 0.2, 8000)), None


def orders_of_magnitude():
    random = np.random.default_rng(1)
    small = np.arange(120) < 15
    X = np.column_stack([random.normal(size=120), small, random.random(120) < 0.1])
    return X, np.exp(4 - 8 * small + X[:, 0] + random.normal(0, 2, 120)), None


def one_wild_feature():
    random = np.random.default_rng(2)
    X = random.uniform(0, 3, (250, 3))
    y = np.exp(1 + X[:, 0] + random.normal(0, 0.3, 250))
    X[7, 0] = 9999
    return X, y, None


def claim_rates():
    """Weighted by exposure, in small categories of which some have no claim."""
    random = np.random.default_rng(3)
    cells, exposure = random.integers(0, 30, 900), random.lognormal(-1, 1.2, 900)
    claims = random.poisson(exposure * np.exp(-2 + random.normal(0, 0.7, 30)[cells]))
    return np.eye(30)[cells, 1:], claims / exposure, exposure


def nearly_square():
    random = np.random.default_rng(0)
    X = random.normal(size=(60, 50))
    return X, np.exp(X[:, 0] + random.normal(size=60)), None


@pytest.mark.parametrize("table", [mistyped_sizes, orders_of_magnitude, one_wild_feature])
@pytest.mark.parametrize(
    ("loss", "peer"), [("poisson", PoissonRegressor), ("gamma", GammaRegressor)]
)
def test_deviances_reach_the_optimum(table, loss, peer):
    X, y, _ = table()
    with warnings.catch_warnings(action="ignore"):  # the peer overflows on its way
        model = peer(alpha=0, solver="newton-cholesky", tol=1e-10).fit(X, y)
    for solver in ("exact", "adam"):
        found = fit(X, y, loss, solver)
        assert found.status == "converged"
        assert found.steps <= FEW_ROUNDS
        assert found.objective <= found.loss(model.predict(X), y) * (1 + 1e-6)


def test_adam_follows_categories_without_claims_down():
    X, y, w = claim_rates()
    cells = X @ np.arange(1, 30)
    rates = np.array([np.average(y[cells == cell], weights=w[cells == cell]) for cell in cells])
    assert not rates.all()
    found = fit(X, y, "poisson", "adam", weights=w)
    assert found.objective == pytest.approx(losses.Poisson()(rates + 1e-300, y, w), rel=1e-6)
    assert found.steps <= FEW_ROUNDS


@pytest.mark.parametrize("table", [orders_of_magnitude, nearly_square])
@pytest.mark.parametrize("loss", [losses.MAE(), losses.MAPE()], ids=["mae", "mape"])
def test_adam_settles_on_the_kinks(table, loss):
    X, y, _ = table()
    beta = known.pinball_by_highs(X, y, 1 / y if loss.relative else np.ones(len(y)))
    found = fit(X, y, loss, "adam")
    assert found.objective == pytest.approx(known.objective(loss.per_row, X, y, beta), rel=1e-6)
    assert found.steps <= 2 * FEW_ROUNDS  # among many kinks, rounding can double the steps


@pytest.mark.parametrize("solver", ["exact", "adam"])
@pytest.mark.parametrize("loss", ["poisson", "mse", "mae"])
def test_a_log_link_that_can_fit_every_row_and_zero(loss, solver):
    random = np.random.default_rng(4)
    X = random.normal(size=(30, 51))
    y = random.poisson(np.exp(X[:, 0]))
    assert fit(X, y, loss, solver, link="log").predict(X) == pytest.approx(y, abs=1e-4)


@pytest.mark.parametrize("loss", ["poisson", "mse", "mae"])
def test_columns_that_differ_by_rounding_do_not_stall_a_log_link(loss):
    X, y = known.positive_data(0)
    X = X + 11
    sum_as_stored = (X[:, 0] + X[:, 1]).round(6)
    rounding = sum_as_stored - X[:, 0] - X[:, 1]
    found = fit(np.column_stack([X, sum_as_stored]), y, loss, "exact", link="log")
    same_span = fit(np.column_stack([X, rounding * 1e6]), y, loss, "exact", link="log")
    assert found.objective == pytest.approx(same_span.objective, rel=1e-6)
    assert found.steps < 100


@pytest.mark.parametrize("loss", ["poisson", "mse"])
def test_a_diverged_fit_has_no_gap(loss):
    with pytest.warns(ConvergenceWarning, match="diverged"):
        found = fit(*known.positive_data(0), loss, "sgd", learning_rate=1000)
    assert (found.status, found.gap) == ("diverged", None)


@pytest.mark.parametrize("seed", range(8))
def test_a_deviance_converges_on_a_line_that_is_exact_but_for_its_last_decimals(seed):
    X = np.random.default_rng(seed).uniform(1, 5, (100, 2))
    found = fit(X, (X @ [2, 0.7]).round(8), "poisson", link="identity")
    assert found.status == "converged" and found.coef == pytest.approx([2, 0.7])
