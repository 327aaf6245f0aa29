"""A plan drawn in the user's style: on their axes, or in a new figure."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from lossopt.report.canvas import COLOURS, STYLE, literal
from lossopt.report.figures import legends
from lossopt.report.figures.elbow_room import make_room
from lossopt.report.figures.lettering import font_of, size_of, width_of, wrapped
from lossopt.report.figures.plan import Panel, Plan

PANEL_WIDTH, AROUND_PANEL, NAMED_ROW = 2.5, 0.8, 0.22  # inches, at the report's size of font
LEGEND_SHARE = 0.5  # of its axes' height, past which a legend is set in smaller type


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
    figure = NotebookFigure(
        (width, height), layout="compressed" if plan.is_square else "constrained"
    )
    cells = figure.add_gridspec(rows, columns)
    for row, panels in enumerate(plan.rows):
        for column, panel in enumerate(panels):
            ax = figure.add_subplot(cells[row, column])
            _draw(panel._replace(y="") if column else panel, ax, columns if plan.shares_y else 1)
            _label_lines(ax, plan.keys)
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
    if plan.is_square:
        figure.draw_without_rendering()  # the first layout of square axes leaves too little room
    return figure


def on_axes(panels: Sequence[Panel], keys: Sequence[Line2D], axes: Sequence[Axes]) -> None:
    for panel, ax in zip(panels, axes, strict=True):
        _draw(panel, ax)
        _label_lines(ax, keys)
    if keys:
        _legend_below(axes[-1], keys)
    for ax in axes:
        make_room(ax)


def _draw(panel: Panel, ax: Axes, sharing: int = 1) -> None:
    """The names of its rows take their room from `sharing` panels."""
    panel.draw(ax)
    width, height = size_of(ax)
    names = [label.get_text() for label in ax.get_yticklabels()]
    width -= min(
        width / 2,
        max(width_of(name, font_of("ytick.labelsize")) for name in ["", *names]) / sharing,
    )
    for text, room, font, write in (
        (panel.title, width, font_of("axes.titlesize"), ax.set_title),
        (panel.x, width, font_of("axes.labelsize"), ax.set_xlabel),
        (panel.y, 0.75 * height, font_of("axes.labelsize"), ax.set_ylabel),
    ):
        if text:
            write(literal(wrapped(text, room, font)))


def _label_lines(ax: Axes, keys: Sequence[Line2D]) -> None:
    """So that the user can make a legend of their own with `ax.legend`."""

    def look(line: Line2D) -> tuple[object, ...]:
        return line.get_color(), line.get_linestyle(), line.get_marker(), line.get_alpha()

    names = {look(each): str(each.get_label()) for each in keys}
    for line in ax.lines:
        if look(line) in names:
            line.set_label(literal(names.pop(look(line))))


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
