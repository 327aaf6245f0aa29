"""The results folder: what it holds, and what it never damages."""

import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lossopt
from lossopt import folder
from lossopt.study.record import SCHEMAS


@pytest.fixture(scope="module")
def results(shop):
    losses = ["mape", {"name": "mse", "label": "=1+1"}, {"name": "mae", "label": "../x"}]
    return lossopt.compare(shop, "sales", losses=losses, metric="mape", solver={"steps": 20})


@pytest.fixture(scope="module")
def saved(results, tmp_path_factory):
    results.save(path := tmp_path_factory.mktemp("results") / "out")
    return path


def contents(path):
    return {
        str(each.relative_to(path)): each.read_bytes()
        for each in path.rglob("*.*")
        if each.is_file()
    }


@pytest.mark.parametrize(
    ("name", "columns"),
    [
        ("scores", "candidate,fold,part,metric,value"),
        ("fits", "candidate,fold,status,steps,objective,gap"),
        ("curves", "candidate,fold,step,part,metric,value"),
        ("coefficients", "candidate,fold,term,value"),
        ("comparisons", "candidate,reference,metric,difference,low,high"),
    ],
)
def test_each_table_has_its_columns_and_no_formula(saved, name, columns):
    table = pl.read_csv(saved / f"{name}.csv")
    assert ",".join(table.columns).startswith(columns)
    assert "'=1+1" in table["candidate"]


def test_a_folder_opens_as_it_was_saved(results, saved):
    loaded = lossopt.Results.load(saved)
    for name in SCHEMAS:
        assert_frame_equal(getattr(loaded, name), getattr(results, name), check_exact=True)
    assert (loaded.summary, loaded.models) == (results.summary, results.models)
    summary = loaded.summary
    assert (summary["format"], summary["rows"], summary["features"]["kind"]) == (1, 300, "category")


def test_labels_cannot_lead_out_of_the_models_folder(saved):
    assert list(saved.parent.iterdir()) == [saved]
    labels = {lossopt.load_model(path).label for path in (saved / "models").iterdir()}
    assert labels == {"mape", "=1+1", "../x", "ols", "constant"}


def test_a_folder_of_format_1_opens_whole():
    old = Path(__file__).parent / "stored" / "format1"
    results = lossopt.Results.load(old)
    for name in SCHEMAS:
        assert len(getattr(results, name)) == len(pl.read_csv(old / f"{name}.csv")) > 0
    assert results.summary["verdict"][0].encode() in results.report_files()["report.html"]
    expected = pl.read_csv(old.parent / "format1_rows.csv")
    assert results.models["log"].predict(expected) == pytest.approx(expected["prediction"])


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(lossopt.InputError, match="format 2, newer than this lossopt reads"):
        lossopt.Results.load(tmp_path)


def test_other_peoples_files_are_never_replaced(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(lossopt.InputError, match=r"did not write \(config.yaml\)"):
        lossopt.run({"data": {"dataset": "cars"}}, tmp_path)
    assert contents(tmp_path) == {"config.yaml": b"mine"}


def test_a_second_run_replaces_only_what_the_first_wrote(tmp_path):
    folder.write(tmp_path, {"a.csv": b"1", "b.csv": b"1", "models/old.json": b"1"})
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "b.csv").write_text("edited")
    folder.write(tmp_path, {"a.csv": b"2", "b.csv": b"2"})
    found = contents(tmp_path)
    del found[folder.MANIFEST]
    assert found == {"a.csv": b"2", "b.csv": b"2", "b.edited.csv": b"edited", "notes.txt": b"mine"}


@pytest.mark.parametrize("operation", ["write_bytes", "replace"])
@pytest.mark.parametrize("survived", range(3))
def test_a_crash_leaves_the_old_results_or_the_new(tmp_path, monkeypatch, operation, survived):
    folder.write(tmp_path, {"a.csv": b"old", "b.csv": b"old"})
    real, calls = getattr(Path, operation), []

    def crashing(*arguments):
        calls.append(arguments)
        if len(calls) > survived:
            raise OSError("the disk is full")
        return real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="full"):
        patch.setattr(Path, operation, crashing)
        folder.write(tmp_path, {"a.csv": b"new", "b.csv": b"new"})
    folder.finish(tmp_path)
    found = contents(tmp_path)
    del found[folder.MANIFEST]
    expected = b"new" if operation == "replace" else b"old"
    assert found == {"a.csv": expected, "b.csv": expected}
