"""Optimizers, conditioning and the wrong winner."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import lossopt
from experiments import drawing
from experiments.running import beta, columns, curve, score, study
from lossopt.report.canvas import FAINT, INK, Palette, ticks

OPTIMIZERS = {"sgd": "SGD", "momentum": "momentum", "adam": "Adam", "lbfgs": "L-BFGS"}
PALETTE = Palette(list(OPTIMIZERS))
LOSSES = ("mse", "mae", "mape")
CLOSE = 1e-6
SMALLEST_GAP_DRAWN = 1e-12


class Measured(NamedTuple):
    ols: np.ndarray
    paths: dict[str, np.ndarray]
    """By optimizer, on raw columns: rows of (intercept, slope)."""
    raw: dict[str, np.ndarray]
    conditioned: dict[str, np.ndarray]
    """Like `raw`, by optimizer: steps, and the gap to the optimum."""
    hurried: dict[str, float]
    converged: dict[str, float]
    """Like `hurried`, by loss: the training MAPE."""


def steps_to_close(gaps: np.ndarray) -> float:
    """The first recorded step within CLOSE of the optimum; infinite if there is none."""
    return float(gaps[0, gaps[1] <= CLOSE].min(initial=np.inf))


def _path(solver: dict[str, Any]) -> np.ndarray:
    """A study keeps its curves but not its coefficients' path, so this repeats one fit."""
    settings = {key: value for key, value in solver.items() if key != "name"}
    speed, distance = columns("cars", "speed", "dist")
    with warnings.catch_warnings(action="ignore", category=lossopt.ConvergenceWarning):
        fit = lossopt.fit(speed, distance, "mse", solver["name"], **settings)
    return np.array([fit.path[step] for step in sorted(fit.path)])


def measure() -> Measured:
    raw = study("optimizers")
    conditioned = study("optimizers", "losses=[mse]", f"solver.name=[{', '.join(OPTIMIZERS)}]")
    hurried, converged = study("unconverged"), study("unconverged", "solver=exact")
    return Measured(
        beta(raw, "ols"),
        {entry["label"]: _path(entry["solver"]) for entry in raw.config["losses"]},
        {name: curve(raw, name, "gap") for name in OPTIMIZERS},
        {name: curve(conditioned, f"mse_solver={name}", "gap") for name in OPTIMIZERS},
        {loss: score(hurried, loss, "mape") for loss in LOSSES},
        {loss: score(converged, loss, "mape") for loss in LOSSES},
    )


def finding(found: Measured) -> str:
    steps, gap = found.raw["sgd"][:, -1]
    wrong = min(LOSSES, key=found.hurried.__getitem__)
    slowest = max(map(steps_to_close, found.conditioned.values()))
    return (
        "On the cars' raw speeds the loss surface is a long, narrow valley. SGD drops into it and "
        f"crawls: after {steps:.0f} steps its MSE is still {gap:.1%} above OLS's, while L-BFGS is "
        f"within {CLOSE:.4%} by step {steps_to_close(found.raw['lbfgs']):.0f}. By default lossopt "
        "conditions the problem, which makes the valley round, and all four are that close by "
        f"step {slowest:.0f}. An equal budget is [no fair test](../configs/unconverged.yaml) of "
        f"losses: under that same SGD, {wrong.upper()} training seems to give the best MAPE, "
        f"{found.hurried[wrong]:.1%} against MAPE training's {found.hurried['mape']:.1%}. Solved "
        f"to the optimum, MAPE training wins with {found.converged['mape']:.1%}. That is why every "
        "fit reports its gap."
    )


def _line_style(name: str) -> dict[str, Any]:
    dashes = "--" if name == "lbfgs" else "-"  # so that SGD shows where the two coincide
    return {"color": PALETTE.colour(name), "linestyle": dashes, "label": OPTIMIZERS[name]}


def _draw_surface(axes: Axes, found: Measured) -> None:
    speed, distance = columns("cars", "speed", "dist")
    intercepts, slopes = np.meshgrid(np.linspace(-22, 4, 150), np.linspace(-0.3, 6.3, 150))
    mse = ((intercepts[..., None] + slopes[..., None] * speed - distance) ** 2).mean(axis=-1)
    levels = mse.min() + 2.0 * 3.0 ** np.arange(8)
    axes.contour(intercepts, slopes, mse, levels, colors=FAINT, linewidths=0.8)
    for name, path in found.paths.items():
        axes.plot(*path.T, linewidth=1.2, **_line_style(name))
        axes.plot(*path[-1], **PALETTE.point(name, markersize=8, zorder=3))
    axes.plot(*found.ols, "*", color=INK, markersize=9, zorder=4, label="OLS")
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
    for axes, curves, title in (
        (raw, found.raw, "Raw columns: distance from the optimum"),
        (conditioned, found.conditioned, "Conditioned, with default settings"),
    ):
        for name, (steps, gaps) in curves.items():
            axes.semilogy(steps, gaps.clip(SMALLEST_GAP_DRAWN / 10), **_line_style(name))
        axes.set(title=title, ylabel="MSE / least MSE − 1", ylim=(SMALLEST_GAP_DRAWN, 30))
        drawing.marked_at(axes.yaxis, 10.0 ** np.arange(-12, 1, 3), "{:.0e}")
        drawing.step_axis(axes, found.raw["sgd"][0, -1])
    _draw_winners(winners, found)
    drawing.legend_above(figure, surface)
    return figure
