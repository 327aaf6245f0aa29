"""How a model's prediction moves with each feature, while the others stay at typical values."""

import numpy as np
import polars as pl

from lossopt.models.saved import Model

POINTS, MOST_LEVELS, MOST_FEATURES = 40, 12, 200
# The ends of a column are too thinly filled to show.
TRIMMED = 0.005

Effect = tuple[str, float | None, str | None, float]
"""The feature, its value if a number or else its level, and the prediction there."""


def effects(sample: pl.DataFrame, model: Model) -> list[Effect]:
    """At a typical exposure, if the model has one."""
    features = {name: spelling.kind for name, spelling in model.encoder.spellings.items()}
    columns = features | {model.exposure[0]: "number"} if model.exposure else features
    typical = sample.select(
        pl.col(name).drop_nulls().mode().sort().first()
        if kind == "category"
        else pl.col(name).median()
        for name, kind in columns.items()
    )
    grids = [
        _grid(sample[name].drop_nulls(), kind)
        for name, kind in list(features.items())[:MOST_FEATURES]
        if kind != "date" and sample[name].drop_nulls().n_unique() > 1
    ]
    if not grids:
        return []
    varied = pl.concat(typical[[0] * len(grid)].with_columns(grid) for grid in grids)
    places = [(grid.name, value) for grid in grids for value in grid]
    return [
        (name, None, value, prediction)
        if isinstance(value, str)
        else (name, value, None, prediction)
        for (name, value), prediction in zip(
            places, model.predict_typed(varied).tolist(), strict=True
        )
    ]


def _grid(values: pl.Series, kind: str) -> pl.Series:
    if kind == "category":
        return (
            values.sort()
            .value_counts(name="\trows")
            .sort("\trows", values.name, descending=[True, False])
            .to_series()
            .head(MOST_LEVELS)
        )
    if values.n_unique() <= POINTS:
        return values.unique().sort()
    low, high = np.quantile(values.to_numpy(), [TRIMMED, 1 - TRIMMED])
    return pl.Series(values.name, np.linspace(low, high, POINTS))
