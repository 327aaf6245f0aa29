from datetime import datetime, timedelta

import msgspec
import numpy as np
import pandas as pd
import polars as pl
import pytest

from lossopt.data.encoding import Encoder, learn_encoder, summarise
from lossopt.data.options import DataOptions, ReadOptions
from lossopt.data.prediction import read_for_prediction
from lossopt.errors import InputError

KINDS = {pl.Float64: "number", pl.String: "category", pl.Datetime: "date"}


def learn(frame, spellings=None, **options):
    features = {values.name: KINDS[values.dtype.base_type()] for values in frame}
    summaries = [summarise(part, features) for part in frame.iter_slices(len(frame) // 3 + 1)]
    encoder = learn_encoder(summaries, features, DataOptions(**options), spellings)
    return msgspec.json.decode(msgspec.json.encode(encoder), type=Encoder)


def test_agrees_with_pandas_dummies():
    rng = np.random.default_rng(0)
    x = np.where(rng.random(9000) < 0.1, np.nan, rng.normal(size=9000))
    table = pd.DataFrame({"x": x, "c": rng.choice([*"abc"], 9000, p=[0.2, 0.7, 0.1])})
    frame = pl.from_pandas(table)
    encoder = learn(frame)
    dummies = pd.get_dummies(table.c)
    expected = np.c_[table.x.fillna(table.x.mean()), table.x.isna(), dummies.a, dummies.c]
    assert encoder.terms == ["x", "x is missing", "c=a", "c=c"]
    assert encoder.sources == [*"xxcc"]
    np.testing.assert_allclose(encoder.encode(frame).dense(), expected, rtol=1e-12)


def test_new_rows_get_only_what_training_knew():
    encoder = learn(pl.DataFrame({"x": [1.0, 2, 3, 6], "c": ["Red", "RED", "Red", "blue"]}))
    new = pl.DataFrame({"x": [None, 99.0, 2], "c": ["green", None, "BLUE"]})
    assert encoder.encode(new).dense().tolist() == [[3, 0.25], [99, 0.25], [2, 1]]
    findings = " ".join(encoder.audit(new))
    for expected in ("'x': 1 value is missing", "1 value is far outside", "such as 'green'"):
        assert expected in findings
    assert encoder.audit(new[2:]) == []
    assert encoder.encode(new[1:2]).dense().tolist() == [[99, 0.25]]
    assert encoder.encode(new[:0]).dense().shape == (0, 2)


def test_rare_levels_are_pooled_only_among_very_many():
    common = ["a"] * 500 + ["b"] * 20
    assert learn(pl.DataFrame({"c": [*common, "z"]})).terms == ["c=b", "c=z"]
    encoder = learn(pl.DataFrame({"c": common + ["y", "y"] + [f"z{i}" for i in range(150)]}))
    assert encoder.terms == ["c=(other)", "c=b", "c=y"]
    assert encoder.encode(pl.DataFrame({"c": ["z3", "new"]})).dense().tolist() == [
        [1, 0, 0],
        [1, 0, 0],
    ]


@pytest.mark.parametrize(
    ("hours", "rows", "width"), [(24, 10, 1), (24, 30, 7), (24, 800, 18), (1, 72, 24)]
)
def test_calendar_terms_follow_the_span(hours, rows, width):
    dates = [datetime(2020, 1, 1) + timedelta(hours=hours * i) for i in range(rows)]
    frame = pl.DataFrame({"d": dates})
    design = learn(frame).encode(frame).dense()
    assert np.linalg.matrix_rank(design) == design.shape[1] == width
    np.testing.assert_allclose(design[:, 0], np.arange(rows) * hours / 24 / 365.25, atol=1e-12)


def test_powers_and_products():
    frame = pl.DataFrame({"a*b": [2.0, 3, 5], "x": [1.0, 2, 4], "c": [*"uuv"]})
    encoder = learn(frame, polynomial=2, interactions=("a*b*C",))
    assert encoder.terms == ["a*b", "a*b^2", "x", "x^2", "c=v", "a*b*c=v"]
    assert encoder.encode(frame).dense()[2].tolist() == [5, 25, 4, 16, 1, 5]
    assert learn(frame, interactions=True).encode(frame).dense()[2].tolist() == [5, 4, 1, 20, 5, 4]


def test_terms_are_distinct_and_never_the_intercept():
    terms = learn(pl.DataFrame({"intercept": [1.0, 2], "c=b": [1.0, 2], "c": [*"ab"]})).terms
    assert terms == ["intercept (2)", "c=b", "c=b (2)"]


def test_too_many_columns_are_refused():
    with pytest.raises(InputError, match="limit of 5,000"):
        learn(pl.DataFrame(np.eye(120)), interactions=True)


def test_no_features(write):
    encoder = learn_encoder([{}], {}, DataOptions())
    frame = read_for_prediction(write("a,b\n1,2\n3,4\n"), encoder, ReadOptions())
    assert encoder.encode(frame).dense().shape == (2, 0)


@pytest.fixture
def encoder(load):
    text = "x;hour;d;y\n1,5;7;13/01/2020;1\n2;8;14/01/2020;2\n3;8;15/01/2020;4\n"
    table = load(text, categorical=("hour",))
    return learn(table.parts[0].load(list(table.features)), table.spellings)


@pytest.mark.parametrize(
    "new",
    [
        "x;hour;d\n1.234;7;01/02/2020\n",
        "x,hour,d\n1234,7,01/02/2020\n",
        "extra\tD\tHour\tx\nq\t2020-02-01\t7.0\t1234.0\n",
        pd.DataFrame({"x": [1234], "hour": [7.0], "d": [datetime(2020, 2, 1)]}),
        pl.DataFrame({"x": [1234], "hour": ["07"], "d": ["1 Feb 2020"]}),
    ],
)
def test_prediction_reads_as_training_did(encoder, write, new):
    frame = read_for_prediction(write(new) if isinstance(new, str) else new, encoder, ReadOptions())
    assert encoder.encode(frame).dense().tolist() == [[1234, 1, pytest.approx(19 / 365.25)]]


def test_another_dialect_does_not_inherit_the_decimal_mark(encoder, write):
    frame = read_for_prediction(write("x,hour,d\n1.125,7,2020-02-01\n"), encoder)
    assert frame["x"].to_list() == [1.125]
    with pytest.raises(InputError, match="two ways"):
        read_for_prediction(write('x,hour,d\n"1,500",7,2020-02-01\n'), encoder)


def test_prediction_keeps_every_row(encoder, write):
    frame = read_for_prediction(write("x,hour,d\n3,,\n,,\n1,,\n"), encoder, ReadOptions())
    assert frame["x"].to_list() == [3, None, 1]
    one = learn(pl.DataFrame({"x": [1.0, 2]}))
    for text in ("x\n3,5\n\n1\n\n", "x\n3.5\n\n1\n"):
        assert read_for_prediction(write(text), one, ReadOptions())["x"].to_list() == [3.5, None, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,d\n1,2020-01-01\n", "column 'hour'"),
        ("x,hour,d\nhigh,7,2020-01-01\n", "line 2, column 'x': 'high' is not a number"),
        ("x,hour,d\n1,7,43831\n", "'d' holds numbers"),
        ("x,hour,d\n5%,7,2020-01-01\n", "'x' is written with '%'"),
    ],
)
def test_prediction_names_a_missing_or_changed_column(encoder, write, text, message):
    with pytest.raises(InputError, match=message):
        read_for_prediction(write(text), encoder, ReadOptions())
