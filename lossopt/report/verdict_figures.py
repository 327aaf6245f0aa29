"""Figures behind the verdict: intervals, the trade-off of two metrics, and the Murphy diagram."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from lossopt.judging.result_tables import MetricSummary, ResultTables
from lossopt.metrics.metric import badness
from lossopt.report import scoreboard
from lossopt.report.canvas import GREY, INK, LineStyle, Palette, key, limits, panels, short, ticks

MOST_INTERVALS = 24


def intervals(record: ResultTables, palette: Palette) -> Figure | None:
    summary = record.summary
    metric, best = summary["metric"], summary["best"]
    if best is None or record.comparisons.is_empty():
        return None
    found = record.comparisons.filter(metric=metric, reference=best).filter(
        pl.col("difference").is_finite()
    )
    rows = {best: (0.0, 0.0, 0.0)} | {row[0]: row[3:] for row in found.iter_rows()}
    room = MOST_INTERVALS - len(palette.shown)
    leading = {*palette.shown, palette.constant, *summary["ranking"][:room]}
    labels = [label for label in summary["ranking"] if label in rows and label in leading]
    figure, [ax] = panels(1, 1, 0.3 + 0.22 * len(labels), left=2.6)
    for y, label in enumerate(labels):
        difference, low, high = rows[label]
        style = palette.point(label) if label in palette.shown else palette.point(label, color=GREY)
        ax.plot([low, difference, high], [y] * 3, markevery=[1], **style)
    ax.axvline(0, color=GREY, linewidth=1, zorder=0)
    names = [
        palette.name(label, 26) + (" ≈" if label in summary["tied"] else "") for label in labels
    ]
    ax.set_yticks(range(len(labels)), names)
    ax.set(
        ylim=(len(labels) - 0.5, -0.5), xlabel=f"held-out {short(metric)} minus that of the best"
    )
    ticks(ax.xaxis, summary["metrics"][metric]["percent"], most=8)
    return figure


def efficient(points: Mapping[str, Sequence[float]]) -> list[str]:
    """Those that no other beats on one axis without losing on the other; lower is better."""
    values = np.array(list(points.values()))
    slack = 1e-6 * np.abs(values).max(axis=0)
    return [
        label
        for label, own in zip(points, values, strict=True)
        if not np.any(np.all(values <= own + slack, axis=1) & np.any(values < own - slack, axis=1))
    ]


def trade_off(record: ResultTables, palette: Palette) -> Figure | None:
    """The deciding metric against total bias, or else against the second metric."""
    summary, means = record.summary, scoreboard.overall(record)
    about = summary["metrics"] | {
        "bias": MetricSummary(better="zero", percent=True, description="")
    }
    bias = {
        label: each["bias"]
        for label, each in summary["candidates"].items()
        if each["bias"] is not None
    }
    if bias:
        means = {"bias": bias} | {name: means[name] for name in means if name != "bias"}
    names = list(dict.fromkeys([summary["metric"], *means]))[:2]
    points = {
        label: [means[name].get(label, np.nan) for name in names]
        for label in summary["ranking"]
        if label != palette.constant
    }
    points = {label: values for label, values in points.items() if np.isfinite(values).all()}
    if len(names) < 2 or not points:
        return None
    betters = [about[name]["better"] for name in names]
    front = efficient({label: [*map(badness, betters, points[label])] for label in points})
    ring = LineStyle(marker="o", markersize=14, markerfacecolor="none", markeredgewidth=0.8)
    ring |= {"color": INK, "linestyle": ""}
    keys = [*palette.keys(list(points)), key("efficient", **ring)]
    frontier = record.frontier.select("score", "bias").to_numpy()
    line = LineStyle(color=palette.colour(summary["best"] or ""), linewidth=1.2)
    if len(frontier):
        keys.append(key(f"{short(summary['best'] or '')} under a bias limit", **line))
    figure, [ax] = panels(1, 1, 3.0, keys)
    ax.plot(*frontier.T, **line)
    if limit := summary["bias_limit"]:
        ax.axhspan(-limit, limit, color=GREY, alpha=0.12, linewidth=0)
    for label, values in reversed(points.items()):
        ax.plot(*values, **palette.point(label, markersize=8))
    ax.plot(*np.array([points[label] for label in front]).T, **ring)
    if names[1] == "bias":
        ax.axhline(0, color=GREY, linewidth=1, zorder=0)
    in_view = np.array(
        [values for label, values in points.items() if label in (*palette.shown, *front)]
        + frontier.tolist()
    )
    ax.set(
        xlabel=short(names[0]),
        ylabel=short(names[1]),
        xlim=limits(in_view[:, 0]),
        ylim=limits(in_view[:, 1], 0.1),
    )
    ticks(ax.xaxis, about[names[0]]["percent"], most=8)
    ticks(ax.yaxis, about[names[1]]["percent"], most=5)
    return figure


def murphy(record: ResultTables, palette: Palette) -> Figure | None:
    if record.murphy.is_empty():
        return None
    figure, [ax] = panels(1, 1, 3.0, palette.keys(palette.shown))
    for index, label in enumerate(palette.shown):
        x, y = record.murphy.filter(candidate=label).select("threshold", "score").to_numpy().T
        ax.plot(x, y, markevery=slice(index % 12, None, 12), **palette.point(label, linewidth=1.2))
    ax.set(xlabel=f"threshold in {short(record.summary['target'])}", ylabel="elementary score")
    ticks(ax.xaxis, most=8)
    ticks(ax.yaxis)
    return figure
