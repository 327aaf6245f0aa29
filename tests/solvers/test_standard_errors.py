"""Sandwich errors, against their formulas and against the scatter of repeated fits."""

import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose

import lossopt
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows
from lossopt.design.runners import LocalRunner
from lossopt.design.streamed import StreamedRows
from lossopt.losses import MAPE, MSE, EpsilonInsensitive, Poisson, Quantile
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec

ROWS = 600
random = np.random.default_rng(2)
X = random.uniform(0, 2, (ROWS, 2))
DESIGN = np.column_stack([np.ones(ROWS), X])
EXPOSURE, WEIGHTS = random.uniform(0.2, 3, ROWS), random.uniform(0.5, 2, ROWS)
GROUPS = random.integers(0, 40, ROWS)
COUNTS = random.poisson(EXPOSURE * np.exp(X @ [0.5, -0.3]) * random.gamma(2, 0.5, ROWS)) * 1.0
Y = 5 + X @ [1, -1] + (0.2 + X[:, 0] / 2) * random.normal(size=ROWS)


def by_formula(scores, curvatures):
    influence = scores @ np.linalg.inv(DESIGN.T * curvatures @ DESIGN)
    return np.linalg.norm(influence, axis=0)


def errors_of(rows, loss, clusters=None):
    fitter, spec = Fitter(rows), FitSpec(loss)
    return fitter.standard_errors(spec, fitter.fit([spec], 0)[0], clusters)


def test_poisson_with_exposure_and_weights():
    fit = lossopt.fit(X, COUNTS, "poisson", weights=7 * WEIGHTS, exposure=EXPOSURE)
    means = fit.predict(X, EXPOSURE)
    scores = DESIGN * (WEIGHTS * (COUNTS - means))[:, None]
    assert_allclose(scores.sum(axis=0), 0, atol=1e-6)
    assert_allclose(fit.standard_errors, by_formula(scores, WEIGHTS * means), rtol=1e-5)

    sums = np.eye(40)[GROUPS].T @ scores * np.sqrt(40 / 39 * (ROWS - 1) / (ROWS - 3))
    rows = MemoryRows(Block(Dense(X), COUNTS, WEIGHTS, exposure=EXPOSURE))
    expected = by_formula(sums, WEIGHTS * means)
    assert_allclose(errors_of(rows, Poisson(), GROUPS), expected, rtol=1e-5)


def test_a_study_gives_least_squares_the_sandwich():
    leverage = np.diag(DESIGN @ np.linalg.pinv(DESIGN))
    residuals = (Y - lossopt.ols(X, Y).predict(X)) / (1 - leverage)
    expected = by_formula(DESIGN * residuals[:, None], 1)
    assert_allclose(errors_of(MemoryRows(Block(Dense(X), Y)), MSE()), expected, rtol=1e-6)


def test_clusters_follow_their_rows_when_streamed_and_dropped():
    block, loss = Block(Dense(X), np.where(COUNTS > 0, Y, 0)), MAPE(drop_zeros=True)
    parts = [lambda at=at: block.select(slice(at, at + 200)) for at in (0, 200, 400)]
    streamed = errors_of(StreamedRows(LocalRunner(), parts, [200] * 3, 2), loss, GROUPS)
    kept = errors_of(MemoryRows(block.select(COUNTS > 0)), MAPE(), GROUPS[COUNTS > 0])
    assert_allclose(streamed, kept, rtol=1e-6)


@pytest.mark.parametrize("loss", ["mae", Quantile(0.8), "huber", EpsilonInsensitive(0.4)])
def test_errors_match_the_scatter_of_repeated_fits(loss):
    noise = (0.2 + X[:, 0]) * np.random.default_rng(0).normal(size=(150, ROWS))
    fits = [lossopt.fit(X, X @ [1, -1] + each, loss) for each in noise]
    claimed = np.mean([fit.standard_errors for fit in fits], axis=0)
    assert_allclose(claimed, np.std([fit.beta for fit in fits], axis=0), rtol=0.2)


def test_training_gives_the_errors_of_the_optimum():
    trained = lossopt.fit(X, Y, "mae", "adam").standard_errors
    assert_allclose(trained, lossopt.fit(X, Y, "mae").standard_errors)


@pytest.mark.parametrize(
    "options", [{"l2": 0.1}, {"loss": "cauchy"}, {"loss": "mape", "bias_limit": 0.001}]
)
def test_none_where_the_sandwich_does_not_hold(options):
    assert lossopt.fit(X, Y, **options).standard_errors is None


@pytest.mark.parametrize(
    ("loss", "y", "level"),
    [
        ("mae", Y, np.arange(ROWS) == 0),
        ("huber", Y, np.arange(ROWS) == 0),
        ("poisson", COUNTS, (COUNTS == 0) & (GROUPS < 5)),
    ],
)
def test_a_level_that_shows_no_noise_has_no_error(loss, y, level):
    errors = lossopt.fit(np.column_stack([X, level]), y, loss).standard_errors
    assert np.isnan(errors).tolist() == [False, False, False, True]


def test_the_rows_are_let_go_and_never_pickled():
    values = X.copy()
    held, fit = weakref.ref(values), lossopt.fit(values, Y, "mae")
    del values
    saved = pickle.dumps(fit)
    assert len(saved) < X.nbytes / 2
    assert held() is None
    assert_allclose(pickle.loads(saved).standard_errors, fit.standard_errors)


def test_rows_changed_after_the_fit_are_noticed():
    targets = Y.copy()
    fit = lossopt.fit(X, targets, "mae")
    targets *= 2
    with pytest.raises(lossopt.InputError, match="changed in place"):
        _ = fit.standard_errors
