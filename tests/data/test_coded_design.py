"""Categories kept as codes give the products of their dense columns."""

import numpy as np
import polars as pl
import pytest

from lossopt.data.encoding import learn_encoder, summarise
from lossopt.data.options import DataOptions
from lossopt.design.coded import Coded
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block
from lossopt.design.runners import LocalRunner

KINDS = {"shop": "category", "x": "number", "item": "category"}


def table(rows, items):
    random = np.random.default_rng(rows)
    shops, sold = random.choice(list("abc"), rows), random.integers(items, size=rows)
    return pl.DataFrame({"shop": shops, "x": random.normal(size=rows), "item": sold.astype(str)})


@pytest.mark.parametrize("items", [70, 90], ids=["seen", "unseen"])
def test_every_product_matches_dummies_made_by_hand(items):
    train, new = table(2000, 70), table(300, items)
    options = DataOptions(path="rows.csv", target="y", interactions=("shop*x",))
    encoder = learn_encoder([summarise(train, KINDS)], KINDS, options)

    def by_hand(term):
        if "*" in term:
            return np.prod([by_hand(side) for side in term.split("*")], axis=0)
        name, _, level = term.partition("=")
        if not level:
            return new[name].to_numpy()
        known = np.isin(new[name], train[name])
        return np.where(known, new[name] == level, (train[name] == level).mean())

    coded, plain = encoder.encode(new), Dense(np.transpose([*map(by_hand, encoder.terms)]))
    assert isinstance(coded, Coded)
    random = np.random.default_rng(0)
    betas, w = random.normal(size=(3, plain.width + 1)), random.uniform(size=300)

    def spooled(design):
        return LocalRunner().keep([lambda: Block(design, w)], 0)[0]().design

    for use in (
        lambda X: X.matvec(betas),
        lambda X: spooled(X).matvec(betas[0]),
        lambda X: X.rmatvec(w),
        lambda X: X.gram(w - 0.5),
        lambda X: X.gram(None),
        lambda X: X.stacked([X.select(slice(5, 7)), X.select(np.arange(90, 0, -2))]).dense(),
        lambda X: X.columns(np.array([9, 2, 0])).beside(w[:, None]).dense(),
        lambda X: X.shifted(betas[0, 1:] * (betas[1, 1:] > 0)).gram(w),
        lambda X: X.shifted(betas[0, 1:]).matvec(betas),
        lambda X: X.shifted(betas[0, 1:]).rmatvec(w),
        lambda X: X.absolute().dense(),
        lambda X: X.squared_deviations(betas[0, 1:], w),
        lambda X: X.unseen_rows(3),
    ):
        np.testing.assert_allclose(use(coded), use(plain), atol=1e-10)


def test_categories_beside_the_largest_share_the_room_for_terms():
    rows = np.arange(24_000)
    sizes = {"a": 8000, "b": 6000, "c": 1000}
    frame = pl.DataFrame({name: (rows % size).astype(str) for name, size in sizes.items()})
    kinds = dict.fromkeys(sizes, "category")
    encoder = learn_encoder([summarise(frame, kinds)], kinds, DataOptions())
    a, b, c = map(encoder.sources.count, sizes)
    assert (a, c) == (7999, 999) and 4990 < b + c <= 5000
