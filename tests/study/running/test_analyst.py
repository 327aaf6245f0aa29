"""Exposure, standard errors, held-out rows and segments, against independent answers."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import PoissonRegressor

import lossopt


def study(table, target="sales", **settings):
    return lossopt.compare(table, target, **{"solver": "exact", "losses": ["mae"]} | settings)


class TestExposure:
    @pytest.fixture
    def policies(self):
        rng = np.random.default_rng(0)
        age, years = rng.normal(size=1500), rng.uniform(0.1, 3, 1500)
        claims = rng.poisson(years * np.exp(age / 2 - 1))
        return pl.DataFrame({"age": age, "years": years, "claims": claims})

    @pytest.mark.usefixtures("no_figures")
    def test_a_study_and_its_saved_model_scale_by_it(self, policies, tmp_path):
        settings = {"losses": ["poisson"], "metric": "poisson", "out": tmp_path}
        results = study(policies, "claims", exposure="years", **settings)
        age, years, claims = policies.to_numpy().T
        peer = PoissonRegressor(alpha=0, tol=1e-10).fit(age[:, None], claims / years, years)
        model = lossopt.load_model(tmp_path / "models" / "poisson.json")
        assert model.predict(policies) == pytest.approx(years * peer.predict(age[:, None]), 1e-6)
        assert results.summary["features"] == {"age": "number"}
        assert abs(results.score("poisson", "bias")) < 0.01
        with pytest.raises(lossopt.InputError, match="years"):
            model.predict(policies.drop("years"))
        with pytest.raises(lossopt.InputError, match="exposure must be above 0, not 0"):
            model.predict(policies.with_columns(years=0.0))

    @pytest.mark.parametrize("value", [0.0, -1.0, None])
    def test_it_must_be_positive(self, policies, value):
        broken = policies.with_columns(policies["years"].clone().scatter(6, value))
        with pytest.raises(lossopt.InputError, match="row 7, column 'years': an exposure must be"):
            study(broken, "claims", exposure="years")


def test_standard_errors_are_clustered_under_a_group_split():
    rng = np.random.default_rng(0)
    group = np.arange(2000) // 20
    x = rng.normal(size=100)[group] + rng.normal(0, 0.3, 2000)
    table = pl.DataFrame({"x": x, "group": group, "y": x + rng.normal(size=100)[group]})
    X = np.column_stack([np.ones(2000), x])
    scores = X * (table["y"].to_numpy() - X @ np.linalg.lstsq(X, table["y"])[0])[:, None]
    for split, units in (
        ("kfold", scores),
        ({"kind": "group", "column": "group"}, scores.reshape(100, 20, 2).sum(axis=1)),
    ):
        models = study(table, "y", features=["x"], split=split).models
        expected = np.linalg.norm(units @ np.linalg.inv(X.T @ X), axis=0)
        assert models["ols"].standard_errors == pytest.approx(expected, rel=0.05)
        assert models["mae"].standard_errors == pytest.approx(1.25 * expected, rel=0.5)


@pytest.mark.usefixtures("no_figures")
def test_held_out_rows_join_back_to_the_file_and_give_the_scores(shop, tmp_path):
    table = shop.with_columns(
        shop["sales"].clone().scatter([0, 5], None), sku=pl.format("0{}", pl.int_range(100, 400))
    )
    table.write_csv(tmp_path / "shop.csv")
    results = study(tmp_path / "shop.csv", keep=["sku", "kind"], metric="mae", out=tmp_path / "out")
    held_out = results.held_out
    assert held_out["row"].to_list() == [row for row in range(300) if row not in (0, 5)]
    assert_frame_equal(
        held_out["sku", "kind", "sales"], table[held_out["row"]]["sku", "kind", "sales"]
    )
    for label in results.models:
        errors = (held_out[label] - held_out["sales"]).abs()
        assert errors.mean() == pytest.approx(results.score(label))
    assert_frame_equal(lossopt.Results.load(tmp_path / "out").held_out, held_out)


def test_a_very_large_study_keeps_the_baselines_and_the_best_few(shop, monkeypatch):
    monkeypatch.setattr("lossopt.study.running.held_out.MOST_VALUES", 100)
    results = study(shop, losses=[{"name": "quantile", "level": [0.3, 0.4, 0.5, 0.6, 0.7]}])
    expected = {"row", "fold", "sales", "ols", "constant", *results.summary["ranking"][:3]}
    assert set(results.held_out.columns) == expected
    assert results.candidates["level"].to_list() == [0.3, 0.4, 0.5, 0.6, 0.7, None, None]


@pytest.mark.parametrize("by", ["store", "kind"])
def test_segments_are_scored_apart_and_have_their_own_constants(shop, by):
    results = study(shop, by=by, metrics=["mae", "median_ae"], features=["price", "store"])
    error = (pl.col("mae") - pl.col("sales")).abs()
    for segment, rows, mean, median in (
        results.held_out.group_by(by).agg(pl.len(), a=error.mean(), b=error.median()).rows()
    ):
        found = results.segments.filter(candidate="mae", segment=str(segment))
        assert set(found["rows"]) == {rows}
        assert found["value"][:2].to_list() == pytest.approx([mean, median])
    constants = results.models["segment_constant"].predict(shop)
    medians = shop.select(pl.col("sales").median().over(by)).to_series()
    assert (shop["sales"] - constants).abs().sum() == pytest.approx(
        (shop["sales"] - medians).abs().sum()
    )
    assert "each segment's own best constant" in results.verdict


def test_time_windows_are_named_and_a_drifting_bias_is_noted(shop):
    table = shop.select("price", "sales", day=pl.date(2024, 1, 1) + pl.duration(days="week"))
    settings = {"split": {"kind": "time", "column": "day"}, "features": ["price"]}
    steady = study(table, **settings)
    last = steady.windows.filter(candidate="mae", fold=4, metric="bias").row(0, named=True)
    assert (last["start"], last["end"], last["rows"]) == ("2024-02-20", "2024-02-29", 50)
    assert not any(note.startswith("Drifting") for note in steady.summary["notes"])
    table = table.with_columns(pl.col("sales") * np.where(np.arange(300) < 250, 1, 3))
    assert any("in window 4" in note for note in study(table, **settings).summary["notes"])


@pytest.mark.usefixtures("no_figures")
def test_predict_keeps_the_users_columns_as_text(command, shop):
    shop.write_csv("shop.csv")
    flags = "--target sales --losses mae --solver exact --bias-limit 0.05 --by kind --out out"
    assert command("compare", "shop.csv", *flags.split())[0] == 0
    shop.head(2).with_columns(sku=pl.Series(["007", "=1+1"])).write_csv("next.csv")
    for _ in range(2):  # its own earlier file may be replaced
        line = "predict out/models/mae.json next.csv --keep sku week --out forecast.csv"
        assert command(*line.split())[0] == 0
    forecast = pl.read_csv("forecast.csv")
    assert forecast.columns == ["sku", "week", "prediction"]
    assert forecast["sku"].to_list() == ["007", "'=1+1"]
