import io
import re
from html.parser import HTMLParser

import numpy as np
import polars as pl
import pytest
from PIL import Image

import lossopt
from lossopt.report import scoreboard, terminal

NASTY = ["<script>alert(1)</script>", r"$\x$", "[/b]", "\x1b[2J", "\"q'", "{{ 7 * 7 }}", "工作"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.links = set(), "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if key in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_users_text_stays_text(shop):
    table = shop.select(
        pl.col("price").alias(NASTY[0]),
        pl.Series(NASTY[2], NASTY * 50)[:300],
        pl.col("sales").alias(NASTY[1]),
    )
    losses = [{"name": "mse", "label": text} for text in NASTY]
    metrics = [{"name": "mae", "label": NASTY[0]}]
    results = lossopt.compare(table, NASTY[1], losses=losses, metrics=metrics, solver={"steps": 3})
    for html in (results.report_files()["report.html"].decode(), results._repr_html_()):
        page = Page(html)
        assert "script" not in page.tags
        assert all(text in page.text for text in NASTY)
        assert page.links
        assert all(link.startswith("data:image/png") for link in page.links)
    shown = terminal.as_text(results, terminal=True)
    assert "[/b]" in shown
    assert "\x1b[2J" not in shown


def test_regret_is_against_each_columns_best():
    config = {"data": {"dataset": "cars"}, "split": "none", "solver": "exact"}
    results = lossopt.run(config | {"losses": ["mape"], "metrics": ["mape", "r2"]})
    cells = {line.label: line.cells for line in scoreboard.lines(results)}
    assert cells["mape"][0][:2] == ("30.32%", "best")
    assert cells["ols"][0][:2] == ("38.37%", f"+{0.383688 / 0.303233553 - 1:.1%}")
    assert cells["ols"][1].regret == "best"
    assert re.search(r"ols +38.37% +\+26.5% +0.6511 +best", repr(results))


def test_a_large_table_gives_a_small_report_that_keeps_its_outlier():
    rng = np.random.default_rng(0)
    y = (x := rng.normal(size=100_000)) + rng.normal(size=100_000)
    y[54_321] = 777.0
    losses = [{"name": "mse", "l2": np.linspace(0, 1, 60).tolist()}]
    table = pl.DataFrame({"x": x, "y": y})
    results = lossopt.compare(table, "y", losses=losses, solver="exact", split={"folds": 2})
    assert 777.0 in results.predictions.filter(candidate="ols")["actual"]
    files = results.report_files()
    assert len(files["report.html"]) < 2_000_000
    for name in files.keys() - {"report.html"}:
        assert max(Image.open(io.BytesIO(files[name])).size) < 2000


def test_the_murphy_curve_adds_up_to_the_score():
    """Over all thresholds, the median's elementary scores integrate to half the MAE."""
    config = {"data": {"synthetic": {"rows": 4000}}, "losses": ["mae"], "solver": "exact"}
    results = lossopt.run(config | {"metric": "mae"})
    curve = results.murphy.filter(candidate="mae")
    area = np.trapezoid(curve["score"], curve["threshold"])
    assert area == pytest.approx(results.summary["scores"]["mae"]["mae"] / 2, rel=0.05)
