"""Studies against independent answers."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn import metrics as reference
from sklearn.linear_model import LinearRegression, QuantileRegressor, Ridge

import lossopt
from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions, SplitOptions
from lossopt.data.splits.assignments import TEST
from lossopt.data.splits.split import make_split

FEATURES = ["price", "size", "kind"]
TUNED = ["mse", "mae", "huber", {"name": "mse", "target_transform": "log", "l2": "auto"}]


def study(table, **settings):
    return lossopt.compare(table, "sales", **{"features": FEATURES, "solver": "exact"} | settings)


def held_out(table, fold, **split):
    options = DataOptions(target="sales", features=("price",))
    loaded = load_table(options, 0, table, [split["column"]] if "column" in split else [])
    return make_split(loaded, SplitOptions(**split), 0).roles(fold) == TEST


def beta(results, label, fold=0):
    return results.coefficients.filter(candidate=label, fold=fold)["value"].to_numpy()


def test_scores_are_those_of_scikit_learn_on_the_same_folds(shop):
    names = {
        "rmse": reference.root_mean_squared_error,
        "mape": reference.mean_absolute_percentage_error,
        "r2": reference.r2_score,
    }
    settings = {"losses": ["mae"], "metrics": list(names), "weight": "visits"}
    results = study(shop, features=["price", "week"], **settings)
    X, y, w = shop["price", "week"].to_numpy(), shop["sales"].to_numpy(), shop["visits"].to_numpy()
    for label, model in {"ols": LinearRegression(), "mae": QuantileRegressor(alpha=0)}.items():
        predictions = np.empty(len(y))
        for fold in range(5):
            test = held_out(shop, fold)
            predictions[test] = model.fit(X[~test], y[~test], w[~test]).predict(X[test])
            for name, score in names.items():
                row = results.scores.filter(candidate=label, fold=fold, part="test", metric=name)
                expected = score(y[test], predictions[test], sample_weight=w[test])
                assert row["value"].item() == pytest.approx(expected, rel=1e-6)
        for name, score in names.items():
            expected = score(y, predictions, sample_weight=w)
            assert results.score(label, name) == pytest.approx(expected, rel=1e-6)


def test_training_reaches_the_published_optimum_and_draws_its_way_there():
    results = lossopt.run(
        {"data": {"dataset": "engel"}, "split": "none", "losses": ["mae", "mape"], "metric": "mape"}
    )
    objectives = dict(results.fits["candidate", "objective"].iter_rows())
    assert objectives["mae"] == pytest.approx(74.7231176, rel=1e-6)
    assert objectives["mape"] == pytest.approx(0.114604248, rel=1e-6)
    assert results.fits["gap"].max() <= 1e-6
    assert set(results.scores["part", "fold"].iter_rows()) == {("train", 0)}
    curve = results.curves.filter(candidate="mae", metric="loss").sort("step")["value"]
    assert curve[0] > 2 * curve[-1] == pytest.approx(2 * objectives["mae"])
    assert results.best == "mape"


def test_penalties_apply_to_standardised_features(shop):
    settings = {"losses": [{"name": "mse", "l2": 0.5}], "split": "none"}
    results = study(shop, features=["price", "week"], **settings)
    X = shop["price", "week"].to_numpy()
    ridge = Ridge(alpha=0.25 * len(X)).fit(X / X.std(axis=0), shop["sales"])
    assert beta(results, "mse")[1:] == pytest.approx(ridge.coef_ / X.std(axis=0))


@pytest.mark.parametrize(
    "split",
    [{"kind": "kfold"}, {"kind": "group", "column": "store"}, {"kind": "time", "column": "week"}],
    ids=lambda split: split["kind"],
)
def test_held_out_rows_cannot_influence_a_fit(shop, split):
    test = pl.Series(held_out(shop, 4, **split))
    spoiled = shop.with_columns(
        sales=pl.when(test).then(pl.col("sales") * 1e3).otherwise("sales"),
        price=pl.when(test).then(None).otherwise("price"),
        size=pl.when(test).then(1e6).otherwise("size"),
        kind=pl.when(test).then(pl.lit("new")).otherwise("kind"),
    )
    losses = [*TUNED, {"name": "mae", "solver": {"name": "adam", "steps": 20}, "label": "adam"}]
    one, other = (study(table, split=split, losses=losses) for table in (shop, spoiled))
    for name in ("coefficients", "fits"):
        tables = (getattr(each, name).filter(fold=4) for each in (one, other))
        assert_frame_equal(*tables, check_exact=True)
    assert not one.scores.filter(fold=4).equals(other.scores.filter(fold=4))


@pytest.mark.usefixtures("no_figures")
def test_the_seed_fixes_the_numbers_and_the_saved_config_repeats_them(shop, tmp_path):
    shop.write_csv(tmp_path / "shop.csv")
    losses = [*TUNED, {"name": "mae", "solver": {"name": "sgd", "steps": 5, "batch_size": 32}}]
    first = study(tmp_path / "shop.csv", losses=losses, seed=3, out=tmp_path / "out")
    again = lossopt.run(tmp_path / "out" / "config.yaml")
    assert_frame_equal(first.scores, again.scores, check_exact=True)
    assert first.config == again.config
    assert not first.scores.equals(study(shop, losses=losses, seed=4).scores)


def test_a_test_file_replaces_the_folds(shop, tmp_path):
    shop.tail(100).write_csv(tmp_path / "test.csv", separator=";")
    results = study(shop.head(200), features=["price"], test_path=tmp_path / "test.csv")
    model = LinearRegression().fit(shop.head(200)[["price"]].to_numpy(), shop["sales"][:200])
    errors = model.predict(shop.tail(100)[["price"]].to_numpy()) - shop["sales"][200:].to_numpy()
    assert results.summary["scores"]["mae"]["ols"] == pytest.approx(np.abs(errors).mean())


def test_training_that_was_to_converge_and_did_not_is_marked():
    crawling = {"name": "sgd", "learning_rate": 1e-9, "conditioning": False}
    config = {"data": {"dataset": "cars"}, "losses": ["mse"], "solver": crawling, "split": "none"}
    results = lossopt.run(config)
    assert "mse (unfinished)" in repr(results)
    assert "Caution: mse stopped short of the optimum" in results.verdict


def test_short_and_diverged_fits_are_described_and_the_study_goes_on(shop):
    wild = {"name": "sgd", "learning_rate": 1e3, "conditioning": False, "steps": 20}
    brief = {"name": "adam", "steps": 20}
    results = study(
        shop, losses=[{"name": "mse", "solver": wild}, {"name": "mae", "solver": brief}]
    )
    found = set(results.fits["candidate", "status"].iter_rows())
    assert {("mse", "diverged"), ("mae", "step_limit"), ("ols", "converged")} <= found
    assert results.fits.filter(candidate="mae")["steps"].to_list() == [20] * 5
    assert "mse (diverged)" in repr(results) and "unfinished" not in repr(results)
    assert "Caution: mse diverged" in results.verdict
    assert "asked for, mae ended with a gap to the optimum" in results.verdict
    assert "mse" not in results.models


class TestZeroTargets:
    @pytest.fixture
    def table(self, shop):
        return shop.with_columns(shop["sales"].scatter([7, 20], 0.0))

    @pytest.mark.parametrize("asked", [{"losses": ["mspe"]}, {"metric": "mape"}])
    def test_are_an_error_where_a_percentage_was_asked_for(self, table, asked):
        with pytest.raises(lossopt.InputError, match=r"2 targets are zero.*row 8.*drop.*floor"):
            study(table, **asked)

    def test_make_the_defaults_use_wape(self, table):
        summary = study(table).summary
        assert "wape" in summary["metrics"]
        assert not {"mape", "mspe"} & {*summary["metrics"], *summary["candidates"]}
        assert any("2 targets are zero" in note for note in summary["notes"])

    def test_can_be_dropped(self, table):
        settings = {"features": ["price"], "split": "none", "losses": ["mape"], "metric": "mape"}
        dropped = study(table, zero_targets="drop", **settings).summary["scores"]["mape"]
        absent = study(table.filter(pl.col("sales") > 0), **settings).summary["scores"]["mape"]
        assert dropped["mape"] == pytest.approx(absent["mape"])


def test_default_candidates_suit_the_metric_and_the_target(shop):
    found = study(shop, metric={"name": "quantile", "level": 0.9}).summary
    assert {"quantile", "log_mse", "poisson", "gamma", "ridge"} <= found["candidates"].keys()
    assert found["best"] == "quantile"
    signed = study(shop.with_columns(pl.col("sales") - 20)).summary["candidates"]
    assert signed.keys() == {"mse", "mae", "huber", "ridge", "ols", "constant"}


@pytest.mark.parametrize(
    ("metric", "constant"), [("rmse", 13 / 3), ("mae", 2), ("mape", 1), ("max_error", 5.5)]
)
def test_the_constant_is_the_best_one_for_the_deciding_metric(metric, constant):
    table = pl.DataFrame({"price": [1.0, 5, 2], "sales": [1.0, 2, 10]})
    results = study(table, features=["price"], split="none", losses=["mse"], metric=metric)
    assert beta(results, "constant") == pytest.approx([constant, 0])


def test_predictions_outside_a_metrics_domain_are_counted():
    price = np.arange(10.0)
    table = pl.DataFrame({"price": price, "sales": np.exp(price)})
    results = study(table, features=["price"], split="none", losses=["mse"], metric="rmsle")
    predictions = np.polyval(np.polyfit(price, np.exp(price), 1), price)
    expected = reference.root_mean_squared_log_error(np.exp(price), predictions.clip(0))
    assert results.summary["scores"]["rmsle"]["ols"] == pytest.approx(expected)
    assert any(f"{np.sum(predictions < 0)} by ols" in note for note in results.summary["notes"])
