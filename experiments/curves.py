"""A falling loss, a rising metric."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import curve, study


class Measured(NamedTuple):
    results: lossopt.Results
    steps: np.ndarray
    loss: dict[str, np.ndarray]
    mape: dict[str, np.ndarray]
    """Like `loss`, by part, while training with MSE."""

    @property
    def turn(self) -> int:
        return int(self.mape["test"].argmin())


def measure() -> Measured:
    results = study("curves")
    loss, mape = (
        {part: curve(results, "mse", name, part)[1] for part in ("train", "test")}
        for name in ("loss", "mape")
    )
    return Measured(results, curve(results, "mse", "loss")[0], loss, mape)


def finding(found: Measured) -> str:
    loss, mape, turn = found.loss["train"], found.mape["test"], found.turn
    return (
        "Gradient descent on MSE lowers its loss throughout. Held-out MAPE is best at step "
        f"{found.steps[turn]:.0f}, at {mape[turn]:.1%}; after that the loss falls another "
        f"{1 - loss[-1] / loss[turn]:.0%} while MAPE climbs to {mape[-1]:.1%}. This is not "
        "overfitting: MAPE climbs on the training rows too, and MSE falls on the held-out ones. "
        "The predictions rise from zero towards the mean of a skewed target, and on the way they "
        "pass the lower value that MAPE rewards. Training with MAPE gets "
        f"{found.results.score('mape'):.1%} with no need to stop at the right moment."
    )


def draw(found: Measured) -> Figure:
    figure, (loss, metric, path) = drawing.panels(1, 3, 3.4)
    keys = drawing.plot(found.results, "loss_against_metric", [loss, metric], candidate="mse")
    keys += drawing.plot(found.results, "metric_against_loss", path, candidate="mse")[:2]
    loss.set(title="Training with MSE: the loss keeps falling", xlabel="step", ylabel="MSE")
    metric.set(title="The metric falls, and then climbs", ylabel="MAPE")
    path.set(title="One against the other", ylabel="held-out MAPE")
    style = drawing.LOSSES.line("mape", marker="")
    keys.append(metric.axhline(found.results.score("mape"), label="trained with MAPE", **style))
    drawing.legend_above(loss, *keys)
    return figure
