"""Figures of a grid: scores over the seeds, against the training size, and ranks over tables."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from lossopt.judging import across_studies
from lossopt.report.canvas import ticks
from lossopt.report.figures import scales
from lossopt.report.figures.labels import name_rows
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
from lossopt.report.marks import GREY, SPREAD, SPREAD_BAR, LineStyle
from lossopt.report.palette import Palette, key
from lossopt.report.selection import Selection
from lossopt.support.arrays import Floats

MOST_ROWS = 14
MOST_TICKS = 5
SINGLE = LineStyle(marker=".", markersize=6, markeredgewidth=0, linestyle="", alpha=0.7, zorder=2)


def means(chosen: Selection, palette: Palette) -> Plan | None:
    """For each table: every seed's score, with their mean and spread."""
    if chosen.seeds < 2:
        return None
    labels = [
        label
        for label in chosen.leading(MOST_ROWS)
        if label != palette.constant or label in chosen.shown
    ]

    def draw(table: str, ax: Axes) -> None:
        seeds = [each["summary"]["scores"][chosen.metric] for each in chosen.at_largest(table)]
        scores = np.array([[each.get(label) for each in seeds] for label in labels], float)
        for y, (label, own) in enumerate(zip(labels, scores, strict=True)):
            mean, sd, style = own.mean(), own.std(ddof=1), palette.dot(label)
            ax.hlines(y, mean - sd, mean + sd, style["color"], **SPREAD_BAR)
            _row(ax, y, own, style)
            if label == chosen.baseline and np.isfinite(mean):
                ax.axvline(mean, **palette.line(label, marker="", linewidth=1))
        scales.frame(ax, "x", scores, chosen.about["percent"], most=3)
        name_rows(ax, list(map(palette.name, labels)))

    panels = [
        Panel(partial(draw, table), table_title(chosen, table), chosen.scored())
        for table in chosen.tables[:MOST_PANELS]
    ]
    keys = [
        key("one seed", **(SINGLE | {"color": GREY})),
        key("mean", color=GREY, marker="o", linestyle=""),
        spread_key(f"{chosen.seeds} seeds"),
        baseline_key(chosen, palette),
    ]
    return Plan(in_rows(panels, 3), 0.3 + 0.24 * len(labels), keys, shares_y=True)


def training_size(chosen: Selection, palette: Palette) -> Plan | None:
    """For each table: the metric against the rows that were really trained on."""
    if len(chosen.sizes) < 2:
        return None

    def draw(table: str, ax: Axes) -> None:
        own = chosen.means.filter(
            pl.col("candidate").is_in(chosen.shown), dataset=table, metric=chosen.metric
        )
        own = own.unique(["candidate", "training_rows"]).sort("training_rows")
        baseline = own.filter(candidate=chosen.baseline)["mean"]
        seen = scales.competitive_scores(
            own["mean", "sd"].to_numpy().astype(float), baseline, chosen.about
        )
        scales.frame(ax, "y", seen, chosen.about["percent"])
        sizes = own["training_rows"].unique().to_list()
        scales.frame(ax, "x", sizes, log_ratio=3)
        if len(sizes) <= MOST_TICKS:
            ax.set_xticks(sizes)
        for label in chosen.shown:
            rows = own.filter(candidate=label).select("training_rows", "mean", "sd")
            x, mean, sd = rows.to_numpy().astype(float).T
            ax.plot(x, mean, **palette.line(label, chosen.part))
            ax.fill_between(x, mean - sd, mean + sd, color=palette.colour(label), **SPREAD)
            scales.point_beyond(ax, x, mean, palette.colour(label))

    named = "dataset" in chosen.studies[0]["where"]
    panels = [
        Panel(partial(draw, table), table if named else "", "training rows", chosen.scored())
        for table in chosen.tables[:MOST_PANELS]
    ]
    keys = line_keys(palette, chosen.shown, chosen.part)
    if chosen.seeds > 1:
        keys.append(spread_key(f"{chosen.seeds} seeds"))
    return Plan(in_rows(panels, 3), 2.3 if len(panels) > 1 else 3.0, keys)


def ranks(chosen: Selection, palette: Palette) -> Plan | None:
    """Each candidate's rank on every table, and their mean."""
    if len(chosen.tables) < 2:
        return None
    found = across_studies.at_largest(across_studies.ranks(chosen.studies, chosen.metric))
    places, leading = across_studies.mean_ranks(found), chosen.leading(MOST_ROWS)
    labels = [label for label in places if label in leading]

    def draw(ax: Axes) -> None:
        for y, label in enumerate(labels):
            _row(ax, y, found.filter(candidate=label)["rank"].to_numpy(), palette.dot(label))
        ax.set_xlim(0.5, len(places) + 0.5)
        ticks(ax.xaxis)
        ax.set_xticks(np.unique(np.linspace(1, len(places), min(len(places), 10)).round()))
        name_rows(ax, list(map(palette.name, labels)))

    keys = [
        key("one table", **(SINGLE | {"color": GREY})),
        key(f"mean over {len(chosen.tables)} tables", color=GREY, marker="o", linestyle=""),
    ]
    panel = Panel(draw, x=f"rank by {chosen.scored()} (1 is the best)")
    return Plan([[panel]], 0.3 + 0.26 * len(labels), keys)


def _row(ax: Axes, y: int, values: Floats, style: LineStyle) -> None:
    """The values as small dots, fanned out so that equal ones show, and their mean."""
    ax.plot(values, y + np.linspace(-0.3, 0.3, len(values)), color=style["color"], **SINGLE)
    ax.plot(values.mean(), y, **style)
    ax.axhline(y + 0.5, color=GREY, linestyle="-", linewidth=0.5, alpha=0.3)
