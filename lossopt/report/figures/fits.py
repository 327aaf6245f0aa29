"""Figures of the fitted models: predictions, residuals and coefficients."""

from functools import partial

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator

from lossopt.judging.result_tables import MOST_POINTS, ResultTables, in_role
from lossopt.judging.roles import Role
from lossopt.report.canvas import ticks
from lossopt.report.figures import scales
from lossopt.report.figures.labels import name_rows, short
from lossopt.report.figures.plan import Panel, Plan, in_rows
from lossopt.report.marks import GREY, NO_DIFFERENCE, LineStyle
from lossopt.report.palette import Palette, key
from lossopt.report.selection import Selection
from lossopt.support.arrays import Floats

MOST_TERMS = 12
MOST_CLOUDS = 8
MANY_POINTS = 200
COMPRESSED = ", compressed"


def predicted_against_actual(chosen: Selection, palette: Palette) -> Plan | None:
    """Both axes of every panel have one scale."""
    if not (points := _points(chosen)):
        return None
    everything = scales.finite(np.hstack(list(points.values())))
    middle = float(np.median(everything))

    def draw(label: str, ax: Axes) -> None:
        _cloud(ax, palette, label, points[label], _trend(chosen.study, label))
        scales.compress(ax, "x", everything, middle)
        scales.compress(ax, "y", everything, middle)
        ax.yaxis.set_major_locator(FixedLocator(ax.get_xticks().tolist()))
        ax.set_ylim(ends := ax.get_xlim())
        ax.plot(ends, ends, **NO_DIFFERENCE)
        ax.set_aspect("equal", adjustable="box")

    x = f"predicted{COMPRESSED if scales.bulk_of(everything) else ''}"
    y = f"actual {short(chosen.study.summary['target'])}"
    panels = [Panel(partial(draw, label), palette.name(label), x, y) for label in points]
    keys = [key("perfect", **NO_DIFFERENCE), key("mean in bins", **_trend_style(palette))]
    return Plan(in_rows(panels), 2.0, keys, shares_y=True, is_square=True)


def residuals(chosen: Selection, palette: Palette) -> Plan | None:
    def errors(pairs: Floats) -> Floats:
        return np.array([pairs[0], pairs[1] - pairs[0]])

    if not (points := {label: errors(pairs) for label, pairs in _points(chosen).items()}):
        return None
    predicted, heights = map(scales.finite, np.hstack(list(points.values())))

    def draw(label: str, ax: Axes) -> None:
        _cloud(ax, palette, label, points[label], errors(_trend(chosen.study, label)))
        ax.axhline(0, **NO_DIFFERENCE)
        scales.compress(ax, "x", predicted, float(np.median(predicted)))
        scales.compress(ax, "y", np.append(heights, 0), 0)

    x = f"predicted{COMPRESSED if scales.bulk_of(predicted) else ''}"
    y = f"actual − predicted{COMPRESSED if scales.bulk_of(heights) else ''}"
    panels = [Panel(partial(draw, label), palette.name(label), x, y) for label in points]
    keys = [key("no error", **NO_DIFFERENCE), key("mean in bins", **_trend_style(palette))]
    return Plan(in_rows(panels), 1.8, keys, shares_y=True)


