"""Figures of training: the loss, the metrics and the gap, as the steps go by."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from lossopt.report.canvas import limits, literal, ticks
from lossopt.report.figures import scales
from lossopt.report.figures.histories import Curve, Histories
from lossopt.report.figures.plan import (
    MOST_PANELS,
    Panel,
    Plan,
    baseline_key,
    in_rows,
    line_keys,
    spread_key,
    table_title,
)
from lossopt.report.marks import ALLOWED, GREY, PARTS, SPREAD, SPREAD_BAR, LineStyle
from lossopt.report.palette import Palette, key
from lossopt.report.selection import OWN_LOSS, Selection
from lossopt.solvers.problem import TOLERANCE
from lossopt.support.wording import printable

MOST_METRICS = 8
FEW = 3  # candidates, whose training rows can share a panel with their held-out rows
OTHERS = LineStyle(color=GREY, alpha=0.3, linewidth=0.8, marker="", zorder=1)
START = LineStyle(marker="o", markerfacecolor="none", markeredgewidth=1, linestyle="")
KEPT = LineStyle(marker="|", markersize=12, markeredgewidth=1.2, linestyle="", zorder=4)
ROWS = {"test": "held-out rows", "train": "training rows"}


def loss_against_metric(chosen: Selection, palette: Palette) -> Plan | None:
    """For each candidate, a panel of its own loss above one of the metric."""
    found = Histories(chosen)
    if not (labels := found.followed):
        return None
    parts = list(dict.fromkeys([chosen.part, "train"]))

    def loss(label: str, ax: Axes) -> None:
        own = [found.of(OWN_LOSS, part)[label] for part in parts]
        for part, curve in zip(parts, own, strict=True):
            _draw(ax, curve, palette.line(label, part, marker=""), part == chosen.part)
        scales.frame(ax, "y", np.concatenate(list(map(_landmarks, own))), most=3)
        _step_axis(ax, own[0].steps[-1])

    def metric(label: str, ax: Axes, in_view: list[str] = labels) -> None:
        for part in parts:
            curve = found.of(chosen.metric, part)[label]
            _draw(ax, curve, palette.line(label, part, marker=""), part == chosen.part)
        curve = found.of(chosen.metric, chosen.part)[label]
        if kept := found.kept_steps(label):
            ax.plot(kept, np.interp(kept, curve.steps, curve.mean), color=palette.ink, **KEPT)
        _final_spread(ax, found, palette, label, curve.steps[-1])
        _metric_axis(ax, found, palette, chosen.metric, in_view, parts)
        _step_axis(ax, curve.steps[-1])

    def both(ax: Axes) -> None:
        """Each in a strip of its own, so that the loss is not read on the metric's scale."""
        metric(labels[0], ax, labels[:1])
        loss(labels[0], right := ax.twinx())
        scales.into_strip(ax, 0, 0.5)
        scales.into_strip(right, 0.5, 1)
        ax.plot([0, 1], [0.5, 0.5], "-", color=GREY, linewidth=0.8, transform=ax.transAxes)
        ax.set_ylabel(literal(printable(chosen.metric)), y=0.25)
        right.set_ylabel("its own loss", y=0.75)
        right.spines["right"].set_visible(True)
        right.grid(False)

    rows, y = [], chosen.metric
    for row in in_rows(labels):
        rows += [
            [Panel(partial(loss, each), palette.name(each), y="its own loss") for each in row],
            [Panel(partial(metric, each), "", found.step_name([each]), y) for each in row],
        ]
    keys = [*_part_keys(parts), *_other_keys(found, palette)]
    if folds := len(found.final_scores(labels[0])):
        keys.append(spread_key(f"{folds} folds", around=f"final {chosen.metric} "))
    stopped = [*keys, key("kept by early stopping", **(KEPT | {"color": palette.ink}))]
    alone = Panel(both, palette.name(labels[0]), found.step_name(labels[:1]))
    return Plan(
        rows,
        1.25,
        stopped if any(map(found.kept_steps, labels)) else keys,
        alone=alone,
        keys_alone=stopped if found.kept_steps(labels[0]) else keys,
    )


