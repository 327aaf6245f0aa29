"""Every held-out prediction beside the user's own columns, and the scores within segments."""

import dataclasses
from collections.abc import Sequence

import numpy as np
import polars as pl

from lossopt.data.files.source import ROW, as_written
from lossopt.data.table import SEGMENT, Table
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block
from lossopt.judging.comparison import Comparison
from lossopt.judging.roles import Role
from lossopt.judging.segments import by_segment
from lossopt.metrics.metric import Metric
from lossopt.metrics.scoring import predicted
from lossopt.study.running.execution import Execution
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.study import Study
from lossopt.support.arrays import Floats, Integers, Positions

# Beyond this many values only the best few are kept, and beyond this many rows none.
MOST_VALUES, BEST_FEW, MOST_ROWS = 20_000_000, 3, 20_000_000


@dataclasses.dataclass(frozen=True)
class HeldOut:
    source: Table
    labels: list[str]
    rows: Positions
    """Where each judged row stands in the source."""
    folds: Integers
    values: Floats
    """A row of predictions for each label."""

    def table(self) -> pl.DataFrame:
        table = self.source
        ours = {"row": self._column(ROW), "fold": pl.Series(self.folds)}
        ours = {_free(name, self.labels): values for name, values in ours.items()}
        theirs = {name: self._column(as_written(name)) for name in table.carried}
        numbers = (name for name in (table.weight, table.exposure, table.target) if name)
        for name, values in (theirs | {name: self._column(name) for name in numbers}).items():
            ours[_free(name, [*ours, *self.labels])] = values
        return pl.DataFrame(ours | dict(zip(self.labels, self.values, strict=True)))

    def segments(self, metrics: Sequence[Metric]) -> pl.DataFrame:
        table = self.source
        weights = self._column(table.weight).to_numpy() if table.weight else None
        block = Block(Dense(self.values.T), self._column(table.target).to_numpy(), weights)
        return by_segment(block, self.labels, self._column(SEGMENT), metrics)

    def windows(self, column: str | None) -> list[tuple[str, str]]:
        """Where each fold of a time split starts and ends."""
        times = self._column(ROW) if column is None else self.source.column(column)[self.rows]
        if times.dtype == pl.Datetime and (times == times.dt.truncate("1d")).all():
            times = times.dt.date()
        ends = (
            pl.DataFrame({"fold": self.folds, "time": times})
            .group_by("fold")
            .agg(first=pl.col("time").min(), last=pl.col("time").max())
        )
        texts = pl.col("first", "last").cast(pl.String).str.replace(r"\.0+$", "")
        return ends.sort("fold").select(texts).rows()

    def _column(self, stored: str) -> pl.Series:
        return self.source.stored(stored).gather(self.rows)


def _free(name: str, taken: Sequence[str]) -> str:
    while name in taken:
        name += " (table)"
    return name


def predicted_again(
    study: Study, results: dict[str, list[FoldResult]], comparison: Comparison, execution: Execution
) -> HeldOut:
    """By the fold models, since which of them to keep is known only after judging."""
    if not (labels := _worth_keeping(comparison, execution.share)):
        return HeldOut(study.table, [], np.zeros(0, int), np.zeros(0, int), np.zeros((0, 0)))
    rows, folds, values = [], [], []
    for index in range(study.split.folds):
        columns: dict[str, Floats] = {}
        for by_segment_only in (False, True):
            chosen = [
                each
                for each in study.plan.candidates
                if each.label in labels and each.by_segment == by_segment_only
            ]
            if chosen:
                fold = study.fold(index, execution.runner, by_segment_only)
                models = [results[each.label][index].restored(each.form) for each in chosen]
                found, _ = predicted(fold.judged_rows, models)
                columns |= dict(zip((each.label for each in chosen), found, strict=True))
        rows.append(fold.judged_positions)
        folds.append(np.full(len(rows[-1]), index))
        values.append(np.array([columns[label] for label in labels]))
    order = np.argsort(np.concatenate(rows), kind="stable")
    return HeldOut(
        study.table,
        labels,
        np.concatenate(rows)[order],
        np.concatenate(folds)[order],
        np.hstack(values)[:, order],
    )


def _worth_keeping(comparison: Comparison, share: float) -> list[str]:
    """The studies of a grid each have a `share` of the room."""
    rows = sum(fold.picture.rows for fold in comparison.folds[comparison.baseline]) / share
    if rows * len(comparison.entrants) <= MOST_VALUES:
        return list(comparison.entrants)
    return [
        label
        for label, entrant in comparison.entrants.items()
        if rows <= MOST_ROWS
        and (entrant.role is not Role.RIVAL or label in comparison.ranked[:BEST_FEW])
    ]