def _points(chosen: Selection) -> dict[str, Floats]:
    """Predicted and actual. Those that the study did not sample come from its held-out rows."""
    study, found = chosen.study, {}
    rivals = [label for label in chosen.shown if label != chosen.baseline]
    leading = [label for label in chosen.shown if label not in rivals[MOST_CLOUDS - 1 :]]
    for label in chosen.asked_candidates or leading:
        rows = study.predictions.filter(candidate=label).select("predicted", "actual")
        if rows.is_empty() and {label, study.summary["target"]} <= set(study.held_out.columns):
            rows = study.held_out[label, study.summary["target"]]
            rows = rows.gather_every(1 + len(rows) // MOST_POINTS)
        if len(rows):
            found[label] = rows.to_numpy().T.astype(float)
    return found


def _trend(study: ResultTables, label: str) -> Floats:
    return study.trends.filter(candidate=label).select("predicted", "actual").to_numpy().T


def _trend_style(palette: Palette) -> LineStyle:
    return LineStyle(color=palette.ink, linestyle="-", marker="", zorder=3)


def _cloud(ax: Axes, palette: Palette, label: str, points: Floats, trend: Floats) -> None:
    size, alpha = (2.5, 0.45) if points.shape[1] > MANY_POINTS else (4.5, 0.8)
    colour = GREY if label == palette.baseline else palette.colour(label)
    style = palette.dot(label, marker="o", color=colour, markersize=size, alpha=alpha, zorder=2)
    ax.plot(*points, **style)
    ax.plot(*trend, **_trend_style(palette))


def with_coefficients(chosen: Selection) -> list[str]:
    """The candidates singled out, less those of a form that has no coefficients."""
    known = chosen.study.coefficients["candidate"].unique()
    return [label for label in chosen.shown if label in known]


def leading_terms(record: ResultTables, most: int) -> list[str]:
    """The terms with the baseline's largest effects per standard deviation, in every fold."""
    spreads = record.summary["term_spreads"]
    own = record.coefficients.filter(pl.col("candidate") == in_role(record.summary, Role.BASELINE))
    effects = dict(own.group_by("term").agg(pl.col("value").abs().min()).iter_rows())
    ranked = sorted(spreads, key=lambda term: -effects.get(term, 0) * spreads[term])
    if len(ranked) <= most:
        return ranked
    by_column: dict[str, list[str]] = {}
    for term in ranked:
        by_column.setdefault(term.partition("=")[0], []).append(term)
    # The rare levels of one category must not crowd out the other columns.
    allowed = {term for terms in by_column.values() for term in terms[: most // 2]}
    return [term for term in ranked if term in allowed][:most]


def coefficients(chosen: Selection, palette: Palette) -> Plan | None:
    """Effects per standard deviation, so that terms in different units share an axis."""
    study = chosen.study
    terms, shown = leading_terms(study, MOST_TERMS), with_coefficients(chosen)
    if not (terms and shown):
        return None
    sides: dict[bool, list[str]] = {}
    for label in shown:
        adds = study.summary["candidates"][label]["link"] == "identity"
        sides.setdefault(adds, []).append(label)

    def draw(labels: list[str], ax: Axes) -> None:
        effects = (
            study.coefficients.filter(pl.col("term").is_in(terms))
            .group_by("candidate", "term", maintain_order=True)
            .agg(mean=pl.col("value").mean(), sd=pl.col("value").std().fill_null(0))
        )
        for index, label in enumerate(labels):
            own = effects.filter(candidate=label)
            spreads = [study.summary["term_spreads"][term] for term in own["term"]]
            mean, sd = own.select("mean", "sd").to_numpy().T * spreads
            offset = 0.7 * ((index + 0.5) / len(labels) - 0.5)
            y = np.array([terms.index(term) for term in own["term"]]) + offset
            ax.hlines(y, mean - sd, mean + sd, palette.colour(label), linewidth=4, alpha=0.3)
            ax.plot(mean, y, **palette.dot(label))
        ax.axvline(0, **NO_DIFFERENCE)
        between, across = np.arange(len(terms) - 1) + 0.5, ax.get_yaxis_transform()
        ax.hlines(between, 0, 1, GREY, linewidth=0.5, alpha=0.3, transform=across)
        name_rows(ax, list(map(short, terms)))
        ticks(ax.xaxis, most=5)

    target = short(study.summary["target"])
    panels = [
        Panel(
            partial(draw, labels),
            x=f"change in {target if adds else f'log {target}'} per level or standard deviation",
        )
        for adds, labels in sides.items()
    ]
    height = max(1.0, len(terms) * (0.15 + 0.035 * max(map(len, sides.values()))))
    keys = [key(palette.name(label), **palette.dot(label)) for label in shown]
    return Plan([panels], height, keys, shares_y=True)
