"""The part of some results that a figure or a table shows."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property

import polars as pl

from lossopt.errors import InputError, listing, unknown
from lossopt.judging import across_studies
from lossopt.judging.result_tables import GridStudy, MetricSummary, ResultTables, in_role
from lossopt.judging.roles import Role
from lossopt.report import scoreboard

OWN_LOSS = "loss"
"""In place of a metric: the loss that each candidate was trained with."""


@dataclasses.dataclass(frozen=True)
class Selection:
    whole: ResultTables
    study: ResultTables
    """For what shows one study: `whole`, or the first of a grid's that `where` leaves."""
    where: Mapping[str, str | int] = dataclasses.field(default_factory=dict)
    asked_metrics: Sequence[str] = ()
    asked_candidates: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in self.asked_metrics:
            if name not in (*(metrics := self.whole.summary["metrics"]), OWN_LOSS):
                raise InputError(unknown("metric", name, metrics))
        for label in self.asked_candidates:
            if label not in (labels := self.whole.summary["candidates"]):
                raise InputError(unknown("candidate", label, labels))

    @property
    def asked_metric(self) -> str | None:
        """For what has room for only one."""
        if len(self.asked_metrics) > 1:
            raise InputError(f"this shows one metric at a time, not {listing(self.asked_metrics)}")
        return next(iter(self.asked_metrics), None)

    @property
    def metric(self) -> str:
        asked = self.asked_metric
        return asked if asked and asked != OWN_LOSS else self.whole.summary["metric"]

    @property
    def metrics(self) -> list[str]:
        return list(self.asked_metrics or self.whole.summary["metrics"])

    @property
    def about(self) -> MetricSummary:
        return self.whole.summary["metrics"][self.metric]

    @property
    def part(self) -> str:
        return scoreboard.judged_part(self.whole)

    def scored(self, metric: str | None = None) -> str:
        """Such as "held-out mape"."""
        rows = {"none": "training ", "given": ""}.get(self.whole.summary["split"]["kind"])
        return f"{'held-out ' if rows is None else rows}{metric or self.metric}"

    @cached_property
    def baseline(self) -> str:
        return in_role(self.whole.summary, Role.BASELINE) or ""

    @cached_property
    def ranking(self) -> list[str]:
        """With those that a grid could not rank at the end."""
        summary = self.whole.summary
        return list(dict.fromkeys([*summary["ranking"], *summary["candidates"]]))

    def includes(self, label: str) -> bool:
        """The baseline is never left out."""
        return not self.asked_candidates or label in (*self.asked_candidates, self.baseline)

    @cached_property
    def shown(self) -> list[str]:
        """The candidates that figures single out: as asked for, or else the best first."""
        if self.asked_candidates:
            return list(dict.fromkeys([*self.asked_candidates, self.baseline]))
        return [label for label in self.ranking if label in self.whole.summary["shown"]]

    def leading(self, most: int) -> list[str]:
        """Those singled out, the baselines, and as many of the best others as there is room for."""
        labels = [label for label in self.ranking if self.includes(label)]
        kept = {*self.shown, *scoreboard.baselines(self.whole)}
        others = [label for label in labels if label not in kept]
        kept.update(others[: max(0, most - len(kept))])
        return [label for label in labels if label in kept]

    @cached_property
    def studies(self) -> list[GridStudy]:
        """Those of a grid that `where` leaves."""
        studies = self.whole.summary["studies"]
        return [each for each in studies if self.where.items() <= each["where"].items()]

    @cached_property
    def tables(self) -> list[str]:
        return list(dict.fromkeys(map(across_studies.dataset_of, self.studies)))

    @cached_property
    def sizes(self) -> list[int]:
        return sorted({int(each["where"].get("train_rows", 0)) for each in self.studies})

    @cached_property
    def seeds(self) -> int:
        return len({each["where"].get("seed") for each in self.studies})

    @cached_property
    def means(self) -> pl.DataFrame:
        return across_studies.means_and_bars(self.studies)

    def at_largest(self, table: str) -> list[GridStudy]:
        """A study for each seed."""
        return [
            each
            for each in self.studies
            if across_studies.dataset_of(each) == table
            and each["where"].get("train_rows", 0) == self.sizes[-1]
        ]

    def rows_of(self, name: str, table: str | None = None) -> pl.DataFrame:
        """One of the results' tables. In a grid, its rows for one table at the largest size."""
        rows: pl.DataFrame = getattr(self.whole, name)
        if not self.studies:
            return rows
        place = self.at_largest(table or self.tables[0])[0]["where"]
        fixed = {axis: place[axis] for axis in place if axis != "seed" or axis in self.where}
        return rows.filter(**fixed) if fixed else rows
