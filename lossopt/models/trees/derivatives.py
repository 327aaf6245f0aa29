"""The slopes and curvatures that a booster is given in each round.

A booster sets each leaf to −Σ slope / Σ curvature, and limits its leaves by Σ curvature. True
curvatures are zero where a loss is straight, and negative where it bends down. There a row gets
the curvature of reweighted least squares, so that a leaf moves by an average of its rows' errors.
"""

import numpy as np
from numpy.typing import NDArray

from lossopt.design.rows import BLOCK_ROWS, Block, sample_positions
from lossopt.losses.arrays import double_precision
from lossopt.losses.base import Loss
from lossopt.losses.families import Squared
from lossopt.losses.links import LINKS
from lossopt.models.trees.boosted_loss import (
    NOTICEABLE,
    NUDGE,
    PROBE,
    BoostedLoss,
    NoSlope,
    linear_targets,
    typical_error,
    weighted_rows,
)
from lossopt.solvers.exact.derivatives import slopes, slopes_and_curvatures
from lossopt.solvers.exact.dispatch import NORMAL_MEDIAN_SIZE
from lossopt.solvers.problem import SAMPLE_ROWS
from lossopt.support.arrays import Floats

LEAST_PULL = 0.3  # of the slope at a typical error: what a row keeps once its loss gives up on it
LEAST_BALANCE = 0.25  # beyond it a row counts for level × (1 − level), as in a logistic loss
EVEN_BALANCE = 0.999  # a link's own bend tilts a median's kink by less
FAR_BELOW = np.log(5)  # a percentage loss hardly pulls on a prediction below a fifth of its target
# These two are in the start's errors. Rows that are fitted exactly must not halt the others.
LEAST_TYPICAL = 0.01
LEAST_TYPICAL_PERCENTAGE = 0.3  # tiny percentages then count as squares, which trees fit sooner
# These two are in typical errors.
ROUNDED_WIDTH = 0.4  # of a kink. Narrower is noisier, and wider shifts a quantile
FAR = 3.0  # errors up to this size are ordinary, and no loss is let give up on them


