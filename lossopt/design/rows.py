"""Rows of numbers, visited a block at a time.

Every large step of a solver or a metric is a sum over blocks. Code written against `Rows` runs
unchanged in cache, from disk and on a cluster.
"""

import abc
import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar, cast

import numpy as np

from lossopt.design.matrix import Dense, Design
from lossopt.losses.arrays import Array, double_precision
from lossopt.support.arrays import Floats, Integers, Mask, Positions
from lossopt.support.threads import in_parallel

T = TypeVar("T")

BLOCK_ROWS, FEWEST_BLOCK_ROWS = 16384, 2048
BLOCK_ENTRIES = 2**19  # so that a block stays in cache
SPANS = 16  # of blocks, shared among threads
GOLDEN_FRACTION = 0.6180339887498949  # its multiples fill [0, 1) most evenly


class Block(NamedTuple):
    """Some rows. A coefficient vector `beta` always starts with the intercept."""

    design: Design
    y: Floats
    w: Floats | None = None
    """Weights; None for all 1."""
    start: int = 0
    """The position of the first row among all rows."""
    units: Integers | None = None
    """The resampling unit of each row, where intervals are wanted."""
    exposure: Floats | None = None
    """A prediction is this times the model's value; None for all 1."""

    @classmethod
    def of_targets(
        cls, y: Floats, w: Floats | None = None, exposure: Floats | None = None
    ) -> "Block":
        """Rows that have no terms."""
        return cls(Dense(np.empty((len(y), 0))), y, w, exposure=exposure)

    @property
    def size(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> Floats:
        return np.ones(self.size) if self.w is None else self.w

    @property
    def rates(self) -> Floats:
        """The targets per unit of exposure."""
        return self.y if self.exposure is None else self.y / self.exposure

    def exposed(self, values: Floats) -> Floats:
        """Predictions, from a model's values."""
        return values if self.exposure is None else values * self.exposure

    def with_rates(self, transform: Callable[[Floats], Array]) -> "Block":
        """Rows without exposure, whose targets are the transformed targets per unit of it."""
        with double_precision():
            return self._replace(y=np.asarray(transform(self.rates)), exposure=None)

    def reweighted(self, factors: Floats) -> "Block":
        return self._replace(w=self.weighted(factors))

    def residuals(self, beta: Floats) -> Floats:
        values = self.exposed(self.design.matvec(beta))
        return np.subtract(self.y, values, out=values)

    def weighted(self, values: Floats) -> Floats:
        return values if self.w is None else self.w * values

    def total(self, values: Floats) -> Floats:
        """The weighted sum over rows, which are the last axis."""
        return values.sum(axis=-1) if self.w is None else values @ self.w

    def select(self, rows: slice | Positions | Mask, start: int = 0) -> "Block":
        """The rows at a slice, an array of positions or a mask."""
        if not isinstance(rows, slice):
            rows = np.flatnonzero(rows) if rows.dtype == bool else np.asarray(rows, np.intp)
        w = None if self.w is None else self.w[rows]
        units = None if self.units is None else self.units[rows]
        exposure = None if self.exposure is None else self.exposure[rows]
        return Block(self.design.select(rows), self.y[rows], w, start, units, exposure)

    def at(self, positions: Positions) -> "Block":
        """Those of the rows at these sorted positions among all rows that lie in this block."""
        low, high = np.searchsorted(positions, [self.start, self.start + self.size])
        return self.select(positions[low:high] - self.start)


def joined(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]._replace(start=0)
    y = np.concatenate([each.y for each in blocks])
    w, units = _joined([each.w for each in blocks]), _joined([each.units for each in blocks])
    design = blocks[0].design.stacked([each.design for each in blocks])
    return Block(design, y, w, 0, units, _joined([each.exposure for each in blocks]))


def _joined(arrays: Sequence[np.ndarray | None]) -> np.ndarray | None:
    given = [each for each in arrays if each is not None]
    return np.concatenate(given) if len(given) == len(arrays) else None


def scattered(count: int) -> Floats:
    """A point in each of [0, 1), [1, 2), ... with no period for cyclic rows to match."""
    steps = np.arange(count)
    return steps + (steps + 1) * GOLDEN_FRACTION % 1


def sample_positions(size: int, count: int) -> Positions:
    """`size` sorted positions spread over `count` rows; always the same ones."""
    return (scattered(size) * (count / size)).astype(np.intp)


def add(left: T, right: T) -> T:
    """Add numbers and arrays, join lists, and do so item by item in tuples."""
    if isinstance(left, tuple) and isinstance(right, tuple):
        return cast(T, tuple(map(add, left, right)))
    return operator.add(left, right)


class Rows(abc.ABC):
    """`count` rows of `width` features, wherever they are kept."""

    count: int
    width: int

    @abc.abstractmethod
    def map_reduce(self, measure: Callable[[Block], T], combine: Callable[[T, T], T] = add) -> T:
        """Combine what `measure` gives for each block, in row order."""

    @abc.abstractmethod
    def changed(self, change: Callable[[Block], Block], growth: int = 1) -> "Rows":
        """Other rows, `growth` of them for each of these."""

    @abc.abstractmethod
    def where(self, keep: Callable[[Block], Mask]) -> "Rows":
        """The rows for which `keep` is true."""

    @abc.abstractmethod
    def take(self, positions: Positions) -> Block:
        """The rows at these sorted positions."""

    def without_terms(self) -> "Rows":
        return self.changed(lambda block: block._replace(design=block.design.columns(slice(0))))

    def with_targets(self, transform: Callable[[Floats], Array]) -> "Rows":
        return self.changed(lambda block: block._replace(y=np.asarray(transform(block.y))))

    def with_rates(self, transform: Callable[[Floats], Array]) -> "Rows":
        return self.changed(lambda block: block.with_rates(transform))

    def shifted(self, origin: Floats) -> "Rows":
        if not origin.any():
            return self
        return self.changed(lambda block: block._replace(design=block.design.shifted(origin)))

    def sample(self, size: int) -> Block:
        """About `size` rows spread over all rows; always the same ones."""
        if size >= self.count:
            return self.everything()
        return self.take(sample_positions(size, self.count))

    @abc.abstractmethod
    def everything(self) -> Block:
        """All rows, in memory."""

    @functools.cached_property
    def head(self) -> Block:
        """The first row."""
        return self.take(np.zeros(1, np.intp))

    @functools.cached_property
    def total_weight(self) -> float:
        return float(
            self.map_reduce(lambda block: block.size if block.w is None else block.w.sum())
        )


class MemoryRows(Rows):
    def __init__(self, block: Block) -> None:
        self.block = block
        self.count, self.width = block.size, block.design.width
        if block.w is None:
            self.total_weight = self.count

    @functools.cached_property
    def _blocks(self) -> list[Block]:
        fitting = BLOCK_ENTRIES // (self.block.design.stored_width + 1)
        size = max(FEWEST_BLOCK_ROWS, min(BLOCK_ROWS, fitting))
        if self.count <= size:
            return [self.block]
        count = 2 * -(-self.count // (2 * size))  # an even number, of equal sizes
        edges = [self.count * index // count for index in range(count + 1)]
        return [
            self.block.select(slice(start, end), self.block.start + start)
            for start, end in itertools.pairwise(edges)
        ]

    def map_reduce(self, measure: Callable[[Block], T], combine: Callable[[T, T], T] = add) -> T:
        if len(blocks := self._blocks) == 1:
            with double_precision():
                return measure(self.block)

        def span(first: int) -> T:
            with double_precision():
                return functools.reduce(combine, map(measure, blocks[first : first + each]))

        # The spans do not depend on the number of cores, so neither does the rounding.
        each = -(-len(blocks) // SPANS)
        return functools.reduce(combine, in_parallel(span, range(0, len(blocks), each)))

    def changed(self, change: Callable[[Block], Block], growth: int = 1) -> "MemoryRows":
        with double_precision():
            return MemoryRows(change(self.block))

    def where(self, keep: Callable[[Block], Mask]) -> "MemoryRows":
        kept = keep(self.block)
        return self if kept.all() else MemoryRows(self.block.select(kept))

    def take(self, positions: Positions) -> Block:
        return self.block.select(positions)

    def everything(self) -> Block:
        return self.block
