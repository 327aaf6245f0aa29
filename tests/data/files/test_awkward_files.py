import csv
import io
import zipfile

import polars as pl
import pytest
import xlsxwriter

from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions
from lossopt.errors import InputError


def test_runs_of_spaces_with_one_tab(load):
    text = '18.0   8   307.0\t"big car"\n15.5   4   ?\t"small car"\n21.0   6   99.5\t"big car"\n'
    table = load(text, names=("y", "cylinders", "size", "name"))
    assert table.parts[0].load(["y", "size", "name"]).row(1) == (15.5, None, "small car")
    assert load("y   cylinders   size\tname\n" + text).rows == 3
    with pytest.raises(InputError, match="--separator"):
        load(text.replace("   ", " "), names=("y", "cylinders", "size", "name"))


def test_a_very_long_cell(load):
    limit, essay = csv.field_size_limit(), "word, " * 25_000 + "end"
    table = load(f'c,y\n"{essay}",1\nb,2\n# a comment\nb,4\n')
    assert table.column("c").to_list() == [essay, "b", "b"]
    assert csv.field_size_limit() == limit


@pytest.mark.parametrize("error", [b"#NAME?", b"#SPILL!", b"#CALC!", b"#REF!"])
def test_a_workbooks_errors_are_gaps_and_its_hidden_sheet_comes_last(load, error):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        for name, last in (("old", 99), ("new", 3)):
            sheet = book.add_worksheet(name)
            for number, row in enumerate([("x", "y"), (1.5, 1), (None, 2), (4, last)]):
                sheet.write_row(number, 0, row)
        sheet.write_formula("A3", "=WRONG()", None, "#NAME?")
        sheet.activate()
        book.worksheets()[0].hide()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(changed := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#NAME?", error))
    assert load(changed.getvalue()).parts[0].load().rows() == [(1.5, 1), (None, 2), (4, 3)]
    assert load(changed.getvalue(), sheet="old").column("y")[-1] == 99


def read(path, **options):
    return load_table(DataOptions(path=str(path), target="y", **options), 0)


@pytest.mark.parametrize("pattern", ["", "**/*.parquet"])
def test_unfinished_files_and_copies_are_skipped(tmp_path, pattern):
    folder = tmp_path / "_work" / "sales"
    for name in ("0", "_temporary/0/0", ".ipynb_checkpoints/0", "_copy"):
        pl.DataFrame({"y": [1, 2]}).write_parquet(folder / f"{name}.parquet", mkdir=True)
    assert read(folder / pattern).rows == 2


@pytest.mark.parametrize("stream", [False, True])
def test_keys_come_from_below_the_path_and_are_typed_like_columns(tmp_path, stream):
    folder, rows = tmp_path / "x=7" / "sales", pl.DataFrame({"x": [1, 2], "y": [1, 3]})
    keys = ["zip=02134/n=5/city=New%20York", "zip=10001/n=__HIVE_DEFAULT_PARTITION__/city=NA"]
    rows.write_parquet(folder / keys[0] / "0.parquet", mkdir=True)
    assert read(folder, stream=stream).column("n").to_list() == [5, 5]
    rows.write_parquet(folder / keys[1] / "0.parquet", mkdir=True)
    for path in (folder, folder / "**" / "*.parquet"):
        found = read(path, stream=stream).parts[0].load(["x", "zip", "n", "city"])
        assert found.rows()[1:3] == [(2, "02134", 5, "New York"), (1, "10001", None, "NA")]
    assert list(read(folder / keys[0] / "0.parquet").features) == ["x"]
