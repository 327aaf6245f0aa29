"""What a booster is told about a loss. All of it is derived from the loss's formula.

A booster sets each leaf to −Σ slope / Σ curvature, and limits its leaves by Σ curvature. True
curvatures are zero where a loss is straight, and negative where it bends down. So each row gets
at least the curvature of reweighted least squares, with which a leaf moves by an average of its
rows' errors, and never further.
"""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from lossopt.design.linear_predictor import safeguards
from lossopt.design.matrix import Dense
from lossopt.design.rows import BLOCK_ROWS, Block, MemoryRows, scattered
from lossopt.errors import InputError
from lossopt.losses.arrays import double_precision
from lossopt.losses.base import Loss
from lossopt.losses.links import LINKS
from lossopt.models.output import Output
from lossopt.solvers.exact.derivatives import slopes, slopes_and_curvatures
from lossopt.solvers.exact.dispatch import NORMAL_MEDIAN_SIZE
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.problem import SAMPLE_ROWS
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.statistics import ROUNDING

ROWS_FOR_START = 10_000  # the first trees mend what a sample gets wrong
LOWEST_START = 0.1  # of a usual target: far below it, a log link has little slope to learn from
BULK = 0.7  # the share of errors that count in full towards the typical one; the rest may be wild
LEAST_PULL = 0.3  # of the slope at a typical error: what a row keeps once its loss gives up on it
NOTICEABLE = 0.1  # of a slope: a smaller change is none, when the loss's shape is probed
LEAST_BALANCE = 0.25  # beyond it a row counts for level × (1 − level), as in a logistic loss
# These four are in typical errors.
ROUNDED_WIDTH = 0.4  # of a kink. Narrower is noisier, and wider shifts a quantile
PROBE = 1e-3  # this near a target, a slope is that of the kink
NUDGE = 1e-6  # moves a row off its target, where a slope may be undefined
FAR = 3.0  # errors up to this size are ordinary, and no loss is let give up on them
LEAST_TYPICAL = 0.01  # of the start's errors; rows that are fitted exactly must not halt the others


class NoSlope(InputError):
    """The loss has no finite slope where training has led."""


