"""The caller's style, threads, backend and encoding do not matter."""

import io
import os
import subprocess
import sys
import threading
from pathlib import Path

import matplotlib.style
import pytest

import lossopt
from lossopt.cli import main
from lossopt.report import canvas
from lossopt.report.figures import catalogue
from lossopt.report.selection import Selection

STORED = Path(__file__).parents[1] / "stored" / "format1"


def test_the_callers_style_neither_shows_nor_changes():
    results = lossopt.Results.load(STORED)
    expected = catalogue.images(Selection(results, results), ["intervals"])
    with matplotlib.style.context(["dark_background", {"axes.grid": True}]):
        assert catalogue.images(Selection(results, results), ["intervals"]) == expected
        assert matplotlib.rcParams["figure.facecolor"] == "black"


def test_two_threads_leave_the_callers_style_as_it_was():
    entered, first_left = threading.Event(), threading.Event()

    def second():
        with canvas.styled():
            entered.set()
            first_left.wait()

    with matplotlib.rc_context({"font.size": 17}):
        with canvas.styled():
            (thread := threading.Thread(target=second)).start()
            entered.wait(0.2)  # in vain, if threads take turns
        first_left.set()
        thread.join()
        assert matplotlib.rcParams["font.size"] == 17


@pytest.mark.parametrize(
    ("backend", "kept"), [("module://matplotlib_inline.backend_inline", False), ("svg", True)]
)
def test_figures_are_drawn_whatever_backend_is_asked_for(backend, kept):
    code = (
        f"import os, lossopt; lossopt.Results.load({str(STORED)!r})._repr_html_();"
        f"assert os.environ['MPLBACKEND'] == {backend!r}; import matplotlib;"
        f"assert not {kept} or matplotlib.get_backend() == {backend!r}"
    )
    subprocess.run(
        [sys.executable, "-c", code], env=os.environ | {"MPLBACKEND": backend}, check=True
    )


def test_output_is_readable_in_cp1252(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(output := io.BytesIO(), "cp1252"))
    print(lossopt.Results.load(STORED))
    assert main(["list"]) == 0
    sys.stdout.flush()
    assert b"-----" in output.getvalue()
    assert b"\\u" not in output.getvalue()
