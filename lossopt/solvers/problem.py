"""What a solver is asked, and what it answers."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.losses.arrays import double_precision
from lossopt.losses.base import Loss
from lossopt.losses.families import Kinked, Residual
from lossopt.losses.links import LINKS
from lossopt.solvers import penalty
from lossopt.solvers.precision import NEGLIGIBLE, SOLVE_ROUNDING
from lossopt.solvers.wide.route import AnyBasis
from lossopt.support.arrays import Floats
from lossopt.support.statistics import ROUNDING, typical_size, weighted_median

TOLERANCE = 1e-6
"""The relative gap up to which a fit counts as converged."""
VANISHED = 3e-6
"""Of a flat model's errors. A log link only approaches targets of 0; this near, it has arrived."""
SAMPLE_ROWS = 2048  # enough for a median to a few percent
SMALL_ERROR = 0.01  # of the targets' spread: the yardstick where the optimum is zero
LEAST_ERROR = 1e-3  # of a flat model's errors: a start that is closer merely passes through rows


class Solution(NamedTuple):
    beta: Floats
    objective: float
    excess: float | None
    """How far the objective may lie above the optimum; None if that is not known."""
    steps: int
    status: str
    basis: "AnyBasis | None" = None
    path: dict[int, Floats] | None = None
    """`beta` at the recorded steps of training."""
    tied: tuple[int, ...] = ()
    """Columns whose coefficients differ among equally good solutions, collinearity aside."""
    determined: bool = False
    """Whether a lasso's terms in use are already known not to be collinear."""
    at_limit: bool = False
    """Whether a bias limit holds it back."""
    best_step: int | None = None
    """The step that early stopping went back to."""


def in_unit(block: Block, loss: Loss, power: int) -> Block:
    """Rows of rates, whose plain errors to this power cost what the loss's own errors do."""
    if isinstance(loss, Residual) and (unit := loss.unit(block.y)) is not None:
        block = block.reweighted(np.asarray(unit) ** -power)
    if block.exposure is None:
        return block
    return block.reweighted(block.exposure**power)._replace(y=block.rates, exposure=None)


