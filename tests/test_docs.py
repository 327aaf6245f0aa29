"""The examples in the README and under docs/ run, and their links lead somewhere."""

import re
import shlex
from pathlib import Path

import polars as pl
import pytest

import lossopt
from lossopt.losses.base import NAMED
from lossopt.models import form

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


def pages_with(language):
    found = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", found, ids=[page.name for page in found])


@pages_with("python")
@pytest.mark.usefixtures("no_figures")
def test_python_examples_run_in_order(page, command, monkeypatch):
    for name in form.BUILT_IN:  # so that only a page's own forms are forgotten
        form.lookup(name)
    monkeypatch.setattr(form, "_NAMED", dict(form._NAMED))
    before, names = set(lossopt.losses.names()), {"__name__": __name__}
    try:
        for code in blocks(page, "python"):
            exec(compile(code, str(page), "exec"), names)
        if page.name == "examples.md":
            assert command(*shlex.split(blocks(page, "sh")[0])[1:])[0] == 0
            assert pl.read_csv("forecast.csv").shape == (32, 3)
    finally:
        for name in set(NAMED) - before:
            del NAMED[name]


@pages_with("yaml")
def test_config_examples_train_to_the_end(page, tmp_path):
    for text in blocks(page, "yaml"):
        (tmp_path / "study.yaml").write_text(text)
        statuses = set(lossopt.run(tmp_path / "study.yaml").fits["status"])
        assert statuses == ({"converged", "trained"} if "early_stopping" in text else {"converged"})


@pytest.mark.parametrize("page", ["README.md", "docs/studies.md"])
@pytest.mark.usefixtures("no_figures")
def test_the_analysts_commands_give_a_forecast(command, shop, page):
    days = pl.date(2024, 1, 1) + pl.duration(days=pl.int_range(pl.len()))
    sales = shop.select(
        "price", date=days, units="sales", revenue=pl.col("price") * pl.col("sales")
    )
    sales[:270].write_csv("sales.csv")
    sales[270:].drop("units").write_csv("next_month.csv")
    for line in "".join(blocks(ROOT / page, "sh")).splitlines():
        if line.startswith("lossopt "):
            assert command(*shlex.split(line)[1:])[0] == 0
    forecast = pl.read_csv("forecast.csv")["prediction"]
    assert len(forecast) == 30 and forecast.is_finite().all()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
