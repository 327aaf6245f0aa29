"""Findings about the scores that change the verdict, each only where it applies."""

from collections.abc import Callable, Iterator

import numpy as np

from lossopt.errors import listing
from lossopt.judging.assessment import Assessment
from lossopt.judging.comparison import Comparison
from lossopt.judging.figure_data import pooled
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.judging.heavy_rows import heavy_rows
from lossopt.metrics.catalogue import METRICS
from lossopt.metrics.metric import badness
from lossopt.support.arrays import Floats
from lossopt.support.wording import counted, number

Locate = Callable[[int], str]

FEW_ROWS = 20
# Errors that lean must do so by this many standard errors, and this share of their spread.
LEAN_IN_ERRORS, LEAN_IN_SPREADS = 3, 0.3
# An upset in one fold must be this many standard errors, and this share of the score.
UPSET_IN_ERRORS, LEAST_UPSET = 4, 0.02
LEAST_DRIFT = 0.05


def findings(comparison: Comparison, locate: Locate) -> Iterator[Finding]:
    yield from few_rows_dominate(comparison, locate)
    yield from unstable(comparison, locate)
    if (best := comparison.best) and best != comparison.constant:
        yield from capped(best, comparison.folds[best])
        if not comparison.is_perfect:
            yield from bias_by_range(best, pooled(comparison.folds[best]))
        yield from drifting_bias(comparison, best)
    yield from folds_disagree(comparison)
    yield from outside_domains(comparison)
    yield from undefined_scores(comparison)


def few_rows_dominate(comparison: Comparison, locate: Locate) -> Iterator[Finding]:
    """Rows that make most of the best's score or, under a percentage, of OLS's."""
    metric, loss = comparison.metric, comparison.metric.checked_loss
    if loss is None or not comparison.best or comparison.is_perfect:
        return
    # A fit by percentage error hides tiny targets by predicting low; OLS does not.
    for label in [comparison.best, comparison.baseline] if loss.relative else [comparison.best]:
        heavy = heavy_rows(comparison.folds[label])
        if heavy.share > 1 / 2:
            heavy, part = heavy.leading(1 / 2), "held-out" if comparison.resampler else "training"
            text = (
                f"over half of {label}'s {part} {metric.name} error comes from "
                f"{counted(len(heavy.rows), 'row')} (the largest at {locate(heavy.rows[0])}, with "
                f"target {heavy.targets[0]:g}), so its score rests on very little."
            )
            typical = np.median(np.abs(pooled(comparison.folds[label])[0]))
            if loss.relative and abs(heavy.targets[0]) < typical / 10:
                text += " Tiny targets blow up percentages: consider wape, or "
                text += "zero_targets: {floor: ...}."
            yield Finding(Topic.DOMINANT_ROWS, text)
            return


def unstable(comparison: Comparison, locate: Locate) -> Iterator[Finding]:
    """One finding for all unstable candidates, grouped by their worst row."""
    by_row: dict[int, list[str]] = {}
    for label, heavy in comparison.unstable.items():
        by_row.setdefault(int(heavy.rows[0]), []).append(label)
    if not by_row:
        return
    most = max(len(heavy.rows) for heavy in comparison.unstable.values())
    places = [f"{listing(labels)} (the worst at {locate(row)})" for row, labels in by_row.items()]
    text = (
        f"{'one row makes' if most == 1 else f'at most {most} rows make'} over a third of the "
        f"{comparison.metric.name} error of {listing(places, most=4)}. {comparison.best} has no "
        "errors of that size."
    )
    yield Finding(Topic.UNSTABLE, text)


def capped(best: str, folds: list[Assessment]) -> Iterator[Finding]:
    if count := sum(fold.picture.capped for fold in folds):
        yield Finding(
            Topic.CAPPED,
            f"{counted(count, 'prediction')} of {best} ran far past the largest "
            "training target, and stopped there. The saved model has the same limit.",
        )