class BoostedLoss:
    """A loss with its start and units, which are set from the training rows.

    A booster's raw values start at 0, and `output` makes predictions of them.
    """

    def __init__(self, loss: Loss, link: str, rows: Block) -> None:
        counted = MemoryRows(_weighted(loss, rows)).where(lambda block: block.weights > 0)
        sample = counted.sample(ROWS_FOR_START)
        fitter, spec = Fitter(MemoryRows(sample)), FitSpec(loss, SolverSettings("exact"), link)
        self.link = link
        with double_precision():
            output = _bounded(Output(link, 0.0, 1.0), loss, counted)
            self.scaled_loss = fitter.problem(spec).loss
            """With any scale that was left out set from the errors of a constant."""
            self.loss = spec.loss.with_digest(self.scaled_loss.formula_digest)
            start = _start(fitter, spec, output)
            errors = start - _aims(link, sample)
            inexact = np.abs(errors) > ROUNDING * abs(start)
            self.first_error = typical_error(errors[inexact]) or abs(start) or 1.0
            # Under a log link the raw values are plain logs, unless those would be tiny.
            is_plain = link == "log" and self.first_error > LEAST_TYPICAL
            scale = 1.0 if is_plain else self.first_error
            self.output = replace(output, start=start, scale=scale)

            near, far = (self.beside_targets(sample, size) for size in (PROBE, 2 * PROBE))
            # Across a kink the slope jumps as far over a short way as over a longer one.
            rises = (far[1] - far[0]) / (near[1] - near[0])
            self.is_kinked = loss.has_kink or np.mean(np.abs(rises - 1) < NOTICEABLE) > 0.5
            self.gives_up_at = np.inf if self.is_kinked else self._steepest_error(sample)

    def beside_targets(self, rows: Block, distance: float) -> list[Floats]:
        """The slopes this many of the start's typical errors below each target, and above it."""
        aims, size = _aims(self.link, rows), distance * self.first_error
        return [
            slopes(self.scaled_loss, self.link, aims + side, rows.y, rows.exposure)
            for side in (-size, size)
        ]

    def _steepest_error(self, rows: Block) -> float:
        """Where a loss that flattens out pulls hardest. Infinite for any other loss."""
        if self.loss.is_convex(self.loss.link) or self.loss.predictions != "real":
            return np.inf
        errors = self.first_error * np.geomspace(NUDGE, 1 / PROBE, 200)
        row = rows.select(np.full(len(errors), np.argsort(rows.y)[rows.size * 3 // 4]))
        linear = _aims(self.link, row) + errors
        pulls = slopes(self.scaled_loss, self.link, linear, row.y, row.exposure)
        pulls = pulls[: np.isfinite(np.append(pulls, np.nan)).argmin()]
        flattens = len(pulls) and pulls[-1] < (1 - NOTICEABLE) * pulls.max()
        return errors[pulls.argmax()] if flattens else np.inf


class Derivatives:
    """Gives a booster the slopes and curvatures of these rows, at its raw values."""

    def __init__(self, boosted: BoostedLoss, rows: Block) -> None:
        rows = _weighted(boosted.loss, rows)
        counted = np.flatnonzero(rows.weights)
        # A row of weight 0 may hold anything, so it takes the values of one that counts.
        stand_ins = np.where(rows.weights > 0, np.arange(rows.size), counted[0])
        self.boosted, self.rows = boosted, rows.select(stand_ins)._replace(w=rows.w)
        size = min(SAMPLE_ROWS, len(counted))
        self.sampled = counted[(scattered(size) * (len(counted) / size)).astype(np.intp)]
        self.balance = 1.0
        """4 × level × (1 − level) of a kink: 1 for a median, and near 0 for a far quantile."""
        with double_precision():
            self.aims = _aims(boosted.link, self.rows)
            if boosted.is_kinked:
                below, above = boosted.beside_targets(self.rows, PROBE)
                self.tilts = np.nan_to_num((below + above) / 2, posinf=0, neginf=0)
                balances = -4 * below * above / (above - below) ** 2
                if (balances > 0).any():
                    self.balance = float(balances[balances > 0].mean())

    def __call__(self, raw: NDArray[np.floating]) -> tuple[NDArray, NDArray]:
        """Rescaled, so that a booster's limits and penalties do not depend on the units."""
        boosted, loss = self.boosted, self.boosted.loss
        slope, curvature = np.empty((2, len(raw)))
        with double_precision():
            linear = self._linear(raw[self.sampled])
            errors = linear - self.aims[self.sampled]
            typical = max(typical_error(errors), LEAST_TYPICAL * boosted.first_error)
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
            # Few rows tell of a far quantile, so each counts for less, and leaves are larger.
            unit = (curvature.mean() or 1.0) / (self.balance * max(self.balance, LEAST_BALANCE))
            if not np.isfinite(unit + slope.sum()):
                raise NoSlope(
                    f"{loss.label} has no finite slope at some predictions. Check that it does "
                    "not overflow; one that needs positive predictions may need the log link."
                )
            slope *= 1 / unit / boosted.output.scale
            curvature *= 1 / unit
            return slope.astype(np.float32), curvature.astype(np.float32)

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
        boosted, rows, aims = self.boosted, self.rows.select(span), self.aims[span]
        linear = self._linear(raw[span])
        sizes = np.abs(linear - aims)
        if sizes.min() < NUDGE * typical:
            linear[sizes < NUDGE * typical] += 2 * NUDGE * typical
        if boosted.gives_up_at < np.inf:
            slope, curvature = self._without_giving_up(loss, rows, linear, aims, typical)
        else:
            slope, curvature = slopes_and_curvatures(
                loss, boosted.link, linear, rows.y, rows.exposure
            )
        pull, width = slope, typical
        if boosted.is_kinked:
            # A median bears twice the rounding that a far quantile does.
            width *= 1 + self.balance
            # Rounding both sides alike, about the slope half way, leaves a quantile where it was.
            pull = slope - self.tilts[span]
            # Small predictions often have small errors, which a wide rounding would swamp.
            shares = np.minimum(np.abs(linear) * (relative / typical), 1) if relative else 1.0
            slope = self.tilts[span] + pull * np.fmin(sizes / (ROUNDED_WIDTH * width * shares), 1)
        secant = np.abs(pull) / np.sqrt(sizes * sizes + width**2)
        return rows.weighted(slope), rows.weighted(np.maximum(curvature, secant))

    def _without_giving_up(
        self, loss: Loss, rows: Block, linear: Floats, aims: Floats, typical: float
    ) -> tuple[Floats, Floats]:
        """From a constant start, a loss that flattens out would take whole regions for outliers.

        So it is widened while ordinary errors lie beyond its scale, and far rows keep some pull.
        """
        link, errors = self.boosted.link, linear - aims
        # A scale that was left out follows the errors already.
        widening = max(1, FAR * typical / self.boosted.gives_up_at)
        widening = 1 if self.boosted.loss.needs_scale else widening
        nearer = np.where(np.isfinite(aims), aims + errors / widening, linear)
        slope, curvature = slopes_and_curvatures(loss, link, nearer, rows.y, rows.exposure)
        least = LEAST_PULL * slopes(loss, link, aims + typical / widening, rows.y, rows.exposure)
        is_lost = (np.abs(errors) > FAR * typical) & (np.abs(slope) < least)
        return (
            widening * np.where(is_lost, np.copysign(least, errors), slope),
            np.where(is_lost, widening * least / (FAR * typical), curvature),
        )


def typical_error(errors: Floats) -> float:
    """About the median size. Unlike that, it is not ruled by a majority of exact fits."""
    roots = np.sqrt(np.abs(errors[np.isfinite(errors)]))
    if not len(inexact := roots[roots > 0]):
        return 0.0
    return float(np.minimum(roots, _bulk_edge(inexact)).mean() ** 2)


def _bulk_edge(values: Floats) -> float:
    at = int(BULK * len(values))
    return float(np.partition(values, at)[at])


def _weighted(loss: Loss, rows: Block) -> Block:
    """The rows without their terms, and with the loss's own weights."""
    weights = loss.row_weights(rows.y, rows.w)
    if weights is not None and not np.any(weights):
        raise InputError(f"{loss.label} has no rows left: every target is zero")
    return rows._replace(
        design=Dense(np.empty((rows.size, 0))),
        w=None if weights is None else np.asarray(weights, float),
    )


def _aims(link: str, rows: Block) -> Floats:
    """The linear values that would predict each target; minus infinity where none does."""
    aims = LINKS[link].to_linear(rows.rates)
    return np.where(np.isnan(aims), -np.inf, aims)


def _bounded(output: Output, loss: Loss, rows: MemoryRows) -> Output:
    """With safeguards, which also keep an additive model's predictions in the loss's domain."""
    guards = safeguards(rows, [])
    if guards is None and "positive" in (LINKS[output.link].domain, loss.predictions):
        raise InputError(f"{loss.label} would predict positive values, but no target is positive")
    if output.link != "identity" or loss.predictions == "real":
        return output.guarded(rows)
    if guards and loss.predictions == "positive":
        return replace(output, low=guards.low)
    return replace(output, low=min(0.0, float(rows.block.rates.min())))


def _start(fitter: Fitter, spec: FitSpec, output: Output) -> float:
    """The best constant, on the link's scale."""
    [fit] = fitter.fit([spec], seed=0)
    if fit.status == "diverged" or not np.isfinite(fit.intercept):
        raise NoSlope(
            f"no constant minimises {spec.loss.label}. Check that it has a minimum and does not "
            "overflow; one that needs positive predictions may need the log link."
        )
    if output.low is None:
        return fit.intercept
    if spec.link == "identity":
        return max(fit.intercept, output.low)
    rates = np.maximum(fitter.rows.everything().rates, 0)
    usual = np.minimum(rates, _bulk_edge(rates[rates > 0])).mean() if rates.any() else 0.0
    return max(fit.intercept, float(np.log(max(output.low, LOWEST_START * usual))))
