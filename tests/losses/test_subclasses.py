"""A subclass of a family is fitted as its author wrote it."""

import numpy as np
import pytest
from scipy import optimize

import lossopt
from lossopt import losses

random = np.random.default_rng(0)
X = random.uniform(size=(60, 2))
y = (5 + X @ [4, 2]) * random.lognormal(0, 0.3, 60)
DESIGN = np.column_stack([np.ones(60), X])


class Tolerant(losses.Kinked):
    under: float = 0.9

    def costs(self):
        return self.under, 0.1

    def dead_zone(self):
        return 0.2


class Relative(Tolerant):
    def unit(self, targets):
        return targets


class Doubling(Tolerant):
    def errors(self, predictions, targets):
        return targets - 2 * predictions


class Weighted(Tolerant):
    def row_weights(self, targets, weights):
        return targets**2 * (1 if weights is None else weights)


def linear_program(design, targets, under, weights):
    """The least mean cost of the errors targets - design @ beta beyond ±0.2."""
    eye, shares = np.eye(60), weights / weights.sum()
    return optimize.linprog(
        np.r_[np.zeros(3), under * shares, 0.1 * shares],
        np.block([[-design, -eye, 0 * eye], [design, 0 * eye, -eye]]),
        np.r_[0.2 - targets, 0.2 + targets],
        bounds=[(None, None)] * 3 + [(0, None)] * 120,
    ).fun


@pytest.mark.parametrize(
    ("loss", "design", "targets", "weights"),
    [
        (Tolerant(), DESIGN, y, np.ones(60)),
        (Relative(), DESIGN / y[:, None], np.ones(60), np.ones(60)),
        (Relative(0.1), DESIGN / y[:, None], np.ones(60), np.ones(60)),
        (Doubling(), 2 * DESIGN, y, np.ones(60)),
        (Weighted(), DESIGN, y, y**2),
    ],
)
def test_kinked_subclasses_reach_the_optimum(loss, design, targets, weights):
    fit = lossopt.fit(X, y, loss, "exact")
    best = linear_program(design, targets, loss.under, weights)
    assert [fit.objective, loss(fit.predict(X), y)] == pytest.approx([best, best], rel=1e-6)


class Shifted(losses.Squared):
    def errors(self, predictions, targets):
        return targets + 3 - predictions


class ShiftedFormula:
    def per_row(self, predictions, targets):
        return (targets + 3 - predictions) ** 2


class Mixed(ShiftedFormula, losses.MSE):
    pass


@pytest.mark.parametrize("loss", [Shifted(), Mixed()])
def test_squared_subclasses_reach_the_optimum(loss):
    fit = lossopt.fit(X, y, loss)
    beta, [squares], *_ = np.linalg.lstsq(DESIGN, y + 3)
    assert [*fit.beta, fit.objective] == pytest.approx([*beta, squares / 60])


def test_a_rewritten_formula_has_a_gap_only_if_it_says_that_it_is_convex():
    class Declared(Shifted):
        convex = True

    assert lossopt.fit(X, y, Shifted()).gap is None
    assert lossopt.fit(X, y, Declared()).gap < 1e-9


def test_a_negative_unit_is_refused():
    with pytest.raises(lossopt.InputError, match="must be positive"):
        lossopt.fit(X, y - 8, Relative())
