"""Tables on which a verdict could mislead: wild rows, copies, leaks and zeros."""

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt.report import scoreboard


def study(table, **settings):
    return lossopt.compare(pl.DataFrame(table), "y", **{"solver": "exact"} | settings)


def notes(results, heading=""):
    return [note for note in results.summary["notes"] if note.startswith(heading)]


def growth(wild=None):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 300)
    y = np.exp(1 + x + rng.normal(0, 0.3, 300))
    if wild:
        x[41] = wild
    return {"x": x, "y": y}


@pytest.mark.parametrize("seed", range(3))
def test_an_erratic_rival_does_not_blunt_the_other_comparisons(seed):
    rng = np.random.default_rng(seed)
    table = {"x": (x := rng.lognormal(0, 1, 500)), "y": (5 + 5 * x) * rng.lognormal(0, 0.5, 500)}
    assert not {"ols", "constant"} & set(study(table, metric="mape").summary["tied"])


@pytest.mark.parametrize("wild", [60, 9999, -9999])
def test_one_wild_value_explodes_no_model_and_is_named(wild):
    table = growth(wild)
    results = study(table, metric="mae")
    scores = results.summary["scores"]["mae"]
    assert max(scores[label] for label in ("poisson", "gamma", "log_mse")) < 2 * scores["constant"]
    assert all(scores[label] <= 2 * scores[results.best] for label in results.summary["tied"])
    [note] = notes(results, "High leverage")
    assert f"'x' is {wild}" in note and "row 42" in note


def test_a_score_that_rests_on_one_row_is_unstable_and_never_tied():
    results = study(growth(9999), metric="mae")
    assert "ols" in results.summary["unstable"] and "ols" not in results.summary["tied"]
    assert "row 42" in notes(results, "Unstable")[0]
    assert "ols (unstable)" in repr(results)


@pytest.mark.filterwarnings("ignore::lossopt.UnfamiliarDataWarning")
def test_a_study_scores_what_its_saved_model_predicts(tmp_path):
    table = pl.DataFrame(growth()).with_columns(kind=pl.Series(["a", "b", "c"] * 100))
    odd = pl.DataFrame({"x": [40.0, -40, 1, 3.5], "y": [9.0, 9, 9, 90], "kind": [*"abzc"]})
    odd.write_csv(tmp_path / "odd.csv")
    losses = ["gamma", {"name": "mae", "target_transform": "log"}]
    judged = study(table, losses=losses, polynomial=3, test_path=tmp_path / "odd.csv")
    for label, model in study(table, losses=losses, polynomial=3, split="none").models.items():
        errors = np.abs(model.predict(odd) - odd["y"].to_numpy())
        assert judged.score(label, "mae") == pytest.approx(errors.mean())
        if model.link == "log":
            assert errors.max() < 5 * table["y"].max()


def test_a_multiplicative_model_follows_a_trend_and_warns_at_its_limit():
    model = study(growth(), losses=["gamma"], split="none").models["gamma"]
    assert model.predict({"x": [4.0]})[0] == pytest.approx(np.exp(5), rel=0.1)
    with pytest.warns(lossopt.UnfamiliarDataWarning) as caught:
        model.predict({"x": [8.0]})
    assert any("was held at" in str(each.message) for each in caught)


@pytest.mark.parametrize("split", ["kfold", "holdout"])
def test_copies_of_a_row_stay_in_one_fold(split):
    values = np.random.default_rng(0).normal(size=(150, 41)).repeat(4, axis=0)
    table = {f"x{at}": values[:, at] for at in range(40)} | {"y": values[:, 40]}
    results = study(table, losses=["mse"], split=split)
    assert results.best == "constant"
    assert notes(results, "Copies: 450 rows of 600")


