"""A plan laid out for the report. Margins come from the text, since fitting costs a drawing."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FixedLocator

from lossopt.report.canvas import WIDTH
from lossopt.report.figures import legends
from lossopt.report.figures.labels import font_of, height_of, width_of, wrapped
from lossopt.report.figures.plan import Plan

# All in inches.
EDGE, PAD, TICK = 0.3, 0.1, 0.12
LARGEST_SQUARE = 3.2


def laid_out(plan: Plan) -> Figure:
    """To be called within `canvas.styled`."""
    figure, font = Figure(figsize=(WIDTH, 1)), font_of("font.size")
    rows = [[figure.add_axes((0, 0, 1, 1)) for _ in row] for row in plan.rows]
    for panels, axes in zip(plan.rows, rows, strict=True):
        for panel, ax in zip(panels, axes, strict=True):
            panel.draw(ax)
            if plan.shares_y and ax is not axes[0]:
                ax.set_yticks([])
            _drop_unseen_ticks(ax.xaxis)
            _drop_unseen_ticks(ax.yaxis)

    def beside(axes: Sequence[Axes]) -> float:
        texts = [text for ax in axes for text in _tick_texts(ax.yaxis)]
        return TICK + max((width_of(text, font) for text in texts), default=0)

    names = _tick_texts(rows[0][0].yaxis)
    height = max([plan.height, *(len(names) * (height_of(name, font) + 0.05) for name in names)])
    y_labels = [wrapped(row[0].y, height, font) for row in plan.rows]
    y_ticks, columns = beside([axes[0] for axes in rows]), len(rows[0])
    left = PAD + max(height_of(text, font) for text in y_labels) + PAD + y_ticks
    gap = 2 * PAD + beside([ax for axes in rows for ax in axes[1:]])
    width = (WIDTH - left - EDGE - (columns - 1) * gap) / columns
    if plan.is_square:
        width = height = min(width, LARGEST_SQUARE)

    used, corners = _legend(figure, plan.keys), {}
    for panels, axes, y_label in zip(plan.rows, rows, y_labels, strict=True):
        titles = [wrapped(panel.title, width, font_of("axes.titlesize")) for panel in panels]
        x_labels = [wrapped(panel.x, width, font) for panel in panels]
        x_ticks = max(map(_below, axes))
        used += (
            2 * PAD + max(height_of(text, font_of("axes.titlesize")) for text in titles) + height
        )
        for column, (ax, title, x_label) in enumerate(zip(axes, titles, x_labels, strict=True)):
            corners[ax] = left + column * (width + gap), used
            ax.set(title=title, xlabel=x_label)
            ax.xaxis.set_label_coords(0.5, -x_ticks / height)
            ax.yaxis.set_label_coords(-(y_ticks + PAD / 2) / width, 0.5)
        axes[0].set_ylabel(y_label)
        used += x_ticks + max(height_of(text, font) for text in x_labels)
    figure.set_figheight(total := used + PAD)
    for ax, (x, y) in corners.items():
        ax.set_position((x / WIDTH, 1 - y / total, width / WIDTH, height / total))
    return figure


def _drop_unseen_ticks(axis: Axis) -> None:
    """Matplotlib would build them all, and ticks are most of a figure's cost."""
    low, high = sorted(axis.get_view_interval())
    places = [place for place in axis.get_majorticklocs() if low <= place <= high]
    axis.set_major_locator(FixedLocator(places))


def _tick_texts(axis: Axis) -> list[str]:
    return axis.get_major_formatter().format_ticks(list(axis.get_majorticklocs()))


def _below(ax: Axes) -> float:
    """The room that the horizontal ticks take."""
    font = font_of("font.size")
    slant = math.radians(ax.xaxis.majorTicks[0].label1.get_rotation())
    longest = max(width_of(text, font) for text in _tick_texts(ax.xaxis)) if slant else 0
    return TICK + height_of("0", font) + longest * math.sin(slant)


def _legend(figure: Figure, keys: Sequence[Line2D]) -> float:
    """Puts it at the top, and returns its height."""
    if not keys:
        return 0
    arranged = legends.arranged(keys, WIDTH - 2 * PAD)
    figure.legend(keys, arranged.texts, loc="upper left", **arranged.options)
    return arranged.height
