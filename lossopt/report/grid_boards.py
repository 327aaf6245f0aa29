"""A grid's tables of mean scores, in words, for any medium."""

import polars as pl

from lossopt.judging import across_studies
from lossopt.judging.result_tables import ResultTables
from lossopt.support.wording import number


def means(record: ResultTables) -> tuple[list[str], list[list[str]]]:
    """The deciding metric of each candidate on each table, at the largest size."""
    summary = record.summary
    percent = summary["metrics"][summary["metric"]]["percent"]
    found = across_studies.at_largest(across_studies.means(summary["studies"]))
    found = found.filter(pl.col("candidate").is_in(summary["ranking"]), metric=summary["metric"])
    rows = {label: [label] for label in summary["ranking"]}
    for label, mean, sd in found.select("candidate", "mean", "sd").iter_rows():
        rows[label].append(number(mean, percent) + (f" ± {number(sd, percent)}" if sd else ""))
    return ["candidate", *found["dataset"].unique(maintain_order=True)], list(rows.values())
