"""Each loss wins its own metric, given enough rows."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import columns, score, study

OWN_LOSS = {"rmse": "mse", "mae": "mae", "mape": "mape", "rmspe": "mspe"}
LOSSES = list(OWN_LOSS.values())
TRAINING_ROWS = (25, 50, 100, 400, 1600)


class Measured(NamedTuple):
    excess: dict[tuple[str, str], np.ndarray]
    """By part and metric, a row for each loss and a column for each of TRAINING_ROWS: how far
    the loss scores above the metric's own loss, as a fraction."""
    repeats: int

    def winners(self, part: str, metric: str) -> list[str]:
        return [LOSSES[index] for index in self.excess[part, metric].argmin(axis=0)]

    def upsets(self, part: str, size: int) -> list[str]:
        """The metrics that another loss wins, at the size with this index."""
        return [name for name, own in OWN_LOSS.items() if self.winners(part, name)[size] != own]


def measure() -> Measured:
    total = len(columns("cps1988", "wage")[0])
    studies = [
        study("loss_against_metric", f"split.test_fraction={1 - rows / total}")
        for rows in TRAINING_ROWS
    ]
    excess = {}
    for part in ("train", "test"):
        for metric, own in OWN_LOSS.items():
            scores = np.array([[score(s, loss, metric, part) for s in studies] for loss in LOSSES])
            excess[part, metric] = scores / scores[LOSSES.index(own)] - 1
    return Measured(excess, studies[0].config["split"]["repeats"])


def finding(found: Measured) -> str:
    mape = found.excess["test", "mape"]
    last_upset = max(size for size in range(len(TRAINING_ROWS)) if found.upsets("test", size))
    return (
        "On its training rows each loss wins its own metric, as it must. On held-out US wages, "
        f"averaged over {found.repeats} random splits, that takes enough rows. With "
        f"{TRAINING_ROWS[0]}, {found.winners('test', 'mape')[0].upper()} training gives a MAPE "
        f"{-mape[:, 0].min():.0%} lower than MAPE training does, and whether MSE or MAE training "
        f"leads on RMSE is down to the rows drawn. From {TRAINING_ROWS[last_upset + 1]:,} rows "
        f"each loss wins its own metric there too. With {TRAINING_ROWS[-1]:,}, the habit of "
        f"training with MSE makes MAPE {mape[LOSSES.index('mse'), -1]:.0%} worse than it need be."
    )


def draw(found: Measured) -> Figure:
    figure, grid = drawing.panels(2, 4, 5.4, sharex=True, sharey=True)
    for row, part, rows_name in zip(grid, ("train", "test"), ("training", "held-out"), strict=True):
        for axes, metric in zip(row, OWN_LOSS, strict=True):
            axes.axhspan(-1, 0, color="#eeeeee", linewidth=0)
            for loss, values in zip(LOSSES, found.excess[part, metric], strict=True):
                style = drawing.loss_style(loss, f"trained with {loss.upper()}")
                axes.plot(TRAINING_ROWS, values, **style)
            axes.set(title=f"{metric.upper()} on {rows_name} rows", xscale="log")
        row[0].set_ylabel("score above the metric's own loss")
    for axes in grid[1]:
        axes.set_xlabel("training rows")
    corner = grid[0, 0]
    corner.set_yscale("symlog", linthresh=0.03)
    corner.set_ylim(-0.3, 3)
    corner.text(0.04, 0.04, "in the grey, another loss wins", transform=corner.transAxes)
    drawing.marked_at(corner.yaxis, [-0.1, -0.02, 0, 0.02, 0.1, 0.3, 1], "{:.0%}")
    drawing.marked_at(corner.xaxis, [25, 100, 400, 1600])
    drawing.legend_above(figure, corner)
    return figure
