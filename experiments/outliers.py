"""Outliers and leverage."""

from collections import defaultdict

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import beta, studies, study
from lossopt.report.marks import NO_DIFFERENCE

LOSSES = ("mse", "huber", "mae", "tukey")

# By leverage and loss, then by fraction: the distance from the true line, as a median over seeds.
Measured = dict[tuple[bool, str], dict[float, float]]


def measure() -> Measured:
    distances = defaultdict(lambda: defaultdict(list))
    for each in studies(study("outliers")):
        table, truth = each.config["data"]["synthetic"], list(each.summary["truth"].values())
        for loss in LOSSES:
            intercept, *slopes = beta(each, loss) - truth
            # The root mean square over the clean rows, where each x is uniform on [-1, 1].
            distance = np.sqrt(intercept**2 + np.sum(np.square(slopes)) / 3)
            distances[table["leverage"], loss][table["fraction"]].append(distance)
    return {
        line: {fraction: np.median(seeds) for fraction, seeds in points.items()}
        for line, points in distances.items()
    }


def finding(found: Measured) -> str:
    def misses(leverage: bool, fraction: float) -> str:
        return ", ".join(
            f"{drawing.name_of(loss)} {found[leverage, loss][fraction]:.2f}" for loss in LOSSES
        )

    few, many = 0.05, 0.2
    return (
        f"With {many:.0%} of the targets moved far up, the fitted lines miss the true one by: "
        f"{misses(False, many)}, in units of the noise. Huber and MAE cap an outlier's pull, and "
        "Tukey's redescending loss lets it fall to nothing. But pull also grows with distance in "
        f"x, which no convex loss caps: with only {few:.0%} of the rows far out in x as well, the "
        f"misses are {misses(True, few)}. Tukey is not convex, so it is fitted from several "
        f"starts; with {many:.0%} of such rows even it fails ({found[True, 'tukey'][many]:.2f})."
    )


def draw(found: Measured) -> Figure:
    figure, pair = drawing.panels(1, 2, 3.7, sharey=True)
    shares = [f"{each:.0%}" for each in found[False, "mse"]]  # evenly spaced, so small ones show
    titles = (
        "Outliers in y: robust losses hold far longer",
        "Also far out in x: every convex loss fails",
    )
    for axes, leverage, title in zip(pair, (False, True), titles, strict=True):
        axes.axhline(1, label="size of the noise", **NO_DIFFERENCE)
        for loss in LOSSES:
            distances = list(found[leverage, loss].values())
            axes.semilogy(
                shares, distances, label=drawing.name_of(loss), **drawing.LOSSES.line(loss)
            )
        axes.set(title=title, xlabel="share of outliers")
    pair[0].set_ylabel("distance from the true line\n(median over the seeds)")
    drawing.marked_at(pair[0].yaxis, [0.1, 0.3, 1, 3, 10])
    drawing.legend_above(pair[0])
    return figure
