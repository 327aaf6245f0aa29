"""Findings on tables with copies, exposure or rows of weight 0."""

import numpy as np
import polars as pl
import pytest

import lossopt


def notes(table, **settings):
    results = lossopt.compare(table, "y", losses=["mse"], solver="exact", **settings)
    return " ".join(results.summary["notes"])


def noise(rows, columns, seed=0):
    rng = np.random.default_rng(seed)
    return pl.DataFrame(rng.normal(size=(rows, columns))).with_columns(y=rng.normal(size=rows))


def batches(table):
    return pl.concat(table.with_columns(b=batch) for batch in range(4))


@pytest.mark.parametrize(("kind", "folds", "seen"), [("group", 4, 400), ("time", 3, 300)])
def test_held_out_copies_of_training_rows_are_counted(kind, folds, seen):
    split = {"kind": kind, "column": "b", "folds": folds}
    assert f"copies of {seen} held-out rows" in notes(batches(noise(100, 3)), split=split)


def test_training_rows_in_a_test_file_are_counted(tmp_path):
    table, test = noise(100, 3), tmp_path / "test.parquet"
    pl.concat([table.head(7), noise(20, 3, seed=1)]).write_parquet(test)
    assert "copies of 7 held-out rows" in notes(table, test_path=str(test))


def test_chance_repeats_and_copies_within_a_group_are_not_counted():
    split = {"kind": "group", "column": "b", "folds": 4}
    dice = pl.DataFrame(np.random.default_rng(0).integers(4, size=(400, 3)), ["x", "b", "y"])
    within = pl.concat([noise(100, 3).with_columns(b=np.arange(100) % 4)] * 3)
    assert "Copies" not in notes(dice, split=split) + notes(within, split=split)


@pytest.mark.parametrize(
    ("topic", "table"),
    [
        ("Curvature", noise(100, 30)),
        ("Labels as numbers", noise(100, 1).with_columns(k=np.arange(100) % 60)),
        ("Possible leak", noise(6, 30)),
        (
            "Known levels",
            noise(100, 1).with_columns(k=pl.Series([f"k{i % 60}" for i in range(100)])),
        ),
    ],
)
def test_copies_are_no_evidence_of_a_pattern(topic, table):
    assert topic not in notes(pl.concat([table] * 4))


def test_a_real_curve_is_still_found_among_copies():
    table = noise(100, 2).with_columns(y=pl.col("y") + 3 * pl.col("column_0") ** 2)
    assert "Curvature" in notes(pl.concat([table] * 4))


def test_a_feature_that_gives_the_rate_away_is_a_leak():
    rate, e = np.random.default_rng(0).uniform(1, 20, (2, 200))
    found = notes({"x": rate.round(1), "e": e, "y": rate * e}, exposure="e")
    assert "per unit of exposure is explained by 'x'" in found


@pytest.mark.parametrize(("weights", "place"), [((0, 0), None), ((0, 1), "row 2")])
def test_a_row_of_weight_0_has_no_leverage(weights, place):
    x, y = np.random.default_rng(0).normal(size=(2, 100))
    w = np.ones(100)
    x[:2], w[:2] = 9999, weights
    found = notes({"x": x, "w": w, "y": y}, weight="w")
    assert f"'x' is 9999 at {place}" in found if place else "High leverage" not in found
