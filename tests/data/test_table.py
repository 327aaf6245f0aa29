import pickle
import subprocess
import sys
from typing import get_args

import msgspec
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from lossopt.data.bundled import DATASETS
from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions, SplitOptions, Synthetic, SyntheticKind
from lossopt.errors import InputError


def whole(table):
    return pl.concat([pickle.loads(pickle.dumps(part)).load() for part in table.parts])


def test_labels_are_left_out_and_predictors_are_not(load):
    n = np.arange(40)
    frame = {
        "": n,
        "customer_id": n * 7 % 40 + 1000,
        "ref": [f"R{i}" for i in n],
        "remark": [f"seen on day {i}" for i in n],
        "blank": [None] * 40,
        "year": n + 1980,
        "day": n + 1,
        "paid": n * 3,
        "pipe ID": n / 8,
        "store_id": n % 3,
        "zip": ["02134", "10001"] * 20,
        "y": n % 6,
    }
    table = load(frame)
    assert table.left_out == {
        "column_1": "row numbers",
        "customer_id": "an identifier",
        "ref": "an identifier",
        "remark": "free text",
        "blank": "empty",
    }
    assert table.features == {
        **dict.fromkeys(["year", "day", "paid", "pipe ID"], "number"),
        **dict.fromkeys(["store_id", "zip"], "category"),
    }
    assert load(frame, features=("customer_id",)).features == {"customer_id": "number"}
    assert load({"n": n + 1, "y": n % 6}).features == {"n": "number"}


def test_a_group_column_is_kept_but_no_feature(load):
    frame = {"shop": [*"abab"], "x": [1, 5, 2, 2], "y": [1, 2, 3, 5]}
    table = load(frame, keep=["SHOP"])
    assert list(table.features) == ["x"]
    assert table.column("Shop").to_list() == [*"abab"]
    assert list(load(frame, keep=["shop"], features=("shop",)).features) == ["shop"]


@pytest.mark.parametrize(("cell", "message"), [("-1", "line 3.*-1"), ("", "missing"), ("0", "0")])
def test_bad_weights(load, cell, message):
    with pytest.raises(InputError, match=message):
        load(f"w,y\n0,1\n{cell},2\n", weight="w")


def test_a_test_file_is_typed_like_the_training_file(load, write):
    test = write("Y;D;x\n4,5;01/02/2020;3\n;01/02/2020;3\n", "test.csv")
    table = load("x,d,y\n1,13/01/2020,1\n2,14/01/2020,2\n", test_path=test)
    assert (table.rows, table.test_rows, len(table.parts)) == (3, 1, 1)
    assert table.column("y").to_list() == [1, 2, 4.5]
    assert table.column("d")[2].month == 2
    assert table.locate(2) == "test.csv, line 2"


def test_parts_hold_the_same_rows_as_the_whole(tmp_path):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "id": np.arange(600),
            "late": [None] * 400 + ["1,5", "2"] * 100,
            "x": rng.integers(9, size=600),
            "c": rng.choice(["a", "b ", "NA"], 600).tolist(),
            "y": np.where(rng.random(600) < 0.1, np.nan, rng.normal(size=600)),
        }
    )
    folder = tmp_path / "parts"
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(50)):
        part = part.cast({"x": pl.Float32}) if number == 3 else part
        part.write_parquet(folder / f"{number}.parquet")
    frame.write_csv(tmp_path / "all.csv")
    expected = load_table(DataOptions(target="y"), 0, frame)
    assert expected.rows == frame["y"].is_not_nan().sum()
    for path in (tmp_path / "all.csv", folder, folder / "*.parquet"):
        table = load_table(DataOptions(path=str(path), target="y", stream=True, part_rows=130), 0)
        assert len(table.parts) == 5
        assert (table.features, table.dropped) == (expected.features, expected.dropped)
        assert_frame_equal(whole(table), whole(expected), check_exact=True)
    assert table.locate(table.rows - 1) == "11.parquet, row 50"

    frame.drop("c").write_parquet(folder / "odd.parquet")
    with pytest.raises(InputError, match=r"odd\.parquet.*'c'"):
        load_table(DataOptions(path=str(folder), target="y"), 0)


def test_folder_names_are_columns(tmp_path):
    frame = pl.DataFrame({"shop": [*"aabb"], "y": [1.0, 2, 3, 5]})
    for (shop,), part in frame.group_by("shop"):
        part.drop("shop").write_parquet(tmp_path / f"shop={shop}" / "0.parquet", mkdir=True)
    assert_frame_equal(whole(load_table(DataOptions(path=str(tmp_path), target="y"), 0)), frame)


def least_squares(table):
    frame = whole(table)
    design = np.c_[np.ones(table.rows), frame.select(list(table.features)).to_numpy()]
    return np.linalg.lstsq(design, frame[table.target].to_numpy())[0]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("cars", (-17.579095, 3.932409)),
        ("galton", (23.94153, 0.646291)),
        ("engel", (147.4754, 0.485178)),
        ("stackloss", (-39.9197, 0.7156, 1.2953, -0.1521)),
        *((f"anscombe{number}", (3.0, 0.5)) for number in range(1, 5)),
    ],
)
def test_bundled_tables_give_their_published_lines(name, line):
    assert least_squares(load_table(DataOptions(dataset=name), 0)) == pytest.approx(line, rel=1e-3)


def test_cps1988():
    table = load_table(DataOptions(dataset="cps1988"), 0)
    assert (table.rows, table.target) == (28_155, DATASETS["cps1988"].target)
    assert sorted(table.features.values()) == ["category"] * 4 + ["number"] * 2


@pytest.mark.parametrize("kind", get_args(SyntheticKind))
def test_synthetic_truth_is_the_median(kind):
    options = DataOptions(synthetic=Synthetic(kind=kind, rows=20_000, fraction=0.2))
    table = load_table(options, 1)
    frame = whole(table)
    line = table.truth["intercept"] + sum(table.truth[x] * frame[x] for x in table.features)
    above = (frame["y"] > line).filter(frame["x1"] > 0).mean()
    assert above == pytest.approx({"contaminated": 0.6, "stepped": 0.68}.get(kind, 0.5), abs=0.02)
    assert frame.equals(whole(load_table(options, 1)))
    assert not frame.equals(whole(load_table(options, 2)))


@pytest.mark.parametrize(
    ("section", "given", "message"),
    [
        (DataOptions, {"dataset": "engle"}, "did you mean 'engel'"),
        (DataOptions, {"dataset": "cars", "path": "a.csv"}, "keep one"),
        (DataOptions, {"encoding": "zip"}, "not a text encoding"),
        (DataOptions, {"synthetic": {"rows": 10**9}}, "limit"),
        (SplitOptions, {"kind": "group"}, r"split\.column"),
        (SplitOptions, {"gap": 3}, "kind time"),
    ],
)
def test_options_that_cannot_work(section, given, message):
    with pytest.raises(msgspec.ValidationError, match=message):
        msgspec.convert(given, section)


def test_options_import_no_heavy_library():
    script = "import sys, lossopt.data.options; print({'polars', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
