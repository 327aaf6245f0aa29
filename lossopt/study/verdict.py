"""The verdict, in a few plain sentences."""

import math
from collections.abc import Mapping

from lossopt.errors import listing
from lossopt.losses.base import Loss
from lossopt.metrics.metric import badness
from lossopt.recipe import Recipe
from lossopt.study.comparison import Comparison
from lossopt.wording import number


def sentences(comparison: Comparison, recipes: Mapping[str, Recipe], shows_bias: bool) -> list[str]:
    metric, best = comparison.metric, comparison.best
    if best is None:
        return [
            f"There is no verdict: {metric.name} is undefined in some fold, where "
            f"{metric.undefined}. Use fewer folds or another metric."
        ]
    value = number(comparison.mean(best), metric.percent)
    score = (
        f"held-out {metric.name}" if comparison.resampler else f"{metric.name} on the training rows"
    )
    others = [label for label in comparison.ranked if not comparison.same(label, best)]
    if (
        not set(others) - {"constant"}
        and len(set(comparison.ranked) - {"constant"}) > 2
        and metric.better == "higher"
    ):
        return [
            f"It is a tie: {metric.name} cannot rank these candidates, since each scores {value}. "
            "Judge them by another metric."
        ]
    if best == "constant":
        said = [f"No model beats a constant: the best constant has the best {score}, {value}."]
    elif comparison.resampler and not set(comparison.tied) & set(others):
        said = [f"Train with {best}: it has the best {score}, {value}."]
    else:
        said = [f"{best} has the best {score}, {value}."]
    margins = {"ols": "OLS"} if "ols" in others else {}
    if others and others[0] not in ("ols", "constant"):
        margins[others[0]] = f"the runner-up, {others[0]},"
    if margins:
        said.append(
            f"It beats {' and '.join(_margin(comparison, *each) for each in margins.items())}."
        )
    said.append(_ties(comparison, others))
    if best != "constant":
        said += _against_constant(comparison, best, shows_bias)
        said += _reason(metric.name, metric.loss, best, recipes[best])
    return said + _unfinished(comparison)


def _margin(comparison: Comparison, label: str, name: str) -> str:
    metric, best = comparison.metric, comparison.ranked[0]
    if metric.better == "zero":  # the interval is of a signed difference, not of a margin
        return f"{name} at {number(comparison.mean(label), metric.percent)}"
    size, *ends = (badness(metric.better, each) for each in comparison.interval(label, best))
    factor, unit = (100, " points") if metric.percent else (1, "")
    low, high = sorted(ends)
    interval = (
        ""
        if math.isnan(low)
        else f" (95% interval {number(factor * low)} to {number(factor * high)})"
    )
    return f"{name} by {number(factor * size)}{unit}{interval}"


def _ties(comparison: Comparison, others: list[str]) -> str:
    twins = [label for label in comparison.tied if label not in others]
    close = [label for label in comparison.tied if label in others]
    said = (
        [f"{listing(twins)} {'scores' if len(twins) == 1 else 'score'} the same."] if twins else []
    )
    if not comparison.resampler:
        said.append("No rows were held out, so this does not say which would do best on new rows.")
    elif close:
        said.append(
            f"Allowing for the many comparisons, it cannot be told apart from {listing(close)}."
        )
    else:
        said.append("Allowing for the many comparisons, every other candidate is worse.")
    return " ".join(said)


def _against_constant(comparison: Comparison, best: str, shows_bias: bool) -> list[str]:
    said = []
    if shows_bias and math.isfinite(bias := comparison.mean(best, "bias")):
        said.append(
            f"Its predictions add up to {number(abs(bias), True)} {'less' if bias < 0 else 'more'} "
            "than the actual total."
        )
    if "constant" in comparison.ranked:
        verb = "is not clearly better than" if "constant" in comparison.tied else "beats"
        said.append(
            f"It {verb} the best constant, which scores "
            f"{number(comparison.mean('constant'), comparison.metric.percent)}."
        )
    return said


def estimand(loss: Loss, transform: str = "identity") -> str:
    statistic = f"{loss.level:g} {loss.estimates}" if hasattr(loss, "level") else loss.estimates
    if transform == "identity" or loss.estimates in ("median", "quantile", "unstated"):
        return statistic
    return (
        "geometric mean"
        if (statistic, transform) == ("mean", "log")
        else f"{statistic} on the {transform} scale"
    )


def _reason(metric: str, wanted: Loss | None, best: str, recipe: Recipe) -> list[str]:
    given = estimand(recipe.loss, recipe.target_transform)
    if wanted is None or "unstated" in (given, wanted.estimates):
        return []
    rewards = f"Why: {metric} rewards predicting the {estimand(wanted)}"
    shape = " Its effects multiply, where those of OLS add." * (recipe.output_link != "identity")
    if given == estimand(wanted):
        contrast = "; OLS estimates the mean" * (given != "mean")
        return [f"{rewards}, which is what {best} estimates{contrast}.{shape}"]
    return [
        f"{rewards}. {best} estimates the {given} instead, and can win by a better-suited shape or "
        f"steadier coefficients.{shape}"
    ]


def _unfinished(comparison: Comparison) -> list[str]:
    unfinished = [
        label
        for label, folds in comparison.folds.items()
        if any(fold.status != "converged" for fold in folds)
    ]
    if not unfinished:
        return []
    return [
        f"Caution: {listing(unfinished)} did not reach the optimum in every fold, so the ranking "
        "partly compares optimizers, not losses."
    ]
