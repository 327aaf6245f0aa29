"""A falling loss, a rising metric."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import curve, score, study
from lossopt.report.canvas import INK, ticks

PARTS = {"train": ("training rows", "-"), "test": ("held-out rows", "--")}


class Measured(NamedTuple):
    steps: np.ndarray
    loss: dict[str, np.ndarray]
    mape: dict[str, np.ndarray]
    """Like `loss`, by part, while training with MSE."""
    mape_trained: float
    """The held-out MAPE of training with MAPE."""

    @property
    def turn(self) -> int:
        return int(self.mape["test"].argmin())


def measure() -> Measured:
    results = study("curves")
    return Measured(
        curve(results, "mse", "loss")[0],
        {part: curve(results, "mse", "loss", part)[1] for part in PARTS},
        {part: curve(results, "mse", "mape", part)[1] for part in PARTS},
        score(results, "mape", "mape", "test"),
    )


def finding(found: Measured) -> str:
    loss, mape, turn = found.loss["train"], found.mape["test"], found.turn
    return (
        "Gradient descent on MSE lowers its loss throughout. Held-out MAPE is best at step "
        f"{found.steps[turn]:.0f}, at {mape[turn]:.1%}; after that the loss falls another "
        f"{1 - loss[-1] / loss[turn]:.0%} while MAPE climbs to {mape[-1]:.1%}. This is not "
        "overfitting: MAPE climbs on the training rows too, and MSE falls on the held-out ones. "
        "The predictions rise from zero towards the mean of a skewed target, and on the way they "
        f"pass the lower value that MAPE rewards. Training with MAPE gets {found.mape_trained:.1%} "
        "with no need to stop at the right moment."
    )


def draw(found: Measured) -> Figure:
    figure, (left, right) = drawing.panels(1, 2, 3.4)
    for axes, values, name in ((left, found.loss, "mse"), (right, found.mape, "mape")):
        for part, (label, dashes) in PARTS.items():
            axes.plot(
                found.steps, values[part], dashes, color=drawing.LOSSES.colour(name), label=label
            )
        axes.axvspan(found.steps[found.turn], found.steps[-1], color="#eeeeee", linewidth=0)
        drawing.step_axis(axes, found.steps[-1])
    right.axhline(found.mape_trained, color=INK, linestyle=":", label="trained with MAPE")
    left.set(title="The loss keeps falling", ylabel="MSE")
    right.set(title="The metric gets worse, in the grey", ylabel="MAPE")
    ticks(right.yaxis, percent=True, most=6)
    left.legend(loc="lower left")
    right.legend(loc="lower left", bbox_to_anchor=(0, 0.08))
    return figure
