"""A loss that weights its own rows means the same wherever it is used."""

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt import losses

random = np.random.default_rng(4)
x = random.uniform(1, 5, 80)
y = (2 + 3 * x) * random.lognormal(0, 0.4, 80)
w = random.integers(1, 5, 80).astype(float)


class LargeTargetsMatter(losses.Loss):
    convex = True

    def per_row(self, predictions, targets):
        return (targets - predictions) ** 2

    def row_weights(self, targets, weights):
        own = targets * (targets > 6)
        return own if weights is None else own * weights


LOSS = LargeTargetsMatter()


def best_line(weights):
    """The weighted least-squares predictions, and their weighted mean squared error."""
    shares = y * (y > 6) * (1 if weights is None else weights)
    predictions = np.polyval(np.polyfit(x, y, 1, w=np.sqrt(shares)), x)
    return predictions, np.average((y - predictions) ** 2, weights=shares)


@pytest.mark.parametrize("weights", [None, w])
def test_fit_and_evaluate_agree_with_calling_the_loss(weights):
    predictions, least = best_line(weights)
    fit = lossopt.fit(x, y, LOSS, weights=weights)
    scores = lossopt.evaluate(predictions=predictions, targets=y, metrics=LOSS, weights=weights)
    assert fit.predict(x) == pytest.approx(predictions, rel=1e-6)
    found = [LOSS(predictions, y, weights), fit.objective, *scores.values()]
    assert found == pytest.approx([least] * 3, rel=1e-9)


def test_a_study_agrees_with_calling_the_loss():
    table = pl.DataFrame({"x": x, "y": y, "w": w})
    results = lossopt.compare(table, "y", weight="w", metric=LOSS, losses=[LOSS], split="none")
    predictions, _ = best_line(w)
    assert results.score(LOSS.label) == pytest.approx(LOSS(predictions, y, w), rel=1e-9)
