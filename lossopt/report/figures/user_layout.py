"""A plan drawn in the user's style: on their axes, or in a new figure."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import Bbox, ScaledTranslation

from lossopt.report.canvas import COLOURS, STYLE, literal
from lossopt.report.figures import legends
from lossopt.report.figures.lettering import font_of, size_of, width_of, wrapped
from lossopt.report.figures.plan import Panel, Plan

PANEL_WIDTH, AROUND_PANEL, NAMED_ROW = 2.5, 0.8, 0.22  # inches, at the report's size of font
LEGEND_SHARE = 0.5  # of its axes' height, past which a legend is set in smaller type
LEAST_SHARE = 0.3  # of its width and height, which an axes keeps however long its labels are
CLEARANCE = 0.04  # inches


class NotebookFigure(Figure):
    """Shows itself in a notebook, though pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        self.savefig(data := io.BytesIO(), format="png")
        return data.getvalue()


def colours_and_ink(ax: Axes | None) -> tuple[Sequence[str], str]:
    """The user's colour cycle if they set one, and the colour of their text."""
    ax = ax or Figure().add_subplot()
    probes = [ax.plot([], [])[0] for _ in COLOURS]  # the only public way to an axes' own cycle
    theirs = list(dict.fromkeys(to_hex(probe.get_color()) for probe in probes))
    for probe in probes:
        probe.remove()
    usual = set(matplotlib.rcParamsDefault["axes.prop_cycle"].by_key()["color"])
    is_usual = set(theirs) == set(map(to_hex, usual))
    return COLOURS if is_usual else theirs, to_hex(ax.xaxis.label.get_color())


def in_new_figure(plan: Plan) -> Figure:
    """Of the user's usual size, or larger if the panels need it."""
    scale = matplotlib.rcParams["font.size"] / STYLE["font.size"]
    width, height = matplotlib.rcParams["figure.figsize"]
    rows, columns = len(plan.rows), len(plan.rows[0])
    width = max(width, scale * PANEL_WIDTH * columns)
    if rows * columns > 1:
        height = rows * scale * (plan.height + AROUND_PANEL)
    figure = NotebookFigure((width, height), layout="constrained")
    cells = figure.add_gridspec(rows, columns)
    for row, panels in enumerate(plan.rows):
        for column, panel in enumerate(panels):
            _draw(
                panel._replace(y="") if column else panel,
                ax := figure.add_subplot(cells[row, column]),
            )
            if column and plan.shares_y:
                ax.tick_params(labelleft=False)
    names = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    lines = len(names) * max(len(name.splitlines()) for name in names)
    height = max(height, rows * scale * (NAMED_ROW * lines + AROUND_PANEL))
    if plan.keys:
        arranged = legends.arranged(plan.keys, 0.95 * width)
        figure.legend(plan.keys, arranged.texts, loc="outside lower center", **arranged.options)
        height += arranged.height
    figure.set_figheight(height)
    return figure


def on_axes(panels: Sequence[Panel], keys: Sequence[Line2D], axes: Sequence[Axes]) -> None:
    for panel, ax in zip(panels, axes, strict=True):
        _draw(panel, ax)
    if keys:
        _legend_below(axes[-1], keys)
    for ax in axes:
        if (figure := ax.get_figure(root=True)) and figure.get_layout_engine() is None:
            for _ in range(3):  # the ticks and the legend move as it shrinks
                _make_room(ax, figure)


def _draw(panel: Panel, ax: Axes) -> None:
    panel.draw(ax)
    width, height = size_of(ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    width -= min(
        width / 2, max(width_of(name, font_of("ytick.labelsize")) for name in ["", *names])
    )
    for text, room, font, write in (
        (panel.title, width, font_of("axes.titlesize"), ax.set_title),
        (panel.x, width, font_of("axes.labelsize"), ax.set_xlabel),
        (panel.y, 0.75 * height, font_of("axes.labelsize"), ax.set_ylabel),
    ):
        if text:
            write(literal(wrapped(text, room, font)))


def _legend_below(ax: Axes, keys: Sequence[Line2D]) -> None:
    """There it hides no data, and leaves the title to the user."""
    width, height = size_of(ax)
    for scale in (1, 0.85, 0.7):
        if (arranged := legends.arranged(keys, width, scale)).height <= LEGEND_SHARE * height:
            break
    depth = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) / ax.figure.dpi
    ax.legend(
        keys,
        arranged.texts,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=ax.transAxes + ScaledTranslation(0, -depth, ax.figure.dpi_scale_trans),
        **arranged.options,
    )


def _make_room(ax: Axes, figure: Figure) -> None:
    """Shrink it until its text lies within the figure, and clear of the other axes."""
    place = ax.get_position(original=True).transformed(ax.figure.transSubfigure)
    twins = [each for each in ax.figure.axes if each.bbox.bounds == ax.bbox.bounds] or [ax]
    left, bottom, right, top = ax.figure.bbox.padded(-CLEARANCE * figure.dpi).extents
    for other in (each.bbox for each in ax.figure.axes if each not in twins):
        if other.fully_containsy((place.y0 + place.y1) / 2):
            left = max(left, other.x1) if other.x1 <= place.x0 else left
            right = min(right, other.x0) if other.x0 >= place.x1 else right
        if other.fully_containsx((place.x0 + place.x1) / 2):
            bottom = max(bottom, other.y1) if other.y1 <= place.y0 else bottom
            top = min(top, other.y0) if other.y0 >= place.y1 else top
    needed = Bbox.union([each.get_tightbbox() or place for each in twins])
    smaller = Bbox.from_extents(
        place.x0 + max(0, left - needed.x0),
        place.y0 + max(0, bottom - needed.y0),
        place.x1 - max(0, needed.x1 - right),
        place.y1 - max(0, needed.y1 - top),
    )
    if (
        min(smaller.width / place.width, smaller.height / place.height) >= LEAST_SHARE
        and smaller.bounds != place.bounds
    ):
        ax.set_position(smaller.transformed(ax.figure.transSubfigure.inverted()))
        ax.set_in_layout(True)  # or a later tight_layout would pass it over
