"""Values that were stored in float32, whose rounding must not pass for information."""

import numpy as np

from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, Rows
from lossopt.solvers.basis import whiten, whiten_by_qr
from lossopt.solvers.precision import LAST_DIGITS
from lossopt.solvers.wide.route import is_wide
from lossopt.support.arrays import Floats, Mask
from lossopt.support.statistics import typical_size

SAMPLE_ROWS = 32
# Each value is off by up to half of float32's epsilon, and a relation has several terms.
TOLERANCE = 2 * float(np.finfo(np.float32).eps)
LAST_BITS = 0b1111
SAFE_CONDITION = 1e-2 / TOLERANCE  # far from any relation that rounding could hide


def _were_float32(values: Floats, slack: float) -> Mask:
    """For each column, whether it was rounded to float32, and since changed by `slack` at most."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    fits = np.abs(single - values) <= slack * np.abs(values)
    # Whole numbers and halves fit float32 too, but without having been rounded.
    inexact = (single.view(np.uint32) & LAST_BITS > 0) & (values % 1 != 0)
    return fits.all(axis=0) & inexact.any(axis=0)


def real_residuals(block: Block, beta: Floats) -> Floats:
    """The residuals, with 0 for those that storing the targets in float32 explains."""
    residuals = block.residuals(beta)
    # A text file keeps about 15 digits of such a value.
    if _were_float32(block.y[:, None], LAST_DIGITS).all():
        sizes = np.abs(block.y) + block.design.absolute().matvec(np.abs(beta))
        # Every row also inherits the rounding of those that set `beta`.
        noise = TOLERANCE * (sizes + typical_size(block.y))
        residuals[np.abs(residuals) <= noise] = 0
    return residuals


def exactly_collinear(rows: Rows) -> Rows:
    """The rows, with such columns made exactly collinear: no fit can then follow their noise.

    Rounding is told from the values, so it is found after any conversion to float64 too.
    """
    rounded = np.append(False, _were_float32(rows.sample(SAMPLE_ROWS).design.dense(), 0.0))
    if not rounded.any() or is_wide(rows) or whiten(rows, True).condition < SAFE_CONDITION:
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
