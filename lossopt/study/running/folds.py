"""One fold's rows, encoded by what its training rows alone show."""

import dataclasses
import functools

import numpy as np
import polars as pl

from lossopt.data.columns.spelling import ColumnKind
from lossopt.data.encoding import Encoder, TableStats, learn_encoder, summarise
from lossopt.data.options import DataOptions
from lossopt.data.splits.assignments import TEST, TRAIN, UNUSED
from lossopt.data.splits.split import Split
from lossopt.data.table import Part, Table
from lossopt.design.rows import Block, MemoryRows, Rows
from lossopt.design.runners import Runner
from lossopt.design.streamed import StreamedRows
from lossopt.judging.assessment import JudgedRows, Side
from lossopt.support.arrays import Integers, Mask, Positions

MOST_VALUES_IN_MEMORY = 2**27


@dataclasses.dataclass(frozen=True)
class _Selection:
    """The rows of one part of the table that play one role."""

    part: Part
    chosen: Mask
    units: Integers

    def frame(self) -> pl.DataFrame:
        frame = self.part.load()
        return frame if self.chosen.all() else frame.filter(self.chosen)


class Fold:
    """`index` None trains on every row."""

    def __init__(
        self,
        table: Table,
        options: DataOptions,
        split: Split,
        index: int | None,
        runner: Runner,
        encoder: Encoder | None = None,
    ) -> None:
        self.table, self.split, self.index, self.runner = table, split, index, runner
        self.roles = np.full(table.rows, TRAIN, np.int8) if index is None else split.roles(index)
        self.roles[~table.counted] = UNUSED
        self.encoder = encoder or self._learned_encoder(options)

    def _learned_encoder(self, options: DataOptions) -> Encoder:
        table, chosen = self.table, self._selections(TRAIN)
        work = functools.partial(_summary, dict(table.features))
        summaries = self.runner.each(work, chosen) if len(table.parts) > 1 else map(work, chosen)
        return learn_encoder(summaries, table.features, options, table.spellings)

    @functools.cached_property
    def train(self) -> Rows:
        return self._rows(self._selections(TRAIN))

    @functools.cached_property
    def judged_rows(self) -> Rows:
        """The held-out rows or, if there are none, the training rows."""
        held_out = self._selections(TEST)
        return self._rows(held_out) if held_out else self.train

    @property
    def judged_positions(self) -> Positions:
        """Where the judged rows stand in the table."""
        held_out = self.roles == TEST
        return np.flatnonzero(held_out if held_out.any() else self.roles == TRAIN)

    @property
    def clusters(self) -> Integers | None:
        """Each training row's group or set of copies."""
        keys = None if self.split.dependence == "time" else self.split.keys
        return None if keys is None else keys[self.roles == TRAIN]

    @property
    def sides(self) -> dict[Side, Rows]:
        if self.judged_rows is self.train:
            return {"train": self.train}
        return {"train": self.train, "test": self.judged_rows}

    def inner_folds(self) -> list[tuple[Mask, Mask]]:
        inner = self.split.inner(self.index)
        roles = (inner.roles(index)[self.roles == TRAIN] for index in range(inner.folds))
        return [(each == TRAIN, each == TEST) for each in roles]

    def judged(self) -> JudgedRows:
        typical = float(np.median(self.table.parts[0].load([self.table.target]).to_numpy()))
        return JudgedRows(self.sides, self.split.unit_count, typical, self.judged_positions)

    def _selections(self, role: int) -> list[_Selection]:
        spans = [(part, slice(part.start, part.start + part.rows)) for part in self.table.parts]
        found = [
            _Selection(part, self.roles[span] == role, self.split.units[span])
            for part, span in spans
        ]
        return [selection for selection in found if selection.chosen.any()]

    def _rows(self, selections: list[_Selection]) -> Rows:
        width, stored = len(self.encoder.terms), self.encoder.stored_width
        encode = functools.partial(
            _encoded, self.encoder, self.table.target, self.table.weight, self.table.exposure
        )
        if len(self.table.parts) == 1 and self.table.rows * stored <= MOST_VALUES_IN_MEMORY:
            return MemoryRows(encode(selections[0]))
        # Categories can make the encoded rows far larger than the table.
        most = max(1000, MOST_VALUES_IN_MEMORY // 16 // (stored + 1))
        pieces = [
            (each, first) for each in selections for first in range(0, int(each.chosen.sum()), most)
        ]
        counts = [min(most, int(each.chosen.sum()) - first) for each, first in pieces]
        makers = [
            functools.partial(encode, each, slice(first, first + most)) for each, first in pieces
        ]
        return StreamedRows(
            self.runner, self.runner.keep(makers, 8 * sum(counts) * (stored + 2)), counts, width
        )


def _summary(features: dict[str, ColumnKind], selection: _Selection) -> TableStats:
    return summarise(selection.frame(), features)


def _encoded(
    encoder: Encoder,
    target: str,
    weight: str | None,
    exposure: str | None,
    selection: _Selection,
    rows: slice = slice(None),
) -> Block:
    frame = selection.frame()[rows] if rows != slice(None) else selection.frame()
    weights = frame[weight].to_numpy() if weight else None
    return Block(
        encoder.encode(frame),
        frame[target].to_numpy(),
        weights,
        0,
        selection.units[selection.chosen][rows],
        frame[exposure].to_numpy() if exposure else None,
    )
