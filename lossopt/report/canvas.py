"""What all figures share: style, colours, and a quick fixed layout."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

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

STYLE: dict[Any, Any] = {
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


class Palette:
    """One colour and marker for each candidate singled out; OLS is black and the rest grey."""

    def __init__(self, shown: Sequence[str], marks: Mapping[str, str] | None = None) -> None:
        self.shown, self.marks = list(shown), marks or {}
        self.index = {label: at for at, label in enumerate(each for each in shown if each != "ols")}

    def colour(self, label: str) -> str:
        if label in self.index:
            return COLOURS[self.index[label] % len(COLOURS)]
        return {"ols": INK, "constant": GREY}.get(label, FAINT)

    def marker(self, label: str) -> str:
        if label in self.index:
            return MARKERS[self.index[label] % len(MARKERS)]
        return "*" if label == "ols" else "."

    def point(self, label: str, **changes: Any) -> dict[str, Any]:
        size = 9 if label == "ols" else 6
        return {
            "color": self.colour(label),
            "marker": self.marker(label),
            "markersize": size,
            "markeredgewidth": 0,
            **changes,
        }

    def name(self, label: str, most: int = 30) -> str:
        return short(label, most) + (f" ({self.marks[label]})" if label in self.marks else "")

    def keys(self, labels: Sequence[str]) -> list[Line2D]:
        keys = [
            key(self.name(label), **self.point(label)) for label in self.shown if label in labels
        ]
        others = set(labels) - {*self.shown, "constant"}
        return keys + [key(f"{len(others)} others", color=FAINT)] * bool(others)


def key(label: str, **style: Any) -> Line2D:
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
    top = 0.35 + 0.19 * -(-len(keys) // across) + 0.1 * bool(keys)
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


def ticks(axis: Any, percent: bool = False, most: int = 4) -> None:
    def text(value: float, _: int | None) -> str:
        if percent:
            return f"{100 * value:.5g}%"
        size, unit = next(
            each
            for each in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (1, ""))
            if each[0] == 1 or 1e13 > abs(value) >= max(each[0], 1e4)
        )
        return f"{value / size:.6g}{unit}"

    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(text))


def limits(values: Any, margin: float = 0.06) -> tuple[float, float]:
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
