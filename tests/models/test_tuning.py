"""Penalties that a study chooses, against what theory or a search with whole fits gives."""

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt.models import inner_folds


def noisy(rows, terms, spread, seed=0):
    """Slopes of this spread and noise of spread 1, for which the best ridge is known."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, terms))
    signal = X @ rng.normal(0, spread, terms)
    return X, signal, signal + rng.normal(size=rows)


def chosen(X, y, *losses, metric="rmse"):
    table = pl.DataFrame({f"x{at}": each for at, each in enumerate(X.T)} | {"y": y})
    entries = [loss | {"label": f"c{at}"} for at, loss in enumerate(losses)]
    results = lossopt.compare(
        table, "y", losses=entries, metrics=[metric], split="none", solver="exact"
    )
    return [results.models[each["label"]].parameters for each in entries]


def shrunk_to(X, y, loss, **settings):
    free = lossopt.fit(X, y, loss, link=settings.get("link", "auto"))
    return np.linalg.norm(lossopt.fit(X, y, loss, **settings).coef) / np.linalg.norm(free.coef)


@pytest.mark.parametrize("rule", ["shared", "auto"])
@pytest.mark.parametrize("most_terms", [1500, 10])
def test_the_ridge_is_near_the_one_that_theory_gives(rule, most_terms, monkeypatch):
    monkeypatch.setattr(inner_folds, "MOST_GRAM_TERMS", most_terms)
    X, _, y = noisy(400, 80, 0.1)
    [found] = chosen(X + 1e6, y, {"name": "mse", "l2": rule})
    assert 1 / 3 < found["l2"] / (2 / 0.1**2 / 400) < 3


def test_a_shared_penalty_shrinks_each_loss_about_as_much():
    X, _, y = noisy(500, 40, 0.07)
    y = 1000 * (y + 20)
    names = ["mse", "mae", "huber", "mape"]
    found = chosen(X, y, *({"name": name, "l2": "shared"} for name in names))
    ratios = [shrunk_to(X, y, name, l2=each["l2"]) for name, each in zip(names, found, strict=True)]
    assert ratios[0] < 0.85
    assert ratios == pytest.approx([ratios[0]] * 4, abs=0.15)


def test_a_shared_penalty_copes_with_zero_counts():
    X, signal, _ = noisy(400, 60, 0.08)
    y = np.random.default_rng(1).poisson(np.exp(signal)).astype(float)
    [found] = chosen(X, y, {"name": "poisson", "l2": "shared"})
    assert 1 / 4 < found["l2"] / (2 / 0.08**2 / 400) < 4


@pytest.mark.parametrize(("rows", "terms"), [(2000, 5), (2, 1)])
def test_tall_tables_and_tiny_ones_share_no_penalty(rows, terms):
    X, _, y = noisy(rows, terms, 1.0)
    assert "l2" not in chosen(X, y, {"name": "mse", "l2": "shared"})[0]


def test_outliers_do_not_make_a_robust_loss_shrink_hard():
    X, _, y = noisy(300, 15, 1.0)
    y[::30] += 150
    squared, absolute = chosen(X, y, *({"name": name, "l2": "shared"} for name in ("mse", "mae")))
    assert shrunk_to(X, y, "mse", l2=squared["l2"]) < 0.6
    assert shrunk_to(X, y, "mae", l2=absolute["l2"]) > 0.8


@pytest.mark.parametrize(
    ("loss", "link", "keys"),
    [
        ("mae", "identity", ["l2"]),
        ("mape", "log", ["l2"]),
        ("mse", "identity", ["l1"]),
        ("mae", "identity", ["l1", "l2"]),
    ],
)
def test_a_tuned_penalty_does_about_as_well_as_the_best_in_hindsight(loss, link, keys):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(5150, 50))
    y = X[:, :4].sum(axis=1) / 2 + rng.normal(size=len(X))
    y = np.exp(y / 3) if link == "log" else y

    def fresh_error(**penalties):
        fit = lossopt.fit(X[:150], y[:150], loss, link=link, **penalties)
        return fit.loss(fit.predict(X[150:]), y[150:])

    entry = {"name": loss, "link": link} | dict.fromkeys(keys, "auto")
    [found] = chosen(X[:150], y[:150], entry, metric=loss)
    best = min(fresh_error(**{keys[0]: each}) for each in np.logspace(-2, 1, 10))
    assert fresh_error(**{key: found[key] for key in keys}) < 1.04 * best < 0.97 * fresh_error()
