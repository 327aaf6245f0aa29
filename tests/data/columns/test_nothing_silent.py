import numpy as np
import pandas as pd
import polars as pl
import pytest

from lossopt.data.encoding import learn_encoder, summarise
from lossopt.data.options import DataOptions
from lossopt.data.prediction import read_for_prediction

REGIONS = ["NA", "EU", None, "APAC", "NA", "null"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ending", ["", "# a comment makes the file irregular\n"])
def test_na_is_a_level_among_words_and_a_gap_among_numbers(load, write, stream, ending):
    rows = zip(REGIONS, ["1", "NA", "3", "", "5", "6"], strict=True)
    text = "c,x,k,y\n" + "".join(f"{c or ''},{x},{x},{i % 4}\n" for i, (c, x) in enumerate(rows))
    table = load(text + ending, stream=stream, categorical=("k",))
    assert table.column("c").to_list() == REGIONS
    assert table.column("x").to_list() == [1, None, 3, None, 5, 6]
    assert table.column("k").null_count() == 2
    summary = summarise(table.parts[0].load(), table.features)
    encoder = learn_encoder([summary], table.features, DataOptions(), table.spellings)
    new = read_for_prediction(write("c,x,k\nNA,NA,NA\n,1,1\n", "new.csv"), encoder)
    assert new["c", "x", "k"].rows() == [("NA", None, None), (None, 1, "1")]
    assert load(text, missing=("NA",)).column("c").null_count() == 3


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_only_a_frames_nulls_are_missing_text(load, frame):
    columns = {"c": [*REGIONS, ""], "y": [1, 2, 3, 1, 2, 3, 1]}
    assert load(frame(columns)).column("c").to_list() == columns["c"]
    assert load(frame(columns), keep=["c"]).column("c").null_count() == 1


def test_a_gap_is_not_taken_for_the_level_na():
    frame, features = pl.DataFrame({"c": ["NA", "EU", "EU", "EU"]}), {"c": "category"}
    encoder = learn_encoder([summarise(frame, features)], features, DataOptions())
    new = pl.DataFrame({"c": ["NA", None]})
    assert encoder.encode(new).dense().tolist() == [[1], [0.25]]
    assert "not that of the level 'NA'" in encoder.audit(new)[0]


def test_a_column_that_gives_no_term_is_left_out_with_a_note(load):
    n = np.arange(400)
    columns = {
        "car": [f"model {i}" for i in n],
        "country": ["Peru"] * 400,
        "blank": [None] * 400,
        "tags": [["a"]] * 400,
    }
    table = load(columns | {"x": n % 7, "y": n % 5})
    assert list(table.features) == ["x"]
    assert set(table.left_out) == set(columns)
    assert {note.split("'")[1] for note in table.notes} == set(columns)


@pytest.mark.parametrize(
    ("levels", "said"),
    [
        (
            ["a"] * 50 + [f"z{i}" for i in range(120)],
            "120 of the 121 levels of 'c' (120 rows)",
        ),
        (["0", "1", "2", "3+"] * 10, "words such as '3+' beside numbers such as 0"),
        (["1-2 beds", "3 beds", "3 beds", "4+ beds"] * 10, "Read 'c' as a category"),
        (["Red", "RED", "blue"] * 2, "such as 'RED' and 'Red'"),
        (["none", "few", "many", "few", "12"], "words such as 'few' beside numbers such as 12"),
    ],
)
def test_levels_that_are_pooled_merged_or_numbers_get_a_note(load, levels, said):
    [note] = load({"c": levels, "y": np.arange(len(levels)) % 3}).notes
    assert said in note


def test_powers_are_centred_only_where_they_would_lose_digits():
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2024, 500)
    y = 3 * np.sin(5 * (years - 2007) / 17) + rng.normal(0, 0.2, 500)
    frame, features = pl.DataFrame({"x": years, "age": years - 1970}), {"x": "number"}

    def encoder(features, degree):
        return learn_encoder([summarise(frame, features)], features, DataOptions(polynomial=degree))

    assert encoder(features, 2).terms == ["x", "x^2"]
    assert encoder({"age": "number"}, 4).terms == ["age", "age^2", "age^3", "age^4"]
    assert encoder(features, 10).terms[:3] == ["x", "(x-2007)^2", "(x-2007)^3"]
    design = np.c_[np.ones(500), encoder(features, 10).encode(frame).dense()]
    assert design[:, 3] == pytest.approx((years - 2007) ** 3)
    design /= np.abs(design).max(axis=0)
    expected = np.polynomial.Chebyshev.fit(years, y, 10)(years)
    assert design @ np.linalg.lstsq(design, y)[0] == pytest.approx(expected, abs=1e-8)
