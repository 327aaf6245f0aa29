"""Figures of the fitted models: predictions, residuals and coefficients."""

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lossopt.judging.result_tables import ResultTables, in_role
from lossopt.judging.roles import Role
from lossopt.report.canvas import FAINT, GREY, INK, Palette, key, limits, panels, short, ticks
from lossopt.support.arrays import Floats

MOST_TERMS = 12
MANY_POINTS = 200


def predicted_against_actual(record: ResultTables, palette: Palette) -> Figure:
    return _scatters(record, palette, residuals=False)


def residuals(record: ResultTables, palette: Palette) -> Figure:
    return _scatters(record, palette, residuals=True)


def _scatters(record: ResultTables, palette: Palette, residuals: bool) -> Figure:
    def positions(table: pl.DataFrame) -> Floats:
        height = pl.col("actual") - pl.col("predicted") if residuals else pl.col("actual")
        return table.select("predicted", height).to_numpy().T

    keys = [
        key("mean in bins of the predictions", color=INK),
        key("perfect", color=GREY, linewidth=1, linestyle="--"),
    ]
    figure, axes = panels(
        len(palette.shown), 3 if len(palette.shown) in (5, 6, 9) else 4, 1.9, keys, gap=0.3
    )
    everything = positions(record.predictions)
    for label, ax in zip(palette.shown, axes, strict=True):
        own = pl.col("candidate") == label
        x, y = positions(record.predictions.filter(own))
        size, alpha = (2.5, 0.45) if len(x) > MANY_POINTS else (4.5, 0.8)
        colour = GREY if label == palette.baseline else palette.colour(label)
        ax.plot(x, y, "o", color=colour, markeredgewidth=0, markersize=size, alpha=alpha)
        ends = np.array(limits(x))
        line = np.linspace(ends[0], ends[1], 40)
        ax.plot(
            line,
            np.zeros_like(line) if residuals else line,
            color=GREY,
            linewidth=1,
            linestyle="--",
        )
        ax.plot(*positions(record.trends.filter(own)), color=INK)
        ax.set(title=short(label, 24), xlim=ends, xlabel="predicted")
        if mark := palette.marks.get(label):
            ax.text(0.03, 0.97, mark, va="top", transform=ax.transAxes)
        _height_axis(ax, everything[1])
        ticks(ax.xaxis, most=3)
        if ax.get_position().x0 == axes[0].get_position().x0:
            target = short(record.summary["target"], 20)
            ax.set_ylabel("actual − predicted" if residuals else f"actual {target}")
        else:
            ax.set_yticks([])
    return figure


def _height_axis(ax: Axes, values: Floats) -> None:
    """Far outliers stay in view, on a scale that is compressed beyond the bulk."""
    middle, bulk = np.median(values), np.ptp(np.quantile(values, [0.1, 0.9]))
    ticks(ax.yaxis)
    if np.ptp(values) > 6 * bulk > 0:
        ax.set_yscale(
            "function",
            functions=(
                lambda y: np.arcsinh((y - middle) / bulk),
                lambda z: np.sinh(z) * bulk + middle,
            ),
        )
        ticks(ax.yaxis)
        low, high = limits(np.arcsinh((values - middle) / bulk))
        ax.set_ylim(*np.sinh([low, high]) * bulk + middle)
        places = np.sinh(np.linspace(low, high, 9)[1::2]) * bulk + middle
        step = 10 ** np.floor(np.log10(np.maximum(np.abs(places - middle), bulk)))
        ax.set_yticks(np.unique(np.round(places / step) * step))
    else:
        ax.set_ylim(limits(values))


def with_coefficients(record: ResultTables) -> list[str]:
    """The candidates singled out, less those of a form that has no coefficients."""
    return [label for label in record.summary["shown"] if label in record.coefficients["candidate"]]


def leading_terms(record: ResultTables, most: int) -> list[str]:
    """The terms with the baseline's largest effects per standard deviation, in every fold."""
    spreads = record.summary["term_spreads"]
    own = record.coefficients.filter(pl.col("candidate") == in_role(record.summary, Role.BASELINE))
    effects = dict(own.group_by("term").agg(pl.col("value").abs().min()).iter_rows())
    return sorted(spreads, key=lambda term: -effects.get(term, 0) * spreads[term])[:most]


def coefficients(record: ResultTables, palette: Palette) -> Figure | None:
    """Effects per standard deviation, so that terms in different units share an axis."""
    terms, shown = leading_terms(record, MOST_TERMS), with_coefficients(record)
    if not (terms and shown):
        return None
    sides: dict[bool, list[str]] = {}
    for label in shown:
        adds = record.summary["candidates"][label]["link"] == "identity"
        sides.setdefault(adds, []).append(label)
    height = max(1.0, len(terms) * (0.15 + 0.035 * max(map(len, sides.values()))))
    figure, axes = panels(len(sides), 2, height, palette.keys(shown), left=2.2, gap=0.3)
    value = pl.col("value")
    effects = (
        record.coefficients.filter(pl.col("term").is_in(terms))
        .group_by("candidate", "term")
        .agg(mean=value.mean(), low=value.min(), high=value.max())
    )
    for ax, (adds, labels) in zip(axes, sorted(sides.items(), reverse=True), strict=True):
        for index, label in enumerate(labels):
            own = effects.filter(candidate=label)
            mean, low, high = own.select("mean", "low", "high").to_numpy().T * [
                record.summary["term_spreads"][term] for term in own["term"]
            ]
            y = np.array([terms.index(term) for term in own["term"]]) + 0.7 * (
                (index + 0.5) / len(labels) - 0.5
            )
            ax.hlines(y, low, high, color=palette.colour(label), linewidth=1)
            ax.plot(mean, y, **palette.point(label, linestyle=""))
        ax.axvline(0, color=GREY, linewidth=1, zorder=0)
        between = np.arange(len(terms) - 1) + 0.5
        ax.hlines(between, 0, 1, FAINT, linewidth=0.5, transform=ax.get_yaxis_transform())
        target = short(record.summary["target"], 20)
        ax.set(
            ylim=(len(terms) - 0.5, -0.5),
            yticks=[],
            xlabel=f"change in {target if adds else f'log {target}'} per standard deviation",
        )
        ticks(ax.xaxis, most=5)
    axes[0].set_yticks(range(len(terms)), [short(term, 28) for term in terms])
    return figure
