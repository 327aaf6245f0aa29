"""Optimizers, conditioning and the wrong winner."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import beta, columns, curve, study
from lossopt.report.canvas import ticks
from lossopt.report.marks import FAINT, INK
from lossopt.report.palette import Palette

OPTIMIZERS = {"sgd": "SGD", "momentum": "momentum", "adam": "Adam", "lbfgs": "L-BFGS"}
PALETTE = Palette(list(OPTIMIZERS))
LOSSES = ("mse", "mae", "mape")
CLOSE = 1e-6


class Measured(NamedTuple):
    paths: dict[str, np.ndarray]
    """By optimizer, on raw columns: rows of (intercept, slope)."""
    raw: lossopt.Results
    conditioned: lossopt.Results
    hurried: dict[str, float]
    converged: dict[str, float]
    """Like `hurried`, by loss: the training MAPE."""


def steps_to_close(results: lossopt.Results, candidate: str) -> float:
    """The recorded step from which it stays within CLOSE of the optimum; infinite if none."""
    steps, gaps = curve(results, candidate, "gap")
    return float(steps[steps > steps[gaps > CLOSE].max(initial=-1)].min(initial=np.inf))


def _path(solver: dict[str, Any]) -> np.ndarray:
    """A study keeps its curves but not its coefficients' path, so this repeats one fit."""
    settings = {key: solver[key] for key in ("learning_rate", "schedule", "steps", "conditioning")}
    speed, distance = columns("cars", "speed", "dist")
    with warnings.catch_warnings(action="ignore", category=lossopt.ConvergenceWarning):
        fit = lossopt.fit(speed, distance, "mse", solver["name"], **settings)
    return np.array([fit.path[step] for step in sorted(fit.path)])


def measure() -> Measured:
    raw = study("optimizers")
    conditioned = study("optimizers", "losses=[mse]", f"solver.name=[{', '.join(OPTIMIZERS)}]")
    hurried, converged = study("unconverged"), study("unconverged", "solver=exact")
    return Measured(
        {entry["label"]: _path(entry["solver"]) for entry in raw.config["losses"]},
        raw,
        conditioned,
        {loss: hurried.score(loss) for loss in LOSSES},
        {loss: converged.score(loss) for loss in LOSSES},
    )


def finding(found: Measured) -> str:
    steps, gap = curve(found.raw, "sgd", "gap")[:, -1]
    wrong = min(LOSSES, key=found.hurried.__getitem__)
    slowest = max(steps_to_close(found.conditioned, f"mse_solver={name}") for name in OPTIMIZERS)
    return (
        "On the cars' raw speeds the loss surface is a long, narrow valley. SGD drops into it and "
        f"crawls: after {steps:.0f} steps its MSE is still {gap:.1%} above OLS's, while L-BFGS is "
        f"within {CLOSE:.4%} by step {steps_to_close(found.raw, 'lbfgs'):.0f}. By default lossopt "
        "conditions the problem, which makes the valley round, and all four optimizers stay that "
        "close from "
        f"step {slowest:.0f}. An equal budget is [no fair test](../configs/unconverged.yaml) of "
        f"losses: under that same SGD, {wrong.upper()} training seems to give the best MAPE, "
        f"{found.hurried[wrong]:.1%} against MAPE training's {found.hurried['mape']:.1%}. Solved "
        f"to the optimum, MAPE training wins with {found.converged['mape']:.1%}. That is why every "
        "fit reports its gap."
    )


def _draw_surface(axes: Axes, found: Measured) -> None:
    speed, distance = columns("cars", "speed", "dist")
    intercepts, slopes = np.meshgrid(np.linspace(-22, 4, 150), np.linspace(-0.3, 6.3, 150))
    mse = ((intercepts[..., None] + slopes[..., None] * speed - distance) ** 2).mean(axis=-1)
    levels = mse.min() + 2.0 * 3.0 ** np.arange(8)
    axes.contour(intercepts, slopes, mse, levels, colors=FAINT, linewidths=0.8)
    for name, path in found.paths.items():
        width = 3 if name == "sgd" else 1.2  # so that it shows where the others lie on it
        style = PALETTE.point(name, markersize=8, linewidth=width)
        axes.plot(*path.T, markevery=[-1], label=OPTIMIZERS[name], **style)
    axes.plot(*beta(found.raw, "ols"), label="OLS", **drawing.LOSSES.dot("mse"))
    axes.annotate("start", (0, 0), (5, 0), textcoords="offset points")
    axes.set(
        title="Raw columns: paths over the MSE surface, and where they end",
        xlabel="intercept",
        ylabel="slope",
    )


def _draw_winners(axes: Axes, found: Measured) -> None:
    for offset, loss in zip((-0.27, 0, 0.27), LOSSES, strict=True):
        heights = found.hurried[loss], found.converged[loss]
        bars = axes.bar(np.arange(2) + offset, heights, 0.25, color=FAINT)
        for bar, scores in zip(bars, (found.hurried, found.converged), strict=True):
            if scores[loss] == min(scores.values()):
                bar.set_color(INK)
        axes.bar_label(bars, [f"{loss.upper()}\n{height:.1%}" for height in heights], padding=2)
    axes.set_xticks([0, 1], ["the same SGD budget", "each at its optimum"])
    axes.set(title="The winner (black) changes", ylabel="MAPE, by the loss trained with")
    axes.margins(y=0.2)
    ticks(axes.yaxis, percent=True)


def draw(found: Measured) -> Figure:
    figure, ((surface, raw), (conditioned, winners)) = drawing.panels(2, 2, 6.4)
    _draw_surface(surface, found)
    for axes, results, title in (
        (raw, found.raw, "Raw columns: distance from the optimum"),
        (conditioned, found.conditioned, "Conditioned, with default settings"),
    ):
        converged = drawing.plot(results, "gaps", axes)[-1]
        axes.set(title=title, ylabel="training MSE / least MSE − 1")
    _draw_winners(winners, found)
    drawing.legend_above(surface, converged)
    return figure
