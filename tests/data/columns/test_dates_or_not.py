"""Dates in pandas' less usual holders, and amounts whose names mention a date."""

import numpy as np
import pandas as pd
import pytest

from lossopt.data.columns.identifiers import names_a_time
from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions

DAYS = pd.date_range("2023-01-02", periods=60)
Y = np.random.default_rng(0).normal(size=60)
AMOUNTS = np.random.default_rng(1).uniform(30_000, 50_000, 60)


def read(frame):
    return load_table(DataOptions(target="y"), 0, frame)


@pytest.mark.parametrize(
    "index",
    [
        pd.MultiIndex.from_arrays([DAYS, ["a", "b"] * 30]),
        pd.MultiIndex.from_arrays([["a", "b"] * 30, DAYS.to_period()], names=["store", None]),
        pd.CategoricalIndex(DAYS),
    ],
)
def test_dates_in_any_level_of_an_index_are_a_column(index):
    table = read(pd.DataFrame({"y": Y}, index))
    assert table.column("date").to_list() == list(DAYS)
    assert len(table.features) == index.nlevels


@pytest.mark.parametrize(
    "days", [DAYS, DAYS.tz_localize("Asia/Tokyo"), DAYS.to_period(), DAYS.date]
)
def test_a_category_of_dates_holds_dates(days):
    table = read(pd.DataFrame({"day": pd.Categorical(days), "y": Y}).mask(np.eye(60, 2) > [0, 1]))
    assert table.features == {"day": "date"}
    assert table.column("day").to_list() == [None, *DAYS[1:]]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("sales_to_date", AMOUNTS.round(), "number"),
        ("salesToDate", AMOUNTS, "number"),
        ("year_to_date", AMOUNTS.round(2), "number"),
        ("balance_at_date", AMOUNTS.round(2), "number"),
        ("to_date", AMOUNTS.round(), "date"),
        ("valid_to_date", AMOUNTS.round(), "date"),
        ("order_date", AMOUNTS.round() + 0.25, "date"),
        ("order_date", AMOUNTS, "date"),
        ("date", AMOUNTS.round(2), "date"),
    ],
)
def test_amounts_are_not_serial_dates(name, values, kind):
    assert read({name: values, "y": Y}).features == {name: kind}


def test_a_running_total_is_no_time():
    assert not names_a_time("year_to_date")
