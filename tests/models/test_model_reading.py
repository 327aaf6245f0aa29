"""A saved model reads a new table as its training table was read."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import lossopt
from lossopt.study.config import loading as config

# The model and its predictions were written by lossopt 0.1.0.
FORMAT_1 = Path(__file__).parents[1] / "stored" / "format1_reading"
QUICK = {"losses": ["mse"], "solver": "exact", "split": "none"}
CZECH = "město;x;y\nPlzeň;1;11\nTřebíč;2;22\nPlzeň;3;13\nTřebíč;5;25\nPlzeň;4;14\n"


def predicted(model, table, **reading):
    return model.predict_and_audit(table, **reading)[0]["prediction"].to_numpy()


def test_format_1_keeps_its_utc_clock_its_gaps_and_its_kinds():
    model = lossopt.load_model(FORMAT_1 / "model.json")
    rows = pd.read_csv(FORMAT_1 / "rows.csv", sep=";", keep_default_na=False)
    typed = rows.assign(
        when=pd.to_datetime(rows.when),
        wait=pd.to_timedelta(rows.wait, unit="s"),
        start=pd.to_datetime(rows.start, format="%H:%M:%S").dt.time,
    )
    periods = typed.assign(year=pd.PeriodIndex(rows.year.astype(str), freq="Y"))
    for table in (FORMAT_1 / "rows.csv", rows, periods, pl.from_pandas(typed)):
        assert predicted(model, table) == pytest.approx(rows.prediction, abs=1e-8)


@pytest.mark.parametrize("encoding", ["cp1250", "iso-8859-2", "utf-16-le"])
def test_the_encoding_is_remembered_for_files_that_it_suits(tmp_path, encoding):
    path = tmp_path / "towns.csv"
    path.write_bytes(CZECH.encode(encoding))
    model = lossopt.compare(path, "y", encoding=encoding, separator=";", **QUICK).models["ols"]
    assert model.predict(path) == pytest.approx([11, 22, 13, 25, 14])
    path.write_text(CZECH.replace(";", ","), "utf-8")
    assert model.predict(path) == pytest.approx([11, 22, 13, 25, 14])


def test_the_separator_and_names_are_remembered(tmp_path):
    path = tmp_path / "bare.csv"
    path.write_text("a;b,1,11\nc;d,2,22\na;b,3,13\nc;d,5,25\na;b,4,14\n")
    results = lossopt.compare(path, "y", separator=",", names=["pair", "x", "y"], **QUICK)
    assert results.models["ols"].predict(path) == pytest.approx([11, 22, 13, 25, 14])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    rows = {"x": [1, 2, np.inf, 3, 6], "y": [2, 4, 50, 6, 12]}
    out = tmp_path_factory.mktemp("saved") / "results"
    lossopt.compare(rows, "y", missing=[float("inf")], **QUICK).save(out)
    return out


def test_an_infinite_marker_is_saved(saved):
    model = lossopt.load_model(saved / "models" / "ols.json")
    assert predicted(model, {"x": [np.inf, 2]}) == pytest.approx([50, 4])
    assert config.load(saved / "config.yaml").data.missing == ("inf",)
    assert json.loads((saved / "summary.json").read_text())["rows"] == 5


@pytest.mark.parametrize("missing", ["-200", -200, np.int64(-200), ["-200"], np.array([-200.0])])
def test_predict_takes_missing_as_compare_does(saved, missing):
    model = lossopt.load_model(saved / "models" / "ols.json")
    predictions = predicted(model, {"x": [-200, 2, 0]}, missing=missing)
    assert predictions == pytest.approx([50, 4, 0], abs=1e-9)


def test_numpy_and_pandas_values_are_config_values():
    def settings(whole, number, names):
        return {
            "seed": whole(3),
            "data": {"dataset": "cars", "features": names(["speed"]), "polynomial": whole(2)},
            "split": {"kind": "holdout", "test_fraction": number(0.25)},
            "losses": [{"name": "huber", "delta": number(1.5)}],
        }

    expected = config.load(settings(int, float, list))
    for names in (pd.Index, np.array, pl.Series):
        assert config.load(settings(np.int64, np.float32, names)) == expected
