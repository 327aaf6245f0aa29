"""Anscombe's quartet."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import beta, columns, score, study
from lossopt.report.canvas import GREY, INK

SETS = {"I": "anscombe1", "II": "anscombe2", "III": "anscombe3", "IV": "anscombe4"}
LOSSES = {"mse": "OLS", "huber": "Huber", "mae": "MAE", "mape": "MAPE"}


class Table(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    lines: dict[str, np.ndarray]
    r2: dict[str, float]
    pearson_r2: dict[str, float]


def _measured(dataset: str) -> Table:
    results = study("anscombe", f"data.dataset={dataset}")
    x, y = columns(dataset, "x", "y")
    return Table(
        x,
        y,
        {loss: beta(results, loss) for loss in LOSSES},
        {loss: score(results, loss, "r2") for loss in LOSSES},
        {loss: score(results, loss, "pearson_r2") for loss in LOSSES},
    )


def measure() -> dict[str, Table]:
    return {numeral: _measured(dataset) for numeral, dataset in SETS.items()}


def finding(found: dict[str, Table]) -> str:
    def line(table: Table, loss: str) -> str:
        return "{:.2f} + {:.3f}x".format(*table.lines[loss])

    first, third = found["I"], found["III"]
    return (
        f"OLS fits {line(first, 'mse')} with `r2` {first.r2['mse']:.2f} to all four tables, yet "
        "predicted against actual shows noise, a curve, an outlier and a line that hangs on one "
        f"point. In III, MAE passes the outlier by and fits {line(third, 'mae')}; no loss mends "
        "the curve in II or lets go of the lone point in IV. Squared correlation is blind to "
        f"scale and offset, so in III it gives every line {third.pearson_r2['mae']:.3f}. `r2`, "
        f"which is 1 − SSE/SST, equals it for OLS but is {third.r2['mae']:.3f} for MAE. Neither "
        "number replaces the plot."
    )


def draw(found: dict[str, Table]) -> Figure:
    figure, grid = drawing.panels(2, 4, 5.4, sharex="row", sharey="row")
    ends, span = np.array([3, 20]), (2, 14)
    for (top, bottom), (numeral, table) in zip(grid.T, found.items(), strict=True):
        for (loss, name), dashes in zip(LOSSES.items(), ("-", "-", "--", ":"), strict=True):
            style = {"color": drawing.LOSSES.colour(loss), "label": name}
            top.plot(ends, np.polyval(table.lines[loss][::-1], ends), dashes, **style)
        top.plot(table.x, table.y, "o", color=INK, markersize=4)
        top.set(title=f"{numeral}: each loss's line", xlabel="x", ylim=span)
        bottom.plot(span, span, color=GREY, linewidth=0.8)
        predicted = np.polyval(table.lines["mse"][::-1], table.x)
        bottom.plot(table.y, predicted, linestyle="", **drawing.LOSSES.point("mse"))
        bottom.set(title=f"correlation² {table.pearson_r2['mse']:.2f}", xlabel="actual")
        bottom.set(xlim=span, ylim=span, xticks=range(2, 15, 4), yticks=range(2, 15, 4))
        scores = "\n".join(f"r2 of {name} {table.r2[loss]:.2f}" for loss, name in LOSSES.items())
        top.text(0.98, 0.02, scores, ha="right", fontsize=8, transform=top.transAxes)
    grid[0, 0].set_ylabel("y")
    grid[1, 0].set_ylabel("predicted by OLS")
    drawing.legend_above(figure, grid[0, 0])
    return figure