def bias_by_range(label: str, sample: Floats) -> Iterator[Finding]:
    """Whether errors lean one way among low predictions and the other way among high ones."""
    actual, predicted, weights = sample[:, np.argsort(sample[1], kind="stable")]
    fifth = len(actual) // 5
    if fifth < FEW_ROWS or not np.isfinite(predicted).all():
        return
    errors, ends = predicted - actual, (slice(fifth), slice(-fifth, None))
    means = np.array([np.average(errors[end], weights=weights[end]) for end in ends])
    noise = np.array([errors[end].std() for end in ends]) / np.sqrt(fifth)
    if (
        means.prod() < 0
        and np.all(np.abs(means) > LEAN_IN_ERRORS * noise)
        and np.ptp(means) > LEAN_IN_SPREADS * errors.std()
    ):
        yield Finding(
            Topic.RANGE_BIAS,
            f"on average {label} is off by {number(means[0], signed=True)} "
            f"in its lowest fifth of predictions and by {number(means[1], signed=True)} in its "
            "highest.",
        )


def drifting_bias(comparison: Comparison, best: str) -> Iterator[Finding]:
    """Time windows whose biases differ by more than their own noise explains."""
    folds = comparison.folds[best]
    if not (comparison.split.dependence == "time" and comparison.has_total):
        return
    biases = np.array([fold.scores["test"]["bias"] for fold in folds])
    noise = np.array([np.linalg.norm(fold.influence(METRICS["bias"])) for fold in folds])
    low, high = biases.argmin(), biases.argmax()
    if np.ptp(biases) > max(LEAST_DRIFT, UPSET_IN_ERRORS * np.hypot(noise[low], noise[high])):
        yield Finding(
            Topic.DRIFT,
            f"{best}'s total is off by {biases[low]:+.1%} in window {low} and by "
            f"{biases[high]:+.1%} in window {high}. The next period's bias may be as far out.",
        )


def folds_disagree(comparison: Comparison) -> Iterator[Finding]:
    """A fold in which some rival beats the best by more than that fold's own noise explains."""
    metric, best = comparison.metric, comparison.best
    upsets: dict[int, str] = {}
    if (
        not (comparison.resampler and best and len(comparison.folds[best]) > 1)
        or metric.better == "zero"
        or comparison.is_perfect
    ):
        return
    for rival in comparison.ranked[1:]:
        for index, (ours, theirs) in enumerate(
            zip(comparison.folds[best], comparison.folds[rival], strict=True)
        ):
            scores = [
                badness(metric.better, each.scores["test"][metric.name]) for each in (ours, theirs)
            ]
            noise = np.linalg.norm(ours.influence(metric) - theirs.influence(metric))
            clear = scores[0] - scores[1] > max(
                UPSET_IN_ERRORS * noise, LEAST_UPSET * abs(scores[0])
            )
            if clear and np.count_nonzero(ours.shares) >= FEW_ROWS:
                upsets.setdefault(index, f"{rival} in fold {index}")
    if upsets:
        yield Finding(
            Topic.FOLDS_DISAGREE,
            f"{best} is best overall but clearly beaten by "
            f"{listing(upsets[index] for index in sorted(upsets))}. The best loss depends on which "
            "rows are held out.",
        )


def undefined_scores(comparison: Comparison) -> Iterator[Finding]:
    for metric in comparison.metrics:
        labels = [
            label
            for label, entrant in comparison.entrants.items()
            if np.isnan(comparison.score(label, metric.name))
            and not (entrant.shortfall and entrant.shortfall.diverged)
        ]
        # That a flat model has no correlation needs no saying, unless it decides.
        if metric.within_model and metric is not comparison.metric:
            continue
        if labels and labels != [comparison.constant]:
            where = "" if comparison.is_given else " in some fold"
            yield Finding(
                Topic.UNDEFINED,
                f"{metric.name} has no value for {listing(labels)}{where}: {metric.undefined}.",
            )


def outside_domains(comparison: Comparison) -> Iterator[Finding]:
    for metric in comparison.metrics:
        if not (loss := metric.checked_loss) or loss.predictions == "real":
            continue
        counts = {
            label: sum(fold.picture.outside[loss.predictions] for fold in folds)
            for label, folds in comparison.folds.items()
        }
        if moved := [f"{count:,} by {label}" for label, count in counts.items() if count]:
            positive = loss.predictions == "positive"
            text = (
                f"{metric.name} needs predictions that are {loss.predictions}, and these are not: "
                f"{listing(moved)}. Each of 0 or less counts as "
                f"{'the least positive training target' if positive else '0'}."
            )
            if metric is comparison.metric and comparison.outside_domain:
                text += f" So {listing(comparison.outside_domain)} can neither win nor tie."
            yield Finding(Topic.OUTSIDE_DOMAIN, text)
