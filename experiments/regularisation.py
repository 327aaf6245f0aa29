"""A penalty that the metric does not have."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import score, study
from lossopt.report.canvas import COLOURS, INK


class Measured(NamedTuple):
    penalties: list[float]
    objective: np.ndarray
    mse: dict[str, np.ndarray]
    """By part; like `objective`, one for each penalty."""
    ols: dict[str, float]
    tuned: float
    """Held-out MSE with the penalty chosen inside the training rows."""
    training_rows: int
    terms: int


def measure() -> Measured:
    results, parts = study("regularisation"), ("train", "test")
    penalties = list(results.config["losses"][0]["l2"])
    labels = [f"mse_l2={penalty:g}" for penalty in penalties]
    return Measured(
        penalties,
        np.array([results.fits.filter(candidate=label)["objective"].mean() for label in labels]),
        {part: np.array([score(results, each, "mse", part) for each in labels]) for part in parts},
        {part: score(results, "ols", "mse", part) for part in parts},
        score(results, "tuned", "mse", "test"),
        round(results.summary["rows"] * (1 - results.config["split"]["test_fraction"])),
        len(results.models["ols"].coef),
    )


def finding(found: Measured) -> str:
    best = int(found.mse["test"].argmin())
    return (
        f"With {found.training_rows} training rows and {found.terms} terms, OLS minimises "
        f"the metric itself: its MSE is {found.ols['train']:.1f} on training rows, but "
        f"{found.ols['test']:.1f} on held-out rows. An L2 penalty of {found.penalties[best]:g} "
        f"makes the first worse, {found.mse['train'][best]:.1f}, and the second better, "
        f"{found.mse['test'][best]:.1f}. That penalty was picked by looking at the held-out rows; "
        f"`l2: auto` picks one without them, and scores {found.tuned:.1f}. The loss is a means to "
        "a good metric on new rows, and need not equal it."
    )


def draw(found: Measured) -> Figure:
    figure, (left, right) = drawing.panels(1, 2, 3.6, sharex=True, sharey=True)
    metric = drawing.loss_style("mse", "the metric: MSE")
    left.plot(
        found.penalties, found.objective, "s-", color=COLOURS[4], label="the loss: MSE + penalty"
    )
    for axes, part in ((left, "train"), (right, "test")):
        axes.semilogx(found.penalties, found.mse[part], **metric)
        axes.axhline(found.ols[part], color=INK, linestyle="--", label="OLS: no penalty")
        axes.set_xlabel("L2 penalty")
    right.axhline(
        found.tuned, color=COLOURS[2], linestyle=":", label="penalty tuned on the training rows"
    )
    left.set(title="Training rows: a penalty only hurts", ylabel="squared error", ylim=(0, None))
    right.set_title("Held-out rows: a moderate one helps")
    drawing.marked_at(left.xaxis, found.penalties[::2])
    left.legend(loc="upper left")
    right.legend(loc="lower left")
    return figure
