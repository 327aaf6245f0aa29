"""Everything that a study found, as tables and plain values."""

import dataclasses
from collections.abc import Iterable
from typing import Literal, TypedDict

import polars as pl

from lossopt.judging.roles import Role
from lossopt.models.saved import Model

FORMAT = 3
MOST_POINTS = 1000  # in the even sample of a candidate's predictions

_TEXT, _WHOLE, _REAL = pl.String, pl.Int64, pl.Float64
SCHEMAS: dict[str, dict[str, type[pl.DataType]]] = {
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
SINCE_FORMAT_2: dict[str, dict[str, type[pl.DataType]]] = {
    "candidates": dict.fromkeys(["candidate", "loss", "model", "link", "role"], _TEXT),
    "segments": {
        "candidate": _TEXT,
        "segment": _TEXT,
        "rows": _WHOLE,
        "metric": _TEXT,
        "value": _REAL,
    },
    "windows": {
        "candidate": _TEXT,
        "fold": _WHOLE,
        "start": _TEXT,
        "end": _TEXT,
        "rows": _WHOLE,
        "metric": _TEXT,
        "value": _REAL,
    },
    "effects": {
        "candidate": _TEXT,
        "feature": _TEXT,
        "value": _REAL,
        "level": _TEXT,
        "prediction": _REAL,
    },
    "frontier": {"candidate": _TEXT, "bias": _REAL, "score": _REAL},
}
SCHEMAS |= SINCE_FORMAT_2
TABLES = (*SCHEMAS, "held_out")
AXES = {"dataset": _TEXT, "seed": _WHOLE, "train_rows": _WHOLE}
"""In a grid, each table starts with those of these columns that the config gave as lists."""

Row = tuple[str | float | None, ...]


def table_of(name: str, rows: Iterable[Row]) -> pl.DataFrame:
    return pl.DataFrame(list(rows), SCHEMAS[name], orient="row")


class SplitSummary(TypedDict):
    kind: str
    folds: int
    resampled: Literal["rows", "groups", "time"]


class MetricSummary(TypedDict):
    better: Literal["lower", "higher", "zero"]
    percent: bool
    description: str


class CandidateSummary(TypedDict):
    loss: str
    estimates: str
    role: str
    """The value of a Role."""
    model: str
    link: str
    bias: float | None
    steps: int | None
    """How many the user asked for, if any."""
    sweep: str
    """The same for candidates that differ only in swept settings; empty if none is swept."""


class GridStudy(TypedDict):
    where: dict[str, str | int]
    """Its value on each of the grid's axes."""
    training_rows: int
    """The most that one fold trained on."""
    refitted: bool
    """Whether it made its table's models and findings. One study of each table does."""
    summary: "Summary"
    config: dict[str, object]
    models: dict[str, str]
    """label -> the key of its table's model among the grid's models."""


class Summary(TypedDict):
    """The contents of summary.json."""

    format: int
    data: str
    target: str
    rows: int
    dropped: dict[str, int]
    features: dict[str, str]
    left_out: dict[str, str]
    reading: dict[str, object]
    split: SplitSummary
    metric: str
    best: str | None
    tied: list[str]
    unstable: list[str]
    outside_domain: list[str]
    bias_limit: float | None
    over_bias_limit: list[str]
    forms: dict[str, dict[str, str]]
    """loss -> form -> label."""
    verdict: list[str]
    findings: list[str]
    """The heading of each finding among the notes."""
    notes: list[str]
    ranking: list[str]
    shown: list[str]
    metrics: dict[str, MetricSummary]
    scores: dict[str, dict[str, float | None]]
    candidates: dict[str, CandidateSummary]
    term_spreads: dict[str, float]
    truth: dict[str, float] | None
    studies: list[GridStudy]
    """Empty unless this is a grid. Then what describes one table above is of the first study."""


def fixed_steps(candidates: dict[str, CandidateSummary]) -> list[str]:
    return [label for label, about in candidates.items() if about["steps"]]


def in_role(summary: Summary, role: Role) -> str | None:
    """The label of the first candidate that has this role."""
    candidates = summary["candidates"]
    return next((label for label in candidates if candidates[label]["role"] == role), None)


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class ResultTables:
    summary: Summary
    config: dict[str, object]
    models: dict[str, Model]
    scores: pl.DataFrame
    fits: pl.DataFrame
    curves: pl.DataFrame
    coefficients: pl.DataFrame
    comparisons: pl.DataFrame
    predictions: pl.DataFrame
    trends: pl.DataFrame
    murphy: pl.DataFrame
    candidates: pl.DataFrame
    segments: pl.DataFrame
    windows: pl.DataFrame
    effects: pl.DataFrame
    frontier: pl.DataFrame
    held_out: pl.DataFrame