def metric_against_loss(chosen: Selection, palette: Palette) -> Plan | None:
    """For each candidate, the path that training takes through its loss and the metric."""
    found = Histories(chosen)
    if not (labels := found.followed):
        return None

    def draw(label: str, ax: Axes) -> None:
        loss = found.of(OWN_LOSS, "train")[label]
        metric = found.of(chosen.metric, chosen.part)[label]
        ax.plot(loss.mean, metric.mean, markevery=[-1], **palette.line(label, chosen.part))
        ax.plot(loss.mean[0], metric.mean[0], color=palette.colour(label), **START)
        if found.runs > 1:
            low, high = metric.mean[-1] + metric.sd[-1] * np.array([-1, 1])
            ax.vlines(loss.mean[-1], low, high, palette.colour(label), **SPREAD_BAR)
        _metric_axis(ax, found, palette, chosen.metric, labels, [chosen.part])
        scales.frame(ax, "x", _landmarks(loss._replace(sd=0 * loss.sd)), most=3)
        ax.invert_xaxis()

    panels = [
        Panel(
            partial(draw, label), palette.name(label), "training loss, falling →", chosen.scored()
        )
        for label in labels
    ]
    keys = [
        key("start", **(START | {"color": GREY})),
        key("end", color=GREY, marker="o", linestyle=""),
    ]
    return Plan(in_rows(panels), 1.6, [*keys, *_other_keys(found, palette)], shares_y=True)


def curves(chosen: Selection, palette: Palette) -> Plan | None:
    """All candidates together: a panel for each metric and the loss, or for each table."""
    tables = {name: Histories(chosen, name) for name in chosen.tables[:MOST_PANELS]}
    tables = {
        name: each for name, each in (tables or {"": Histories(chosen)}).items() if each.shown
    }
    if not tables:
        return None
    first = next(iter(tables.values()))
    parts = list(
        dict.fromkeys([chosen.part, "train"] if len(first.shown) <= FEW else [chosen.part])
    )

    def draw(found: Histories, metric: str, ax: Axes) -> None:
        by_part = {part: found.of(metric, part) for part in parts}
        is_share = metric == OWN_LOSS and len(found.labels) > 1
        for part in parts:
            if is_share:
                by_part[part] = {label: _as_share(each) for label, each in by_part[part].items()}
            _draw_all(ax, found, palette, by_part[part], part, part == chosen.part)
        if metric == OWN_LOSS:
            seen = [_landmarks(each[label]) for each in by_part.values() for label in found.shown]
            scales.frame(ax, "y", np.concatenate(seen), percent=is_share)
        else:
            _metric_axis(ax, found, palette, metric, found.shown, parts)

    def panel(found: Histories, metric: str, title: str = "") -> Panel:
        y = chosen.scored(metric) if len(parts) == 1 else metric
        if metric == OWN_LOSS:
            y = "own loss, as a share of its start" if len(found.labels) > 1 else "own loss"
        return Panel(partial(draw, found, metric), title, found.step_name(found.labels), y)

    if len(tables) > 1 or chosen.asked_metric:
        metric = chosen.asked_metric or chosen.metric
        panels = [
            panel(each, metric, name and table_title(chosen, name)) for name, each in tables.items()
        ]
    else:
        names = dict.fromkeys([chosen.metric, OWN_LOSS, *chosen.metrics[:MOST_METRICS]])
        panels = [panel(first, name) for name in names]
    keys = line_keys(palette, first.shown, chosen.part) + _crowd_keys(
        first, first.labels, chosen.part
    )
    keys += _part_keys(parts) if len(parts) > 1 else []
    keys += _spread_keys(first) if chosen.asked_metric == OWN_LOSS else _other_keys(first, palette)
    if len(tables) > 1 or len(panels) == 1:
        return Plan(in_rows(panels, 3), 2.1, keys)
    titled = [each._replace(title=each.y, y="") for each in panels]
    return Plan(in_rows(titled, 3), 2.1, keys, alone=panels[0])


def gaps(chosen: Selection, palette: Palette) -> Plan | None:
    found = Histories(chosen)
    if not (known := found.of("gap", "train")):
        return None

    def draw(ax: Axes) -> None:
        seen = {
            label: curve._replace(mean=np.clip(curve.mean, 1e-15, 1e6))
            for label, curve in known.items()
        }
        _draw_all(ax, found, palette, seen, "train", with_spread=False)
        values = np.concatenate([curve.mean for curve in seen.values()])
        scales.frame(ax, "y", [*values, TOLERANCE / 100], most=5)
        ax.axhspan(ax.get_ylim()[0], TOLERANCE, **ALLOWED)

    shown = [label for label in found.shown if label in known]
    keys = line_keys(palette, shown, "train") + _crowd_keys(found, list(known), "train")
    keys.append(key("converged", color=GREY, linewidth=9, linestyle="-", alpha=ALLOWED["alpha"]))
    return Plan([[Panel(draw, "", "step", "gap to the optimum (relative)")]], 2.6, keys)


