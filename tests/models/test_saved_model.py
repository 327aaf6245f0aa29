import json

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LinearRegression

import lossopt


@pytest.fixture(scope="module")
def table(shop):
    return shop.select("price", "kind", "store", "sales")


@pytest.fixture(scope="module")
def model(table):
    losses = [{"name": "mse", "target_transform": "log"}]
    results = lossopt.compare(table, "sales", categorical=["store"], losses=losses, solver="exact")
    return results.models["mse"]


@pytest.fixture
def model_file(model, tmp_path):
    (tmp_path / "model.json").write_bytes(model.stored())
    return tmp_path / "model.json"


def test_a_model_is_refitted_on_all_rows_and_transformed_back(table, model_file):
    X = table.drop("sales").to_dummies(["kind", "store"]).to_numpy()
    expected = np.exp(LinearRegression().fit(X, table["sales"].log()).predict(X))
    assert lossopt.load_model(model_file).predict(table) == pytest.approx(expected)


@pytest.mark.parametrize("store", [pl.String, pl.Float64])
def test_the_new_file_may_differ_in_everything_but_meaning(
    table, model, model_file, command, store
):
    other = table.select(pl.col("store").cast(store), extra=1, KIND="kind", price="price")
    other.write_csv(model_file.with_name("new.csv"), separator=";", decimal_comma=True)
    assert command("predict", model_file, "new.csv", "--out", "p.csv")[0] == 0
    assert pl.read_csv("p.csv")["prediction"].to_numpy() == pytest.approx(model.predict(table))


def test_a_spreadsheets_padding_gets_no_predictions(model, tmp_path):
    (tmp_path / "new.csv").write_text("price,kind,store\n2,milk,1\n,,\n2,milk,1\n,,\n,,\n")
    predictions = model.predict_and_audit(tmp_path / "new.csv")[0]["prediction"]
    assert len(predictions) == 3
    assert predictions[0] == predictions[2] != predictions[1]


def test_strange_rows_are_predicted_and_counted(model):
    rows = {"price": [2.0, 99.0, None], "kind": ["tea", "milk", "tea"], "store": [1, 1, 1]}
    with pytest.warns(lossopt.UnfamiliarDataWarning) as caught:
        predictions = model.predict(pl.DataFrame(rows))
    said = " ".join(str(each.message) for each in caught)
    assert np.isfinite(predictions).sum() == 3
    assert "2 values are of an unseen category" in said
    assert "1 value is far outside the training range" in said


def test_a_missing_or_changed_column_is_named(table, model):
    with pytest.raises(lossopt.InputError, match="'kind' holds numbers"):
        model.predict(table.with_columns(kind="price"))
    for wrong in (table.drop("price"), table.with_columns(price=pl.lit("cheap"))):
        with pytest.raises(lossopt.InputError, match="price"):
            model.predict(wrong)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"format": 99}, "upgrade lossopt"),
        ({"coef": [1]}, "not a lossopt model"),
        ({"format": "x"}, "no format"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused(model_file, change, expected):
    model_file.write_text(json.dumps(json.loads(model_file.read_text()) | change))
    with pytest.raises(lossopt.InputError, match=expected):
        lossopt.load_model(model_file)


def test_predict_replaces_only_predictions(table, model_file, command):
    table.write_csv("new.csv")
    statuses = [
        command("predict", model_file, "new.csv", "--out", out)[0]
        for out in ("p.csv", "p.csv", "new.csv")
    ]
    assert statuses == [0, 0, 2]
    assert pl.read_csv("new.csv").columns == table.columns
