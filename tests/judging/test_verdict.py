"""Intervals, ties, the verdict's words and the findings."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import lossopt
from lossopt.report.figures.verdict import efficient

FINDINGS = ("Curvature", "Outliers", "High leverage", "Possible leak", "Dominant rows")


def study(table, **settings):
    return lossopt.compare(pl.DataFrame(table), "y", **{"solver": "exact"} | settings)


def findings(results):
    headings = (note.partition(":")[0] for note in results.summary["notes"])
    return [each for each in headings if each in (*FINDINGS, "Range-dependent bias")]


def skewed(rows, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 3, rows)
    return {"x": x, "y": 10 * x * rng.lognormal(0, 0.6, rows)}


def test_the_verdict_names_the_winner_its_margin_its_bias_and_why():
    results = study(skewed(3000), metric="mape", losses=["mse", "mae", "mape"])
    scores = results.summary["scores"]
    margin = 100 * (scores["mape"]["ols"] - scores["mape"]["mape"])
    assert (results.best, results.summary["tied"]) == ("mape", [])
    for words in (
        "Train with mape",
        f"leads OLS by {margin:.1f} points (95% interval",
        "and the runner-up, ",
        f"{-scores['bias']['mape']:.1%} less than the actual total",
        "beats the best constant",
        "below the mean",
    ):
        assert words in results.verdict
    assert set(results.comparisons["reference"]) == {"ols", "mape"}


@pytest.mark.parametrize(
    ("metric", "order"),
    [("mape", "mape mae mse"), ("r2", "mse mae mape"), ("bias", "mse mae mape")],
)
def test_ranking_follows_each_metrics_direction(metric, order):
    losses = ["mae", "mape", "mse"]
    ranking = study(skewed(500), metric=metric, losses=losses, split="none").summary["ranking"]
    assert [label for label in ranking if label in losses] == order.split()


def test_on_independent_rows_the_interval_is_near_students(tmp_path):
    test = pl.DataFrame(skewed(600, seed=1))
    test.write_csv(tmp_path / "test.csv")
    results = study(skewed(200), test_path=tmp_path / "test.csv", losses=["mape"], metric="mae")
    errors = {}
    for label in ("mape", "ols"):
        intercept, slope = results.coefficients.filter(candidate=label)["value"]
        errors[label] = (test["y"] - intercept - slope * test["x"]).abs()
    low, high = stats.ttest_rel(errors["mape"], errors["ols"]).confidence_interval()
    ours = results.comparisons.filter(candidate="mape", reference="ols", metric="mae")
    assert ours["difference"].item() == pytest.approx((low + high) / 2)
    assert (ours["high"] - ours["low"]).item() == pytest.approx(high - low, rel=0.1)


@pytest.mark.parametrize("kind", ["group", "time"])
def test_rows_repeated_within_a_group_or_a_time_add_no_certainty(kind):
    table = pl.DataFrame(skewed(90)).with_row_index("unit").select(pl.all().repeat_by(25).explode())
    table = table.with_columns(pl.col("y") + np.linspace(0, 1e-6, len(table)))  # no exact copies
    widths = []
    for split in ({"kind": "kfold"}, {"kind": kind, "column": "unit"}):
        found = study(table, features=["x"], split=split, losses=["mape"], metrics=["mape"])
        row = found.comparisons.filter(candidate="mape", reference="ols")
        widths.append((row["high"] - row["low"]).item())
    assert 3 < widths[1] / widths[0] < 10  # about the root of 25


def test_equally_good_candidates_are_tied():
    rng = np.random.default_rng(0)
    table = {"x": (x := rng.normal(size=500)), "y": 3 * x + rng.normal(size=500)}
    results = study(table, losses=["huber", "mae"])
    assert {results.best, *results.summary["tied"]} == {"huber", "mae", "ols"}
    assert "Train with" not in results.verdict


def test_correlation_cannot_rank_lines_on_one_feature():
    losses = ["mse", "mae", "mape", "mspe"]
    config = {"data": {"dataset": "cars"}, "losses": losses, "solver": "exact", "split": "none"}
    results = lossopt.run(config | {"metrics": ["pearson_r", "r2"]})
    assert results.verdict.startswith("It is a tie: pearson_r cannot rank")
    assert {results.best, *results.summary["tied"]} == {*losses, "ols"}
    scores = results.summary["scores"]
    assert scores["pearson_r"]["mspe"] == pytest.approx(0.806895, abs=1e-6)
    assert (scores["r2"]["mse"], scores["r2"]["mspe"]) == pytest.approx((0.651, 0.375), abs=1e-3)


def test_efficient_candidates_are_those_that_nothing_beats_on_both_counts():
    assert efficient({"a": (1, 5), "b": (2, 2), "c": (3, 3), "d": (2, 2)}) == ["a", "b", "d"]


@pytest.mark.parametrize("split", ["none", "kfold"])
@pytest.mark.parametrize(
    ("number", "expected"), [(1, []), (2, ["Curvature"]), (3, ["Outliers"]), (4, ["High leverage"])]
)
def test_anscombes_sets_each_get_their_own_finding(number, expected, split):
    config = {"data": {"dataset": f"anscombe{number}"}, "solver": "exact", "split": split}
    assert findings(lossopt.run(config)) == expected


@pytest.mark.parametrize("seed", range(5))
def test_a_clean_table_gets_no_note(seed):
    config = {"data": {"synthetic": {"rows": 60 * 3**seed}}, "losses": ["mse"], "seed": seed}
    assert lossopt.run(config | {"solver": "exact"}).summary["notes"] == []


def test_outliers_that_hide_each_other_are_found():
    config = "data.synthetic={kind: contaminated, features: 2, fraction: 0.2}"
    results = lossopt.run({"losses": ["mse"], "solver": "exact"}, set=[config])
    assert any(note.startswith("Outliers: 20.0% of") for note in results.summary["notes"])


def test_tiny_targets_that_make_most_of_a_percentage_are_pointed_out():
    table = skewed(400)
    table["y"][[5, 9]] = 1e-3
    notes = study(table, metric="mape", losses=["mae"]).summary["notes"]
    assert any(note.startswith("Dominant rows") and "Tiny targets" in note for note in notes)


def test_a_bias_that_depends_on_the_range_is_pointed_out():
    rng = np.random.default_rng(0)
    table = {"x": (x := rng.normal(size=2000)), "y": x + rng.normal(size=2000)}
    shrunk = study(table, losses=[{"name": "mse", "l2": 2.0}], metric="pearson_r")
    assert findings(shrunk) == ["Range-dependent bias"]


def test_folds_that_disagree_are_pointed_out():
    table = skewed(3000)
    table["y"][-500:] *= 3
    notes = study(table, split="time", losses=["mape"], metric="mape").summary["notes"]
    assert any(note.startswith("Folds disagree") and "fold 4" in note for note in notes)


def test_the_bike_table_gets_its_leak_and_its_time_order(reference_data):
    path = reference_data / "real" / "hour.csv"
    notes = lossopt.compare(path, "cnt", losses=["mse"], solver="exact").summary["notes"]
    assert any("leak" in note and "'casual', 'registered'" in note for note in notes)
    assert any("ordered in time" in note for note in notes)
    settings = {"ignore": ["casual", "registered"], "split": "time", "solver": "exact"}
    notes = lossopt.compare(path, "cnt", losses=["mse"], **settings).summary["notes"]
    assert not any("leak" in note or "ordered in time" in note for note in notes)


def test_perfect_fits_tie_and_the_verdict_points_to_the_leak(shop):
    table = shop.select("price", "sales", total=pl.col("price") + pl.col("sales"))
    results = lossopt.compare(table, "total", losses=["mae", "mse"], metric="mape")
    assert {results.best, *results.summary["tied"]} == {"mae", "mse", "ols"}
    assert "give the target away" in results.verdict


def test_a_time_split_never_runs_backwards(shop):
    table = shop.select("sales", day=pl.date(2024, 1, 1) - pl.duration(days="week"))
    with pytest.raises(lossopt.InputError, match=r"newest rows come first.*'day'"):
        lossopt.compare(table, "sales", split="time")
