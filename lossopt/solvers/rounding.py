"""Columns that were stored in float32, and are collinear but for that rounding."""

import numpy as np

from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, Rows
from lossopt.solvers.basis import whiten, whiten_by_qr

SAMPLE_ROWS = 32
# Each value is off by up to half of float32's epsilon, and a relation has several terms.
TOLERANCE = 2 * float(np.finfo(np.float32).eps)
LAST_BITS = 0b1111


def exactly_collinear(rows: Rows) -> Rows:
    """The rows, with such columns made exactly collinear: no fit can then follow their noise.

    Rounding is told from the values, so it is found after any conversion to float64 too.
    """
    sample = rows.sample(SAMPLE_ROWS).design.dense()
    single = sample.astype(np.float32)
    if not (fits := (single == sample).all(axis=0)).any():
        return rows
    # Whole numbers and halves fit float32 too, but without having been rounded.
    inexact = (single.view(np.uint32) & LAST_BITS > 0) & (sample % 1 != 0)
    rounded = np.append(False, fits & inexact.any(axis=0))
    if not rounded.any() or whiten(rows, True).condition < 1e-2 / TOLERANCE:
        return rows
    basis = whiten_by_qr(rows, True, None, TOLERANCE)
    # A column that merely looks constant at this precision, as a timestamp may, is left alone.
    noisy = rounded[basis.dependent] | basis.relation[rounded[basis.kept]].any(axis=0)
    noisy &= basis.relation[1:].any(axis=0)
    relation = np.zeros((noisy.sum(), rows.width + 1))
    relation[:, basis.kept] = basis.relation[:, noisy].T

    def mended(block: Block) -> Block:
        values = block.design.dense().copy()
        values[:, basis.dependent[noisy] - 1] = block.design.matvec(relation).T
        return block._replace(design=Dense(values))

    return rows.changed(mended) if noisy.any() else rows
