import gzip
import io
import random
import subprocess
import sys
import zipfile
from datetime import date, datetime

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter

from lossopt.data.files import delimited
from lossopt.errors import InputError

CLEAN = "x,café,y\n1.5,Köln,10\n-0.25,New York,20\n1234.5,Köln,35\n"
VALUES = {"x": [1.5, -0.25, 1234.5], "café": ["Köln", "New York", "Köln"], "y": [10, 20, 35]}
SEMICOLONS = CLEAN.replace(",", ";")


def values(table):
    return pl.concat([part.load() for part in table.parts]).to_dict(as_series=False)


def workbook(**sheets):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return file.getvalue()


def zipped(name, text):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(zipfile.ZipInfo(name), text)
    return file.getvalue()


def parquet(frame):
    file = io.BytesIO()
    frame.write_parquet(file)
    return file.getvalue()


ROWS = [list(VALUES), *zip(*VALUES.values(), strict=True)]
SAME = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("New York", '"New York"').replace(",", "   "),
    "savetxt": "# " + CLEAN.replace("New York", '"New York"').replace(",", " "),
    "sep line": "sep=;\n" + SEMICOLONS,
    "decimal commas": SEMICOLONS.replace("1234.", "1 234.").replace(".", ",").replace("-0,", "-,"),
    "quoted commas": 'x,café,y\n"1,5",Köln,10\n"-0,25",New York,20\n"1.234,5",Köln,35\n',
    "money": 'x,café,y\n$1.50,Köln,10 €\n($0.25),New York,20 €\n"$1,234.50",Köln,35€\n',
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "titles": "Report, second quarter\ny\n\n" + CLEAN,
    "padded titles": "Report,,\nTarget,y,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("10\n", "10\n\n,,\n# checked\n") + "\n\n",
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "separator after data": CLEAN.replace("0\n", "0,\n").replace("35", "35,"),
    "separator after header": CLEAN.replace("y\n", "y,\n"),
    "outer spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",Köln", ', "Köln"'),
    "parquet": parquet(pl.DataFrame(VALUES)),
    "workbook": workbook(about=[["Notes"]], data=[["Report"], [], *ROWS]),
    "polars": pl.DataFrame(VALUES),
    "pandas": pd.DataFrame(VALUES, index=[7, 3, 5]),
    "arrow": pa.table(VALUES),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_reads_as_the_clean_file(load, form):
    table = load(SAME[form])
    assert values(table) == VALUES
    assert table.features == {"x": "number", "café": "category"}


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize("word", ["×", "São", "Åre", "€", "µg/m³"])
def test_one_accent_among_numbers(load, word, encoding):
    text = f"x,c,y\n0.25,q{word},0\n0.75,a,1\n0.31,a,2\n"
    assert load(text.encode(encoding)).column("c")[0] == f"q{word}"


def test_no_header(load):
    body = CLEAN.partition("\n")[2]
    assert values(load(body, names=tuple(VALUES))) == VALUES
    assert values(load(CLEAN.upper(), names=tuple(VALUES)))["y"] == VALUES["y"]
    assert load(body, target="column_3").rows == 3
    assert load("a,,,7\nb,4,5,1\nb,5,9,2\n", target="column_4").rows == 3
    with pytest.raises(InputError, match=r"No header.*data\.names \(--names\)"):
        load(body)


def test_a_value_spelt_like_the_target_is_no_header(load):
    assert values(load(",flag,y\n0,Y,5\n1,N,7\n2,Y,6\n")) == {"flag": [*"YNY"], "y": [5, 7, 6]}


def test_names_match_leniently_where_one_fits(load):
    assert load(CLEAN, target=" Y", features=("CAFE\u0301",)).features == {"café": "category"}
    assert load("ab,AB,y\n1,2,3\n2,1,4\n", target="AB").target == "AB"
    with pytest.raises(InputError, match="could be 'ab', 'AB'"):
        load("ab,AB,y\n1,2,3\n2,1,4\n", target="Ab")


