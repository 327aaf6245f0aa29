"""Each feature's effect, for a model that has no coefficients to read."""

from functools import partial

import polars as pl
from matplotlib.axes import Axes

from lossopt.errors import InputError, unknown
from lossopt.report.canvas import limits, ticks
from lossopt.report.figures.labels import name_columns, short
from lossopt.report.figures.plan import MOST_PANELS, Panel, Plan, in_rows, line_keys
from lossopt.report.palette import Palette
from lossopt.report.selection import Selection

LEVEL_LENGTH = 20
ROOM = 1.9  # inches, the width of the narrowest panel


def effects(chosen: Selection, palette: Palette, feature: str | None = None) -> Plan | None:
    """The features that move the first model most, all on one scale."""
    table, prediction = chosen.study.effects, pl.col("prediction")
    labels = list(filter(chosen.includes, table["candidate"].unique(maintain_order=True)))
    if not labels:
        return None
    own = table.filter(candidate=labels[0])
    sizes = own.group_by("feature", maintain_order=True).agg(prediction.max() - prediction.min())
    features = sizes.sort("prediction", descending=True, maintain_order=True)["feature"].to_list()
    if feature is not None and feature not in features:
        raise InputError(unknown("feature", feature, features))
    features = features[:MOST_PANELS] if feature is None else [feature]
    table = table.filter(pl.col("feature").is_in(features), pl.col("candidate").is_in(labels))

    def draw(name: str, ax: Axes) -> None:
        for label in labels:
            rows = table.filter(candidate=label, feature=name)
            if rows["level"].has_nulls():
                ax.plot(rows["value"], rows["prediction"], **palette.line(label, marker=""))
                ticks(ax.xaxis, most=3)
            elif len(rows):
                ax.plot(rows["prediction"], **palette.dot(label))
                name_columns(ax, [short(level, LEVEL_LENGTH) for level in rows["level"]], ROOM)
        ax.set_ylim(limits(table["prediction"].to_numpy()))
        ticks(ax.yaxis)

    y = f"predicted {short(chosen.study.summary['target'])}"
    panels = [Panel(partial(draw, name), short(name), y=y) for name in features]
    return Plan(in_rows(panels), 1.8, line_keys(palette, labels, "test"), shares_y=True)
