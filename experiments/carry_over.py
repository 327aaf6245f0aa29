"""From a line to a network and to trees."""

from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import studies, study
from lossopt.data.synthetic import step
from lossopt.report.canvas import WIDTH, ticks
from lossopt.report.marks import BASELINE, FAINT, INK, NO_DIFFERENCE

FORMS = {"linear": "linear", "mlp": "network", "trees": "trees"}
SEEDS = [0, 1, 2]


class Measured(NamedTuple):
    wages: lossopt.Results
    stepped: lossopt.Results
    heights: pl.DataFrame
    """For the stepped tables' held-out rows: x1, the step, and predictions less the true line."""

    def miss(self, loss: str, form: str, on_step: bool | None = None) -> float:
        """The root mean square distance from the truth: on the step, off it, or everywhere."""
        rows = self.heights
        if on_step is not None:
            rows = rows.filter((pl.col("step") > 0) == on_step)
        return float(np.sqrt(((rows[label(loss, form)] - rows["step"]) ** 2).mean()))


def label(loss: str, form: str) -> str:
    return f"{loss}_model={form}"


def change(results: lossopt.Results, loss: str, form: str) -> float:
    """In the metric, when this loss takes the place of MSE."""
    return results.score(label(loss, form)) / results.score(label("mse", form)) - 1


def _heights(results: lossopt.Results) -> pl.DataFrame:
    rows, slopes = results.held_out, dict(results.summary["truth"])
    line = slopes.pop("intercept") + rows[list(slopes)].to_numpy() @ list(slopes.values())
    heights = pl.col(list(results.summary["candidates"])) - line
    return rows.select("x1", heights, step=step(rows["x1"].to_numpy()))


def measure() -> Measured:
    stepped = study("no_carry_over", f"seed={SEEDS}", "data.keep=[x1, x2, x3, x4, x5, x6]")
    return Measured(study("carry_over"), stepped, pl.concat(map(_heights, studies(stepped))))


def finding(found: Measured) -> str:
    wages = {form: -change(found.wages, "mape", form) for form in FORMS}
    stepped = {form: abs(change(found.stepped, "mae", form)) for form in FORMS}
    return (
        "The linear model's verdict carries over when it comes from the shape of the noise. Wages "
        "are skewed, so at every point the prediction with the least MAPE lies below the mean, "
        "whatever model makes it. Training with MAPE in place of MSE lowers held-out MAPE by "
        f"about {wages['linear']:.0%} for the linear model, about {wages['mlp']:.0%} for a "
        f"network and about {wages['trees']:.0%} for trees.\n\n"
        "The verdict may fail when it comes from what a line cannot fit. "
        "[The second table](../configs/no_carry_over.yaml) has a step that lifts a fifth of the "
        "rows, and another fifth have gross errors, up or down. The metric is RMSE, averaged over "
        f"{len(SEEDS)} such tables. To a line, the step looks like more outliers. MAE gives up on "
        f"it, and misses it by about {found.miss('mae', 'linear', True):.0f} where MSE misses by "
        f"about {found.miss('mse', 'linear', True):.0f}. So MSE wins: MAE's RMSE is about "
        f"{stepped['linear']:.0%} higher. A network and trees can climb the step under either "
        "loss. What is left is the gross errors, which MSE chases and MAE does not. So MAE wins, "
        f"by about {stepped['mlp']:.0%} for the network and about {stepped['trees']:.0%} for the "
        "trees. If a flexible model beats the line by much, test the losses on that model too."
    )


def _style(loss: str) -> dict[str, str]:
    """Only the line that MSE trains is OLS, so the baseline's star is not used here."""
    own = {"color": drawing.LOSSES.colour(loss), "marker": drawing.LOSSES.marker(loss)}
    return {"color": INK, "marker": "s"} if loss == "mse" else own


def _draw_scores(axes: Axes, results: lossopt.Results, rival: str) -> None:
    scores = {loss: [results.score(label(loss, form)) for form in FORMS] for loss in ("mse", rival)}
    names = [f"{name}\n({change(results, rival, form):+.0%})" for form, name in FORMS.items()]
    axes.vlines(names, *scores.values(), color=FAINT)
    for loss, values in scores.items():
        axes.plot(names, values, linestyle="", label=f"trained with {loss.upper()}", **_style(loss))
    axes.axhline(results.score("ols"), label="OLS", **BASELINE)
    metric = results.summary["metric"]
    axes.set(xlabel=f"model (change from MSE to {rival.upper()})", xlim=(-0.5, 2.5))
    axes.set_ylabel(f"held-out {metric.upper()}")
    ticks(axes.yaxis, percent=metric == "mape")


def draw(found: Measured) -> Figure:
    figure = Figure(figsize=(WIDTH, 6.4), layout="constrained")
    above, below = figure.subfigures(2)
    wages, stepped = above.subplots(1, 2)
    _draw_scores(wages, found.wages, "mape")
    _draw_scores(stepped, found.stepped, "mae")
    wages.set_title("Wages: the same loss wins for all three")
    stepped.set_title("A step and gross errors: the winner changes")
    rows, x1 = found.heights[:300], np.linspace(-1, 1, 400)
    titles = "The line: MAE gives up on the step", "The network: MSE strays", "Trees: MSE strays"
    for axes, form, title in zip(below.subplots(1, 3, sharey=True), FORMS, titles, strict=True):
        for loss in ("mse", "mae"):
            axes.plot(*rows["x1", label(loss, form)], linestyle="", markersize=2, **_style(loss))
        [truth] = axes.plot(
            x1, step(x1), label="prediction = truth", **NO_DIFFERENCE | {"zorder": 3}
        )
        axes.set(title=title, xlabel="x1", ylabel="prediction − true line")
        axes.label_outer()
    drawing.legend_above(wages, *stepped.get_lines(), truth)
    return figure
