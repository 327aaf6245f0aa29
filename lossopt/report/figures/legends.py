"""A legend in as many columns as there is room for."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from matplotlib.lines import Line2D

from lossopt.report.canvas import literal
from lossopt.report.figures.labels import POINTS_PER_INCH, font_of, height_of, width_of, wrapped

# In units of the font's size, as matplotlib takes them.
SAMPLE, AFTER_SAMPLE, BETWEEN_COLUMNS, BETWEEN_ROWS, AROUND = 2.2, 0.5, 1.2, 0.25, 1.0


class Options(TypedDict):
    ncols: int
    fontsize: float
    handlelength: float
    handletextpad: float
    columnspacing: float
    labelspacing: float


class Arranged(NamedTuple):
    texts: list[str]
    options: Options
    width: float
    height: float
    """Both in inches."""


def arranged(keys: Sequence[Line2D], inches: float, scale: float = 1) -> Arranged:
    font = font_of("legend.fontsize", scale)
    em = font.get_size_in_points() / POINTS_PER_INCH
    extra = (SAMPLE + AFTER_SAMPLE + BETWEEN_COLUMNS) * em
    texts = [wrapped(str(each.get_label()), max(inches - extra, 8 * em), font) for each in keys]
    widths = np.array([width_of(text, font) + extra for text in texts])
    heights = np.array([height_of(text, font) + BETWEEN_ROWS * em for text in texts])

    def width(columns: int) -> float:
        return float(sum(column.max() for column in np.array_split(widths, columns)))

    fitting = [columns for columns in range(1, len(keys) + 1) if width(columns) <= inches]
    columns = min(fitting, key=lambda count: -(-len(keys) // count), default=1)
    options = Options(
        ncols=columns,
        fontsize=font.get_size_in_points(),
        handlelength=SAMPLE,
        handletextpad=AFTER_SAMPLE,
        columnspacing=BETWEEN_COLUMNS,
        labelspacing=BETWEEN_ROWS,
    )
    height = max(column.sum() for column in np.array_split(heights, columns)) + AROUND * em
    return Arranged(list(map(literal, texts)), options, width(columns), height)