def test_rows_that_repeat_by_chance_are_no_copies():
    rng = np.random.default_rng(0)
    cell = rng.integers(40, size=2000)
    claims = {"cell": cell, "zone": cell // 4, "y": rng.poisson(0.1, 2000)}
    galton = lossopt.load_dataset("galton").rename({"child": "y"})
    for table in (claims, galton):
        assert not notes(study(table, losses=["mse"]), "Copies")


@pytest.mark.filterwarnings("ignore::lossopt.UnfamiliarDataWarning")
@pytest.mark.parametrize("closed", ["s0", "s7"])  # the reference level, and another
def test_a_store_with_only_zeros_gets_little_and_a_new_store_the_average(closed):
    store = np.repeat([f"s{number}" for number in range(10)], 40)
    y = np.random.default_rng(0).poisson(10, 400) * (store != closed)
    results = study({"store": store, "y": y}, losses=["poisson"], metric="poisson")
    new, zero = results.models["poisson"].predict({"store": ["new", closed]})
    assert new == pytest.approx(y.mean(), rel=1e-6)
    assert 0.01 < zero < 0.5


def test_cells_without_a_claim_do_not_ruin_a_deviance():
    rng = np.random.default_rng(0)
    cell = rng.integers(80, size=1500)
    y = (rng.random(1500) < 0.1) * rng.gamma(2, 500, 1500)
    table = {"cell": [f"c{each}" for each in cell], "y": y}
    results = study(table, losses=["tweedie"], metric="tweedie")
    assert results.score("tweedie") < 1.5 * results.score("constant")


@pytest.mark.parametrize("kind", ["log", "gaps", "product", "sum with gaps"])
def test_a_leak_is_found_however_it_is_dressed(kind):
    rng = np.random.default_rng(0)
    y, other = rng.lognormal(0, 1, 400), rng.lognormal(0, 1, 400)
    gaps = np.where(rng.random(400) < 0.05, np.nan, 0)
    leak = {"log": np.log(y), "gaps": y + gaps, "product": y / other}.get(kind, y - other + gaps)
    results = study({"other": other, "leak": leak, "y": y}, losses=["mae"])
    assert "'leak'" in notes(results, "Possible leak")[0]


def test_a_score_that_holds_only_for_known_customers_says_so():
    rng = np.random.default_rng(0)
    customer = rng.permutation(np.arange(80).repeat(8))
    table = {"customer_id": customer, "x": rng.normal(size=640), "y": rng.normal(0, 3, 640)}
    assert not notes(study(table, losses=["mae"]), "Known levels")
    table["y"] += rng.normal(0, 9, 80)[customer]
    assert "kind: group, column: customer_id" in notes(study(table, losses=["mae"]), "Known")[0]
    grouped = study(table, losses=["mae"], split={"kind": "group", "column": "customer_id"})
    assert not notes(grouped, "Known levels")


def test_a_candidate_that_predicts_outside_the_domain_neither_wins_nor_ties():
    rng = np.random.default_rng(0)
    table = {"x": rng.normal(size=600), "y": (rng.random(600) < 0.2) * rng.uniform(1, 2, 600)}
    results = study(table, metric="tweedie")
    assert results.summary["outside_domain"] == ["mae"]
    assert "mae" not in (results.best, *results.summary["tied"])
    assert "mae (outside domain)" in repr(results)


def test_a_fold_with_no_held_out_weight_is_left_out():
    table = growth() | {"w": np.arange(300) < 250}
    results = study(table, weight="w", split="time", losses=["mae"])
    assert results.summary["split"]["folds"] == 4
    assert "Weighted, its predictions" in results.verdict
    with pytest.raises(lossopt.InputError, match="have weight 0"):
        study(table | {"w": np.arange(300) < 30}, weight="w", split="time")


def test_another_metric_cannot_be_labelled_bias():
    with pytest.raises(lossopt.InputError, match="label 'bias'"):
        study(growth(), metrics=[{"name": "mae", "label": "bias"}])


@pytest.mark.parametrize("metric", ["linex", "huber", "msle", "pearson_r"])
def test_a_metric_with_no_elementary_scores_gets_no_murphy_diagram(metric):
    assert study(growth(), metric=metric, losses=["mae"]).murphy.is_empty()


@pytest.mark.parametrize("metric", ["mae", "mse", "mape", {"name": "expectile", "level": 0.8}])
def test_the_murphy_diagram_ranks_as_its_metric_does(metric):
    results = study(growth(), metric=metric, losses=["gamma", {"name": "quantile", "level": 0.1}])
    areas = {
        label: np.trapezoid(rows["score"], rows["threshold"])
        for (label,), rows in results.murphy.group_by("candidate")
    }
    assert sorted(areas, key=areas.get) == sorted(areas, key=results.score)


def test_advice_suits_the_study():
    table = growth()
    table["y"] **= 3
    assert not notes(study(table, losses=["gamma"]), "Curvature")  # a log link suits it
    table["y"][7] *= 1e4
    results = study(table, metric="rmse")
    assert "rmse charges for them" in notes(results, "Outliers")[0]
    assert "held-out" in notes(results, "Dominant rows")[0]


def test_several_optima_are_mentioned_at_most_once():
    table = {"kind": [*"abcd"] * 20, "y": np.random.default_rng(0).lognormal(size=80)}
    losses = [{"name": "quantile", "level": [0.25, 0.5, 0.75]}]
    assert sum("several optima" in note for note in notes(study(table, losses=losses))) <= 1


def test_default_training_that_falls_short_gives_way_to_the_exact_optimum():
    """L-BFGS stalls at a kink: here in several folds, so that rounding does not decide."""
    rng = np.random.default_rng(0)
    table = {f"x{at}": rng.normal(size=60) for at in range(35)}
    table["y"] = 20 * sum(table.values()) + rng.normal(size=60)
    results, exact = (study(table, losses=["mae"], solver=name) for name in ("lbfgs", "exact"))
    assert results.score("mae") == pytest.approx(exact.score("mae"))
    assert set(results.fits["status"]) == {"converged"}
    assert notes(results, "Training stopped short of the optimum for mae")
    assert not results.curves.is_empty()


def test_a_diverged_fold_leaves_the_gap_unknown():
    results = study(growth(), losses=["mae"])
    gaps = pl.when(pl.col("fold") != 2).then("gap")
    broken = type(results)(**vars(results) | {"fits": results.fits.with_columns(gaps)})
    assert {line.gap for line in scoreboard.lines(broken)} == {"unknown"}
