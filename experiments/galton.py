"""Regression to the mean."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import beta, columns, study
from lossopt.report.marks import BASELINE, FAINT, NO_DIFFERENCE
from lossopt.report.palette import COLOURS

REVERSE = {"child": "parent", "parent": "child"}
NAMES = {"child": "child's height", "parent": "parents' mid-height"}


class Measured(NamedTuple):
    heights: dict[str, np.ndarray]
    lines: dict[str, np.ndarray]
    """By the column predicted."""
    pearson_r2: float
    rmse: float
    rmse_without_shrinking: float
    """Of predicting that a child is as far from the mean as the parents."""


def measure() -> Measured:
    child, parent = columns("galton", "child", "parent")
    studies = {target: study("galton", f"data.target={target}") for target in REVERSE}
    unshrunk = parent - parent.mean() + child.mean()
    return Measured(
        {"child": child, "parent": parent},
        {target: beta(results, "mse") for target, results in studies.items()},
        studies["child"].score("mse", "pearson_r2"),
        studies["child"].score("mse", "rmse"),
        lossopt.evaluate(predictions=unshrunk, targets=child, metrics=["rmse"])["rmse"],
    )


def finding(found: Measured) -> str:
    return (
        f"Among Galton's {len(found.heights['child'])} children, parents an inch above the mean "
        f"have children {found.lines['child'][1]:.2f} inches above it, on average. Predicting the "
        f"full inch raises RMSE from {found.rmse:.2f} to {found.rmse_without_shrinking:.2f}. This "
        "need not mean that heights converge, for it works backwards too: children an inch above "
        f"the mean have parents {found.lines['parent'][1]:.2f} inches above it. The two slopes "
        f"multiply to the squared correlation, {found.pearson_r2:.2f}. Least squares shrinks "
        "towards the mean whatever it predicts imperfectly, which is why a sound model's "
        "predictions vary less than its targets."
    )


def draw(found: Measured) -> Figure:
    figure, pair = drawing.panels(1, 2, 4.6)
    ends = np.array([61, 75])
    for axes, (target, feature) in zip(pair, REVERSE.items(), strict=True):
        x, y, line = found.heights[feature], found.heights[target], found.lines[target]
        points, counts = np.unique([x, y], axis=1, return_counts=True)
        axes.scatter(
            *points, s=4 * counts, color=FAINT, linewidths=0, label="children (area shows how many)"
        )
        axes.plot(ends, ends - x.mean() + y.mean(), label="slope 1", **NO_DIFFERENCE)
        axes.plot(ends, np.polyval(line[::-1], ends), label="OLS", **BASELINE)
        means = [y[x == value].mean() for value in np.unique(x)]
        axes.plot(np.unique(x), means, "D", color=COLOURS[0], ms=4, label="mean of each column")
        axes.set_title(f"{target.title()} from {feature}: slope {line[1]:.2f}")
        axes.set(xlim=ends, ylim=ends, aspect="equal")
        axes.set(xlabel=f"{NAMES[feature]} (inches)", ylabel=f"{NAMES[target]} (inches)")
    drawing.legend_above(pair[0])
    return figure
