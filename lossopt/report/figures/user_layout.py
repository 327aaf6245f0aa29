"""A plan drawn in the user's style: on their axes, or in a new figure."""

import io
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.transforms import ScaledTranslation

from lossopt.report.canvas import STYLE, literal
from lossopt.report.figures import legends
from lossopt.report.figures.labels import POINTS_PER_INCH, font_of, size_of, width_of, wrapped
from lossopt.report.figures.margins import fit_margins, twins_of
from lossopt.report.figures.plan import Panel, Plan
from lossopt.report.palette import COLOURS

PANEL_WIDTH, AROUND_PANEL, NAMED_ROW = 2.5, 0.8, 0.22  # inches, at the report's size of font
LEGEND_SHARE = 0.4  # of its axes' height, past which a legend is set in smaller type
LEGEND_SCALES = (1, 0.85, 0.7, 0.6)
LEGEND_REACH = 1.12  # times its axes' width, as it may run on under the vertical axis's labels
SMALLEST_FONT = 5  # points
ROW_PITCH, TICK_PITCH = 1.1, 4  # the least, in units of the font's size
BELOW_ROWS = 40  # points, for ticks and a label of several lines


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
            panel.draw(ax)
            _title(panel._replace(y="") if column else panel, ax, columns if plan.shares_y else 1)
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
        panel.draw(ax)
        legend = _legend_for(ax, keys) if keys and ax is axes[-1] else None
        _fit_ticks(ax, size_of(ax)[1] - (legend.height if legend else 0))
        _title(panel, ax)
        _label_lines(ax, keys)
        if legend:
            _put_below(ax, keys, legend)
    for ax in axes:
        fit_margins(ax)


def _fit_ticks(ax: Axes, height: float) -> None:
    """On axes this low, in inches, named rows get smaller type and a square gets fewer ticks."""
    points = POINTS_PER_INCH * height
    if ax.yaxis_inverted():
        names = ax.get_yticklabels()
        lines = len(names) * max(len(name.get_text().splitlines()) for name in names)
        size = max(SMALLEST_FONT, (points - BELOW_ROWS) / lines / ROW_PITCH)
        ax.tick_params("y", labelsize=min(size, names[0].get_fontproperties().get_size()))
    elif ax.get_aspect() == 1:
        places = ax.get_xticks()
        if points < len(places) * TICK_PITCH * font_of("xtick.labelsize").get_size():
            ax.set(xticks=places[::2], xlim=ax.get_xlim())


def _width_beside_ticks(ax: Axes, sharing: int = 1) -> float:
    """In inches. The vertical axis's ticks take their room from `sharing` panels."""
    widths = [width_of(each.get_text(), each.get_fontproperties()) for each in ax.get_yticklabels()]
    width = size_of(ax)[0]
    return width - min(width / 2, max(widths, default=0) / sharing)


def _title(panel: Panel, ax: Axes, sharing: int = 1) -> None:
    """The title and both labels, wrapped to fit."""
    width, height = _width_beside_ticks(ax, sharing), size_of(ax)[1]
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


def _legend_for(ax: Axes, keys: Sequence[Line2D]) -> legends.Arranged:
    width, height = size_of(ax)
    for scale in LEGEND_SCALES:
        arranged = legends.arranged(keys, LEGEND_REACH * width, scale)
        if arranged.height <= LEGEND_SHARE * height:
            break
    return arranged


def _put_below(ax: Axes, keys: Sequence[Line2D], arranged: legends.Arranged) -> None:
    """There a legend hides no data, and leaves the title to the user."""
    is_wide = arranged.width > _width_beside_ticks(ax)
    depth = (ax.bbox.y0 - (ax.xaxis.get_tightbbox() or ax.bbox).y0) / ax.figure.dpi
    right = max((each.yaxis.get_tightbbox() or ax.bbox).x1 for each in twins_of(ax))
    shift = max(0, right - ax.bbox.x1) / ax.figure.dpi if is_wide else 0
    ax.legend(
        keys,
        arranged.texts,
        loc="upper right" if is_wide else "upper center",
        bbox_to_anchor=(1 if is_wide else 0.5, 0),
        borderaxespad=0.2,
        bbox_transform=ax.transAxes + ScaledTranslation(shift, -depth, ax.figure.dpi_scale_trans),
        **arranged.options,
    )
