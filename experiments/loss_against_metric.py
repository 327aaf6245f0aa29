"""Each loss wins its own metric, given enough rows."""

from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from experiments import drawing
from experiments.running import study

OWN_LOSS = {"rmse": "mse", "mae": "mae", "mape": "mape", "rmspe": "mspe"}
LOSSES = list(OWN_LOSS.values())


class Measured(NamedTuple):
    excess: dict[tuple[str, str], np.ndarray]
    """By part and metric, a row for each loss and a column for each of `sizes`: how far the
    loss scores above the metric's own loss, as a fraction."""
    sizes: list[int]
    repeats: int

    def winners(self, part: str, metric: str) -> list[str]:
        return [LOSSES[index] for index in self.excess[part, metric].argmin(axis=0)]

    def upsets(self, part: str, size: int) -> list[str]:
        """The metrics that another loss wins, at the size with this index."""
        return [name for name, own in OWN_LOSS.items() if self.winners(part, name)[size] != own]


def measure() -> Measured:
    grid, excess = study("loss_against_metric"), {}
    for (part, metric), rows in grid.scores.group_by("part", "metric"):
        means = rows.pivot(
            "candidate", index="train_rows", values="value", aggregate_function="mean"
        )
        excess[part, metric] = (means[LOSSES] / means[OWN_LOSS[metric]] - 1).to_numpy().T
    return Measured(excess, grid.config["split"]["train_rows"], grid.config["split"]["repeats"])


def finding(found: Measured) -> str:
    mape = found.excess["test", "mape"]
    last_upset = max(size for size in range(len(found.sizes)) if found.upsets("test", size))
    return (
        "On its training rows each loss wins its own metric, as it must. On held-out US wages, "
        f"averaged over {found.repeats} random splits, that takes enough rows. With "
        f"{found.sizes[0]}, {found.winners('test', 'mape')[0].upper()} training gives a MAPE "
        f"{-mape[:, 0].min():.0%} lower than MAPE training does, and whether MSE or MAE training "
        f"leads on RMSE is down to the rows drawn. From {found.sizes[last_upset + 1]:,} rows "
        f"each loss wins its own metric there too. With {found.sizes[-1]:,}, the habit of "
        f"training with MSE makes MAPE {mape[LOSSES.index('mse'), -1]:.0%} worse than it need be."
    )


def draw(found: Measured) -> Figure:
    figure, grid = drawing.panels(2, 4, 5.4, sharex=True, sharey=True)
    for row, part, rows_name in zip(grid, ("train", "test"), ("training", "held-out"), strict=True):
        for axes, metric in zip(row, OWN_LOSS, strict=True):
            for loss, values in zip(LOSSES, found.excess[part, metric], strict=True):
                label = f"trained with {drawing.name_of(loss)}"
                axes.plot(found.sizes, values, label=label, **drawing.LOSSES.line(loss, part))
            axes.set(title=f"{metric.upper()} on {rows_name} rows", xscale="log")
        row[0].set_ylabel("score above the metric's own loss")
    for axes in grid[1]:
        axes.set_xlabel("training rows")
    corner = grid[0, 0]
    corner.set_yscale("symlog", linthresh=0.03)
    corner.set_ylim(-0.3, 3)
    corner.text(0.04, 0.04, "below 0%, another loss wins", transform=corner.transAxes)
    drawing.marked_at(corner.yaxis, [-0.1, -0.02, 0, 0.02, 0.1, 0.3, 1], "{:.0%}")
    drawing.marked_at(corner.xaxis, [25, 100, 400, 1600])
    drawing.legend_above(grid[1, 0])
    return figure
