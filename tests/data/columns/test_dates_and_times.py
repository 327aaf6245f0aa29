import io
from datetime import date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from lossopt.data.encoding import learn_encoder, summarise
from lossopt.data.options import DataOptions, ReadOptions
from lossopt.data.prediction import read_for_prediction
from lossopt.errors import InputError

FORMS = {
    "pandas": lambda frame: frame,
    "index": lambda frame: frame.set_index("d"),
    "pandas on arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "polars": pl.from_pandas,
    "arrow": pa.table,
    "parquet": lambda frame: frame.to_parquet(),
    "text": lambda frame: frame.to_csv(index=False),
    "lists": lambda frame: {"d": [*frame.d.dt.to_pydatetime()], "y": [*frame.y]},
}


def encoder_of(table):
    summary = summarise(table.parts[0].load(), table.features)
    return learn_encoder([summary], table.features, DataOptions(), table.spellings)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("zone", ["Europe/London", "Asia/Tokyo"])
def test_saturday_is_saturday_in_every_zone(load, zone, form):
    days = pd.date_range("2021-01-01", periods=300)
    y = 100.0 + 50 * (days.day_name() == "Saturday")
    frame = pd.DataFrame({"d": days.tz_localize(zone), "y": y})
    table = load(FORMS[form](frame))
    assert table.column("d").to_list() == days.to_list()
    encoder = encoder_of(table)
    for new in (frame.rename(columns=str.upper), {"d": [day.date() for day in days]}):
        design = encoder.encode(read_for_prediction(new, encoder)).dense()
        assert (design[:, encoder.terms.index("d weekday=6")] == (y == 150)).all()


def test_offsets_of_half_an_hour(load):
    india = timezone(timedelta(hours=5, minutes=30))
    frame = pd.DataFrame({"d": pd.date_range("2021-01-01", periods=2, tz=india), "y": [1, 2]})
    for form in ("pandas", "text", "lists"):
        assert load(FORMS[form](frame)).column("d")[0] == datetime(2021, 1, 1)


@pytest.mark.parametrize("form", ["pandas", "parquet", "text"])
def test_a_split_follows_real_time_when_the_clocks_go_back(load, form):
    times = pd.date_range("2021-10-31", periods=12, freq="20min", tz="Europe/London")
    table = load(FORMS[form](pd.DataFrame({"d": times, "y": range(12)})), keep=["d"], stream=True)
    assert table.column("d").diff().drop_nulls().unique().to_list() == [timedelta(minutes=20)]
    assert table.parts[0].load()["d"].dt.hour().to_list() == [*times.hour]
    assert table.sorted_dates == {"d": True}


def test_training_settles_the_order_only_of_dates_written_alike(load, write):
    encoder = encoder_of(load("d,y\n11/23/2020,1\n11/24/2020,2\n"))
    assert read_for_prediction(write("d;x\n03/11/2022;1\n"), encoder)["d"][0].month == 3
    dotted = write("d;x\n03.11.2022;1\n")
    with pytest.raises(InputError, match=r"two ways.*--date-order"):
        read_for_prediction(dotted, encoder)
    settled = read_for_prediction(dotted, encoder, ReadOptions(date_order="day-first"))
    assert settled["d"][0].month == 11


@pytest.mark.parametrize(
    "text",
    [
        "date,y\n41925,1\n41926,2\n",
        "OrderDate;y\n41925,0;1\n41926,0;2\n",
        "sale_date,y\n20141013,1\nNA,3\n20141014,2\n",
    ],
)
def test_numbers_in_a_column_named_as_dates(load, text):
    table = load(text)
    [name] = table.features
    days = [datetime(2014, 10, 13), datetime(2014, 10, 14)]
    assert table.column(name).drop_nulls().to_list() == days
    assert f"Read {name!r} as dates" in table.notes[0]
    for new in ([41925, 41926], [20141013, 20141014], ["2014-10-13", "2014-10-14"]):
        assert read_for_prediction({name: new}, encoder_of(table))[name].to_list() == days


@pytest.mark.parametrize("text", ["updates,y\n41925,1\n41926,2\n", "date,y\n1990,1\n1991,2\n"])
def test_other_numbers_stay_numbers(load, text):
    assert [*load(text).features.values()] == ["number"]


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
def test_periods_are_the_dates_on_which_they_start(load, frequency):
    periods = pd.period_range("2020-03-04", periods=3, freq=frequency)
    frame = pd.DataFrame({"date": periods, "y": [1, 2, 4]})
    for form in (frame, frame[["y"]].set_index(periods), frame.to_parquet()):
        assert load(form).column("date").to_list() == periods.start_time.to_list()


def workbook_of_times():
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "hh:mm:ss"}) as book:
        sheet = book.add_worksheet()
        for number, row in enumerate([("t", "y"), (time(1, 35), 1), (time(13, 5), 2)]):
            sheet.write_row(number, 0, row)
    return file.getvalue()


@pytest.mark.parametrize(
    "cells",
    [
        ("01:35:00", "13:05:00"),
        ("1:35", "13:05"),
        ("1:35 AM", "1:05 pm"),
        ("95:00", "13:05:00"),
        ("0 days 01:35:00", "0 days 13:05:00.0"),
        ("1h 35m", "13h 5min"),
        ("PT1H35M", "PT13H5M"),
        (time(1, 35), time(13, 5)),
        (timedelta(minutes=95), timedelta(minutes=785)),
        None,
    ],
)
def test_clock_times_and_durations_are_seconds(load, cells):
    table = load({"t": cells, "y": [1, 2]} if cells else workbook_of_times())
    assert table.column("t").to_list() == [95 * 60, 785 * 60]
    assert "as seconds" in table.notes[0]
    assert read_for_prediction({"t": ["00:01:05"]}, encoder_of(table))["t"][0] == 65


def test_a_duration_may_be_the_target_and_must_be_one_throughout(load):
    assert load("x,y\n1,2:00:10\n2,59:30\n").column("y").to_list() == [7210, 3570]
    with pytest.raises(InputError, match="line 4, column 'y': 'DNF' is not a time"):
        load("x,y\n1,2:00:10\n2,59:30\n3,DNF\n")


def test_an_index_of_plain_dates_is_a_column(load):
    frame = pd.DataFrame({"y": [1, 2]}, index=[date(2020, 1, 1), date(2020, 1, 2)])
    assert load(frame).features == {"date": "date"}


def test_ratios_are_no_times(load):
    assert load("c,y\n1:10,1\n1:20,2\n1:100,4\n1:10,3\n").features == {"c": "category"}


def test_the_slots_of_a_timetable_stay_levels(load):
    hours = np.arange(240) % 24
    assert load({"t": [f"{h:02}:00" for h in hours], "y": hours}).features == {"t": "category"}


def test_a_time_is_refused_where_training_had_plain_numbers(load):
    encoder = encoder_of(load({"t": [95, 785], "d": [date(2020, 1, 1)] * 2, "y": [1, 2]}))
    with pytest.raises(InputError, match="'01:35:00' is not a number"):
        read_for_prediction({"t": ["01:35:00"], "d": [date(2020, 1, 1)]}, encoder)
