"""The arrays given to `judge`, checked and laid out as one table."""

from collections.abc import Mapping, Sized
from typing import NamedTuple

import numpy as np

from lossopt.data.files.names import name_key
from lossopt.errors import InputError
from lossopt.support import inputs

LONE_NAME = "predictions"


class GivenColumns(NamedTuple):
    table: dict[str, object]
    predictions: list[str]
    roles: dict[str, str]
    """Keys of a config's `data` section, each with its column."""
    split: dict[str, str]


def given_columns(
    targets: object, predictions: object, weights: object, groups: object, time: object, by: object
) -> GivenColumns:
    if groups is not None and time is not None:
        raise InputError("give groups or time, not both: intervals resample one or the other")
    named = {f"predictions[{name!r}]": each for name, each in _by_name(predictions).items()}
    labels = {"groups": groups, "time": time, "by": by}
    inputs.require_same_order(targets=targets, weights=weights, **named, **labels)
    actual = np.atleast_1d(inputs.as_numbers(targets, "targets"))
    if not (rows := len(actual)):
        raise InputError("targets is empty")
    counts = None if weights is None else inputs.as_vector(weights, "weights", rows, "targets")
    counted = None if counts is None else inputs.as_weights(counts, rows, "targets")

    def numbers(values: object, name: str) -> object:
        checked = inputs.as_vector(values, name, rows, "targets")
        inputs.require_finite(checked, name, counted)
        return np.where(np.isfinite(checked), checked, np.nan)  # in rows of weight 0

    table = {
        name: numbers(values, said)
        for name, (said, values) in zip(_by_name(predictions), named.items(), strict=True)
    }
    found = GivenColumns(table, list(table), {}, {})

    def added(name: object, values: object) -> str:
        name = str(name)
        while name_key(name) in map(name_key, table):
            name += "_"
        table[name] = values
        return name

    found.roles["target"] = added(_name(targets, "target"), numbers(targets, "targets"))
    if counts is not None:
        found.roles["weight"] = added(_name(weights, "weight"), counts)
    for key, values in labels.items():
        if values is not None:
            name = _name(values, "segment" if key == "by" else key)
            column = added(name, _labels(values, key, rows))
            if key == "by":
                found.roles["by"] = column
            else:
                found.split.update(kind="time" if key == "time" else "group", column=column)
    return found


def _labels(values: object, name: str, rows: int) -> object:
    """A value of any type for each row, in a form that a table can hold."""
    if len(inputs.column_names(values)) == 1:
        values = inputs.column_at(values, 0)
    if not isinstance(values, Sized) or isinstance(values, str) or len(values) != rows:
        raise InputError(f"{name} needs one value for each of the {rows:,} targets")
    if type(values).__module__.startswith("pandas") and not inputs.column_names(values):
        import pandas as pd

        return pd.Series(values.to_flat_index() if isinstance(values, pd.Index) else values)
    if hasattr(values, "__arrow_c_stream__") and not inputs.column_names(values):
        return values
    if isinstance(values, list | tuple):
        return [str(each) if isinstance(each, tuple) else each for each in values]
    if (array := np.asarray(values)).size != rows:
        raise InputError(f"{name} needs one value for each row, but has shape {array.shape}")
    if array.dtype == object:
        return _labels(array.ravel().tolist(), name, rows)
    return array.ravel().astype("datetime64[us]" if array.dtype.kind == "M" else array.dtype)


def _by_name(predictions: object) -> dict[str, object]:
    if isinstance(predictions, Mapping):
        columns = list(predictions.items())
    elif names := inputs.column_names(predictions):
        columns = [(name, inputs.column_at(predictions, at)) for at, name in enumerate(names)]
    elif np.squeeze(inputs.as_numbers(predictions, "predictions")).ndim > 1:
        raise InputError('give several sets of predictions by name, as {"old": p, "new": q}')
    else:
        columns = [(_name(predictions, LONE_NAME), predictions)]
    named = {" ".join(str(name).split()): values for name, values in columns}
    if len(named) < len(columns) or "" in named:
        raise InputError("each set of predictions needs a name of its own")
    return named


def _name(values: object, default: str) -> str:
    """That of a pandas or Polars series."""
    name = getattr(values, "name", None)
    return name if isinstance(name, str) and name.strip() else default
