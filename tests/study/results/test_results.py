"""The results folder: what it holds, and what it never damages."""

import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import lossopt
from lossopt.judging.result_tables import SCHEMAS, SINCE_FORMAT_2
from lossopt.study.results import folder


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
    assert (summary["format"], summary["rows"], summary["features"]["kind"]) == (3, 300, "category")


def test_labels_cannot_lead_out_of_the_models_folder(saved):
    assert list(saved.parent.iterdir()) == [saved]
    labels = {lossopt.load_model(path).label for path in (saved / "models").iterdir()}
    assert labels == {"mape", "=1+1", "../x", "ols", "constant"}


def test_a_folder_of_format_1_opens_whole(tmp_path):
    old = Path(__file__).parents[2] / "stored" / "format1"
    results = lossopt.Results.load(old)
    assert results.candidates["candidate"].to_list() == list(results.models)
    assert results.held_out.is_empty() and results.segments.is_empty()
    for name in SCHEMAS.keys() - SINCE_FORMAT_2:
        assert len(getattr(results, name)) == len(pl.read_csv(old / f"{name}.csv")) > 0
    assert results.summary["verdict"][0].encode() in results.report_files()["report.html"]
    expected = pl.read_csv(old.parent / "format1_rows.csv")
    assert results.models["log"].predict(expected) == pytest.approx(expected["prediction"])
    results.save(tmp_path)
    assert lossopt.Results.load(tmp_path).summary == results.summary


def test_a_folder_of_format_2_opens_whole():
    stored = Path(__file__).parents[2] / "stored" / "format2"
    results = lossopt.Results.load(stored)
    for name in SCHEMAS:
        assert len(getattr(results, name)) == len(pl.read_csv(stored / f"{name}.csv"))
    assert results.held_out.equals(pl.read_parquet(stored / "held_out.parquet"))
    assert results.summary["verdict"][0].encode() in results.report_files()["report.html"]
    expected = pl.read_csv(stored.parent / "format2_rows.csv")
    assert results.models["curved"].predict(expected) == pytest.approx(expected["prediction"])


def test_a_grid_of_format_3_opens_whole_with_its_network_and_trees():
    stored = Path(__file__).parents[2] / "stored" / "format3"
    results = lossopt.Results.load(stored)
    for name in (*SCHEMAS, "means", "ranks"):
        assert getattr(results, name).shape == pl.read_csv(stored / f"{name}.csv").shape
    assert results.study(seed=1).held_out.height == results.held_out.filter(seed=1).height > 0
    assert results.summary["verdict"][0] in repr(results)
    expected, by_form = pl.read_csv(stored.parent / "format3_rows.csv"), {}
    for model in results.models.values():
        by_form[model.form] = model.predict(expected)
    assert by_form["mlp"] == pytest.approx(expected["mlp"], rel=1e-5)
    assert by_form["trees"] == pytest.approx(expected["trees"])


def test_a_folder_is_no_model():
    with pytest.raises(lossopt.InputError, match=r"is a folder.*ols\.json"):
        lossopt.load_model(Path(__file__).parents[2] / "stored" / "format3")


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "summary.json").write_text(json.dumps({"format": 4}))
    with pytest.raises(lossopt.InputError, match="format 4, newer than this lossopt reads"):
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
    expected = b"new" if operation == "replace" and survived else b"old"  # the first one commits
    assert found == {"a.csv": expected, "b.csv": expected}


@pytest.fixture(params=["today", "format1"])
def copied(request, saved, tmp_path):
    """A folder as `cp folder/*` leaves it, without its hidden files."""
    source = saved if request.param == "today" else Path(__file__).parents[2] / "stored" / "format1"
    return shutil.copytree(source, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))


def test_a_cut_or_missing_file_is_named(copied):
    names = ["summary.json", "config.yaml", "models/ols.json", "held_out.parquet"]
    for path in (*filter(Path.exists, (copied / name for name in names)), *copied.glob("*.csv")):
        whole = path.read_bytes()
        lines = whole.splitlines(keepends=True)
        at_line_ends = [b"".join(lines[:kept]) for kept in (0, 1, len(lines) // 2, -1)]
        for cut in {*at_line_ends, whole[:-3], None} - {whole}:
            path.unlink() if cut is None else path.write_bytes(cut)
            with pytest.raises(lossopt.InputError, match=re.escape(str(path))):
                lossopt.Results.load(copied)
        path.write_bytes(whole)


def test_an_edited_file_that_is_whole_opens(copied):
    fits, config = copied / "fits.csv", copied / "config.yaml"
    fits.write_bytes(fits.read_bytes().replace(b"converged", b"x").replace(b"\n", b"\r\n"))
    config.write_text("seed: 7\ndata: {dataset: cars}\nmetrics: [mae]\n")
    results = lossopt.Results.load(copied)
    assert ("x" in results.fits["status"], results.config["seed"]) == (True, 7)


def test_a_damaged_list_of_our_files_is_named(tmp_path):
    folder.write(tmp_path, {"a.csv": b"1"})
    (tmp_path / folder.MANIFEST).write_text("{")
    with pytest.raises(lossopt.InputError, match=f"{folder.MANIFEST} is damaged"):
        folder.write(tmp_path, {"a.csv": b"2"})


def test_a_failure_to_draw_keeps_the_tables_and_models(results, tmp_path, monkeypatch):
    monkeypatch.setattr("lossopt.report.canvas.pngs", lambda _: 1 / 0)
    with pytest.warns(RuntimeWarning, match="could not be drawn: ZeroDivisionError"):
        results.save(tmp_path)
    assert lossopt.Results.load(tmp_path).models == results.models