def _draw(ax: Axes, curve: Curve, style: LineStyle, with_spread: bool) -> None:
    mean = np.clip(curve.mean, -1e30, 1e30)
    ax.plot(curve.steps, mean, markevery=[-1], **style)
    if with_spread and curve.sd.any():
        sd = np.minimum(curve.sd, 1e30)
        ax.fill_between(curve.steps, mean - sd, mean + sd, color=style["color"], **SPREAD)


def _draw_all(
    ax: Axes,
    found: Histories,
    palette: Palette,
    by_label: Mapping[str, Curve],
    part: str,
    with_spread: bool,
) -> None:
    for label, curve in by_label.items():
        if label in found.shown:
            _draw(ax, curve, palette.line(label, part), with_spread)
        else:
            _draw(ax, curve, PARTS[part] | OTHERS, with_spread=False)
    _step_axis(ax, max(curve.steps[-1] for curve in by_label.values()))


def _as_share(loss: Curve) -> Curve:
    """Of its start. Also for a loss below zero, a fall shows as a fall."""
    start = loss.mean[0]
    return Curve(loss.steps, 1 + (loss.mean - start) / abs(start), loss.sd / abs(start))


def _landmarks(curve: Curve) -> list[float]:
    """What to keep in view. A wild overshoot is left out, since it would flatten the rest."""
    start, end, sd = curve.mean[0], curve.mean[-1], curve.sd[-1]
    band = [end - sd, end + sd] if sd < abs(end) / 2 else []
    values = scales.finite(curve.mean)
    lowest = values.min(initial=start)
    mild = values[values <= lowest + 2 * max(start - lowest, end - lowest, abs(lowest) / 10)]
    return [start, end, *band, lowest, mild.max(initial=start)]


def _metric_axis(
    ax: Axes, found: Histories, palette: Palette, metric: str, labels: list[str], parts: list[str]
) -> None:
    """With the baseline's score, which is always in view."""
    about, level = found.chosen.whole.summary["metrics"][metric], found.baseline(metric)
    if np.isfinite(level):
        ax.axhline(level, **palette.line(found.chosen.baseline, marker=""))
    sign, seen = -1 if about["better"] == "higher" else 1, [level]
    for label in labels:
        for curve in (found.of(metric, part)[label] for part in parts):
            seen += [sign * each for each in _landmarks(curve._replace(mean=sign * curve.mean))]
    if metric == found.chosen.metric:
        seen += [each for label in labels for each in _final_ends(found, label)]
    scales.frame(ax, "y", seen, about["percent"], most=5)


def _final_ends(found: Histories, label: str) -> list[float]:
    scores = found.final_scores(label)
    return [scores.mean() + side * scores.std(ddof=1) for side in (-1, 1) if len(scores)]


def _final_spread(ax: Axes, found: Histories, palette: Palette, label: str, step: float) -> None:
    if ends := _final_ends(found, label):
        ax.vlines(step, ends[0], ends[1], palette.colour(label), **SPREAD_BAR)


def _step_axis(ax: Axes, last: float) -> None:
    if last >= scales.LOG_RATIO:
        scales.from_zero(ax, 1, last)
    else:
        ax.set_xlim(limits([0, last]))
        ticks(ax.xaxis)
        ax.locator_params("x", integer=True)


def _part_keys(parts: list[str]) -> list[Line2D]:
    return [key(ROWS[part], **(PARTS[part] | {"color": GREY})) for part in parts]


def _crowd_keys(found: Histories, labels: list[str], part: str) -> list[Line2D]:
    count = len(set(labels) - set(found.shown))
    return [key(f"{count} more", **(PARTS[part] | OTHERS))] if count else []


def _other_keys(found: Histories, palette: Palette) -> list[Line2D]:
    return [baseline_key(found.chosen, palette), *_spread_keys(found)]


def _spread_keys(found: Histories) -> list[Line2D]:
    return [spread_key(f"{found.runs} {found.unit}s")] if found.runs > 1 else []
