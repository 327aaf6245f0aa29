"""Paired intervals on held-out differences, by a studentised bootstrap over resampling units.

A score's error is, to first order, a sum of one contribution per unit (a row, a group or a block
of time). Differences of those contributions are resampled, so no metric is computed again.
"""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, stdtrit

from lossopt.data.splits.split import Split
from lossopt.judging.assessment import Assessment, overall_score, pooled_sums
from lossopt.metrics.metric import Metric
from lossopt.support.arrays import Floats, sums_by
from lossopt.support.threads import single_threaded_blas

RESAMPLES = 1000
NORMAL_DRAWS = 4000
TIME_BLOCKS = 15


@dataclasses.dataclass(frozen=True)
class Estimate:
    """A held-out score over all folds."""

    value: float
    errors: Floats
    """Each unit's contribution to its error."""
    between_folds: Floats
    """How those contributions vary between the folds' models."""

    def plus(self, other: "Estimate", sign: float = 1.0) -> "Estimate":
        return Estimate(
            self.value + sign * other.value,
            self.errors + sign * other.errors,
            self.between_folds + sign * other.between_folds,
        )

    def minus(self, other: "Estimate") -> "Estimate":
        return self.plus(other, -1.0)


@functools.lru_cache(maxsize=1)  # a grid's studies of one seed share them
def _bootstrap_weights(seed: int, count: int) -> Floats:
    draws = np.random.default_rng([seed, 5]).integers(count, size=(RESAMPLES, count))
    return np.array([np.bincount(row, minlength=count) for row in draws], float)


class Resampler:
    """`shares` has each fold's division of its held-out weight among the units."""

    def __init__(self, split: Split, shares: Floats, seed: int) -> None:
        self.shares, self.overall = shares, shares.mean(axis=0)
        tested = np.flatnonzero(self.overall)
        self.blocks = np.zeros(len(self.overall), int)
        self.count = min(len(tested), TIME_BLOCKS) if split.dependence == "time" else len(tested)
        self.blocks[tested] = np.arange(len(tested)) * self.count // len(tested)
        self.repeats = round(float(np.sum(shares > 0, axis=0)[tested].mean()))
        self.crossed = split.kind in ("kfold", "group") or (
            split.kind == "holdout" and len(shares) > 1
        )
        self.weights = _bootstrap_weights(seed, self.count)

    def estimate(self, folds: Sequence[Assessment], metric: Metric) -> Estimate:
        value = overall_score(folds, metric)
        if metric.pools:
            errors = metric.unit_influence(pooled_sums(folds, metric))
        else:
            # Each fold's contributions add up to 0, so what sets the folds apart is added back.
            apart = np.array([fold.scores["test"][metric.name] - value for fold in folds])
            within = np.array([fold.influence(metric) for fold in folds])
            errors = (within + apart[:, None] * self.shares).mean(axis=0)
        share = self._merged(self.overall)
        errors = self._merged(errors) / np.where(share < 1, 1 - share, np.nan)  # as the jackknife
        between_folds = np.zeros(1)
        if self.crossed and not metric.of_all_rows:
            # A row is judged in one fold and trains the others, which correlates the folds' scores
            # by as much as their models differ.
            everywhere = np.array([fold.influence_everywhere[metric.name] for fold in folds])
            between_folds = (everywhere - everywhere.mean(axis=0)).ravel()
            between_folds *= np.sqrt((1 - self.repeats / len(folds)) / self.repeats)
        return Estimate(value, errors - errors.mean(), between_folds)

    def half_widths(self, differences: Sequence[Estimate], level: float = 0.95) -> Floats:
        """How far below and above each difference its interval ends."""
        count = self.count
        if count < 2 or not differences:
            return np.full((2, len(differences)), np.nan)
        errors = np.column_stack([each.errors for each in differences])
        with np.errstate(all="ignore"), single_threaded_blas():
            variances = np.sum(errors**2, axis=0) * (count - 1) / count
            shared = np.minimum(
                [each.between_folds @ each.between_folds for each in differences], variances
            )
            sums = self.weights @ errors
            spreads = (self.weights @ errors**2 - sums**2 / count) * count / (count - 1)
            ratios = np.nan_to_num(sums / np.sqrt(np.abs(spreads)), posinf=1e9, neginf=-1e9)
        sides = np.stack([ratios, -ratios])
        # Skew widens a symmetric interval at both ends, though only one of them needs it.
        both = np.quantile(np.abs(ratios), level, axis=0)
        critical = np.minimum(both, np.quantile(sides, 1 - (1 - level) / 10, axis=1))
        # With a handful of units the bootstrap is erratic; Student's t bounds it on both sides.
        student = stdtrit(count - 1, (1 + level) / 2)
        return np.clip(critical, student, 3 * student) * np.sqrt(variances + shared)

    def level_for_each(self, differences: Sequence[Estimate], level: float) -> float:
        """The level at which each interval must hold for all to hold together at `level`.

        It follows from the differences' correlations alone, so one with wild errors counts as
        one more comparison, and does not widen the others' intervals further.
        """
        errors = np.column_stack([each.errors for each in differences])
        with np.errstate(all="ignore"):
            errors = errors / np.abs(errors).max(axis=0)
            errors = np.nan_to_num(errors / np.linalg.norm(errors, axis=0))
        factor = np.linalg.qr(errors, mode="r")
        draws = np.random.default_rng(0).normal(size=(NORMAL_DRAWS, len(factor))) @ factor
        largest = np.quantile(np.abs(draws).max(axis=1), level)
        return max(level, float(2 * ndtr(largest) - 1))

    def _merged(self, by_unit: Floats) -> Floats:
        return sums_by(self.blocks, by_unit * (self.overall > 0), self.count)
