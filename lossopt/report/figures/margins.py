"""Keeping an axes' text inside its figure and clear of its neighbours, without moving them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.gridspec import SubplotSpec
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.transforms import Bbox

LEAST_SHARE = 0.3  # of its width and height, which an axes keeps however long its labels are
CLEARANCE = 0.04  # inches
SLACK = np.array([1.08, 1, 1.08, 1])  # the width of small type varies with the resolution
INWARD = np.array([1, 1, -1, -1])  # from the left, bottom, right and top


class MarginLocator:
    """An axes locator. Unlike a fixed position, it survives `tight_layout` and a change of size."""

    def __init__(self, ax: Axes) -> None:
        self.ax = ax
        self.twins = twins_of(ax)
        self.overhangs = np.zeros(4)
        """How far the text reaches beyond each side, in inches."""

    def measure(self) -> None:
        needed = Bbox.union([each.get_tightbbox() or each.bbox for each in self.twins])
        beyond = INWARD * np.subtract(self.ax.bbox.extents, needed.extents)
        self.overhangs = SLACK * beyond / self.ax.figure.dpi + CLEARANCE

    def get_subplotspec(self) -> SubplotSpec | None:
        """What `tight_layout` asks of a locator."""
        return self.ax.get_subplotspec()

    def __call__(self, ax: object, renderer: RendererBase) -> Bbox:
        place, figure = _place(self.ax), self.ax.figure
        room = self._room(place) + INWARD * self.overhangs * figure.dpi
        cuts = np.maximum(INWARD * (room - place.extents), 0)
        wanted, allowed = cuts[:2] + cuts[2:], (1 - LEAST_SHARE) * np.array(place.size)
        cuts *= np.tile(allowed / np.maximum(wanted, allowed), 2)
        smaller = Bbox.from_extents(*(place.extents + INWARD * cuts))
        return smaller.transformed(figure.transSubfigure.inverted())

    def _room(self, place: Bbox) -> list[float]:
        """As far as the figure's edge or the next axes, on each side."""
        left, bottom, right, top = self.ax.figure.bbox.extents
        for other in (_place(each) for each in self.ax.figure.axes if each not in self.twins):
            if other.fully_containsy((place.y0 + place.y1) / 2):
                left = max(left, other.x1) if other.x1 <= place.x0 else left
                right = min(right, other.x0) if other.x0 >= place.x1 else right
            if other.fully_containsx((place.x0 + place.x1) / 2):
                bottom = max(bottom, other.y1) if other.y1 <= place.y0 else bottom
                top = min(top, other.y0) if other.y0 >= place.y1 else top
        return [left, bottom, right, top]


def fit_margins(ax: Axes) -> None:
    """Unless something else already decides where it goes."""
    figure, locator = ax.get_figure(root=True), ax.get_axes_locator()
    if isinstance(figure and figure.get_layout_engine(), ConstrainedLayoutEngine):
        return
    if locator is not None and not isinstance(locator, MarginLocator):
        return
    room = MarginLocator(ax)
    for each in room.twins:
        each.set_axes_locator(room)
    for _ in range(3):  # the ticks and the legend move as it shrinks
        room.measure()


def twins_of(ax: Axes) -> list[Axes]:
    """Itself, and any axes that lies on top of it."""
    return [each for each in ax.figure.axes if _place(each).bounds == _place(ax).bounds]


def _place(ax: Axes) -> Bbox:
    return ax.get_position(original=True).transformed(ax.figure.transSubfigure)
