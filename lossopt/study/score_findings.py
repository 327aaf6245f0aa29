"""Findings about the scores that change the verdict, each only where it applies."""

from collections.abc import Callable, Iterator

import numpy as np

from lossopt.errors import listing
from lossopt.losses.arrays import Array
from lossopt.metrics.metric import Metric, Pairs, badness
from lossopt.metrics.scoring import Models
from lossopt.rows import Block, Rows
from lossopt.study.comparison import Comparison
from lossopt.study.outcome import Outcome
from lossopt.wording import counted, number

MOST_HEAVY_ROWS = 1000


def few_rows_dominate(
    rows: Rows, metric: Metric, outcome: Outcome, locate: Callable[[int], str]
) -> Iterator[str]:
    few = min(max(rows.count // 100, 3), MOST_HEAVY_ROWS)
    if metric.checked_loss is None or rows.count < 30:
        return
    model = Models(outcome.beta[None], [outcome.link])

    def heaviest(facts: Array) -> Array:
        return facts[:, np.argsort(-facts[0], kind="stable")[:few]]

    def measure(block: Block) -> tuple[float, Array]:
        values = block.weighted(metric.terms[0](Pairs(model.predict(block.X)[0], block.y, (0, 0))))
        return values.sum(), heaviest(
            np.stack([values, block.start + np.arange(block.size), block.y])
        )

    total, (values, positions, targets) = rows.sum(
        measure, lambda a, b: (a[0] + b[0], heaviest(np.hstack([a[1], b[1]])))
    )
    if values.sum() > total / 2 > 0 and rows.count >= 20 * (
        count := int(np.sum(np.cumsum(values) <= total / 2)) + 1
    ):
        tiny = " Tiny targets blow up percentages: consider wape, or zero_targets: {floor: ...}."
        yield (
            f"Dominant rows: over half of {outcome.label}'s {metric.name} error comes from "
            f"{counted(count, 'row')} of {rows.count:,} (the largest at "
            f"{locate(int(positions[0]))}, with target {targets[0]:g}), so the ranking rests on "
            f"them.{tiny * metric.checked_loss.relative}"
        )


def bias_by_range(label: str, sample: Array) -> Iterator[str]:
    """Whether errors lean one way among low predictions and the other way among high ones."""
    actual, predicted, weights = sample[:, np.argsort(sample[1], kind="stable")]
    fifth = len(actual) // 5
    if fifth < 20 or not np.isfinite(predicted).all():
        return
    errors, ends = predicted - actual, (slice(fifth), slice(-fifth, None))
    means = np.array([np.average(errors[end], weights=weights[end]) for end in ends])
    noise = np.array([errors[end].std() for end in ends]) / np.sqrt(fifth)
    if (
        means.prod() < 0
        and np.all(np.abs(means) > 3 * noise)
        and np.ptp(means) > 0.3 * errors.std()
    ):
        yield (
            f"Range-dependent bias: on average {label} is off by {number(means[0], signed=True)} "
            f"in its lowest fifth of predictions and by {number(means[1], signed=True)} in its "
            "highest."
        )


def folds_disagree(comparison: Comparison) -> Iterator[str]:
    """A fold in which some rival beats the best by more than that fold's own noise explains."""
    metric, best = comparison.metric, comparison.best
    upsets: dict[int, str] = {}
    if (
        not (comparison.resampler and best and len(comparison.folds[best]) > 1)
        or metric.better == "zero"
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
            clear = scores[0] - scores[1] > max(4 * noise, 0.02 * abs(scores[0]))
            if clear and np.count_nonzero(np.asarray(ours.shares)) >= 20:
                upsets.setdefault(index, f"{rival} in fold {index}")
    if upsets:
        yield (
            f"Folds disagree: {best} is best overall but clearly beaten by "
            f"{listing(upsets[index] for index in sorted(upsets))}. The best loss depends on the "
            "period or group."
        )


def undefined_scores(comparison: Comparison) -> Iterator[str]:
    for metric in comparison.metrics:
        labels = [
            label
            for label, folds in comparison.folds.items()
            if np.isnan(comparison.score(label, metric.name))
            and all(fold.status != "diverged" for fold in folds)
        ]
        if labels and labels != ["constant"]:
            yield (
                f"{metric.name} is undefined for {listing(labels)} in some fold: "
                f"{metric.undefined}."
            )
        loss = metric.checked_loss
        if loss and loss.predictions != "real":
            counts = {
                label: sum(fold.not_positive for fold in folds)
                for label, folds in comparison.folds.items()
            }
            if moved := [f"{count:,} by {label}" for label, count in counts.items() if count]:
                stand_in = (
                    "the least positive training target" if loss.predictions == "positive" else "0"
                )
                yield (
                    f"For {metric.name}, predictions of 0 or less count as {stand_in}: "
                    f"{listing(moved)}."
                )
