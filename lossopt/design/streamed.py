"""Rows in parts that are never all in this process's memory."""

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np

from lossopt.design.rows import Block, MemoryRows, Rows, add, joined
from lossopt.design.runners import Loader, Runner
from lossopt.losses.arrays import double_precision
from lossopt.support.arrays import Mask, Positions

T = TypeVar("T")


class StreamedRows(Rows):
    def __init__(
        self, runner: Runner, kept: Sequence[Loader], counts: Sequence[int], width: int
    ) -> None:
        self.runner, self.kept, self.width = runner, kept, width
        self.counts, self.count = list(counts), sum(counts)
        self.history: list[tuple[list[int], Callable[[Block], Block]]] = []
        """Each change from the kept blocks to these rows, with the parts' starts before it."""

    def __getstate__(self) -> dict[str, object]:
        """Work that is sent to a worker may refer to these rows, but only for their sizes."""
        sizes = "count", "width", "total_weight"
        return {name: value for name, value in vars(self).items() if name in sizes}

    @property
    def starts(self) -> list[int]:
        return [0, *itertools.accumulate(self.counts)]

    def _each(self, work: Callable[[Block], T], parts: Sequence[int] | None = None) -> Iterable[T]:
        changes, starts = [change for _, change in self.history], self.starts
        stages = [*(earlier for earlier, _ in self.history), starts]

        def run(item: tuple[Loader, list[int]]) -> T:
            load, positions = item
            with double_precision():
                block = load()._replace(start=positions[0])
                for change, start in zip(changes, positions[1:], strict=True):
                    block = change(block)._replace(start=start)
                return work(block)

        chosen = self._filled() if parts is None else parts
        return self.runner.each(
            run, [(self.kept[part], [stage[part] for stage in stages]) for part in chosen]
        )

    def _filled(self) -> list[int]:
        return [part for part, count in enumerate(self.counts) if count]

    def _then(
        self, change: Callable[[Block], Block], counts: Sequence[int], width: int
    ) -> "StreamedRows":
        rows = StreamedRows(self.runner, self.kept, counts, width)
        rows.history = [*self.history, (self.starts, change)]
        return rows

    def map_reduce(self, measure: Callable[[Block], T], combine: Callable[[T, T], T] = add) -> T:
        return functools.reduce(
            combine, self._each(lambda block: MemoryRows(block).map_reduce(measure, combine))
        )

    def changed(self, change: Callable[[Block], Block], growth: int = 1) -> "StreamedRows":
        with double_precision():
            width = change(self.head).design.width
        return self._then(change, [count * growth for count in self.counts], width)

    def where(self, keep: Callable[[Block], Mask]) -> "StreamedRows":
        found = dict(
            zip(self._filled(), self._each(lambda block: int(keep(block).sum())), strict=True)
        )
        counts = [found.get(part, 0) for part in range(len(self.counts))]
        return self._then(lambda block: block.select(keep(block)), counts, self.width)

    def take(self, positions: Positions) -> Block:
        parts = np.unique(np.searchsorted(self.starts, positions, side="right") - 1).tolist()
        return joined(list(self._each(lambda block: block.at(positions), parts)))

    def everything(self) -> Block:
        # Views would keep each part's whole block alive.
        return joined(list(self._each(lambda block: block.select(np.arange(block.size)))))