@dataclasses.dataclass(frozen=True, eq=False)
class Problem:
    """Minimise the weighted mean loss + l1·|beta| + l2·beta²/2. Both penalties are vectors."""

    rows: Rows
    loss: Loss
    link: str
    intercept: bool
    l1: Floats
    l2: Floats
    fixed_intercept: float = 0.0
    """Its value where `intercept` is False."""

    @property
    def penalised(self) -> bool:
        return bool(self.l1.any() or self.l2.any())

    @property
    def exposed(self) -> bool:
        return self.rows.head.exposure is not None

    @property
    def _keeps_shape(self) -> bool:
        """Exposure only stretches the linear predictor, or shifts it, except under log1p."""
        return self.link != "log1p" or not self.exposed

    @property
    def convex(self) -> bool:
        return self.loss.is_convex(self.link) and self._keeps_shape

    @property
    def family(self) -> type[Loss] | None:
        return self.loss.family(self.link) if self._keeps_shape else None

    def penalty(self, beta: Floats) -> float:
        return float(penalty.value(beta, self.l1, self.l2))

    def row_losses(self, linear: Floats, targets: Floats, exposure: Floats | None = None) -> Floats:
        values = LINKS[self.link].to_prediction(linear)
        predictions = values if exposure is None else values * exposure
        return np.asarray(self.loss.unchecked(predictions, targets))

    def block_loss(self, block: Block, beta: Floats) -> float:
        linear = block.design.matvec(beta)
        return float(block.total(self.row_losses(linear, block.y, block.exposure)))

    def objective(self, beta: Floats) -> float:
        total = self.rows.map_reduce(lambda block: self.block_loss(block, beta))
        return total / self.rows.total_weight + self.penalty(beta)

    def weighted_by_unit(self, power: int) -> Rows:
        """Rows of rates, with exposure and the loss's unit of error folded into their weights."""
        loss = self.loss
        if self.exposed or (isinstance(loss, Residual) and loss.unit(np.ones(1)) is not None):
            return self.rows.changed(lambda block: in_unit(block, loss, power))
        return self.rows

    @property
    def offset(self) -> Floats:
        """The part of `beta` that no solver may change."""
        return np.append(self.fixed_intercept, np.zeros(self.rows.width))

    def less_offset(self, rows: Rows) -> Rows:
        """Rows of rates, with what the fixed intercept leaves of them to be fitted."""
        fixed = self.fixed_intercept
        return rows.with_targets(lambda y: y - fixed) if fixed else rows

    @functools.cached_property
    def sample(self) -> Block:
        """Enough rows to judge sizes by."""
        return self.rows.sample(SAMPLE_ROWS)

    def constant_start(self) -> Floats:
        """A flat model near the targets."""
        return self._flat.copy()

    @functools.cached_property
    def flat_error_sizes(self) -> tuple[float, float, float]:
        """`error_sizes` of the flat model, which unlike a fit's are never next to nothing."""
        return self.error_sizes(self._flat)

    @functools.cached_property
    def _flat(self) -> Floats:
        beta = self.offset
        if not self.intercept:
            return beta
        if self.link == "identity" and self.loss.predictions == "real":
            near = self.weighted_by_unit(1).without_terms().sample(SAMPLE_ROWS)
            beta[0] = weighted_median(near.y, near.w)
        else:
            total, exposure = self.rows.map_reduce(
                lambda block: (block.total(np.abs(block.y)), block.exposed(block.weights).sum())
            )
            beta[0] = LINKS[self.link].to_linear(np.asarray(total / exposure or 1.0))
        return beta

    def error_sizes(self, beta: Floats) -> tuple[float, float, float]:
        """A typical error: on the linear predictor's scale, in the target's units, and relative."""
        rows, link = self.sample, LINKS[self.link]
        with double_precision():
            linear = rows.design.matvec(beta)
            errors = rows.y - rows.exposed(link.to_prediction(linear))
            sizes = link.to_linear(rows.rates) - linear, errors, errors / rows.y
            real = np.abs(errors) > ROUNDING * np.abs(rows.y)
            linear_size, absolute, relative = (typical_size(size[real]) for size in sizes)
        return linear_size, absolute, relative

    def errors_ahead(self, beta: Floats) -> Floats:
        """`error_sizes` to expect on the way from a start, even one through most rows."""
        if np.array_equal(beta, self._flat):
            return np.array(self.flat_error_sizes)
        return np.maximum(self.error_sizes(beta), LEAST_ERROR * np.array(self.flat_error_sizes))

    def loss_when_off_by(self, errors: float) -> float:
        y = self.sample.y
        if isinstance(self.loss, Kinked):
            errors = errors + float(self.loss.dead_zone())
        with double_precision():
            # A perfect prediction of 0 lies just outside a deviance's domain, and costs nothing.
            perfect = np.nan_to_num(np.asarray(self.loss.unchecked(y, y)))
            values = self.loss.unchecked(y + errors, y) - perfect
        values = np.abs(np.asarray(values))
        return float(values[np.isfinite(values)].sum() / len(y))

    def gap_scale(self, optimum: float) -> float:
        """What a gap is relative to: the optimum, unless that is zero but for rounding.

        Then it is the loss of being off by a hundredth of the targets' spread.
        """
        if abs(optimum) > self.negligible_loss:
            return abs(optimum)
        y = self.sample.y
        spread = y.std() if y.std() > NEGLIGIBLE * np.abs(y).max() else typical_size(y)
        return self.loss_when_off_by(SMALL_ERROR * spread) or 1.0

    def gap(self, objective: float, excess: float) -> float:
        """`excess` relative to the optimum. A bound on it that passes zero stops there."""
        least = objective - excess
        return excess / self.gap_scale(max(least, 0.0) if objective >= 0 else least)

    @functools.cached_property
    def rounding_loss(self) -> float:
        """A loss so small that rounding the targets or the predictions could explain it."""
        y = self.sample.y
        spread = np.median(np.abs(y - np.median(y)))
        return self.loss_when_off_by(
            max(SOLVE_ROUNDING * np.abs(y).mean(), NEGLIGIBLE * spread) or 1.0
        )

    @functools.cached_property
    def negligible_loss(self) -> float:
        """A loss that is as good as zero. A deviance's own rounding hides errors this small."""
        if self.link == "identity" and self.loss.predictions == "real":
            return self.rounding_loss
        vanished = self.loss_when_off_by(VANISHED * self.flat_error_sizes[1])
        return max(self.rounding_loss, vanished)

    def ridge(self) -> Floats | None:
        """The penalties as a ridge of like stiffness, for a basis that suits the whole problem."""
        if not self.penalised:
            return None
        slope, curvature = self.stiffness()
        return self.l2 / curvature + (self.l1 / slope) ** 2

    def stiffness(self) -> tuple[float, float]:
        """The loss's slope and curvature in the linear predictor, near the flat model."""
        linear_size, absolute, _ = self.flat_error_sizes
        slope = self.loss_when_off_by(absolute) / linear_size or 1.0
        return slope, slope / linear_size
