"""What a grid says, and how it names its tables and columns."""

import numpy as np
import polars as pl

import lossopt
from lossopt.study.config import loading

SHARED = {"losses": ["mape"], "solver": "exact", "metrics": ["mape"], "split": "holdout"}


def sales(rows=150):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 3, rows)
    return pl.DataFrame({"x": x, "seed": np.arange(rows), "y": x * rng.lognormal(0, 0.7, rows)})


def test_a_rival_that_is_clearly_beaten_in_most_studies_is_not_as_good():
    results = lossopt.compare(sales(300), "y", features=["x"], seed=[0, 1, 2], **SHARED)
    wins = results.comparisons.filter(pl.col("high") < 0, candidate=results.best, reference="ols")
    ties = sum("ols" in results.study(seed=seed).summary["tied"] for seed in range(3))
    assert len(wins) >= 2 and ties >= 2
    assert "ols" not in results.summary["tied"]


def test_a_learning_curve_has_the_verdict_of_its_largest_study():
    split = {"kind": "holdout", "train_rows": [10, 100]}
    results = lossopt.compare(sales(), "y", features=["x"], **SHARED | {"split": split})
    first, *rest = results.study(train_rows=100).summary["verdict"]
    assert results.verdict.startswith(first[:-1]) and " ".join(rest) in results.verdict


def test_forms_kept_columns_and_seeds_that_share_their_rows():
    settings = {"losses": ["mse", "mape"], "model": ["linear", "splines"], "seed": [0, 1]}
    settings["split"] = {"kind": "time", "folds": 2}
    results = lossopt.compare(sales(), "y", features=["x"], keep=["seed"], **SHARED | settings)
    assert "That carries over to splines" in results.verdict
    bias = results.study().summary["candidates"][results.best]["bias"]
    assert f"{bias:+.1%} of the actual total" in results.verdict
    assert results.summary["notes"][0].startswith("Each seed is judged on the same rows")
    own = results.study(seed=1).held_out
    assert own["seed"].to_list() == own["row"].to_list()


def test_namesakes_are_told_apart_and_a_setting_reaches_every_table():
    paths = ["north/t.csv", "old/north/t.csv", "u.csv"]
    grid = loading.load({"data": [{"path": path} for path in paths]}, ["data.weight=w"])
    assert list(grid.tables) == ["north/t.csv", "old/north/t.csv", "u"]
    assert {each.weight for each in grid.tables.values()} == {"w"}
