"""The drawing and the mouse. Only what moves is redrawn, over a saved background."""

import functools

import numpy as np
from matplotlib.backend_bases import Event, MouseEvent
from matplotlib.figure import Figure
from matplotlib.widgets import Button

from lossopt.data.bundled import load_dataset
from lossopt.play.lines import LOSSES, METRICS, Line, fit_lines
from lossopt.report.canvas import limits
from lossopt.report.palette import Palette
from lossopt.support.arrays import Floats
from lossopt.support.wording import number

SIZE = (9, 6.5)
PICK_RADIUS = 10
"""How near a click must come to a point, in pixels."""
WIDEST = 4.5
"""Each line is thinner than the one before it, so that both show where they coincide."""
PRESETS = {f"Anscombe {n}": f"anscombe{n}" for n in range(1, 5)} | {"Clear": ""}
_ROW = "{:<6}{:>11}{:>11}" + "{:>11}" * len(METRICS) + "  {}"


class Window:
    def __init__(self, figure: Figure) -> None:
        self.canvas, self.axes = figure.canvas, figure.add_axes((0.07, 0.34, 0.9, 0.6))
        self.axes.set_title("Click to add a point, drag to move it, right-click to remove it")
        self.held: int | None = None
        self.background: object = None
        write = functools.partial(self.axes.text, family="monospace", transform=figure.transFigure)
        header = _ROW.format("", "intercept", "slope", *map(str.upper, METRICS), "")
        write(0.07, 0.26, header)
        palette, self.drawn, self.rows = Palette(list(LOSSES), baseline="OLS"), {}, {}
        for at, name in enumerate(LOSSES):
            width = 1.5 if name == palette.baseline else WIDEST / at
            style, color = palette.line(name, marker="", linewidth=width), palette.colour(name)
            [self.drawn[name]] = self.axes.plot([], [], label=name, **style)
            self.drawn[name].set_animated(True)
            self.rows[name] = write(0.07, 0.225 - 0.033 * at, "", color=color, animated=True)
        self.axes.legend(loc="upper left", frameon=False)
        [self.dots] = self.axes.plot([], [], "o", color="#555555", animated=True)
        self.note = write(0.07, 0.088, "", animated=True)
        self.buttons = {}
        for at, (label, dataset) in enumerate(PRESETS.items()):
            place = figure.add_axes((0.07 + 0.182 * at, 0.015, 0.172, 0.05))
            self.buttons[label] = Button(place, label, color="0.9", hovercolor="0.9", useblit=False)
            self.buttons[label].on_clicked(functools.partial(self._chosen, dataset))
        self.canvas.mpl_connect("draw_event", self._drawn)
        self.canvas.mpl_connect("button_press_event", self._pressed)
        self.canvas.mpl_connect("motion_notify_event", self._moved)
        self.canvas.mpl_connect("button_release_event", self._released)
        self.show(_preset("anscombe3"))

    def show(self, points: Floats) -> None:
        """Replace the points, and frame them with room to drag."""
        self.points, self.held, self.background = np.array(points, float), None, None
        if len(points):
            x, y = self.points.T
            self.axes.set(xlim=limits([0, *x], 0.15), ylim=limits([0, *y], 0.15))
        self._refit()

    def _chosen(self, dataset: str, _: Event) -> None:
        self.show(_preset(dataset))

    def _pressed(self, event: MouseEvent) -> None:
        if event.inaxes is not self.axes or self.canvas.widgetlock.locked():
            return
        distances = np.hypot(*(self.axes.transData.transform(self.points) - (event.x, event.y)).T)
        nearest = int(distances.argmin()) if (distances <= PICK_RADIUS).any() else None
        if event.button == 1:
            if nearest is None:
                nearest = len(self.points)
                self.points = np.vstack([self.points, np.array([event.xdata, event.ydata])])
            self.held = nearest
        elif event.button == 3 and nearest is not None:
            self.points, self.held = np.delete(self.points, nearest, axis=0), None
        self._refit()

    def _moved(self, event: MouseEvent) -> None:
        if self.held is not None and event.inaxes is self.axes:
            self.points[self.held] = event.xdata, event.ydata
            self._refit()

    def _released(self, _: Event) -> None:
        self.held = None

    def _refit(self) -> None:
        self.lines, note = fit_lines(self.points)
        self.note.set_text(note)
        self.dots.set_data(*self.points.T)
        for name, row in self.rows.items():
            row.set_text(_described(name, self.lines[name]) if name in self.lines else name)
        if self.background is None:
            self.canvas.draw_idle()
        else:
            self.canvas.restore_region(self.background)  # type: ignore[attr-defined]
            self._paint()
            self.canvas.blit()

    def _drawn(self, _: Event) -> None:
        if not self.canvas.is_saving():
            if self.canvas.supports_blit:
                self.background = self.canvas.copy_from_bbox(self.canvas.figure.bbox)  # type: ignore[attr-defined]
            self._paint()

    def _paint(self) -> None:
        ends = np.array(self.axes.get_xlim())
        for name, drawn in self.drawn.items():
            line = self.lines.get(name)
            drawn.set_data((ends, line.fit.predict(ends)) if line else ([], []))
        lines = sorted(self.drawn.values(), key=lambda line: line.zorder)
        for artist in (*lines, self.dots, *self.rows.values(), self.note):
            self.axes.draw_artist(artist)


def _preset(name: str) -> Floats:
    if not name:
        return np.empty((0, 2))
    return load_dataset(name).select("x", "y").to_numpy()


def _described(name: str, line: Line) -> str:
    scores = (number(value, percent=metric == "mape") for metric, value in line.scores.items())
    status = "" if line.fit.status == "converged" else line.fit.status
    return _ROW.format(name, *map(number, line.fit.beta), *scores, status)
