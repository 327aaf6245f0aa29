"""Ranks the candidates, and works out which differences the held-out rows support."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lossopt.data.splits.split import Split
from lossopt.judging.assessment import Assessment, overall_score
from lossopt.judging.entrant import Entrant
from lossopt.judging.heavy_rows import HeavyRows, heavy_rows, is_unstable
from lossopt.judging.intervals import Estimate, Resampler
from lossopt.judging.roles import Role
from lossopt.metrics.catalogue import METRICS
from lossopt.metrics.metric import Metric, badness

# The best is picked after looking, so telling it from the rest takes more than 95%.
LEVEL_FOR_A_WINNER = 0.975
# Errors this small beside those of the constant are within the solvers' tolerance, or within the
# rounding of a table that was saved in float32.
PERFECT = 1e-6
ROUNDING = 1e-12  # of a score that has no unit
# With over this many times the best's error, a candidate is not as good, whatever the noise.
FAR_BEHIND = 2.0
# The best bias is near 0 by luck, so any up to this size counts as equal to it in that rule.
SMALL_BIAS = 0.05
# Outside a metric's domain a stand-in is scored; beyond this share the score is the stand-in's.
OFTEN_OUTSIDE = 0.02


class Difference(NamedTuple):
    """A held-out score minus the reference's, with its 95% interval."""

    candidate: str
    reference: str
    metric: str
    difference: float
    low: float
    high: float

    @property
    def half_width(self) -> float:
        return (self.high - self.low) / 2


def _scores(folds: dict[str, list[Assessment]], metric: Metric, constant: str) -> dict[str, float]:
    """Perfect fits all score 0, so that rounding errors are not ranked."""
    scores = {label: overall_score(own, metric) for label, own in folds.items()}
    if metric.better != "lower":  # such as the R² and the bias of the mean
        return {label: 0.0 if abs(value) < ROUNDING else value for label, value in scores.items()}
    is_square = metric.finish is np.divide and metric.loss and not metric.loss.has_kink
    least = PERFECT ** (2 if is_square else 1) * float(np.nan_to_num(scores[constant], posinf=0))
    return {label: 0.0 if 0 < value < least else value for label, value in scores.items()}


