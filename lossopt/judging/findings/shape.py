"""What the best model would gain from a freer shape, by leave-one-out fits to a sample."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from lossopt.design.spline_basis import knot_count, spline_for
from lossopt.errors import listing
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.support.arrays import Floats

MOST_CURVES = 12
STRENGTHS = 10.0 ** np.arange(-5, 1)
# A gain counts if it is this many standard errors, or this large a share in any case.
SURE_IN_ERRORS, OVERWHELMING = 3, 0.9
LEAST_BY_CURVES, LEAST_BY_LEVELS = 0.02, 0.1
FEWEST_LEVELS, ROWS_PER_LEVEL = 3, 5
# Errors below this share of the targets' spread are rounding.
ROUNDING = 1e-6


def findings(
    label: str,
    numbers: pl.DataFrame,
    y: Floats,
    predictions: Floats,
    multiplies: bool,
    curved: bool,
) -> Iterator[Finding]:
    """`numbers` has the number columns of some rows that the model was fitted to."""
    if multiplies:  # then shape shows on the log scale
        shift = 0.0 if y.min() > 0 else y[y > 0].mean()
        y, predictions = (np.log(np.maximum(each, 0) + shift) for each in (y, predictions))
    if not np.isfinite([y, predictions]).all() or np.std(y - predictions) <= ROUNDING * y.std():
        return
    error = f"{label}'s squared error{' on the log scale' if multiplies else ''}"
    columns = {
        each.name: each.fill_null(strategy="mean").fill_null(0).to_numpy() for each in numbers
    }
    residuals = y - predictions
    by_levels = {name: _gain_by_levels(values, residuals) for name, values in columns.items()}
    if labels := sorted(
        (name for name, gain in by_levels.items() if gain), key=lambda name: -by_levels[name]
    ):
        yield Finding(
            Topic.CATEGORIES,
            f"the whole numbers in {listing(map(repr, labels))} act more like labels than amounts. "
            f"As a category, {labels[0]!r} would remove about {by_levels[labels[0]]:.0%} of "
            f"{error}; list it in data.categorical (--categorical).",
        )
    amounts = [values for name, values in columns.items() if name not in labels]
    if not curved and (gain := _gain_by_curves(amounts, y, predictions)):
        yield Finding(
            Topic.CURVATURE,
            f"a curve for each number would remove about {gain:.0%} of {error}. Try model: splines "
            "(--model splines); a better shape may matter more than the loss.",
        )


def _gain_by_levels(values: Floats, residuals: Floats) -> float:
    """Of a mean for each whole number, where a smooth curve cannot do nearly as well."""
    levels, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if (levels % 1).any() or not FEWEST_LEVELS <= len(levels) <= len(values) / ROWS_PER_LEVEL:
        return 0.0
    centred = residuals - residuals.mean()
    left = centred - (np.bincount(codes, centred)[codes] - centred) / counts[codes]
    if not (gain := _gain(centred, left, LEAST_BY_LEVELS)):
        return 0.0
    # A cubic, or less among few levels, stands for what an amount could plausibly do.
    degree = min(3, (len(levels) - 1) // 2)
    smooth = np.polynomial.Polynomial.fit(codes, centred, degree)(codes)
    return gain if _gain(centred - smooth, left, max(gain / 3, LEAST_BY_LEVELS / 2)) else 0.0


def _gain_by_curves(columns: Sequence[Floats], y: Floats, predictions: Floats) -> float:
    count, residuals = knot_count(len(y)), y - predictions
    splines = [(spline_for(0, values, count), values) for values in columns]
    bases = [_standardised(spline.basis(values)) for spline, values in splines if spline]
    if not bases:
        return 0.0
    bases.sort(key=lambda basis: -np.abs(residuals @ basis).max())
    lines = np.column_stack(
        [_standardised(predictions), *(each[:, 0] for each in bases[:MOST_CURVES])]
    )
    curves = np.column_stack([lines, *(each[:, 1:] for each in bases[:MOST_CURVES])])
    return _gain(
        _left_out_errors(lines, residuals), _left_out_errors(curves, residuals), LEAST_BY_CURVES
    )


def _standardised(values: Floats) -> Floats:
    return (values - values.mean(axis=0)) / np.where(np.ptp(values, axis=0), values.std(axis=0), 1)


def _left_out_errors(X: Floats, y: Floats) -> Floats:
    """Each row's error under a ridge fit to the others, at the strength that suits best."""
    variances, axes = np.linalg.eigh(X.T @ X)
    turned, y = X @ axes, y - y.mean()
    inverses = 1 / (variances + len(y) * STRENGTHS[:, None])
    leverages = inverses @ (turned**2).T + 1 / len(y)
    errors = (y - (inverses * (y @ turned)) @ turned.T) / (1 - leverages)
    return errors[np.argmin(np.sum(errors**2, axis=1))]


def _gain(before: Floats, after: Floats, least: float) -> float:
    """The share of the squared error that goes, or 0 unless that is sure and at least `least`."""
    falls = before**2 - after**2
    gain = float(falls.sum() / (before @ before))
    sure = falls.mean() > SURE_IN_ERRORS * falls.std() / np.sqrt(len(falls)) or gain > OVERWHELMING
    return gain if sure and gain >= least else 0.0
