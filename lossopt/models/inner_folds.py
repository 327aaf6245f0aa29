"""A sample of one fold's training rows, split again so that penalties can be tried on it."""

import functools

import numpy as np

from lossopt.design.rows import Block, MemoryRows, sample_positions
from lossopt.models.form import Training
from lossopt.solvers import basis
from lossopt.solvers.degenerate.row_span import RowSpan
from lossopt.solvers.wide.route import is_wide
from lossopt.support.arrays import Floats

MOST_GRAM_TERMS = 1500  # beyond it, a dense Gram matrix costs more than a few whole fits
MOST_SPARSE_TERMS = 500  # the same, where the wide solvers make those fits


class InnerFolds:
    """`train` and `test` have a row for each inner fold, and mark rows of `block`."""

    def __init__(self, training: Training, size: int) -> None:
        rows = training.rows
        positions = sample_positions(size, rows.count)
        self.block = rows.take(positions)
        self.share = size / rows.count
        sides = np.array([[side[positions] for side in fold] for fold in training.inner_folds()])
        self.train, self.test = sides[np.all(sides.any(axis=2), axis=1)].transpose(1, 0, 2)
        self.is_wide = rows.width > (MOST_SPARSE_TERMS if is_wide(rows) else MOST_GRAM_TERMS)

    @functools.cached_property
    def spreads(self) -> Floats:
        return basis.spreads(MemoryRows(self.block))

    @functools.cached_property
    def centred(self) -> Block:
        """The rows, without the large offsets that would spoil a Gram matrix."""
        rows = MemoryRows(self.block)
        return rows.shifted(basis.far_origin(rows)).everything()

    @functools.cached_property
    def for_ridge(self) -> tuple[Block, Floats]:
        """The rows in as few columns as a ridge needs, and the spreads that standardise those."""
        if self.block.size >= self.block.design.width:
            return self.centred, self.spreads
        block = RowSpan(self.block, self.spreads).block
        return block, np.ones(block.design.width)

    def grams(self, block: Block, weights: Floats) -> Floats:
        """Each fold's Gram matrix, as a mean over its training rows, from one pass over all."""
        memberships = 2 ** np.arange(len(self.train)) @ self.train
        grams = np.zeros((len(self.train), block.design.width + 1, block.design.width + 1))
        for membership in np.unique(memberships[memberships > 0]):
            rows = np.flatnonzero(memberships == membership)
            gram = block.design.select(rows).gram(weights[rows])
            for fold in np.flatnonzero(self.train[:, rows[0]]):
                grams[fold] += gram
        return grams / (self.train @ block.weights)[:, None, None]
