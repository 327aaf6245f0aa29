"""Grids over seeds, tables and training sizes, and sweeps within a study."""

import json

import jsonschema
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import rankdata

import lossopt
from lossopt import InputError
from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions, SplitOptions
from lossopt.data.splits.assignments import TEST, TRAIN
from lossopt.data.splits.split import make_split
from lossopt.judging.result_tables import TABLES
from lossopt.study.config import loading, schema

SHARED = {"losses": ["mae", "mape"], "solver": "exact", "metrics": ["mape", "rmse"]}
GRID = SHARED | {
    "seed": [3, 4],
    "data": {"dataset": ["engel", "cars"]},
    "split": {"folds": 2, "train_rows": [10, 40, 60]},
}
AXES = ["dataset", "seed", "train_rows"]


@pytest.fixture(scope="module")
def grid():
    return lossopt.run(GRID)


def test_each_study_gives_what_it_gives_alone(grid):
    for name, seed, size in [("engel", 3, 10), ("engel", 4, 60), ("cars", 4, 60)]:
        split = {"folds": 2, "train_rows": size}
        alone = lossopt.run(SHARED | {"seed": seed, "data": {"dataset": name}, "split": split})
        own = grid.study(dataset=name, seed=seed, train_rows=size)
        for table in ("scores", "comparisons", "fits", "coefficients", "held_out"):
            assert_frame_equal(getattr(own, table), getattr(alone, table), check_column_order=False)
        assert own.verdict == alone.verdict and own.models == alone.models
        assert own.config == json.loads(json.dumps(alone.config))
    assert all(getattr(grid, table).columns[:3] == AXES for table in TABLES)


def test_seeds_draw_curves_of_their_first_fold_and_train_all_folds():
    study = {"data": {"dataset": "engel"}, "losses": ["mse"], "split": {"folds": 2}}
    own, alone = (
        lossopt.run(study | {"seed": [0, 1]}).study(seed=1),
        lossopt.run(study | {"seed": 1}),
    )
    assert_frame_equal(own.curves, alone.curves.filter(fold=0))
    assert_frame_equal(own.fits, alone.fits)
    assert alone.curves["fold"].n_unique() == 2


def test_compare_takes_training_sizes_as_a_keyword():
    cars = lossopt.load_dataset("cars")
    results = lossopt.compare(cars, "dist", split="holdout", train_rows=[5, 9], **SHARED)
    assert results.means["training_rows"].unique().sort().to_list() == [5, 9]
    assert results.summary["split"]["kind"] == "holdout"


def test_means_and_ranks_follow_from_the_held_out_predictions(grid):
    labels, errors = ["mae", "mape", "ols", "constant"], []
    for seed in (3, 4):
        rows = grid.held_out.filter(dataset="engel", seed=seed, train_rows=40)
        errors.append([(rows[each] / rows["foodexp"] - 1).abs().mean() for each in labels])
    means = grid.means.filter(dataset="engel", train_rows=40, metric="mape")
    assert means["mean"].to_list() == pytest.approx(np.mean(errors, axis=0))
    assert means["sd"].to_list() == pytest.approx(np.std(errors, axis=0, ddof=1))
    ranks = grid.ranks.filter(dataset="engel", train_rows=40)["rank"]
    assert ranks.to_list() == rankdata(np.mean(errors, axis=0)).tolist()
    assert grid.score("mae", dataset="engel", train_rows=40) == pytest.approx(means["mean"][0])
    with pytest.raises(InputError, match="say which table"):
        grid.score("mae")


def test_the_verdict_rests_on_the_largest_size(grid):
    places = grid.ranks.filter(train_rows=60).group_by("candidate").agg(pl.col("rank").mean())
    assert places.filter(candidate=grid.best)["rank"].item() == places["rank"].min()
    assert "best mean rank over 2 tables" in grid.verdict and "too few to say" in grid.verdict
    assert any("cars has only 25 training rows" in note for note in grid.summary["notes"])


def test_a_saved_grid_opens_whole_and_runs_again(grid, tmp_path):
    grid.save(tmp_path)
    for other in (lossopt.Results.load(tmp_path), lossopt.run(tmp_path / "config.yaml")):
        assert other.verdict == grid.verdict and other.models == grid.models
        assert all(getattr(other, name).equals(getattr(grid, name)) for name in TABLES)
    assert_frame_equal(pl.read_csv(tmp_path / "means.csv"), grid.means)
    jsonschema.validate(GRID, schema.json_schema())


def test_tables_may_differ_in_target_and_in_the_losses_that_they_allow(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(1, 2, 19)
    for folder, target, shift in (("a", "y", 0), ("b", "z", -3)):
        (tmp_path / folder).mkdir()
        values = {"x": x, target: 2 * x + shift + rng.normal(0, 0.1, 19)}
        pl.DataFrame(values).write_csv(tmp_path / folder / "t.csv")
    (tmp_path / "grid.yaml").write_text(
        "data: [{path: a/t.csv, target: y}, {path: b/t.csv, target: z}]\n"
        "solver: exact\nsplit: holdout\n"
    )
    results = lossopt.run(tmp_path / "grid.yaml")
    assert set(results.ranks["candidate"]) == {"mse", "mae", "huber", "ols", "constant"}
    assert results.scores.columns[:2] == ["dataset", "candidate"]
    assert results.scores["dataset"].n_unique() == 2 and results.config["losses"] is None


def test_each_seed_draws_its_own_synthetic_table():
    data = {"synthetic": {"rows": 30, "noise": [1, 2]}}
    results = lossopt.run(SHARED | {"seed": [0, 1], "data": data, "split": "none"})
    assert len({each.stored() for each in results.models.values()}) == 2 * 2 * 4
    own = results.study(dataset="gaussian_noise=2", seed=1)
    assert own.config["data"]["synthetic"]["noise"] == 2


@pytest.mark.parametrize("kind", ["kfold", "holdout", "time"])
def test_smaller_training_sets_nest_and_share_their_held_out_rows(kind):
    frame = {"x": np.arange(120.0) ** 2, "y": np.sin(np.arange(120)), "w": np.arange(120) % 3}
    table = load_table(DataOptions(target="y", weight="w"), 0, frame)
    small, large, whole = (
        make_split(table, SplitOptions(kind=kind, folds=2, train_rows=rows), 0).roles(0)
        for rows in (5, 20, None)
    )
    assert [np.sum((each == TRAIN) & table.counted) for each in (small, large)] == [5, 20]
    assert np.all(large[small == TRAIN] == TRAIN) and np.all(whole[large == TRAIN] == TRAIN)
    assert np.array_equal(small == TEST, whole == TEST)
    if kind == "time":
        assert np.flatnonzero(small == TRAIN).tolist() == [32, 34, 35, 37, 38]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": []}, "seed: the list is empty"),
        ({"seed": [1, 1]}, "same entry twice"),
        ({"seed": [1, -1]}, "seed"),
        ({"seed": list(range(200))}, "limit of 1,000 studies"),
        ({"data": {"dataset": ["engel", "car"]}}, "did you mean 'cars'"),
        ({"data": [{"dataset": "cars"}, {"datset": "engel"}]}, r"data\[1\].datset"),
        ({"split": {"train_rows": [10, 1]}}, "split.train_rows"),
    ],
)
def test_a_bad_list_is_named(change, message):
    with pytest.raises(InputError, match=message):
        loading.load(GRID | change)


def test_options_sweep_and_fixed_steps_are_described_by_their_gap():
    solver = {"steps": 4, "options": {"b1": [0.1, 0.5, 0.9], "eps": 1e-6}}
    results = lossopt.run(
        {
            "data": {"dataset": "engel"},
            "losses": ["mae"],
            "solver": solver,
            "metric": "mape",
            "split": "holdout",
        }
    )
    assert results.candidates["b1"].to_list() == [0.1, 0.5, 0.9, None, None]
    assert results.fits["objective"].head(3).n_unique() == 3
    assert f"a gap to the optimum of up to {results.fits['gap'].max():.2g}" in results.verdict
    assert "unfinished" not in repr(results) and "Caution" not in results.verdict


@pytest.mark.parametrize(("levels", "is_said"), [([0.3, 0.4], False), ([0.3, 0.4, 0.45], True)])
def test_the_verdict_owns_up_to_picking_among_many_values(levels, is_said):
    losses = [{"name": "quantile", "level": levels}]
    results = lossopt.run(SHARED | {"data": {"dataset": "engel"}, "losses": losses})
    assert results.best.startswith("quantile")
    assert ("best of 3 swept settings, picked on the held-out" in results.verdict) is is_said