def test_names_are_never_patterns(load):
    names = ["*", "^a.*$", "<script>", "text", "count"]
    text = ",".join(names) + ',y\n"1,5",a,3,b,2020-01-13,1\n"2,5",b,4,c,2020-01-14,2\n'
    table = load(text)
    assert list(table.features) == ["'*'", "'^a.*$'", *names[2:]]
    assert table.column("*").to_list() == [1.5, 2.5]


def test_missing_values(load):
    marks = ["", "NA", "N/A", "NaN", "null", "?", "#N/A", "-200.0", "gone"]
    text = "x,c,y\n2.5,None,1\n1,None,\n1,None,-200\n" + "".join(f"{m},a,2\n" for m in marks)
    table = load(text, missing=(-200, "gone"))
    assert table.column("x").to_list() == [2.5] + [None] * len(marks)
    assert table.column("c")[0] == "None"
    assert table.dropped == {"no target": 2}
    assert table.locate(1) == "t.csv, line 5"
    assert load("x;y\n1,5;1,5\n2;-200,0\n3;4\n", missing=(-200,)).rows == 2


@pytest.mark.parametrize("stream", [False, True])
def test_a_late_decimal_and_a_late_quoted_line_break(load, monkeypatch, stream):
    monkeypatch.setattr(delimited, "BLOCK_CHARACTERS", 2500)
    text = "x,c,y\n" + "".join(f"{i % 7},a,{i % 5}\n" for i in range(999))
    table = load(text + '2.5,"b\nc",1\n3,a,1\n', stream=stream, part_rows=400)
    assert table.column("x").to_list() == [*(i % 7 for i in range(999)), 2.5, 3]
    assert table.locate(1000) == "t.csv, line 1003"


def test_late_thousands_in_a_continental_file(load):
    assert load("x;y\n" + "1,5;7\n" * 500 + "2,5;1.234\n").column("y")[-1] == 1234


@pytest.mark.parametrize(
    "cells",
    [
        ("01/12/2017", "13/12/2017"),
        ("12/1/17", "12/13/17"),
        ("1.12.2017 00:00", "13.12.2017 00:00"),
        ("2017/12/01", "2017/12/13"),
        ("1 Dec 2017", "13 December 2017"),
        ('"Dec 1, 2017 12:00 AM"', '"Dec 13, 2017 12:00 AM"'),
        ("2017-12-01T00:00:00+05:30", "2017-12-13T00:00:00-0100"),
        ("20171201T000000", "20171213T000000Z"),
    ],
)
def test_dates(load, cells):
    table = load("d,y\n{},1\n{},2\n".format(*cells))
    assert table.column("d").to_list() == [datetime(2017, 12, 1), datetime(2017, 12, 13)]


@pytest.mark.parametrize(
    "cells",
    [
        ("Jan-22", "Apr-22"),
        ("01/2022", "4/2022"),
        ("2022/01", "2022/04"),
        ("2022Q1", "2022Q2"),
        ("Q1 2022", "Q2 2022"),
    ],
)
def test_months_and_quarters(load, cells):
    table = load("d,y\n{},1\n{},2\n".format(*cells))
    assert table.column("d").to_list() == [datetime(2022, 1, 1), datetime(2022, 4, 1)]


@pytest.mark.parametrize(
    "cells", [("2010/11", "2011/12"), ("Jan-05", "Jan-06"), ("1st", "3rd"), ("Total Care", "Mint")]
)
def test_labels_that_resemble_something_else(load, cells):
    table = load("c,y\n{0},1\n{1},2\n{1},4\n{0},6\n{1},3\n{1},3\n".format(*cells))
    assert (table.features, table.rows) == ({"c": "category"}, 6)


@pytest.mark.parametrize("form", ["{}kg", "{}°C", "CHF {}", '"${:,}"'])
def test_units(load, form):
    table = load(f"x,y\n{form.format(40)},1\n{form.format(1250)},2\n")
    assert table.column("x").to_list() == [40, 1250]


def test_a_far_stray_cell_is_refused_and_far_formatting_is_not(load):
    def with_far(value):
        with xlsxwriter.Workbook(file := io.BytesIO()) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(ROWS):
                sheet.write_row(number, 0, row)
            sheet.write("XFD1048576", value, book.add_format({"bold": True}))
        return file.getvalue()

    assert values(load(with_far(None))) == VALUES
    with pytest.raises(InputError, match="column XFD and row 1,048,576"):
        load(with_far("x"))


TOTALLED = "c,y\na,1\nb,2\na,4\nb,3\n"
SUBTOTALLED = "c,y\na,1\na,2\na Total,3\nb,4\nb,3\nb Total,7\nGrand Total,10\n"
REFUSED = [
    ("x,y\n1,2\n3\n4,5\n", "line 3: a ragged row.*--skip-lines", {"skip_lines": (3,)}, [2, 5]),
    ("x,y\n1,2\n3,4,5\n4,5\n", "line 3: a ragged row", {"skip_lines": (3,)}, [2, 5]),
    ("x,y\n1,2\nlow,4\n4,5\n", "line 3, column 'x': 'low'", {"missing": ("low",)}, [2, 4, 5]),
    ("x,y\n1,2\n3+,4\n1,5\n", "--categorical", {"categorical": ("x",)}, [2, 4, 5]),
    ("x,y\n1,2\ninf,4\n", "line 3, column 'x': an infinite", {"missing": ("inf",)}, [2, 4]),
    (TOTALLED + "Total,10\n", "line 6: .*totals row.*--totals", {"totals": "drop"}, [1, 2, 4, 3]),
    (TOTALLED + ",10\n", "line 6: .*totals row", {"totals": "keep"}, [1, 2, 4, 3, 10]),
    ("c,y\n#1,2\n#2,a,3\n#3,5\n", "line 3: a ragged row", {"skip_lines": (3,)}, [2, 5]),
    (TOTALLED + "All shops,10\n", "line 6: .*totals row", {"totals": "drop"}, [1, 2, 4, 3]),
    (TOTALLED + "Total,10\nAvg,2.5\n", "totals row", {"totals": "drop"}, [1, 2, 4, 3]),
    (TOTALLED.replace("y", "y\nAll,10"), "line 2: .*totals row", {"totals": "drop"}, [1, 2, 4, 3]),
    (SUBTOTALLED, "line 4: .*totals row", {"totals": "drop"}, [1, 2, 4, 3]),
    ("x\ty\n1\t568\n2\t1.144\n", "line 3.*two ways", {"decimal": ","}, [568, 1144]),
    ("x,x,y\n1,2,3\n2,1,4\n", "line 1: duplicate.*--names", {"names": ("a", "b", "y")}, [3, 4]),
    ('x,y\n"1,5",1.250\n2,2.500\n', "line 2.*two ways.*--decimal", {"decimal": ","}, [1250, 2500]),
    ('x,y\n1,"1,250"\n2,"2,500"\n', "two ways", {"decimal": ","}, [1.25, 2.5]),
    ("x;y\n1;1.250\n2;2.500\n", "two ways", {"decimal": "."}, [1.25, 2.5]),
    ("d,y\n1/2/2020,1\n3/4/2020,2\n", "--date-order", {"date_order": "day-first"}, [1, 2]),
]


@pytest.mark.parametrize(("text", "message", "setting", "target"), REFUSED)
def test_the_named_setting_settles_the_doubt(load, text, message, setting, target):
    with pytest.raises(InputError, match=message):
        load(text)
    assert load(text, **setting).column("y").to_list() == target


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,3\n2,3\n", "constant"),
        ("x,y\n1,\n2,\n", "missing in every row"),
        ("x,yield\n1,2\n", "unknown column 'y'"),
        ("x,y\n1,a\n2,b\n", "line 2, column 'y': 'a' is not a number"),
        ("x;y\n1,5;1\n2.5;2\n", "line 3, column 'x'.*one way"),
        ("d,y\n13/1/2020,1\n1/13/2020,2\n", "line 3, column 'd'.*one way"),
        ("d,y\n2020-02-28,1\n2020-02-30,2\n", "line 3.*not a date"),
        ("x,y\n$1,1\n$2,2\n€3,4\n", "line 4.*not a number"),
        ("x,y\n5%,1\n6%,2\n0.07,4\n", "line 4.*not a number"),
        ('y,c\n1,a\n2,"b\n3,c\n4,d\n', "line 3: a quote"),
        ('y,c\n1,a\n2,"b\n3,"c\n4,d\n', "line 3: a quote"),
        (b"PK\x03\x04broken", "cannot read"),
        (zipped("t.csv", CLEAN), "unpack it"),
        (b"PAR1broken", "cannot read"),
        (gzip.compress(CLEAN.encode())[:-9], "cannot read"),
    ],
)
def test_unusable_files(load, content, message):
    with pytest.raises(InputError, match=message):
        load(content)


