"""Each candidate's colour and marker, and entries for a legend."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Unpack

import matplotlib
from matplotlib.lines import Line2D

from lossopt.report.marks import BASELINE, GREY, INK, PARTS, LineStyle

# Okabe and Ito's colour-blind safe palette, continued from Paul Tol's. Markers differ too.
COLOURS = [
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"),
    *("#332288", "#999933", "#882255", "#44AA99", "#8C510A"),
]
MARKERS = "osD^vP<>Xph"


class Palette:
    """A colour and marker for each candidate singled out. The baseline is in ink, the rest grey."""

    def __init__(
        self,
        shown: Sequence[str],
        marks: Mapping[str, str] | None = None,
        baseline: str | None = None,
        constant: str | None = None,
        colours: Sequence[str] = COLOURS,
        ink: str = INK,
    ) -> None:
        self.shown, self.marks, self.cycle, self.ink = list(shown), marks or {}, colours, ink
        self.baseline, self.constant = baseline, constant
        rivals = [label for label in shown if label != baseline]
        self.colours = {constant: GREY, baseline: ink} | dict(zip(rivals, cycle(colours)))
        self.markers = {baseline: "*"} | dict(zip(rivals, cycle(MARKERS)))

    def colour(self, label: str) -> str:
        return self.colours.get(label, GREY)

    def marker(self, label: str) -> str:
        return self.markers.get(label, ".")

    def point(self, label: str, **changes: Unpack[LineStyle]) -> LineStyle:
        size = matplotlib.rcParams["lines.markersize"]
        own = LineStyle(color=self.colour(label), marker=self.marker(label), markersize=size)
        if label == self.baseline:
            own |= {**BASELINE, "color": self.ink, "markersize": 1.6 * size}
        return {**own, "markeredgewidth": 0, **changes}

    def line(self, label: str, part: str = "test", **changes: Unpack[LineStyle]) -> LineStyle:
        """For its scores on the training rows ("train") or the held-out rows ("test")."""
        return {**PARTS[part], "zorder": 3, **self.point(label, **changes)}

    def dot(self, label: str, **changes: Unpack[LineStyle]) -> LineStyle:
        return {**self.line(label, linestyle=""), **changes}

    def name(self, label: str) -> str:
        return f"{label} ({self.marks[label]})" if label in self.marks else label


def key(label: str, **style: Unpack[LineStyle]) -> Line2D:
    """An entry for a legend."""
    return Line2D([], [], label=label, solid_capstyle="butt", **style)
