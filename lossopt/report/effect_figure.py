"""Each feature's effect, for a model that has no coefficients to read."""

import polars as pl
from matplotlib.figure import Figure

from lossopt.judging.result_tables import ResultTables
from lossopt.report.canvas import Palette, limits, panels, short, ticks

MOST_FEATURES = 12


def effects(record: ResultTables, palette: Palette) -> Figure | None:
    """The features that move the first model most, all on one scale."""
    if record.effects.is_empty():
        return None
    labels = record.effects["candidate"].unique(maintain_order=True).to_list()
    prediction = pl.col("prediction")
    own = record.effects.filter(candidate=labels[0])
    sizes = own.group_by("feature", maintain_order=True).agg(prediction.max() - prediction.min())
    features = sizes.sort("prediction", descending=True, maintain_order=True)["feature"][
        :MOST_FEATURES
    ]
    figure, axes = panels(len(features), 4 if len(features) > 6 else 3, 1.8, palette.keys(labels))
    span = limits(
        own.filter(pl.col("feature").is_in(features.to_list()))["prediction"].to_numpy(), 0.15
    )
    for feature, ax in zip(features, axes, strict=True):
        for label in labels:
            rows = record.effects.filter(candidate=label, feature=feature)
            if rows["level"].has_nulls():
                ax.plot(rows["value"], rows["prediction"], **palette.point(label, marker=""))
                ticks(ax.xaxis, most=3)
            else:
                ax.plot(rows["prediction"], **palette.point(label, linestyle=""))
                names = [short(level, 10) for level in rows["level"]]
                ax.set_xticks(range(len(rows)), names, rotation=35, ha="right", fontsize=7)
                ax.set_xlim(-0.5, len(rows) - 0.5)
        ax.set(title=short(feature, 24), ylim=span)
        ticks(ax.yaxis)
    axes[0].set_ylabel(f"predicted {short(record.summary['target'], 16)}")
    return figure
