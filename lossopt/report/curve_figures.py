"""Figures of training: loss, metrics and the gap, against the steps."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from lossopt.judging.result_tables import ResultTables
from lossopt.metrics.metric import badness
from lossopt.report import scoreboard
from lossopt.report.canvas import GREY, INK, LineStyle, Palette, key, limits, panels, short, ticks
from lossopt.solvers.problem import TOLERANCE
from lossopt.support.arrays import Floats

MOST_METRICS = 8
DASHES = (0, (2, 1.5))
BAND = LineStyle(color=GREY, linewidth=4, alpha=0.4)
REFERENCE = LineStyle(color=INK, linewidth=1, linestyle="--")
AS_GOOD = 1e-5  # a relative difference that no figure shows


class Curve(NamedTuple):
    x: Floats
    """log10(1 + step)."""
    values: Floats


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
        key("its own training loss (no scale)", **BAND),
        *_style_keys(palette, part, short(metric)),
    ]
    figure, axes = panels(len(labels), 3 if len(labels) in (5, 6, 9) else 4, 1.8, keys, gap=0.3)
    for label, ax in zip(labels, axes, strict=True):
        loss = curves["loss", "train"][label]
        low, high = limits(loss.values[loss.values <= max(loss.values[0], loss.values[-1])])
        heights = (loss.values - low) / (high - low)
        ax.plot(loss.x, heights, transform=ax.get_xaxis_transform(), **BAND)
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
    keys = [*palette.keys(labels), *_style_keys(palette, part, "")]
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
    in_view = [label for label in labels if label in palette.shown]
    for metric, ax in zip(metrics, axes[1:], strict=True):
        _draw_metric(ax, record, palette, curves, metric, labels, in_view)
        ax.set_title(short(metric))
    return figure


def gaps(record: ResultTables, palette: Palette, curves: Curves) -> Figure | None:
    if not (found := curves.get(("gap", "train"))):
        return None
    keys = [*palette.keys(list(found)), key("converged below this", **REFERENCE)]
    figure, [ax] = panels(1, 1, 2.6, keys)
    for label, curve in found.items():
        exponents = Curve(curve.x, np.log10(np.clip(curve.values, 1e-15, 1e6)))
        _draw(ax, palette, label, exponents, True, -1)
    ax.axhline(np.log10(TOLERANCE), **REFERENCE)
    low, high = ax.get_ylim()
    powers = range(3 * int(np.ceil(low / 3)), int(high) + 1, 3)
    ax.set_yticks(powers, [f"1e{power}" if power else "1" for power in powers])
    ax.set_ylabel("gap to the optimum (relative)")
    _step_axis(ax, curves)
    return figure


def _style_keys(palette: Palette, part: str, metric: str) -> list[Line2D]:
    keys = [key(f"{'held-out' if part == 'test' else 'training'} {metric}".strip(), color=GREY)]
    if part == "test":
        keys.append(key(f"training {metric}".strip(), color=GREY, linewidth=1, linestyle=DASHES))
    keys.append(key("best step", color=GREY, marker="o", linestyle=""))
    return [*keys, key(palette.baseline, **REFERENCE)] if palette.baseline else keys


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
        _draw(ax, palette, label, curve, True, _best_step(curve.values, about["better"]))
        if part == "test" and label in palette.shown:
            _draw(ax, palette, label, curves[metric, "train"][label], False)
    seen = []
    if palette.baseline:
        trained = record.curves["fold"].unique().to_list()
        seen.append(level := scoreboard.fold_means(record, part, trained)[metric][palette.baseline])
        ax.axhline(level, **REFERENCE)
    # Scaled to starts, bests and ends: an early overshoot must not flatten everything else.
    for label in in_view:
        for values in (curves[metric, each][label].values for each in ("train", part)):
            seen += [values[0], values[-1], values[_best_step(values, about["better"])]]
    ax.set_ylim(limits(seen))
    ticks(ax.yaxis, about["percent"])
    _step_axis(ax, curves)


def _best_step(values: Floats, better: str) -> int:
    """The earliest that is as good as any, so that a flat tail does not hide it."""
    bad = np.nan_to_num(badness(better, values), nan=np.inf)
    return int(np.argmax(bad <= bad.min() + AS_GOOD * abs(bad.min())))


def _draw(
    ax: Axes, palette: Palette, label: str, curve: Curve, solid: bool, marked: int | None = None
) -> None:
    singled_out = label in palette.shown
    width = 1.5 if solid and singled_out else 0.9
    style = palette.point(label, linewidth=width, linestyle="-" if solid else DASHES)
    marks = [marked] if marked is not None and singled_out else []
    values = np.clip(curve.values, -1e30, 1e30)
    ax.plot(curve.x, values, markevery=marks, zorder=3 if singled_out else 2, **style)


def _step_axis(ax: Axes, curves: Curves) -> None:
    end = max(curve.x[-1] for curve in curves["loss", "train"].values())
    steps = [0, *(10**power for power in range(int(end >= 1.1), int(end) + 1))]
    ax.set_xticks(np.log10(1 + np.array(steps)), [f"{step:,}" for step in steps])
    ax.set(xlim=(-0.03 * end, 1.03 * end), xlabel="step")
