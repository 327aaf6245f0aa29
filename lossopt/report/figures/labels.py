"""Text that fits: measured, and broken into lines instead of being cut off."""

import functools
import re
from collections.abc import Sequence
from typing import Literal

import matplotlib
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import NullLocator

from lossopt.report.canvas import literal
from lossopt.support.wording import printable

POINTS_PER_INCH = 72
WIDEST_NAME = 3.0  # inches
NAMES_SHARE = 0.55  # of the axes' width
LEAST_SCALE = 0.5  # of the user's size of font
SLANT = 40  # degrees

FontSize = Literal[
    "font.size",
    "axes.titlesize",
    "axes.labelsize",
    "xtick.labelsize",
    "ytick.labelsize",
    "legend.fontsize",
]


def font_of(setting: FontSize, scale: float = 1) -> FontProperties:
    """The font that a setting such as "axes.titlesize" leads to."""
    size = FontProperties(size=matplotlib.rcParams[setting]).get_size_in_points()
    return FontProperties(size=scale * size)


def width_of(text: str, font: FontProperties) -> float:
    """In inches."""
    return max(_points(line, font) for line in text.split("\n")) / POINTS_PER_INCH


@functools.lru_cache(4096)
def _points(line: str, font: FontProperties) -> float:
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0]


def height_of(text: str, font: FontProperties) -> float:
    """In inches, with the space between lines."""
    return 1.3 * len(text.splitlines()) * font.get_size_in_points() / POINTS_PER_INCH


def wrapped(text: str, inches: float, font: FontProperties) -> str:
    """Broken after spaces and underscores, so that a setting stays with its value."""
    lines = [""]
    for word in re.split("(?<=[ _])", printable(text)):
        # A word that overruns a little is better than a number in two halves.
        for piece in word if width_of(word, font) > 1.2 * inches else [word]:
            if lines[-1] and width_of((lines[-1] + piece).rstrip(), font) > inches:
                lines.append("")
            lines[-1] += piece
    return "\n".join(line.rstrip() for line in lines)


def short(text: str, most: int = 60) -> str:
    """For text from the data, which may be of any length. Candidates' labels stay whole."""
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def size_of(ax: Axes) -> tuple[float, float]:
    """In inches."""
    return ax.bbox.width / ax.figure.dpi, ax.bbox.height / ax.figure.dpi


def name_rows(ax: Axes, names: Sequence[str]) -> None:
    """From the top down, at 0, 1, 2 and so on."""
    room, font = min(WIDEST_NAME, NAMES_SHARE * size_of(ax)[0]), font_of("ytick.labelsize")
    widest = max(width_of(printable(name), font) for name in names)
    if room < min(widest, WIDEST_NAME):  # on narrow axes, smaller type beats broken lines
        font = font_of("ytick.labelsize", max(LEAST_SCALE, 0.98 * room / widest))
        ax.tick_params("y", labelsize=font.get_size())
    ax.set_yticks(range(len(names)), [literal(wrapped(name, room, font)) for name in names])
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set_ylim(len(names) - 0.5, -0.5)


def name_columns(ax: Axes, names: Sequence[str], room: float) -> None:
    """At 0, 1, 2 and so on. They slant if they need more than `room` inches side by side."""
    names, font = [printable(name) for name in names], font_of("xtick.labelsize")
    ax.set_xticks(range(len(names)), list(map(literal, names)))
    if len(names) * max(width_of(f"{name} ", font) for name in names) > room:
        for label in ax.get_xticklabels():
            label.set(rotation=SLANT, horizontalalignment="right", rotation_mode="anchor")
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(-0.5, len(names) - 0.5)
