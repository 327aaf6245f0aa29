"""Exposure and the bias limit, against general-purpose optimisers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize
from scipy.sparse import csr_array

import lossopt
from lossopt.design.coded import Coded
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows
from lossopt.losses import MAE, MAPE, MSE, MSLE, MSPE, EpsilonInsensitive, Gamma, Huber, Quantile
from lossopt.losses.links import LINKS
from lossopt.sklearn import LossRegressor
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec

ROWS = 150
random = np.random.default_rng(5)
X = random.uniform(0, 2, (ROWS, 2))
EXPOSURE, WEIGHTS = random.uniform(0.3, 3, ROWS), random.uniform(0.5, 2, ROWS)
Y = EXPOSURE * (4 + X @ [3, 1]) * random.lognormal(0, 0.7, ROWS)
DESIGN = np.column_stack([np.ones(ROWS), X])
GIVEN = {"weights": WEIGHTS, "exposure": EXPOSURE}


def bias(predictions, targets=Y):
    return WEIGHTS @ predictions / (WEIGHTS @ targets) - 1


def by_linear_program(under, over, zone, limit, targets=Y):
    design, eye = DESIGN * EXPOSURE[:, None], np.eye(ROWS)
    total = np.append(WEIGHTS @ design / (WEIGHTS @ targets), np.zeros(2 * ROWS))
    matrix = np.block([[-design, -eye, 0 * eye], [design, 0 * eye, -eye], [total], [-total]])
    limits = [*(zone - targets), *(zone + targets), 1 + limit, limit - 1]
    costs = np.concatenate([np.zeros(3), WEIGHTS * under, WEIGHTS * over])
    bounds = [(None, None)] * 3 + [(0, None)] * 2 * ROWS
    return linprog(costs, matrix, limits, bounds=bounds).fun


def by_slsqp(loss, link, limit, l2=0.0):
    def predictions(beta):
        return EXPOSURE * LINKS[link].to_prediction(DESIGN @ beta)

    return minimize(
        lambda beta: loss(predictions(beta), Y, WEIGHTS) + l2 / 2 * beta[1:] @ beta[1:],
        [LINKS[link].to_linear(np.float64(9)), 0, 0],
        method="SLSQP",
        bounds=[(-20, 20)] * 3,
        constraints=[
            {"type": "ineq", "fun": lambda beta, s=side: limit + s * bias(predictions(beta))}
            for side in (1, -1)
        ],
        options={"ftol": 1e-12, "maxiter": 500},
    ).fun


@pytest.mark.parametrize("limit", [None, 0.05, 0])
@pytest.mark.parametrize(
    ("loss", "under", "over", "zone"),
    [
        (MAE(), 1, 1, 0),
        (MAPE(), 1 / Y, 1 / Y, 0),
        (Quantile(0.9), 0.9, 0.1, 0),
        (EpsilonInsensitive(2.0), 1, 1, 2),
    ],
)
def test_kinked_losses_reach_the_linear_program(loss, under, over, zone, limit):
    fit = lossopt.fit(X, Y, loss, bias_limit=limit, **GIVEN)
    least = by_linear_program(under, over, zone, 9 if limit is None else limit) / WEIGHTS.sum()
    predictions = fit.predict(X, exposure=EXPOSURE)
    assert_allclose([fit.objective, loss(predictions, Y, WEIGHTS)], least, rtol=1e-8)
    assert fit.gap < 1e-8
    assert fit.at_bias_limit == (limit is not None)
    assert limit is None or abs(bias(predictions)) <= max(limit, 1e-12)


@pytest.mark.parametrize("limit", [0.9, 0.001])
@pytest.mark.parametrize(
    ("loss", "link", "l2"),
    [
        (MSE(), "identity", 0),
        (MSPE(), "identity", 0.01),
        (Huber(3.0), "identity", 0.1),
        (MSPE(), "log", 0.01),
        (Gamma(), "log", 0),
        (MAPE(), "log", 0),
        (Quantile(0.7), "log", 0),
        (MSLE(), "log1p", 0),
    ],
)
def test_no_general_optimiser_does_better(loss, link, l2, limit):
    fit = lossopt.fit(X, Y, loss, link=link, l2=l2, bias_limit=limit, **GIVEN)
    predictions = fit.predict(X, EXPOSURE)
    assert abs(bias(predictions)) <= limit
    assert_allclose(fit.objective, loss(predictions, Y, WEIGHTS) + l2 / 2 * fit.coef @ fit.coef)
    assert fit.objective <= by_slsqp(loss, link, limit, l2) * (1 + 1e-6)


@pytest.mark.parametrize("loss", ["smape", "tukey", "cauchy"])
@pytest.mark.parametrize("link", ["identity", "log"])
def test_never_worse_than_rescaling(loss, link):
    free = lossopt.fit(X, Y, loss, link=link, **GIVEN)
    predictions = free.predict(X, EXPOSURE)
    rescaled = predictions * 0.98 / (1 + bias(predictions))
    fit = lossopt.fit(X, Y, loss, link=link, bias_limit=0.02, **GIVEN)
    assert_allclose(bias(fit.predict(X, EXPOSURE)), -0.02)
    assert fit.objective < free.loss(rescaled, Y, WEIGHTS)


@pytest.mark.parametrize("transform", ["log", "log1p"])
def test_a_transform_is_of_the_rate_and_the_limit_of_the_total(transform):
    fitter = Fitter(MemoryRows(Block(Dense(X), Y, WEIGHTS, exposure=EXPOSURE)))
    specs = [FitSpec(MSE(), target_transform=transform, bias_limit=each) for each in (None, 0.05)]
    free, limited = fitter.fit(specs, 0)
    rates = LINKS[transform].to_linear(Y / EXPOSURE)
    assert_allclose(free.coef, lossopt.ols(X, rates, WEIGHTS).coef)
    assert_allclose(bias(limited.predict(X, EXPOSURE)), -0.05)


def test_the_total_includes_rows_that_the_loss_drops():
    targets = np.where(np.arange(ROWS) % 9, Y, 0)
    fit = lossopt.fit(X, targets, MAPE(drop_zeros=True), bias_limit=0.05, **GIVEN)
    costs = np.where(targets > 0, 1 / Y, 0)
    least = by_linear_program(costs, costs, 0, 0.05, targets) / WEIGHTS[targets > 0].sum()
    assert_allclose(fit.objective, least)


def test_collinear_columns_cannot_stand_in_for_the_intercept():
    years = np.round(X[:, 0] * 3)
    plain = np.column_stack([years, X[:, 1]])
    repeated = np.column_stack([plain, 2020 - years, np.full(ROWS, 0.1)])
    fits = [lossopt.fit(each, Y, "mape", bias_limit=0.05, **GIVEN) for each in (plain, repeated)]
    assert_allclose(fits[1].predict(repeated), fits[0].predict(plain))
    assert np.abs(fits[1].coef).max() < 10


@pytest.mark.parametrize(("loss", "link"), [(MAPE(), "identity"), (MSPE(), "log")])
def test_training_stays_within_the_limit(loss, link):
    fitter = Fitter(MemoryRows(Block(Dense(X), Y, WEIGHTS, exposure=EXPOSURE)))
    spec = FitSpec(loss, SolverSettings("adam"), link, bias_limit=0.05)
    trained, exact = fitter.fit([spec, FitSpec(loss, link=link, bias_limit=0.05)], 0)
    assert trained.status == "converged"
    assert_allclose(trained.objective, exact.objective, rtol=2e-6)
    assert fitter.optimum(spec) == (exact.objective if link == "identity" else None)
    for beta in trained.path.values():
        assert_allclose(bias(EXPOSURE * LINKS[link].to_prediction(DESIGN @ beta)), -0.05)


@pytest.mark.parametrize(
    ("loss", "options", "levels", "first"),
    [
        (MAE(), {"l1": 1e-3}, 30, 1),
        (MAPE(), {}, 210, 0),
        (Huber(1.0), {"l1": 1e-3}, 210, 1),
        (MSE(), {"target_transform": "log"}, 210, 1),
    ],
)
def test_sparse_columns_give_what_dense_ones_do(loss, options, levels, first):
    random = np.random.default_rng(0)
    codes, number = np.arange(1500) % levels, random.uniform(0, 2, 1500)
    values = np.column_stack([np.eye(levels)[codes, first:], number])
    targets = (3 + codes % 5 + number) * random.lognormal(0, 0.6, 1500)
    spec = FitSpec(loss, bias_limit=0.01, **options)
    dense, sparse = (
        Fitter(MemoryRows(Block(design, targets))).fit([spec], 0)[0]
        for design in (Dense(values), Coded.from_sparse(csr_array(values)))
    )
    assert sparse.status == "converged"
    assert_allclose(sparse.objective, dense.objective, rtol=1e-6)
    assert_allclose(sparse.predict(values).sum() / targets.sum(), 0.99)


def test_negative_targets_and_the_estimator():
    model = LossRegressor("mape", bias_limit=0.05).fit(X, -Y, WEIGHTS)
    assert_allclose(bias(model.predict(X), -Y), -0.05)


def test_a_row_of_weight_zero_may_have_any_exposure():
    fit = lossopt.fit(X, Y, weights=np.r_[0, WEIGHTS[1:]], exposure=np.r_[0, EXPOSURE[1:]])
    rest = lossopt.ols(DESIGN[1:] * EXPOSURE[1:, None], Y[1:], WEIGHTS[1:], intercept=False)
    assert_allclose(fit.beta, rest.coef)
    assert_allclose(fit.predict(X), DESIGN @ rest.coef)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"exposure": np.r_[EXPOSURE[1:], 0]}, r"exposure\[149\] is 0"),
        ({"exposure": -EXPOSURE}, "must be positive"),
        ({"exposure": np.r_[np.nan, EXPOSURE[1:]]}, "NaN"),
        ({"bias_limit": 5}, "0.05 for 5%"),
        ({"bias_limit": 0.1, "intercept": False}, "needs an intercept"),
        ({"bias_limit": 0.1, "y": 0 * Y}, "every target is 0"),
        ({"bias_limit": 0.1, "y": Y - 10}, "one sign"),
    ],
)
def test_bad_input(change, message):
    with pytest.raises(lossopt.InputError, match=message):
        lossopt.fit(**{"X": X, "y": Y} | change)
