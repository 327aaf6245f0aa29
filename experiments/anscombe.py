"""Anscombe's quartet."""

import numpy as np
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import beta, columns, studies, study
from lossopt.report.marks import INK, NO_DIFFERENCE

Measured = dict[str, lossopt.Results]
LOSSES = ("mse", "huber", "mae", "mape")
POINTS = {"marker": "o", "linestyle": "", "color": INK, "mfc": "white", "ms": 4, "zorder": 6}


def measure() -> Measured:
    return dict(zip(("I", "II", "III", "IV"), studies(study("anscombe")), strict=True))


def finding(found: Measured) -> str:
    def line(table: lossopt.Results, loss: str) -> str:
        return "{:.2f} + {:.3f}x".format(*beta(table, loss))

    first, third = found["I"], found["III"]
    return (
        f"OLS fits {line(first, 'mse')} with `r2` {first.score('mse', 'r2'):.2f} to all four "
        "tables, yet predicted against actual shows noise, a curve, an outlier and a line that "
        "hangs on one point. In III, MAE passes the outlier by and fits "
        f"{line(third, 'mae')}; no loss mends the curve in II or lets go of the lone point in IV. "
        "Squared correlation is blind to scale and offset, so in III it gives every line "
        f"{third.score('mae', 'pearson_r2'):.3f}. `r2`, which is 1 − SSE/SST, equals it for OLS "
        f"but is {third.score('mae', 'r2'):.3f} for MAE. Neither number replaces the plot."
    )


def draw(found: Measured) -> Figure:
    figure, grid = drawing.panels(2, 4, 5.6, sharex="row", sharey="row")
    ends, span, marks = np.array([3, 20]), (2, 14), range(2, 15, 4)
    for (top, bottom), (numeral, table) in zip(grid.T, found.items(), strict=True):
        x, y = columns(table.config["data"]["dataset"], "x", "y")
        for loss, width in zip(LOSSES, (1.5, 6, 3.5, 1.5), strict=True):  # so that equal ones show
            style = drawing.LOSSES.line(loss, marker="", linewidth=width)
            line = np.polyval(beta(table, loss)[::-1], ends)
            top.plot(ends, line, label=drawing.name_of(loss), **style)
        top.plot(x, y, **POINTS)
        top.set(title=f"{numeral}: each loss's line", xlabel="x", ylabel="y", ylim=span)
        scores = [f"{drawing.name_of(loss)} {table.score(loss, 'r2'):.2f}" for loss in LOSSES]
        top.text(20, 2.2, "\n".join(["r2", *scores]), ha="right", fontsize=8)
        [perfect] = bottom.plot(span, span, label="predicted = actual", **NO_DIFFERENCE)
        bottom.plot(np.polyval(beta(table, "ols")[::-1], x), y, **POINTS)
        bottom.set(title=f"correlation² {table.score('ols', 'pearson_r2'):.2f}", aspect="equal")
        bottom.set(xlabel="predicted by OLS", ylabel="actual", xticks=marks, yticks=marks)
    drawing.legend_above(grid[0, 0], perfect)
    return figure
