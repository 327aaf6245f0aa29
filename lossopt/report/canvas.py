"""What all figures share: style, colours, and a quick fixed layout."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from typing import Literal, TypedDict, Unpack

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

from lossopt.support.wording import printable

# Okabe and Ito's colour-blind safe palette, continued from Paul Tol's. Markers differ too.
COLOURS = [
    *("#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"),
    *("#332288", "#999933", "#882255", "#44AA99", "#8C510A"),
]
MARKERS = "osD^vP<>Xph"
INK, GREY, FAINT = "#222222", "#777777", "#cccccc"
WIDTH = 10.0
CJK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")

STYLE = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "lines.linewidth": 1.5,
    "legend.frameon": False,
    "figure.dpi": 130,
    "text.parse_math": False,  # a column may be called $x$
    "text.usetex": False,
}


_drawing = threading.RLock()


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Our style alone, and then the caller's again. Styles are global, so threads take turns."""
    installed = [name for name in CJK_FONTS if name in fontManager.get_font_names()]
    style = STYLE | {"font.family": ["sans-serif", *installed]}
    with (
        _drawing,
        matplotlib.style.context(style, after_reset=True),
        warnings.catch_warnings(),
        np.errstate(all="ignore"),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class LineStyle(TypedDict, total=False):
    color: str
    alpha: float
    linewidth: float
    linestyle: Literal["", "-", "--"] | tuple[float, tuple[float, ...]]
    marker: str
    markersize: float
    markeredgewidth: float
    markerfacecolor: str
    zorder: float


class Palette:
    """A colour and marker for each candidate singled out. The baseline is black, the rest grey."""

    def __init__(
        self,
        shown: Sequence[str],
        marks: Mapping[str, str] | None = None,
        baseline: str | None = None,
        constant: str | None = None,
    ) -> None:
        self.shown, self.marks = list(shown), marks or {}
        self.baseline, self.constant = baseline, constant
        rivals = [label for label in shown if label != baseline]
        self.colours = {constant: GREY, baseline: INK} | dict(zip(rivals, cycle(COLOURS)))
        self.markers = {baseline: "*"} | dict(zip(rivals, cycle(MARKERS)))

    def colour(self, label: str) -> str:
        return self.colours.get(label, FAINT)

    def marker(self, label: str) -> str:
        return self.markers.get(label, ".")

    def point(self, label: str, **changes: Unpack[LineStyle]) -> LineStyle:
        size = 9 if label == self.baseline else 6
        own = LineStyle(color=self.colour(label), marker=self.marker(label), markersize=size)
        return {**own, "markeredgewidth": 0, **changes}

    def name(self, label: str, most: int = 30) -> str:
        return short(label, most) + (f" ({self.marks[label]})" if label in self.marks else "")

    def keys(self, labels: Sequence[str]) -> list[Line2D]:
        keys = [
            key(self.name(label), **self.point(label)) for label in self.shown if label in labels
        ]
        if others := set(labels) - {*self.shown, self.constant}:
            keys.append(key(f"{len(others)} others", color=FAINT))
        return keys


def key(label: str, **style: Unpack[LineStyle]) -> Line2D:
    # A leading underscore would hide the entry.
    return Line2D([], [], label=f" {label}", **style)


def short(text: str, most: int = 30) -> str:
    text = printable(text)
    return text if len(text) <= most else f"{text[: most // 2 - 1]}…{text[-(most // 2) :]}"


def panels(
    count: int,
    columns: int,
    height: float,
    keys: Sequence[Line2D] = (),
    left: float = 0.8,
    gap: float = 0.65,
) -> tuple[Figure, list[Axes]]:
    """A grid with a legend above it. Fitted margins would cost an extra drawing."""
    columns = min(columns, count)
    rows = -(-count // columns)
    key_widths = [0.6 + 0.07 * len(str(each.get_label())) for each in keys]
    across = len(keys) if sum(key_widths) < WIDTH else int(WIDTH / max(key_widths))
    across = max(across, 1)
    top = 0.35 + 0.19 * -(-len(keys) // across) + (0.1 if keys else 0)
    total = top + rows * height + (rows - 1) * 0.7 + 0.55
    figure = Figure(figsize=(WIDTH, total))
    width = (WIDTH - left - 0.25 - (columns - 1) * gap) / columns
    axes = []
    for index in range(count):
        row, column = divmod(index, columns)
        corner = (
            (left + column * (width + gap)) / WIDTH,
            1 - (top + height + row * (height + 0.7)) / total,
        )
        axes.append(figure.add_axes((*corner, width / WIDTH, height / total)))
        # Fixed label positions need no measuring of the tick labels.
        axes[-1].xaxis.set_label_coords(0.5, -0.3 / height)
        axes[-1].yaxis.set_label_coords(-0.58 / width, 0.5)
    if keys:
        figure.legend(
            handles=keys, loc="upper center", ncols=across, columnspacing=1.2, handletextpad=0.2
        )
    return figure, axes


def ticks(axis: Axis, percent: bool = False, most: int = 4) -> None:
    def text(value: float, _: int | None) -> str:
        if percent:
            return f"{100 * value:.5g}%"
        for least, size, unit in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
            if least <= abs(value) < 1e13:
                return f"{value / size:.6g}{unit}"
        return f"{value:.6g}"

    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(text))


def limits(values: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    values = np.asarray(values, float)
    values = values[np.abs(values) < 1e300]
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    pad = margin * max(high - low, 1e-4 * abs(high)) or 1.0
    return low - pad, high + pad


def png(figure: Figure) -> bytes:
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from PIL import Image

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(data := io.BytesIO(), "png", compress_level=3)
    return data.getvalue()
