"""The best candidate and the baselines, segment by segment or window by window."""

from typing import NamedTuple

import polars as pl

from lossopt.judging.result_tables import ResultTables
from lossopt.report.scoreboard import baselines
from lossopt.support.wording import number

MOST_LINES = 30


class Breakdown(NamedTuple):
    title: str
    columns: list[str]
    lines: list[list[str]]
    more: int
    """How many smaller segments are left out."""


def breakdowns(record: ResultTables) -> list[Breakdown]:
    spans = pl.format("{}: {} to {}", "fold", "start", "end").alias("segment")
    tables = {"segment": record.segments, "time window": record.windows.with_columns(spans)}
    best = record.summary["best"]
    return [
        _breakdown(record, best, title, table)
        for title, table in tables.items()
        if best and len(table)
    ]


def _breakdown(record: ResultTables, best: str, title: str, table: pl.DataFrame) -> Breakdown:
    summary = record.summary
    metric, percent = summary["metric"], summary["metrics"][summary["metric"]]["percent"]
    segments = table.filter(candidate=best, metric=metric)
    largest = segments.sort("rows", descending=True, maintain_order=True)["segment"][:MOST_LINES]
    table = table.filter(pl.col("segment").is_in(largest.to_list()))
    own = table.filter(candidate=best, metric=metric)
    columns = {title: own["segment"].to_list(), "rows": [f"{rows:,}" for rows in own["rows"]]}
    rivals = [label for label in summary["ranking"] if label not in baselines(record)]
    for label in dict.fromkeys([best, *rivals[:1], *baselines(record)]):
        values = table.filter(candidate=label, metric=metric)["value"]
        columns[f"{metric} of {label}"] = [number(value, percent) for value in values]
    if summary["candidates"][best]["bias"] is not None:
        values = table.filter(candidate=best, metric="bias")["value"]
        columns[f"bias of {best}"] = [number(value, True, signed=True) for value in values]
    lines = [list(line) for line in zip(*columns.values(), strict=True)]
    return Breakdown(title, list(columns), lines, len(segments) - len(own))
