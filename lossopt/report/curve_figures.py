"""Figures of training: loss, metrics and the gap, against the steps."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lossopt.judging.result_tables import ResultTables
from lossopt.losses.arrays import Array
from lossopt.metrics.metric import badness
from lossopt.report import scoreboard
from lossopt.report.canvas import GREY, INK, Palette, key, limits, panels, short, ticks
from lossopt.solvers.problem import TOLERANCE

MOST_METRICS = 8
DASHES = (0, (2, 1.5))


class Curve(NamedTuple):
    x: Array
    """log10(1 + step)."""
    values: Array


Curves = Mapping[tuple[str, str], dict[str, Curve]]


def mean_curves(record: ResultTables) -> Curves:
    """(metric, part) -> candidate -> the mean over folds; one that stopped keeps its last value."""
    by_fold = record.curves.group_by(
        "metric", "part", "candidate", "fold", maintain_order=True
    ).agg("step", "value")
    found: dict[tuple[str, str], dict[str, Curve]] = {}
    grouped = by_fold.group_by("metric", "part", "candidate", maintain_order=True).agg(
        pl.col("step", "value")
    )
    for metric, part, label, steps, values in grouped.iter_rows():
        union = np.unique(np.concatenate(steps))
        mean = np.mean(
            [np.interp(union, *fold) for fold in zip(steps, values, strict=True)], axis=0
        )
        found.setdefault((metric, part), {})[label] = Curve(np.log10(1 + union), mean)
    return found


def loss_against_metric(record: ResultTables, palette: Palette, curves: Curves) -> Figure | None:
    """A panel for each candidate: its own loss, and the deciding metric."""
    metric, part = record.summary["metric"], scoreboard.judged_part(record)
    labels = [label for label in palette.shown if label in curves.get((metric, part), {})]
    if not labels:
        return None
    keys = [
        key("its own training loss (no scale)", color=GREY, linewidth=4, alpha=0.4),
        *_style_keys(part, short(metric)),
    ]
    figure, axes = panels(len(labels), 3 if len(labels) in (5, 6, 9) else 4, 1.8, keys, gap=0.3)
    for label, ax in zip(labels, axes, strict=True):
        loss = curves["loss", "train"][label]
        low, high = limits(loss.values[loss.values <= max(loss.values[0], loss.values[-1])])
        ax.plot(
            loss.x,
            (loss.values - low) / (high - low),
            color=GREY,
            linewidth=4,
            alpha=0.4,
            transform=ax.get_xaxis_transform(),
        )
        _draw_metric(ax, record, palette, curves, metric, [label], labels)
        ax.set_title(palette.name(label, 24))
        if ax.get_position().x0 == axes[0].get_position().x0:
            ax.set_ylabel(short(metric))
        else:
            ax.set_yticks([])
    return figure


def all_curves(record: ResultTables, palette: Palette, curves: Curves) -> Figure | None:
    """A panel for the loss and for each metric, with every candidate."""
    if not curves:
        return None
    labels, part = list(curves["loss", "train"]), scoreboard.judged_part(record)
    metrics = list(record.summary["metrics"])[:MOST_METRICS]
    keys = [*palette.keys(labels), *_style_keys(part, "")]
    figure, axes = panels(
        1 + len(metrics), 2 if len(metrics) == 3 else 4 if len(metrics) in (6, 7) else 3, 2.1, keys
    )
    for each_part in dict.fromkeys(["train", part]):
        for label, curve in curves["loss", each_part].items():
            relative = Curve(curve.x, curve.values / curves["loss", "train"][label].values[0])
            _draw(axes[0], palette, label, relative, each_part == part)
    ends = [curve.values[-1] / curve.values[0] for curve in curves["loss", part].values()]
    axes[0].set(title="own loss, as a share of its start", ylim=limits([1, *np.minimum(ends, 2)]))
    ticks(axes[0].yaxis, percent=True)
    _step_axis(axes[0], curves)
    for metric, ax in zip(metrics, axes[1:], strict=True):
        _draw_metric(
            ax,
            record,
            palette,
            curves,
            metric,
            labels,
            [label for label in labels if label in palette.shown],
        )
        ax.set_title(short(metric))
    return figure


def gaps(record: ResultTables, palette: Palette, curves: Curves) -> Figure | None:
    if not (found := curves.get(("gap", "train"))):
        return None
    keys = [
        *palette.keys(list(found)),
        key("converged below this", color=INK, linewidth=1, linestyle="--"),
    ]
    figure, [ax] = panels(1, 1, 2.6, keys)
    for label, curve in found.items():
        exponents = Curve(curve.x, np.log10(np.clip(curve.values, 1e-15, 1e6)))
        _draw(ax, palette, label, exponents, True, -1)
    ax.axhline(np.log10(TOLERANCE), color=INK, linewidth=1, linestyle="--")
    low, high = ax.get_ylim()
    powers = range(3 * int(np.ceil(low / 3)), int(high) + 1, 3)
    ax.set_yticks(powers, [f"1e{power}" if power else "1" for power in powers])
    ax.set_ylabel("gap to the optimum (relative)")
    _step_axis(ax, curves)
    return figure


def _style_keys(part: str, metric: str) -> list:
    judged = "held-out" if part == "test" else "training"
    return [
        key(f"{judged} {metric}".strip(), color=GREY),
        *[key(f"training {metric}".strip(), color=GREY, linewidth=1, linestyle=DASHES)]
        * (part == "test"),
        key("best step", color=GREY, marker="o", linestyle=""),
        key("OLS", color=INK, linewidth=1, linestyle="--"),
    ]


def _draw_metric(
    ax: Axes,
    record: ResultTables,
    palette: Palette,
    curves: Curves,
    metric: str,
    labels: list[str],
    in_view: list[str],
) -> None:
    part, about = scoreboard.judged_part(record), record.summary["metrics"][metric]
    for label in labels:
        curve = curves[metric, part][label]
        bad = np.nan_to_num(badness(about["better"], curve.values), nan=np.inf)
        # The earliest step that is as good as any, so that a flat tail does not hide it.
        _draw(
            ax,
            palette,
            label,
            curve,
            True,
            int(np.argmax(bad <= bad.min() + 1e-5 * abs(bad.min()))),
        )
        if part == "test" and label in palette.shown:
            _draw(ax, palette, label, curves[metric, "train"][label], False)
    level = scoreboard.fold_means(record, part)[metric]["ols"]
    ax.axhline(level, color=INK, linewidth=1, linestyle="--")
    # Scaled to starts, bests and ends: an early overshoot must not flatten everything else.
    seen = [level]
    for label in in_view:
        for values in (curves[metric, each][label].values for each in ("train", part)):
            seen += [
                values[0],
                values[-1],
                values[np.argmin(np.nan_to_num(badness(about["better"], values), nan=np.inf))],
            ]
    ax.set_ylim(limits(seen))
    ticks(ax.yaxis, about["percent"])
    _step_axis(ax, curves)


def _draw(
    ax: Axes, palette: Palette, label: str, curve: Curve, solid: bool, marked: int | None = None
) -> None:
    singled_out = label in palette.shown
    style = palette.point(label, markevery=[marked] if marked is not None and singled_out else [])
    width = 1.5 if solid and singled_out else 0.9
    values = np.clip(curve.values, -1e30, 1e30)
    ax.plot(
        curve.x,
        values,
        **style,
        linewidth=width,
        linestyle="-" if solid else DASHES,
        zorder=2 + singled_out,
    )


def _step_axis(ax: Axes, curves: Curves) -> None:
    end = max(curve.x[-1] for curve in curves["loss", "train"].values())
    steps = [0, *(10**power for power in range(int(end >= 1.1), int(end) + 1))]
    ax.set_xticks(np.log10(1 + np.array(steps)), [f"{step:,}" for step in steps])
    ax.set(xlim=(-0.03 * end, 1.03 * end), xlabel="step")