class Derivatives:
    """Gives a booster the slopes and curvatures of these rows, at its raw values."""

    def __init__(self, boosted: BoostedLoss, rows: Block) -> None:
        rows = weighted_rows(boosted.loss, rows)
        counted = np.flatnonzero(rows.weights)
        # A row of weight 0 may hold anything, so it takes the values of one that counts.
        stand_ins = np.where(rows.weights > 0, np.arange(rows.size), counted[0])
        self.boosted, self.rows = boosted, rows.select(stand_ins)._replace(w=rows.w)
        self.sampled = counted[sample_positions(min(SAMPLE_ROWS, len(counted)), len(counted))]
        self.balance = 1.0
        """4 × level × (1 − level) of a kink: 1 for a median, and near 0 for a far quantile."""
        self.tilts: Floats | None = None
        """The slopes half way across an uneven kink."""
        with double_precision():
            self.linear_y = linear_targets(boosted.link, self.rows)
            if boosted.is_kinked:
                below, above = boosted.beside_targets(self.rows, PROBE)
                balances = -4 * below * above / (above - below) ** 2
                if (balances > 0).any():
                    self.balance = float(balances[balances > 0].mean())
                if self.balance < EVEN_BALANCE:
                    self.tilts = np.nan_to_num((below + above) / 2, posinf=0, neginf=0)
        self.is_percentage = boosted.loss.relative and boosted.is_kinked and self.tilts is None
        least = LEAST_TYPICAL_PERCENTAGE if self.is_percentage else LEAST_TYPICAL
        self.least_typical = least * boosted.first_error

    def __call__(self, raw: NDArray[np.floating]) -> tuple[NDArray, NDArray]:
        """Rescaled, so that a booster's limits and penalties do not depend on the units."""
        boosted, loss = self.boosted, self.boosted.loss
        slope, curvature = np.empty((2, len(raw)))
        with double_precision():
            linear = self._linear(raw[self.sampled])
            errors = linear - self.linear_y[self.sampled]
            typical = max(typical_error(errors), self.least_typical)
            is_additive = boosted.is_kinked and boosted.link == "identity"
            relative = typical_error(errors / linear) if is_additive else 0.0
            if loss.needs_scale:
                sample = self.rows.select(self.sampled)
                errors = sample.exposed(LINKS[boosted.link].to_prediction(linear)) - sample.y
                size = typical_error(errors)
                loss = loss.scaled(size / NORMAL_MEDIAN_SIZE) if size > 0 else boosted.scaled_loss
            for first in range(0, len(raw), BLOCK_ROWS):
                span = slice(first, first + BLOCK_ROWS)
                slope[span], curvature[span] = self._of_span(loss, raw, span, typical, relative)
            if self.rows.w is not None:
                slope *= self.rows.w
                curvature *= self.rows.w
            # Few rows tell of a far quantile, so each counts for less, and leaves are larger.
            unit = (curvature.mean() or 1.0) / (self.balance * max(self.balance, LEAST_BALANCE))
            found = np.empty((2, len(raw)), np.float32)
            np.multiply(slope, 1 / unit / boosted.output.scale, out=found[0])
            np.multiply(curvature, 1 / unit, out=found[1])
            if not np.isfinite(unit + found[0].sum()):
                raise NoSlope(
                    f"{loss.label} has no finite slope at some predictions. Check that it does "
                    "not overflow; one that needs positive predictions may need the log link."
                )
            return found[0], found[1]

    def _linear(self, raw: NDArray[np.floating]) -> Floats:
        output = self.boosted.output
        linear = np.multiply(raw, output.scale, dtype=float)
        linear += output.start
        if output.link == "identity" and output.low is not None:
            np.maximum(linear, output.low, out=linear)
        return linear

    def _of_span(
        self, loss: Loss, raw: NDArray[np.floating], span: slice, typical: float, relative: float
    ) -> tuple[Floats, Floats]:
        """`relative` is the typical error as a share of its prediction, or 0 to ignore that."""
        boosted, rows, linear_y = self.boosted, self.rows.select(span), self.linear_y[span]
        linear = self._linear(raw[span])
        if loss.family(boosted.link) is Squared:  # its true curvatures need no help
            slope, curvature = slopes_and_curvatures(
                loss, boosted.link, linear, rows.y, rows.exposure
            )
            return slope, curvature
        errors = linear - linear_y
        sizes = np.abs(errors)
        if sizes.min() < NUDGE * typical:
            linear = linear + np.copysign(NUDGE * typical, errors) * (sizes < NUDGE * typical)
        slope, curvature = self._without_redescending(loss, rows, linear, linear_y, typical)
        if not boosted.is_kinked:
            steepness = np.abs(slope)
            is_flat = curvature * np.maximum(sizes, NUDGE * typical) < (1 - NOTICEABLE) * steepness
            secant = steepness / self._steps(linear, sizes, typical, typical)
            return slope, np.maximum(curvature, secant * is_flat)
        # A median bears twice the rounding that a far quantile does.
        width = typical if self.is_percentage else typical * (1 + self.balance)
        widths: Floats | float = ROUNDED_WIDTH * width
        if relative and not self.is_percentage:
            # Small predictions often have small errors, which a wide rounding would swamp.
            widths = np.minimum(np.abs(linear) * (widths * relative / typical), widths)
        # Rounding both sides alike, about the slope half way, leaves a quantile where it was.
        pull = slope if self.tilts is None else slope - self.tilts[span]
        slope = pull * np.fmin(sizes / widths, 1)
        if self.tilts is not None:
            slope += self.tilts[span]
        # A far quantile overfits sooner, so its steps near the kink are shorter.
        shortest = width * max(self.balance, ROUNDED_WIDTH)
        secant = np.abs(pull) / self._steps(linear, sizes, typical, shortest)
        return slope, np.maximum(curvature, secant)

    def _steps(self, linear: Floats, sizes: Floats, typical: float, shortest: float) -> Floats:
        """How far each row would move in a leaf of its own.

        That is to its target, but only a few times as far as it has come. So a far region is
        soon reached, while a wild target cannot throw its leaf.
        """
        steps = np.abs(linear - self.boosted.output.start)
        steps += typical
        steps *= FAR
        np.minimum(steps, sizes, out=steps)
        steps *= steps
        steps += shortest**2
        return np.sqrt(steps, out=steps)

    def _without_redescending(
        self, loss: Loss, rows: Block, linear: Floats, linear_y: Floats, typical: float
    ) -> tuple[Floats, Floats]:
        """From a constant start, a loss that flattens out would take whole regions for outliers.

        So it is widened while ordinary errors lie beyond its scale, and far rows keep some pull.
        """
        link = self.boosted.link
        if loss.relative and link == "log":
            linear = np.maximum(linear, linear_y - max(FAR_BELOW, 2 * typical))
        if self.boosted.redescends_at == np.inf:
            slope, curvature = slopes_and_curvatures(loss, link, linear, rows.y, rows.exposure)
            return slope, curvature
        errors = linear - linear_y
        # A scale that was left out follows the errors already.
        widening = max(1, FAR * typical / self.boosted.redescends_at)
        widening = 1 if self.boosted.loss.needs_scale else widening
        nearer = np.where(np.isfinite(linear_y), linear_y + errors / widening, linear)
        slope, curvature = slopes_and_curvatures(loss, link, nearer, rows.y, rows.exposure)
        least = LEAST_PULL * slopes(
            loss, link, linear_y + typical / widening, rows.y, rows.exposure
        )
        is_lost = (np.abs(errors) > FAR * typical) & (np.abs(slope) < least)
        return (
            widening * np.where(is_lost, np.copysign(least, errors), slope),
            np.where(is_lost, widening * least / (FAR * typical), curvature),
        )
