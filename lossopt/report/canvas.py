"""What all figures share: the report's style, plain axes, and their writing as PNG."""

import contextlib
import io
import threading
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import matplotlib.style
import numpy as np
from matplotlib.axis import Axis, XAxis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike
from PIL import Image

from lossopt.report import markup
from lossopt.report.marks import GREY, INK

WIDTH = 10.0
TICK_LABEL = 5  # the width of a long one, in units of the font's size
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
def quietly() -> Iterator[None]:
    """Styles are global, so threads take turns."""
    with _drawing, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


@contextlib.contextmanager
def styled() -> Iterator[None]:
    """Our style alone, and then the caller's again."""
    installed = [name for name in CJK_FONTS if name in fontManager.get_font_names()]
    style = STYLE | {"font.family": ["sans-serif", *installed]}
    with quietly(), matplotlib.style.context(style, after_reset=True):
        yield


def literal(text: str) -> str:
    """Escaped, so that matplotlib takes none of it for mathematics or for TeX."""
    if matplotlib.rcParams["text.usetex"]:
        return "\n".join(map(markup.latex, text.split("\n")))
    return text.replace("$", r"\$") if matplotlib.rcParams["text.parse_math"] else text


def room_for(axis: Axis, ticks: int) -> int:
    """Fewer, if their labels would run together along a narrow axes."""
    if not isinstance(axis, XAxis):
        return ticks
    points = 72 * axis.axes.bbox.width / axis.axes.figure.dpi
    return max(3, min(ticks, int(points / (TICK_LABEL * matplotlib.rcParams["font.size"]))))


def ticks(axis: Axis, percent: bool = False, most: int = 4) -> None:
    sign = literal("%")

    def text(value: float, _: int | None) -> str:
        if percent:
            return f"{100 * value:.6g}{sign}"
        for least, size, unit in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
            if least <= abs(value) < 1e13:
                return f"{value / size:.6g}{unit}"
        return f"{value:.6g}"

    axis.set_major_locator(MaxNLocator(room_for(axis, most), steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(FuncFormatter(text))


def limits(values: ArrayLike, margin: float = 0.06) -> tuple[float, float]:
    values = np.asarray(values, float)
    values = values[np.abs(values) < 1e300]
    low, high = (values.min(), values.max()) if values.size else (0.0, 1.0)
    pad = margin * max(high - low, 1e-3 * abs(high)) or 1.0
    return low - pad, high + pad


def png(figure: Figure) -> bytes:
    return _compressed(_pixels(figure))


def pngs(figures: Iterable[tuple[str, Figure]]) -> dict[str, bytes]:
    """By name. Each is compressed while the next is drawn."""
    with ThreadPoolExecutor(1) as pool:
        pending = {name: pool.submit(_compressed, _pixels(figure)) for name, figure in figures}
    return {name: each.result() for name, each in pending.items()}


def _pixels(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))


def _compressed(image: Image.Image) -> bytes:
    image.convert("RGB").save(data := io.BytesIO(), "png", compress_level=3)
    return data.getvalue()
