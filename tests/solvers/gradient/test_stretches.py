"""The compiled loop takes the steps of a plain one, however its work is divided."""

from typing import NamedTuple

import jax
import numpy as np
import pytest
from scipy.optimize import minimize

from lossopt import fit, losses
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.gradient import loop, trainer
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec

random = np.random.default_rng(0)
X, exposure, w = random.random((300, 2)), random.uniform(0.5, 2, 300), random.uniform(1, 3, 300)
y = exposure * (0.02 + X[:, 0] ** 3) * random.gamma(5, 0.2, 300)
design = np.column_stack([np.ones(300), X])
SLOPES = {
    losses.MSE(): lambda errors: 2 * errors,
    losses.MAE(): np.sign,
    losses.Huber(0.1): lambda errors: np.clip(errors, -0.1, 0.1),
}


def test_every_recorded_step_is_that_of_plain_descent(monkeypatch):
    monkeypatch.setattr(trainer, "PLANNED_STEPS", 7)
    rates = {losses.MSE(): [0.1], losses.MAE(): [0.01], losses.Huber(0.1): [0.1, 0.2, 0.3, 0.4, 1]}
    specs = [
        FitSpec(loss, SolverSettings("sgd", 20, rate, "linear", conditioning=False))
        for loss in rates
        for rate in rates[loss]
    ]
    shares = []
    fits = Fitter(MemoryRows(Block(Dense(X), y, w, exposure=exposure))).fit(specs, 0, shares.append)
    assert sum(shares) == pytest.approx(len(specs))
    for spec, found in zip(specs, fits, strict=True):
        path = [np.zeros(3)]
        for step in range(20):
            slopes = SLOPES[spec.loss](exposure * (design @ path[-1]) - y) * exposure * w / w.sum()
            path.append(path[-1] - spec.solver.learning_rate * (1 - step / 20) * slopes @ design)
        assert {0, 1, 8, 16, 20} <= found.path.keys()
        for step, beta in found.path.items():
            assert beta == pytest.approx(path[step], abs=1e-12)


def test_steps_that_leave_the_domain_are_taken_back():
    def deviance(beta):
        predictions = design @ beta
        if predictions.min() <= 0:
            return np.inf
        return 2 * np.mean(y * np.log(y / predictions) - y + predictions)

    least = minimize(deviance, [1, 0, 0], method="Nelder-Mead", tol=1e-12).fun
    found = fit(X, y, "poisson", "adam", link="identity", learning_rate=3, steps=2000)
    assert found.objective == pytest.approx(least, rel=1e-6)


class Bowl(NamedTuple):
    lowest: dict

    def gradients(self, parameters, step):
        return jax.tree.map(lambda at, lowest: at - lowest, parameters, self.lowest)


def test_the_loop_trains_any_pytree():
    optimizer = loop.Optimizer.of(SolverSettings("sgd"), 0)
    lowest = {"weights": np.ones((2, 3, 4)), "bias": np.ones((2, 4))}
    plan = loop.Plan(np.array([[0.5, 0.25]]), np.zeros(1, int), None)
    start = loop.begin(optimizer, jax.tree.map(np.zeros_like, lowest), plan.rates[0], 1)
    for leaf in loop.advance(optimizer, Bowl(lowest), plan, start, 3).parameters.values():
        assert np.allclose(leaf.T, [1 - 0.5**3, 1 - 0.75**3])
