"""Designs with hundreds of levels, against HiGHS, NumPy and the same columns given densely."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import optimize, sparse

import lossopt
from lossopt.design.features import Features
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.sklearn import LossRegressor
from lossopt.solvers.basis import whiten
from lossopt.solvers.wide import kinked


def table(rows=1500, items=210, nested=False):
    """Numbers, then every level of both categories, so that each repeats the intercept."""
    random = np.random.default_rng(0)
    item, x = random.integers(items, size=rows), random.normal(size=(rows, 2))
    shop = item % 9 if nested else random.integers(9, size=rows)
    mean = np.exp(0.2 * x[:, 0] + 0.5 * random.normal(size=items)[item] + shop / 9)
    dummies = [sparse.eye_array(items, format="csr")[item], sparse.eye_array(9, format="csr")[shop]]
    X = sparse.hstack([sparse.csr_array(x), *dummies], "csr")
    return X, mean * random.lognormal(0, 0.3, rows), random.poisson(mean)


def by_highs(X, y, w, level, l1=0.0):
    A = sparse.hstack([np.ones((len(y), 1)), X]).T.tocsr()
    room = np.append(0, np.full(X.shape[1], l1))
    bounds = np.outer(w, [level - 1, level])
    return -optimize.linprog(-y, sparse.vstack([A, -A]), np.tile(room, 2), bounds=bounds).fun


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("band", [False, True])
@pytest.mark.parametrize(("loss", "l1"), [("mae", 0), ("mape", 0), ("quantile", 0), ("mae", 1e-3)])
def test_kinked_losses_reach_the_optimum_of_highs(loss, l1, band, nested, monkeypatch):
    monkeypatch.setattr(kinked, "FEWEST_BAND_ROWS", 1000 if band else 10**6)
    monkeypatch.setattr(kinked, "BAND", 1.0)
    X, y, _ = table(4000, nested=nested)
    weights = {"mae": np.full(4000, 2.0), "mape": 2 / y, "quantile": np.ones(4000)}[loss] / 4000
    level = 0.9 if loss == "quantile" else 0.5
    fit = lossopt.fit(X, y, lossopt.losses.Quantile(level) if loss == "quantile" else loss, l1=l1)
    least = by_highs(X, y, weights, level, l1)
    assert fit.objective == pytest.approx(least, rel=1e-8)
    assert 0 <= fit.gap < 1e-8
    assert (fit.coef == 0).any() or not l1


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("loss", "settings"),
    [
        ("mse", {}),
        ("mse", {"intercept": False, "l2": 0.01}),
        ("mse", {"l1": 0.002}),
        ("gamma", {"l2": 0.001}),
        ("mape", {"link": "log"}),
        ("mape", {"bias_limit": 0.01}),
        ("mspe", {"bias_limit": 0.0, "l1": 1e-4}),
    ],
)
def test_sparse_and_dense_columns_give_one_fit(loss, settings, nested):
    X, y, _ = table(nested=nested)
    w = np.random.default_rng(1).integers(3, size=len(y))
    fit, dense = (lossopt.fit(each, y, loss, weights=w, **settings) for each in (X, X.toarray()))
    assert fit.objective == pytest.approx(dense.objective, rel=1e-6)
    if loss in ("mse", "gamma") and "l1" not in settings:
        np.testing.assert_allclose(fit.beta, dense.beta, atol=1e-7)
        assert fit.notes == dense.notes
    if not settings:
        np.testing.assert_allclose(fit.standard_errors, dense.standard_errors)


def test_levels_with_only_zero_counts_are_named():
    X, _, counts = table()
    counts[X[:, [5]].toarray()[:, 0] > 0] = 0
    fit, dense = (lossopt.fit(each, counts, "poisson") for each in (X, X.toarray()))
    assert fit.objective == pytest.approx(dense.objective, rel=1e-8)
    assert fit.notes == dense.notes and "no finite optimum" in fit.notes[-1]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("items", [3, 6000])
def test_a_frames_text_is_a_category_and_a_new_level_gets_the_mean(frame, items):
    item = np.arange(4 * items) % items
    y = item % 7 + np.where(np.arange(4 * items) < 2 * items, 1.0, -1.0)
    labels = [f"p{each}" if each != 2 else None for each in item]
    model = LossRegressor().fit(frame({"item": labels}), y)
    found = model.predict(frame({"item": ["p1", None, "new"]}))
    np.testing.assert_allclose(found, [1, 2, y.mean()], atol=1e-9)


def test_a_pandas_category_of_whole_numbers_is_a_category():
    X = pd.DataFrame({"zip": pd.Categorical([7, 7, 7, 30, 30, 9]), "x": [0, 1, 2, 0, 1, 0]})
    fit = lossopt.ols(X, [1, 3, 5, 0, 2, 10])
    assert fit.terms == ("zip=9", "zip=30", "x")
    np.testing.assert_allclose(fit.beta, [1, 9, -1, 2])
    np.testing.assert_allclose(fit.predict(pd.DataFrame({"zip": [9], "x": [1]})), [12])


def test_the_dense_basis_of_sparse_rows_whitens_them():
    X, y, _ = table(nested=True)
    basis = whiten(MemoryRows(Block(Features(X).design({}), y)), intercept=True)
    full = np.column_stack([np.ones(len(y)), X.toarray()])
    whitened, rank = full @ basis.matrix, np.linalg.matrix_rank(full)
    np.testing.assert_allclose(whitened.T @ whitened / len(y), np.eye(rank), atol=1e-8)
    np.testing.assert_allclose(
        full[:, basis.kept] @ basis.relation, full[:, basis.dependent], atol=1e-9
    )


@pytest.mark.parametrize("loss", ["mse", "gamma"])
def test_optax_trains_on_codes_to_the_exact_optimum(loss):
    X, y, _ = table(3000, items=450)
    trained = lossopt.fit(X, y, loss, "adam")
    assert trained.solver == "adam" and len(trained.path) > 5
    assert trained.objective == pytest.approx(lossopt.fit(X, y, loss).objective, rel=1e-6)


def test_what_is_too_wide_is_refused():
    X, y, _ = table(items=5100)
    with pytest.raises(InputError, match="optax cannot train"):
        lossopt.fit(X, y, "mape", "sgd", steps=5, bias_limit=0.0, l2=1e-3)
    with pytest.raises(InputError, match="beside its largest category"):
        lossopt.ols(sparse.hstack([X, X]), y)


def test_a_study_learns_every_one_of_two_thousand_products():
    random = np.random.default_rng(0)
    item = np.arange(14_000) % 2000
    y = 10 + random.normal(size=2000)[item] + random.normal(0, 0.05, 14_000)
    rows = pl.DataFrame({"product": [f"p{each}" for each in item], "y": y})
    results = lossopt.compare(rows, target="y", losses=["mae"], metric="r2")
    held_out = results.scores.filter(part="test", metric="r2", candidate="mae")
    assert held_out["value"].min() > 0.99
    assert any("exact solver" in str(note) for note in results.summary["notes"])
