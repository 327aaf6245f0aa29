"""Values that were stored in float32, whose rounding must not pass for information."""

from collections.abc import Callable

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
LARGEST_DRIFT = 1e-8  # of a prediction's size: too little to show in an objective's gap
SAFE_CONDITION = 1e-2 / TOLERANCE  # far from any relation that rounding could hide


def _as_float32(values: Floats, slack: float) -> tuple[Mask, Mask]:
    """Which values are within `slack` of a float32, and which of those were rounded to it."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    fits = np.abs(single - values) <= slack * np.abs(values)
    # Whole numbers and halves fit float32 too, but without having been rounded.
    inexact = (single.view(np.uint32) & LAST_BITS > 0) & (values % 1 != 0)
    return fits, fits & inexact


def real_residuals(block: Block, beta: Floats) -> Floats:
    """The residuals, with 0 for those that storing the targets in float32 explains."""
    residuals = block.residuals(beta)
    # A text file keeps about 15 digits of such a value.
    fits, rounded = _as_float32(block.y, LAST_DIGITS)
    if fits.all() and rounded.any():
        sizes = np.abs(block.y) + block.design.absolute().matvec(np.abs(beta))
        # Every row also inherits the rounding of those that set `beta`.
        noise = TOLERANCE * (sizes + typical_size(block.y))
        residuals[np.abs(residuals) <= noise] = 0
    return residuals


def _rounded_relations(rows: Rows, intercept: bool) -> Floats:
    """A row for each `beta` that predicts 0 but for the rounding of float32 columns.

    Rounding is told from the values, so it is found after any conversion to float64 too. A column
    that needs float64, such as a product of two others, is exact and takes no part.
    """
    sample = rows.sample(SAMPLE_ROWS).design.dense()
    fits, rounded = _as_float32(sample, 0.0)
    # One other value may stand in a column's gaps.
    others = np.where(fits, np.nan, sample)
    terms = np.flatnonzero(~(np.fmin.reduce(others) < np.fmax.reduce(others)))
    rounded = np.append(False, rounded[:, terms].any(axis=0))
    if not rounded.any() or is_wide(rows) or whiten(rows, intercept).condition < SAFE_CONDITION:
        return np.zeros((0, rows.width + 1))
    single = rows.changed(lambda block: block._replace(design=block.design.columns(terms)))
    found = whiten_by_qr(single, intercept, None, TOLERANCE).null_space()
    # A column that merely looks constant at this precision, as a timestamp may, is left alone.
    found = found[found[:, rounded].any(axis=1) & (np.count_nonzero(found[:, 1:], axis=1) > 1)]
    relations = np.zeros((len(found), rows.width + 1))
    relations[:, np.append(0, terms + 1)] = found
    return relations


def exactly_collinear(
    rows: Rows, intercept: bool, origin: Floats, scales: Callable[[], Floats]
) -> Rows | None:
    """The rows less `origin`, without the rounding that hides collinearity; None if there is none.

    The change is at right angles to every solution of least |scales · beta|, so those predict from
    the new rows what they do from the old.
    """
    relations = _rounded_relations(rows, intercept)
    if not len(relations):
        return None
    slopes, units = relations[:, 1:], scales()
    relations[:, 0] += slopes @ origin
    shares = np.linalg.pinv(slopes * units[1:]).T * units[1:]

    def without_noise(block: Block) -> Block:
        noise = block.design.matvec(relations).T
        return block._replace(design=Dense(block.design.dense() - noise @ shares))

    given = rows.shifted(origin)
    mended = given.changed(without_noise)
    # Float64's own rounding can spoil the right angle. The rows as given are then the safe ones.
    basis = whiten(mended, intercept)
    fitted = basis.whitened(mended.sample(SAMPLE_ROWS)).T
    predicted = given.sample(SAMPLE_ROWS).design.matvec(basis.shortest(basis.matrix, units).T)
    return mended if np.abs(predicted - fitted).max() < LARGEST_DRIFT else None
