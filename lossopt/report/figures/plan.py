"""What a figure consists of, before it is known on which axes it will be drawn."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lossopt.report.marks import GREY, SPREAD_BAR
from lossopt.report.palette import Palette, key
from lossopt.report.selection import Selection

MOST_PANELS = 12

T = TypeVar("T")


class Panel(NamedTuple):
    draw: Callable[[Axes], None]
    title: str = ""
    x: str = ""
    y: str = ""


class Plan(NamedTuple):
    rows: list[list[Panel]]
    height: float
    """Of one panel in the report, in inches."""
    keys: Sequence[Line2D] = ()
    shares_y: bool = False
    """Whether the first panel of each row can name the vertical scale for the others."""
    is_square: bool = False
    alone: Panel | None = None
    """What a single axes gets, if not the first panel."""
    keys_alone: Sequence[Line2D] = ()
    """Its legend, if that needs only some of the keys."""

    @property
    def panels(self) -> list[Panel]:
        return [panel for row in self.rows for panel in row]


def in_rows(items: Sequence[T], most: int = 4) -> list[list[T]]:
    """Rows of nearly even length."""
    across = math.ceil(len(items) / math.ceil(len(items) / most))
    return [list(items[first : first + across]) for first in range(0, len(items), across)]


def baseline_key(chosen: Selection, palette: Palette) -> Line2D:
    return key(palette.name(chosen.baseline), **palette.line(chosen.baseline, marker=""))


def spread_key(over: str, around: str = "") -> Line2D:
    return key(
        f"{around}± sd over {over}",
        color=GREY,
        linestyle="-",
        linewidth=SPREAD_BAR["linewidth"],
        alpha=SPREAD_BAR["alpha"],
    )


def line_keys(palette: Palette, labels: Sequence[str], part: str) -> list[Line2D]:
    return [key(palette.name(label), **palette.line(label, part)) for label in labels]


def table_title(chosen: Selection, table: str) -> str:
    """Its name if there are others, and its training rows if there are other sizes."""
    study = chosen.at_largest(table)[0]
    said = [table] if "dataset" in study["where"] else []
    if "train_rows" in study["where"]:
        said.append(f"{study['training_rows']:,} training rows")
    return ", ".join(said)