class Comparison:
    """The first metric decides."""

    def __init__(
        self,
        entrants: dict[str, Entrant],
        metrics: Sequence[Metric],
        split: Split,
        seed: int,
        has_total: bool = True,
        bias_limit: float | None = None,
    ) -> None:
        self.entrants, self.metrics, self.metric = entrants, metrics, metrics[0]
        self.folds = folds = {label: entrant.folds for label, entrant in entrants.items()}
        labels = {entrant.role: label for label, entrant in entrants.items()}
        self.baseline, self.constant = labels[Role.BASELINE], labels[Role.CONSTANT]
        self.scores = {
            metric.name: _scores(folds, metric, self.constant)
            for metric in (METRICS["bias"], *metrics)
        }
        self.split, self.has_total = split, has_total
        self.is_given = split.kind == "given"
        """Whether the predictions were made elsewhere, so that nothing is known of their models."""
        self.resampler = None
        if "test" in folds[self.baseline][0].scores:
            shares = np.array([fold.shares for fold in folds[self.baseline]])
            self.resampler = Resampler(split, shares, seed)
        self._deciding = self._estimates(self.metric)
        scored = [label for label in folds if np.isfinite(self.score(label))]
        if self.is_given:  # the constant has then seen the judged rows, and is only a yardstick
            scored = [label for label in scored if label != self.constant]
        self.outside_domain = [label for label in scored if self._often_outside(label)]
        """Candidates that neither win nor tie, since the metric is undefined for their output."""
        self.bias_limit = bias_limit
        self.over_bias_limit = [] if bias_limit is None else self._clearly_beyond(bias_limit)
        self.barred = {*self.outside_domain, *self.over_bias_limit}
        self.ranked = sorted(
            (label for label in scored if label not in self.barred),
            key=lambda label: badness(self.metric.better, self.score(label)),
        )
        # Among scores that differ only by the solvers' tolerance, the constant leads, or else the
        # candidate listed first.
        equals = [each for each in folds if each in self.ranked and self.same(each, self.ranked[0])]
        self.best = self.constant if self.constant in equals else next(iter(equals), None)
        self.ranked.sort(key=lambda label: label != self.best)
        self.rivals = [label for label in self.ranked if entrants[label].role is Role.RIVAL]
        """Those of `ranked` that are no baseline."""
        self.rows = [row for metric in metrics for row in self._against_references(metric)]
        close = self._not_told_apart()
        self.unstable = self._unstable(close)
        """Rivals whose score rests on a few rows."""
        self.tied = [
            label for label in close if label not in self.unstable and not self._far_behind(label)
        ]
        self.unproved = [label for label in close if label not in self.tied]
        """Rivals that are far behind or unstable, but too erratic for an interval to show it."""

    def score(self, label: str, metric: str = "") -> float:
        return self.scores[metric or self.metric.name][label]

    @property
    def unranked(self) -> list[str]:
        """The candidates that are barred or have no score, apart from the constant."""
        return [each for each in self.entrants if each not in (*self.ranked, self.constant)]

    @property
    def is_perfect(self) -> bool:
        """Whether the best candidate makes no error at all."""
        return bool(self.best and self.metric.better == "lower" and not self.score(self.best))

    def same(self, one: str, other: str) -> bool:
        """Whether two scores are as close as those of two fits of one optimum."""
        a, b = (badness(self.metric.better, self.score(label)) for label in (one, other))
        sizes = {"lower": abs(b), "higher": abs(1 + b) + PERFECT, "zero": 2 * SMALL_BIAS}
        return bool(abs(a - b) <= PERFECT * sizes[self.metric.better])

    def difference(self, label: str, reference: str) -> Difference:
        """On the deciding metric. Without held-out rows its interval is NaN."""
        if not self.resampler:
            gap = self.score(label) - self.score(reference)
            return Difference(label, reference, self.metric.name, gap, np.nan, np.nan)
        return self._differences([(label, reference)], self.metric, self._deciding)[0]

    def clearly_beats(self, label: str, rival: str) -> bool:
        """By one 95% interval or, without held-out rows, at all."""
        if self.same(label, rival):
            return False
        found, better = self.difference(label, rival), self.metric.better
        ahead = badness(better, self.score(label)) < badness(better, self.score(rival))
        return bool(ahead and not found.low <= 0 <= found.high)

    def _estimates(self, metric: Metric) -> dict[str, Estimate]:
        if not self.resampler:
            return {}
        with np.errstate(all="ignore"):
            return {
                label: self.resampler.estimate(folds, metric) for label, folds in self.folds.items()
            }

    def _against_references(self, metric: Metric) -> list[Difference]:
        estimates = self._deciding if metric is self.metric else self._estimates(metric)
        references = dict.fromkeys([self.baseline, self.best or self.baseline])
        pairs = [(label, to) for to in references for label in estimates if label != to]
        return self._differences(pairs, metric, estimates)

    def _differences(
        self, pairs: list[tuple[str, str]], metric: Metric, estimates: dict[str, Estimate]
    ) -> list[Difference]:
        if not self.resampler:
            return []
        differences = [estimates[label].minus(estimates[to]) for label, to in pairs]
        widths = self.resampler.half_widths(differences)
        return [
            Difference(label, to, metric.name, each.value, each.value - below, each.value + above)
            for (label, to), each, below, above in zip(pairs, differences, *widths, strict=True)
        ]

    def _clearly_beyond(self, limit: float) -> list[str]:
        """The rivals whose interval for the held-out bias lies wholly outside the limit."""
        if not self.resampler:
            return []
        biases = self._estimates(METRICS["bias"])
        widths = self.resampler.half_widths(list(biases.values()))
        return [
            label
            for (label, bias), below, above in zip(biases.items(), *widths, strict=True)
            if self.entrants[label].role is Role.RIVAL
            and (bias.value - below > limit or bias.value + above < -limit)
        ]

    def _often_outside(self, label: str) -> bool:
        if not (loss := self.metric.checked_loss) or label == self.constant:
            return False
        pictures = [fold.picture for fold in self.folds[label]]
        outside = sum(each.outside.get(loss.predictions, 0) for each in pictures)
        return outside > max(1, OFTEN_OUTSIDE * sum(each.rows for each in pictures))

    def _far_behind(self, label: str) -> bool:
        def error(label: str) -> float:
            score = self.score(label)
            errors = {"lower": score, "higher": 1 - score, "zero": max(abs(score), SMALL_BIAS)}
            return errors[self.metric.better]

        best = self.ranked[0]
        return error(label) > FAR_BEHIND * error(best) >= 0 and not self.same(label, best)

    def _unstable(self, close: list[str]) -> dict[str, HeavyRows]:
        if not (self.resampler and self.best and self.metric.checked_loss) or self.is_perfect:
            return {}
        best = heavy_rows(self.folds[self.best])
        rivals = {
            label: heavy_rows(self.folds[label])
            for label in self.ranked[1:]
            if label != self.constant and self.score(label) and not self.same(label, self.best)
        }
        # One that is clearly worse in any case needs the mark only if those rows are most of it.
        return {
            label: own.leading()
            for label, own in rivals.items()
            if is_unstable(own, best) and (label in close or own.share > 1 / 2)
        }

    def _not_told_apart(self) -> list[str]:
        rivals, apart = self.ranked[1:], np.ones(len(self.ranked[1:]), bool)
        if self.resampler and self.best and rivals:
            estimates = self._deciding
            best = estimates[self.best]
            # |a| and |b| differ only where both a - b and a + b differ from 0.
            for sign in (-1.0, 1.0) if self.metric.better == "zero" else (-1.0,):
                differences = [estimates[label].plus(best, sign) for label in rivals]
                level = self.resampler.level_for_each(differences, LEVEL_FOR_A_WINNER)
                below, above = self.resampler.half_widths(differences, level)
                values = np.array([each.value for each in differences])
                apart &= (values > below) | (values < -above)
        return [
            label
            for label, far in zip(rivals, apart, strict=True)
            if not far or self.same(label, self.ranked[0])
        ]
