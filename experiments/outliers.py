"""Outliers and leverage."""

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import beta, study
from lossopt.report.canvas import GREY

LOSSES = {"mse": "MSE", "huber": "Huber", "mae": "MAE", "tukey": "Tukey"}
FRACTIONS = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4)
SEEDS = range(7)

# By leverage and loss, then by fraction: the distance from the true line, as a median over seeds.
Measured = dict[tuple[bool, str], dict[float, float]]


def _distances(leverage: bool, fraction: float, seed: int) -> list[float]:
    results = study(
        "outliers",
        f"seed={seed}",
        f"data.synthetic.fraction={fraction}",
        f"data.synthetic.leverage={leverage}",
    )
    truth = list(results.summary["truth"].values())
    errors = [beta(results, loss) - truth for loss in LOSSES]
    # The root mean square over the clean rows, where each x is uniform on [-1, 1].
    return [np.sqrt(error[0] ** 2 + np.sum(error[1:] ** 2) / 3) for error in errors]


def measure() -> Measured:
    found: Measured = {(leverage, loss): {} for leverage in (False, True) for loss in LOSSES}
    for leverage in (False, True):
        for fraction in FRACTIONS:
            medians = np.median([_distances(leverage, fraction, seed) for seed in SEEDS], axis=0)
            for loss, distance in zip(LOSSES, medians, strict=True):
                found[leverage, loss][fraction] = float(distance)
    return found


def finding(found: Measured) -> str:
    def misses(leverage: bool, fraction: float) -> str:
        return ", ".join(
            f"{name} {found[leverage, loss][fraction]:.2f}" for loss, name in LOSSES.items()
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
    shares = [f"{fraction:.0%}" for fraction in FRACTIONS]  # evenly spaced, to show the small ones
    titles = (
        "Outliers in y: robust losses hold far longer",
        "Also far out in x: every convex loss fails",
    )
    for axes, leverage, title in zip(pair, (False, True), titles, strict=True):
        axes.axhline(1, color=GREY, linestyle=":", label="size of the noise")
        for loss, name in LOSSES.items():
            distances = list(found[leverage, loss].values())
            axes.semilogy(shares, distances, **drawing.loss_style(loss, name))
        axes.set(title=title, xlabel="share of outliers")
    pair[0].set_ylabel(f"distance from the true line\n(median of {len(SEEDS)} tables)")
    drawing.marked_at(pair[0].yaxis, [0.1, 0.3, 1, 3, 10])
    drawing.legend_above(figure, pair[0])
    return figure
