"""What boosting needs to know of a loss before the first tree, all found from its formula."""

import numpy as np
from msgspec.structs import replace

from lossopt.design.linear_predictor import safeguards
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.losses.arrays import double_precision
from lossopt.losses.base import Loss
from lossopt.losses.links import LINKS
from lossopt.models.output import Output
from lossopt.solvers.exact.derivatives import slopes
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.statistics import ROUNDING

ROWS_FOR_START = 10_000  # the first trees mend what a sample gets wrong
LOWEST_START = 0.1  # of a usual target: far below it, a log link has little slope to learn from
BULK = 0.7  # the share of errors that count in full towards the typical one; the rest may be wild
NOTICEABLE = 0.1  # of a slope: a smaller change is none, when the loss's shape is probed
SMALLEST_PLAIN_LOG = 0.01  # typical errors below it are scaled up, like those of any other link
# These two are in typical errors.
PROBE = 1e-3  # this near a target, a slope is that of the kink
NUDGE = 1e-6  # moves a row off its target, where a slope may be undefined


class NoSlope(InputError):
    """The loss has no finite slope where training has led."""


class BoostedLoss:
    """A loss with its start and units, which are set from the training rows.

    A booster's raw values start at 0, and `output` makes predictions of them.
    """

    def __init__(self, loss: Loss, link: str, rows: Block) -> None:
        counted = MemoryRows(weighted_rows(loss, rows)).where(lambda block: block.weights > 0)
        sample = counted.sample(ROWS_FOR_START)
        fitter, spec = Fitter(MemoryRows(sample)), FitSpec(loss, SolverSettings("exact"), link)
        self.link = link
        with double_precision():
            output = _within_domain(Output(link, 0.0, 1.0), loss, counted)
            self.scaled_loss = fitter.problem(spec).loss
            """With any scale that was left out set from the errors of a constant."""
            self.loss = spec.loss.with_digest(self.scaled_loss.formula_digest)
            start = _start(fitter, spec, output)
            errors = start - linear_targets(link, sample)
            inexact = np.abs(errors) > ROUNDING * abs(start)
            self.first_error = typical_error(errors[inexact]) or abs(start) or 1.0
            is_plain = link == "log" and self.first_error > SMALLEST_PLAIN_LOG
            scale = 1.0 if is_plain else self.first_error
            self.output = replace(output, start=start, scale=scale)

            near, far = (self.beside_targets(sample, size) for size in (PROBE, 2 * PROBE))
            # Across a kink the slope jumps as far over a short way as over a longer one.
            rises = (far[1] - far[0]) / (near[1] - near[0])
            self.is_kinked = loss.has_kink or np.mean(np.abs(rises - 1) < NOTICEABLE) > 0.5
            self.redescends_at = np.inf if self.is_kinked else self._steepest_error(sample)

    def beside_targets(self, rows: Block, distance: float) -> list[Floats]:
        """The slopes this many of the start's typical errors below each target, and above it."""
        linear_y, size = linear_targets(self.link, rows), distance * self.first_error
        return [
            slopes(self.scaled_loss, self.link, linear_y + side, rows.y, rows.exposure)
            for side in (-size, size)
        ]

    def _steepest_error(self, rows: Block) -> float:
        """Where a loss that flattens out pulls hardest. Infinite for any other loss."""
        if self.loss.is_convex(self.loss.link) or self.loss.predictions != "real":
            return np.inf
        errors = self.first_error * np.geomspace(NUDGE, 1 / PROBE, 200)
        row = rows.select(np.full(len(errors), np.argsort(rows.y)[rows.size * 3 // 4]))
        linear = linear_targets(self.link, row) + errors
        pulls = slopes(self.scaled_loss, self.link, linear, row.y, row.exposure)
        pulls = pulls[: np.isfinite(np.append(pulls, np.nan)).argmin()]
        flattens = len(pulls) and pulls[-1] < (1 - NOTICEABLE) * pulls.max()
        return errors[pulls.argmax()] if flattens else np.inf


def typical_error(errors: Floats) -> float:
    """About the median size. Unlike that, it is not ruled by a majority of exact fits."""
    roots = np.sqrt(np.abs(errors[np.isfinite(errors)]))
    if not len(inexact := roots[roots > 0]):
        return 0.0
    return float(np.minimum(roots, _bulk_edge(inexact)).mean() ** 2)


def _bulk_edge(values: Floats) -> float:
    at = int(BULK * len(values))
    return float(np.partition(values, at)[at])


def weighted_rows(loss: Loss, rows: Block) -> Block:
    """The rows without their terms, and with the loss's own weights."""
    weights = loss.row_weights(rows.y, rows.w)
    if weights is not None and not np.any(weights):
        raise InputError(f"{loss.label} has no rows left: every target is zero")
    weights = None if weights is None else np.asarray(weights, float)
    return Block.of_targets(rows.y, weights, rows.exposure)


def linear_targets(link: str, rows: Block) -> Floats:
    """The linear values that would predict each target; minus infinity where none does."""
    linear_y = LINKS[link].to_linear(rows.rates)
    return np.where(np.isnan(linear_y), -np.inf, linear_y)


def _within_domain(output: Output, loss: Loss, rows: MemoryRows) -> Output:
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