def test_workbook_keeps_digits_dates_and_row_numbers(load):
    rows = [[], ["x", "d", "y"], [1e-12 / 3, date(2020, 1, 2), 1], ["NA", date(2020, 2, 1), 2]]
    content = workbook(first=ROWS, second=rows)
    table = load(content, sheet="Second")
    assert table.column("x").to_list() == [pytest.approx(1e-12 / 3, rel=1e-14, abs=0), None]
    assert table.column("d")[0] == datetime(2020, 1, 2)
    assert table.locate(1) == "t.csv, row 4"
    assert load(content, sheet=2).rows == 2
    assert "not 'second'" in load(content).notes[0]
    with pytest.raises(InputError, match="did you mean 'second'"):
        load(content, sheet="secnd")


def test_pandas_needs_no_pyarrow():
    script = """
import sys; sys.modules["pyarrow"] = None
import pandas as pd
from lossopt.data.options import DataOptions
from lossopt.data.loading import load_table
frame = pd.DataFrame(
    {"n": pd.array([1, None, 3]), "c": ["a", None, "a"], "k": pd.Categorical([7, 8, 7]),
     "y": [1.0, 2.0, 4.0]},
    index=pd.date_range("2020-01-01", periods=3, tz="Asia/Tokyo"),
)
table = load_table(DataOptions(target="y"), 0, frame)
print(*table.features.values(), *table.parts[0].load().row(1), "jax" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert printed == "date number category category 2020-01-02 00:00:00 None None 8 2.0 False\n"


def test_random_dialects_give_back_what_was_written(load):
    rng = random.Random(0)
    words = ["Zürich", "São Paulo", 'a "b"', "a,b;c", "two\nlines", "°C", "None", "œuf – 5€"]
    for _ in range(60):
        rows = rng.randint(4, 12)
        written = {
            "x": [round(rng.uniform(-5e3, 5e3), 2) for _ in range(rows)],
            "c": (rng.sample(words, 2) * rows)[:rows],
            "y": [round(rng.uniform(-9, 9), 4) for _ in range(rows)],
        }
        text = pd.DataFrame(written).to_csv(
            index=False,
            sep=rng.choice(",;\t|"),
            decimal=rng.choice(".,"),
            quoting=rng.choice([0, 1]),
            lineterminator=rng.choice(["\n", "\r\n"]),
        )
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
        assert values(load(text.encode(encoding))) == written, (text, encoding)


def test_damaged_files_raise_only_input_errors(load):
    rng = random.Random(0)
    seeds = [CLEAN, SAME["money"], "d;y\n1/2/20 3:04;1,5\n13/2/20 5:06;2\n", "y\n1\n2\n"]
    seeds = [seed.encode() for seed in seeds] + [SAME["gzip"]]
    scraps = [*(bytes([b]) for b in b'",;\t\n\r\0 .-#%\xff\x81'), b"", b"y", b"1e999", b"sep="]
    loaded = 0
    for _ in range(600):
        content = bytearray(rng.choice(seeds))
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(content) + 1)
            content[at : at + rng.choice([0, 0, 1, 9])] = rng.choice(scraps)
        try:
            table = load(bytes(content))
        except InputError:
            continue
        assert table.column("y").is_finite().all(ignore_nulls=False)
        loaded += 1
    assert loaded > 20
