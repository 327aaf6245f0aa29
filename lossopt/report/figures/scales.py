"""Choosing an axis's scale, limits and ticks from the values that it has to show."""

from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import FixedLocator, NullLocator
from matplotlib.transforms import Bbox, TransformedBbox
from numpy.typing import ArrayLike

from lossopt.judging.result_tables import MetricSummary
from lossopt.metrics.metric import badness
from lossopt.report.canvas import limits, room_for, ticks
from lossopt.support.arrays import Floats

LOG_RATIO = 20  # from this ratio of largest to smallest, a linear axis squeezes the small values
MOST_IN_A_STRIP = 3  # ticks
FAR = 6  # times the width of the bulk of the values

Direction = Literal["x", "y"]


def finite(values: ArrayLike) -> Floats:
    flat = np.asarray(values, float).ravel()
    return flat[np.abs(flat) < 1e100]


def frame(
    ax: Axes,
    direction: Direction,
    values: ArrayLike,
    percent: bool = False,
    most: int = 4,
    log_ratio: float = LOG_RATIO,
) -> None:
    """Show these values, on a log scale if they are positive and far apart."""
    seen, axis = finite(values), _axis(ax, direction)
    if len(seen) and 0 < log_ratio * seen.min() <= seen.max():
        low, high = np.exp(limits(np.log(seen)))
        ax.set(**{f"{direction}scale": "log"})
        _fix(axis, _round_numbers(low, high, room_for(axis, most + 1)), percent)
    else:
        low, high = limits(seen)
        ticks(axis, percent, most)
    ax.set(**{f"{direction}lim": (low, high)})


def _round_numbers(low: float, high: float, most: int) -> Floats:
    powers = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for multiples in ([1, 2, 5], [1, 3], [1]):
        places = np.outer(powers, multiples).ravel()
        if len(places := places[(low <= places) & (places <= high)]) <= most:
            break
    return places[:: max(1, -(-len(places) // most))]


def from_zero(ax: Axes, least: float, largest: float, most: int = 5) -> None:
    """A logarithmic horizontal axis that also has a place for 0."""
    ax.set_xscale("symlog", linthresh=least, linscale=0.5)
    powers = 10.0 ** np.arange(np.ceil(np.log10(least)), np.floor(np.log10(largest)) + 1)
    _fix(ax.xaxis, [0, *powers[:: max(1, -(-len(powers) // most))]])
    ax.set_xlim(-0.25 * least, largest * max(largest / least, 10) ** 0.05)


def compress(ax: Axes, direction: Direction, values: Floats, middle: float) -> None:
    """Far outliers stay in view, on a scale that is compressed beyond the bulk."""
    if not (bulk := bulk_of(values)):
        frame(ax, direction, values, log_ratio=np.inf, most=3 if direction == "x" else 4)
        return

    bulk /= 2

    def inward(value: Floats) -> Floats:
        return np.arcsinh((value - middle) / bulk)

    def outward(place: Floats) -> Floats:
        return np.sinh(place) * bulk + middle

    getattr(ax, f"set_{direction}scale")("function", functions=(inward, outward))
    ends = np.array(limits(inward(values)))
    ax.set(**{f"{direction}lim": outward(ends)})
    places = outward(np.linspace(ends[0], ends[1], 9)[1::2])
    step = 10 ** np.floor(np.log10(np.maximum(np.abs(places - middle), bulk)))
    places = np.round(places / step) * step + 0.0
    if ends[0] < inward(np.zeros(1))[0] < ends[1]:
        places[np.abs(inward(places) - inward(np.zeros(1))).argmin()] = 0
    _fix(_axis(ax, direction), np.unique(places))


def bulk_of(values: Floats) -> float:
    """The width of most of the values if some lie far beyond it, and otherwise 0."""
    bulk = float(np.ptp(np.quantile(values, [0.1, 0.9]))) if len(values) else 0.0
    return bulk if bulk and np.ptp(values) > FAR * bulk else 0.0


def competitive_scores(scores: Floats, baseline: ArrayLike, about: MetricSummary) -> Floats:
    """What to frame: the baseline's scores, and all that are not so bad as to flatten the rest.

    `scores` has rows of a mean and its spread.
    """
    (means, sds), baseline = scores[np.isfinite(scores[:, 0])].T, finite(baseline)
    if not len(means):
        return baseline
    bad = badness(about["better"], means)
    usual = max([np.median(bad), *badness(about["better"], baseline)])
    reach = max(2 * (usual - bad.min()), abs(usual))
    sds = np.where(sds < np.abs(means) / 2, sds, 0)
    ends = np.array([means - sds, means + sds])
    return np.append(ends[:, bad <= usual + reach], baseline)


def point_beyond(ax: Axes, x: Floats, y: Floats, colour: str) -> None:
    """At the edge, an arrowhead for each value beyond the view, and a cross for each NaN."""
    low, high = ax.get_ylim()
    for beyond, edge, head in ((y > high, 1, "2"), (y < low, 0, "1"), (np.isnan(y), 1, "x")):
        if beyond.any():
            heights, edges = np.full(beyond.sum(), edge), ax.get_xaxis_transform()
            ax.plot(x[beyond], heights, head, color=colour, transform=edges, clip_on=False, ms=9)


def into_strip(ax: Axes, bottom: float, top: float) -> None:
    """Squeeze what is in view, with its ticks, between these shares of the axes' height."""
    (low, high), scale = ax.get_ylim(), ax.yaxis.get_transform()
    places = [place for place in ax.get_yticks() if low <= place <= high]
    ax.set_yticks(places[::2] if len(places) > MOST_IN_A_STRIP else places)
    low, high = scale.transform([low, high])
    whole = (high - low) / (top - bottom)
    ax.set_ylim(*scale.inverted().transform([low - bottom * whole, high + (1 - top) * whole]))
    strip = Bbox.from_extents(0, bottom, 1, top)
    for drawn in (*ax.lines, *ax.collections):
        drawn.set_clip_box(TransformedBbox(strip, ax.transAxes))


def _axis(ax: Axes, direction: Direction) -> Axis:
    return ax.xaxis if direction == "x" else ax.yaxis


def _fix(axis: Axis, places: ArrayLike, percent: bool = False) -> None:
    ticks(axis, percent)
    axis.set_major_locator(FixedLocator(np.asarray(places).tolist()))
    axis.set_minor_locator(NullLocator())
