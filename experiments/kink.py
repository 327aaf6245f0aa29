"""The kink in MAE."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import curve, study
from lossopt import losses
from lossopt.report.marks import BASELINE, TRAINING
from lossopt.report.palette import Palette

LATE_STEP = 100


class Measured(NamedTuple):
    optimum: float
    ols: float
    excess: dict[str, np.ndarray]
    """By candidate: steps, and the MAE above the optimum as a fraction of it."""
    widths: dict[str, float]
    """Of the smoothed candidates, widest first."""

    def late(self, label: str) -> np.ndarray:
        steps, values = self.excess[label]
        return values[steps >= LATE_STEP]


def measure() -> Measured:
    results = study("kink")
    optimum = results.score("exact")
    widths = dict(results.candidates["candidate", "smoothing"].drop_nulls().iter_rows())
    excess = {}
    for label in ("constant_step", "decaying_step", *widths):
        steps, values = curve(results, label, "mae")
        excess[label] = np.array([steps, values / optimum - 1])
    return Measured(optimum, results.score("ols"), excess, widths)


def finding(found: Measured) -> str:
    wide, middle, narrow = found.widths
    hovering = found.late("constant_step")
    return (
        "MAE is continuous at zero error, but its slope jumps there, so gradients do not shrink "
        "near the optimum. On Engel's households a linear program finds the least MAE, "
        f"{found.optimum:.4f}. A constant step never settles: it hovers up to "
        f"{hovering.max():.3%} above that. A decaying step closes to a relative "
        f"{found.late('decaying_step')[-1]:.0e}. Rounding the kink as Huber's loss does lets a "
        f"constant step settle, but on another line: {found.late(wide)[-1]:.3%} above with width "
        f"{found.widths[wide]:g}, and {found.late(middle)[-1]:.3%} with width "
        f"{found.widths[middle]:g}. Width {found.widths[narrow]:g} is too narrow for this step, "
        "and hovers again."
    )


def draw(found: Measured) -> Figure:
    figure, (shape, slope, progress) = drawing.panels(1, 3, 3.6, width_ratios=[1, 1, 2.2])
    names = {"constant_step": "MAE, constant step", "decaying_step": "MAE, decaying step"}
    names |= {label: f"smoothed, width {width:g}" for label, width in found.widths.items()}
    colour = Palette(list(names)).colour
    errors = np.linspace(-20, 20, 2000)
    for label, width in (found.widths | {"constant_step": 0.0}).items():
        values = losses.MAE(smoothing=width).per_row(errors, np.zeros_like(errors))
        shape.plot(errors, values, color=colour(label))
        slope.plot(errors, np.gradient(values, errors), color=colour(label))
    for label, name in names.items():
        progress.semilogy(*found.excess[label], color=colour(label), label=name, **TRAINING)
    progress.axhline(found.ols / found.optimum - 1, label="OLS", **BASELINE)
    shape.set(title="The loss has a kink", xlabel="error", ylabel="loss")
    slope.set(title="Its slope jumps", xlabel="error", ylabel="slope")
    progress.set(
        title="Only a decaying step reaches the optimum", ylabel="training MAE / least MAE − 1"
    )
    drawing.marked_at(progress.yaxis, 10.0 ** np.arange(-8, 1, 2), "{:.0e}")
    drawing.step_axis(progress, found.excess["constant_step"][0, -1])
    drawing.legend_above(progress)
    return figure
