"""Rows on JAX's device, in tiles whose shapes rarely differ between folds."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lossopt.design.matrix import Design
from lossopt.design.rows import Block
from lossopt.support.arrays import Floats, Integers

# For many runs a tile stays in a core's cache, and is too small for XLA to share out.
CPU_TILE_ROWS = 256
LARGEST_TILE_ROWS = 2**18
COPIED_ROWS = 1024  # transposed at a time, in cache
SIZE_BITS = 4  # padding adds an eighth at most


class DeviceRows(NamedTuple):
    """Arrays have a row per tile. Padding rows have weight 0."""

    X: jax.Array
    """Terms × rows in each tile, the intercept's first."""
    y: jax.Array
    w: jax.Array
    exposure: jax.Array | None
    places: jax.Array | None = None
    """For sparse rows, the place in `beta` of each entry of X, which has only the nonzero ones."""

    def linear(self, betas: jax.Array) -> jax.Array:
        """A tile's linear predictors, a row per run."""
        if self.places is not None:
            return (betas[:, self.places] * self.X).sum(axis=1)
        # XLA on CPU multiplies by a vector several times faster than by a matrix of one row.
        return (betas[0] @ self.X)[None] if len(betas) == 1 else betas @ self.X

    def rmatvec(self, values: jax.Array, width: int) -> jax.Array:
        if self.places is not None:
            return jnp.zeros((len(values), width)).at[:, self.places].add(values[:, None] * self.X)
        return (self.X @ values[0])[None] if len(values) == 1 else values @ self.X.T

    def select(self, positions: jax.Array) -> "DeviceRows":
        """From tiles of one row each, a single tile of those at these positions."""
        return jax.tree.map(lambda part: part[positions, ..., 0].T[None], self)


def padded_width(width: int) -> int:
    """Folds differ by a rare category or two; equal shapes spare them a compilation each."""
    return _rounded_up(width + 1, max(4, 2 ** (width.bit_length() - SIZE_BITS)))


def tile_rows(count: int, runs: int) -> int:
    """The rows in each tile, for so many runs at once on `count` rows.

    Small tables all get one size, and so share their compiled code.
    """
    most = CPU_TILE_ROWS if runs > 1 and jax.default_backend() == "cpu" else LARGEST_TILE_ROWS
    tiles = -(-count // most)
    return max(_rounded_up(-(-count // tiles), 32), CPU_TILE_ROWS if tiles == 1 else 0)


def to_device(block: Block, total_weight: float, size: int, coded: bool = False) -> DeviceRows:
    count, width = _rounded_up(block.size, size), block.design.width

    def tiled(values: Floats, filler: float) -> Floats:
        return np.append(values, np.full(count - block.size, filler)).reshape(-1, size)

    # Padding repeats the first row, so that it lies in the loss's domain whenever that does.
    exposure = None if block.exposure is None else tiled(block.exposure, block.exposure[0])
    y, w = tiled(block.y, block.y[0]), tiled(block.weights / total_weight, 0)
    if coded:
        entries, places = _nonzero_entries(block.design, count, size)
        return DeviceRows(*jax.device_put((entries, y, w, exposure, places)))
    X, given = np.zeros((count // size, padded_width(width), size)), block.design.dense()
    full, terms = block.size // size, slice(1, width + 1)
    rest, by_row = block.size - full * size, X.transpose(0, 2, 1)
    X[:, 0], by_row[full:, rest:, terms] = 1, given[0]
    tiles = given[: full * size].reshape(full, size, width), given[None, full * size :]
    for source, target in zip(tiles, (by_row[:full], by_row[full:, :rest]), strict=True):
        for first in range(0, source.shape[1], COPIED_ROWS):
            rows = slice(first, first + COPIED_ROWS)
            target[:, rows, terms] = source[:, rows]
    return DeviceRows(*jax.device_put((X, y, w, exposure)))


def _nonzero_entries(design: Design, count: int, size: int) -> tuple[Floats, Integers]:
    """Those of [1 X] and their places, in tiles, with as many for each row as the fullest has."""
    from lossopt.design.coded import Coded

    assert isinstance(design, Coded)
    sparse = design.as_sparse()[np.pad(np.arange(design.height), (0, count - design.height))]
    lengths = np.diff(sparse.indptr)
    filled = np.arange(lengths.max()) < lengths[:, None]
    entries, places = (np.zeros((count, 1 + lengths.max()), kind) for kind in (float, np.int32))
    entries[:, 0] = 1
    entries[:, 1:][filled], places[:, 1:][filled] = sparse.data, sparse.indices + 1
    shape = count // size, size, -1
    return entries.reshape(shape).swapaxes(1, 2), places.reshape(shape).swapaxes(1, 2)


def _rounded_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple
