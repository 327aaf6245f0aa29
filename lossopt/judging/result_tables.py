"""Everything that a study found, as tables and plain values."""

import dataclasses
from typing import Any

import polars as pl

from lossopt.models.saved import Model

FORMAT = 1

_TEXT, _WHOLE, _REAL = pl.String, pl.Int64, pl.Float64
SCHEMAS: dict[str, dict[str, Any]] = {
    "scores": {"candidate": _TEXT, "fold": _WHOLE, "part": _TEXT, "metric": _TEXT, "value": _REAL},
    "fits": {
        "candidate": _TEXT,
        "fold": _WHOLE,
        "status": _TEXT,
        "steps": _WHOLE,
        "objective": _REAL,
        "gap": _REAL,
        "solver": _TEXT,
        "parameters": _TEXT,
    },
    "curves": {
        "candidate": _TEXT,
        "fold": _WHOLE,
        "step": _WHOLE,
        "part": _TEXT,
        "metric": _TEXT,
        "value": _REAL,
    },
    "coefficients": {
        "candidate": _TEXT,
        "fold": _WHOLE,
        "term": _TEXT,
        "value": _REAL,
        "standard_error": _REAL,
    },
    "comparisons": {
        "candidate": _TEXT,
        "reference": _TEXT,
        "metric": _TEXT,
        "difference": _REAL,
        "low": _REAL,
        "high": _REAL,
    },
    "predictions": {"candidate": _TEXT, "actual": _REAL, "predicted": _REAL},
    "trends": {"candidate": _TEXT, "actual": _REAL, "predicted": _REAL},
    "murphy": {"candidate": _TEXT, "threshold": _REAL, "score": _REAL},
}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ResultTables:
    summary: dict[str, Any]
    config: dict[str, Any]
    models: dict[str, Model]
    scores: pl.DataFrame
    fits: pl.DataFrame
    curves: pl.DataFrame
    coefficients: pl.DataFrame
    comparisons: pl.DataFrame
    predictions: pl.DataFrame
    trends: pl.DataFrame
    murphy: pl.DataFrame
