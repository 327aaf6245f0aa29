"""Figures behind the verdict: intervals, the trade-off of two metrics, and the Murphy diagram."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lossopt.judging.result_tables import MetricSummary
from lossopt.metrics.metric import badness
from lossopt.report import scoreboard
from lossopt.report.canvas import limits, ticks
from lossopt.report.figures.labels import name_rows, short
from lossopt.report.figures.plan import Panel, Plan, line_keys
from lossopt.report.marks import ALLOWED, GREY, NO_DIFFERENCE, TIED, LineStyle
from lossopt.report.palette import Palette, key
from lossopt.report.selection import Selection

MOST_INTERVALS = 20
FAR_BEHIND = 2  # times as far as any other, where the constant would squeeze the intervals


def intervals(chosen: Selection, palette: Palette) -> Plan | None:
    summary = chosen.study.summary
    if (best := summary["best"]) is None or chosen.study.comparisons.is_empty():
        return None
    found = chosen.study.comparisons.filter(
        pl.col("difference").is_finite(), metric=chosen.metric, reference=best
    )
    rows = {best: (0.0, 0.0, 0.0)} | {row[0]: row[3:] for row in found.iter_rows()}
    leading = {best, *chosen.leading(MOST_INTERVALS)}
    labels = [label for label in summary["ranking"] if label in rows and label in leading]
    reach = max(
        np.abs(rows[label]).max() for label in labels if label != palette.constant or label == best
    )
    labels = [
        label
        for label in labels
        if label in chosen.shown or abs(rows[label][0]) <= FAR_BEHIND * reach
    ]

    def draw(ax: Axes) -> None:
        for y, label in enumerate(labels):
            difference, low, high = rows[label]
            style = palette.dot(label, linestyle="-")
            ax.plot([low, difference, high], [y] * 3, markevery=[1], **style)
        ax.axvline(0, **NO_DIFFERENCE)
        tied = dict.fromkeys(summary["tied"], f" {TIED}")
        name_rows(ax, [palette.name(label) + tied.get(label, "") for label in labels])
        ticks(ax.xaxis, chosen.about["percent"], most=5)

    x = f"{chosen.scored()} minus the best, with 95% interval"
    return Plan([[Panel(draw, x=x)]], 0.3 + 0.22 * len(labels))


def efficient(points: Mapping[str, Sequence[float]]) -> list[str]:
    """Those that no other beats on one axis without losing on the other; lower is better."""
    values = np.array(list(points.values()))
    slack = 1e-6 * np.abs(values).max(axis=0)
    return [
        label
        for label, own in zip(points, values, strict=True)
        if not np.any(np.all(values <= own + slack, axis=1) & np.any(values < own - slack, axis=1))
    ]


def trade_off(chosen: Selection, palette: Palette) -> Plan | None:
    """The metric against total bias, or else against the second metric."""
    summary, scores = chosen.study.summary, scoreboard.overall(chosen.study)
    about = summary["metrics"] | {
        "bias": MetricSummary(better="zero", percent=True, description="")
    }
    bias = {
        label: each["bias"]
        for label, each in summary["candidates"].items()
        if each["bias"] is not None
    }
    if bias:
        scores = {"bias": bias} | {name: scores[name] for name in scores if name != "bias"}
    names = list(dict.fromkeys([chosen.metric, *scores]))[:2]
    points = {
        label: [scores[name].get(label, np.nan) for name in names]
        for label in summary["ranking"]
        if chosen.includes(label) and (label != palette.constant or label in chosen.shown)
    }
    points = {label: values for label, values in points.items() if np.isfinite(values).all()}
    if len(names) < 2 or not points:
        return None
    betters = [about[name]["better"] for name in names]
    front = efficient({label: [*map(badness, betters, points[label])] for label in points})
    ring = LineStyle(marker="o", markersize=14, markerfacecolor="none", markeredgewidth=0.8)
    ring |= {"color": palette.ink, "linestyle": ""}
    best = summary["best"] or ""
    frontier = chosen.study.frontier.select("score", "bias").to_numpy()
    if names != [summary["metric"], "bias"] or best not in points:
        frontier = frontier[:0]
    line = palette.line(best, "train", marker="")

    def draw(ax: Axes) -> None:
        if len(frontier):
            ax.plot(*frontier.T, **line)
        for label, values in reversed(points.items()):
            ax.plot(*values, **palette.dot(label))
        ax.plot(*np.array([points[label] for label in front]).T, **ring)
        if names[1] == "bias":
            ax.axhline(0, **NO_DIFFERENCE)
            if limit := summary["bias_limit"]:
                ax.axhspan(-limit, limit, **ALLOWED)
        seen = [values for label, values in points.items() if label in (*chosen.shown, *front)]
        x, y = np.array(seen + frontier.tolist()).T
        ax.set(xlim=limits(x), ylim=limits([*y, 0] if names[1] == "bias" else y, 0.1))
        ticks(ax.xaxis, about[names[0]]["percent"], most=5)
        ticks(ax.yaxis, about[names[1]]["percent"], most=5)

    keys = [key(palette.name(each), **palette.dot(each)) for each in chosen.shown if each in points]
    if others := len(points) - len(keys):
        keys.append(key(f"{others} more", color=GREY, marker=".", linestyle=""))
    keys.append(key("efficient", **ring))
    if len(frontier):
        keys.append(key(f"{best} under a bias limit", **line))
    return Plan([[Panel(draw, "", *map(chosen.scored, names))]], 3.0, keys)


def murphy(chosen: Selection, palette: Palette) -> Plan | None:
    curves, summary = chosen.study.murphy, chosen.study.summary
    labels = [label for label in chosen.shown if label in curves["candidate"]]
    if not labels or chosen.metric != summary["metric"]:
        return None
    if not set(chosen.asked_candidates) <= set(labels):
        return None

    def draw(ax: Axes) -> None:
        for index, label in enumerate(labels):
            x, y = curves.filter(candidate=label).select("threshold", "score").to_numpy().T
            style = palette.line(label, chosen.part)
            ax.plot(x, y, markevery=slice(index % 12, None, 12), **style)
        ticks(ax.xaxis, most=5)
        ticks(ax.yaxis)

    panel = Panel(draw, "", f"threshold in {short(summary['target'])}", "elementary score")
    return Plan([[panel]], 3.0, line_keys(palette, labels, chosen.part))
