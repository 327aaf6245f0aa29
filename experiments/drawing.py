"""What the gallery's figures share."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator
from PIL import Image

import lossopt
from lossopt.report import canvas
from lossopt.report.palette import Palette

# A loss keeps its colour and marker throughout the gallery. A line fitted to MSE is OLS.
LOSSES = Palette(["mae", "huber", "mape", "mspe", "tukey"], baseline="mse")


def panels(rows: int, columns: int, height: float, **options: Any) -> tuple[Figure, Any]:
    figure = Figure(figsize=(canvas.WIDTH, height), layout="constrained")
    return figure, figure.subplots(rows, columns, **options)


def plot(results: lossopt.Results, name: str, axes: Any, **choices: Any) -> list[Artist]:
    """One of the report's figures. Its legend's keys are given back, to go above the panels."""
    results.plot(name, axes, **choices)
    legend = np.ravel(axes)[-1].get_legend()
    legend.remove()
    return legend.legend_handles


def legend_above(source: Axes, *others: Artist) -> None:
    keys = {key.get_label(): key for key in (*source.get_legend_handles_labels()[0], *others)}
    source.figure.legend(keys.values(), keys, loc="outside upper center", ncols=len(keys))


def name_of(loss: str) -> str:
    """Of a linear model that is fitted to it."""
    return {"mse": "MSE (OLS)", "huber": "Huber", "tukey": "Tukey"}.get(loss, loss.upper())


def marked_at(axis: Any, values: Sequence[float] | np.ndarray, pattern: str = "{:,g}") -> None:
    """Plain tick labels, for a log axis."""
    axis.set_ticks(values, [pattern.format(value) for value in values])
    axis.set_minor_locator(NullLocator())


def step_axis(axes: Axes, last: float) -> None:
    """Logarithmic, but with room for step 0."""
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    marked_at(axes.xaxis, [0, *10 ** np.arange(int(np.log10(last)) + 1)])
    axes.set(xlim=(0, last), xlabel="training step")


def png(figure: Figure) -> bytes:
    """With an indexed palette, which keeps the repository small."""
    image = Image.open(io.BytesIO(canvas.png(figure)))
    indexed = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    indexed.save(data := io.BytesIO(), "png", optimize=True)
    return data.getvalue()
