"""What a study asks of a fitter: ridges on more terms than rows, and errors for its clusters."""

import dataclasses

import numpy as np
import pytest

from lossopt import losses
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec


def fitter(X, y, w=None, **options):
    return Fitter(MemoryRows(Block(Dense(X), y, w)), **options)


@pytest.mark.parametrize(
    "spec",
    [
        FitSpec(losses.MSE(), l2=3.0),
        FitSpec(losses.MAE(), l2=0.5),
        FitSpec(losses.Huber(), l2=3.0),
        FitSpec(losses.Gamma(), l2=0.5, bias_limit=0.0),
    ],
    ids=lambda spec: spec.loss.label,
)
def test_the_fit_is_that_of_all_standardised_terms(spec):
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(20, 50)), rng.uniform(0.5, 2, 20)
    X[1] = X[0]
    X = X / np.sqrt(np.cov(X.T, aweights=w, ddof=0).diagonal())
    X[:, -1] = 0
    y = np.exp(1 + X[:, 0] / 2 + rng.normal(0, 0.3, 20))
    units, origin = 10 ** rng.uniform(-6, 6, 50), rng.uniform(-1e4, 1e4, 50)
    [expected] = fitter(X, y, w).fit([spec], 0)
    specs = [spec, dataclasses.replace(spec, constant=True), spec]
    found, flat, again = fitter((X + origin) * units, y, w, standardise=True).fit(specs, 0)
    assert (found.status, found.objective) == ("converged", pytest.approx(expected.objective))
    np.testing.assert_allclose(found.coef * units, expected.coef, atol=1e-6)
    new = rng.normal(size=(5, 50))
    np.testing.assert_allclose(found.predict((new + origin) * units), expected.predict(new), 1e-5)
    assert not flat.coef.any()
    np.testing.assert_array_equal(again.beta, found.beta)


def test_standard_errors_follow_clusters_that_change_in_place():
    rng = np.random.default_rng(0)
    X, y, spec = rng.normal(size=(60, 2)), rng.normal(size=60), FitSpec(losses.MSE())
    used, clusters = fitter(X, y), np.arange(60) // 2
    [fit] = used.fit([spec], 0)
    used.standard_errors(spec, fit, clusters)
    clusters //= 5
    np.testing.assert_array_equal(
        used.standard_errors(spec, fit, clusters), fitter(X, y).standard_errors(spec, fit, clusters)
    )
