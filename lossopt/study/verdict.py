"""The verdict, in a few plain sentences."""

import math
from collections.abc import Iterator, Mapping, Sequence

from lossopt.errors import listing
from lossopt.losses.base import Loss
from lossopt.metrics.metric import badness
from lossopt.recipe import Recipe
from lossopt.study.comparison import Comparison
from lossopt.study.finding import Finding, Topic
from lossopt.study.plan import Plan
from lossopt.wording import number


def sentences(
    comparison: Comparison, plan: Plan, findings: Sequence[Finding], weighted: bool
) -> list[str]:
    said = _sentences(comparison, plan, weighted)
    if any(finding.topic is Topic.LEAK for finding in findings):
        said.insert(1, "Caution: the features all but give the target away; see the notes.")
    return said


def _sentences(comparison: Comparison, plan: Plan, weighted: bool) -> list[str]:
    metric, best = comparison.metric, comparison.best
    if best is None:
        return [
            f"There is no verdict: {metric.name} is undefined in some fold, where "
            f"{metric.undefined}. Use fewer folds or another metric."
        ]
    recipes = {candidate.label: candidate.recipe for candidate in plan.candidates}
    equals = [label for label in comparison.ranked if comparison.same(label, best)]
    others = [label for label in comparison.ranked if label not in equals]
    if not metric.pools and len({recipes[label].loss.label for label in equals}) > 1:
        return [
            f"It is a tie: {metric.name} cannot rank {listing(equals)}, since each scores "
            f"{number(comparison.score(best), metric.percent)}. Judge them by another metric.",
            *_certainty(comparison, others),
            *_unfinished(comparison),
        ]
    if comparison.resampler and metric.better == "lower" and not comparison.score(best):
        return [
            f"Every held-out target is predicted without error by {listing(equals)}, so this table "
            "cannot show which loss is better.",
        ]
    cautions = list(_unfinished(comparison))
    said = [_headline(comparison, best, others), *cautions, *_margins(comparison, others)]
    if twins := equals[1:]:
        said.append(f"{listing(twins)} {'scores' if len(twins) == 1 else 'score'} the same.")
    said += _certainty(comparison, others)
    if best != "constant":
        if plan.has_total:
            said += _total(comparison, best, weighted)
        said += _against_constant(comparison)
        tuned = [each.label for each in plan.candidates if each.tunes_l2]
        said += _reason(comparison, best, recipes, tuned)
    return said


def estimand(loss: Loss, transform: str = "identity") -> str:
    statistic = f"{loss.level:g} {loss.estimates}" if hasattr(loss, "level") else loss.estimates
    if transform == "identity" or loss.estimates in ("median", "quantile", "unstated"):
        return statistic
    if (statistic, transform) == ("mean", "log"):
        return "geometric mean"
    return f"{statistic} on the {transform} scale"


def _headline(comparison: Comparison, best: str, others: list[str]) -> str:
    name, value = comparison.metric.name, number(comparison.score(best), comparison.metric.percent)
    score = f"held-out {name}" if comparison.resampler else f"{name} on the training rows"
    if best == "constant":
        return f"No model beats the best constant, which has the best {score}, {value}."
    if comparison.resampler and not set(comparison.tied) & set(others):
        return f"Train with {best}: it has the best {score}, {value}."
    return f"{best} has the best {score}, {value}."


def _margins(comparison: Comparison, others: list[str]) -> Iterator[str]:
    names = {"ols": "OLS"} if "ols" in others else {}
    if others:
        if names and comparison.same(others[0], "ols"):
            names["ols"] = "OLS, the runner-up,"
        else:
            names[others[0]] = f"the runner-up, {others[0]},"
    if names:
        yield f"It leads {' and '.join(_margin(comparison, *each) for each in names.items())}."


def _margin(comparison: Comparison, label: str, name: str) -> str:
    metric, best = comparison.metric, comparison.ranked[0]
    if metric.better == "zero":  # the interval is of a signed difference, not of a margin
        return f"{name} at {number(comparison.score(label), metric.percent)}"
    size, *ends = (badness(metric.better, each) for each in comparison.interval(label, best))
    factor, unit = (100, " points") if metric.percent else (1, "")
    low, high = (number(factor * end) for end in sorted(ends))
    interval = "" if math.isnan(ends[0]) else f" (95% interval {low} to {high})"
    return f"{name} by {number(factor * size)}{unit}{interval}"


def _certainty(comparison: Comparison, others: list[str]) -> Iterator[str]:
    if not comparison.resampler:
        yield "No rows were held out, so this does not say which would do best on new rows."
        return
    if close := [label for label in comparison.tied if label in others]:
        yield f"Allowing for the many comparisons, it cannot be told apart from {listing(close)}."
    elif others and not comparison.unproved:
        yield "Allowing for the many comparisons, every other candidate is worse."
    if unstable := list(comparison.unstable):
        verb = "is" if len(unstable) == 1 else "are"
        yield f"{listing(unstable)} {verb} unstable: a few rows make much of the error."
    if behind := [each for each in comparison.unproved if each not in (*unstable, "constant")]:
        verb = "has" if len(behind) == 1 else "have"
        yield f"{listing(behind)} {verb} over twice its error, though too unevenly to be sure."


def _total(comparison: Comparison, best: str, weighted: bool) -> Iterator[str]:
    if math.isfinite(bias := comparison.score(best, "bias")):
        subject = "Weighted, its predictions" if weighted else "Its predictions"
        total = "the weighted actual total" if weighted else "the actual total"
        if abs(bias) >= 5e-5:
            total = f"{number(abs(bias), True)} {'less' if bias < 0 else 'more'} than {total}"
        yield f"{subject} add up to {total}."


def _against_constant(comparison: Comparison) -> Iterator[str]:
    if "constant" not in comparison.ranked:
        return
    verb = "beats"
    if "constant" in comparison.tied:
        verb = "is not clearly better than"
    elif "constant" in comparison.unproved:
        verb = "probably beats"
    score = number(comparison.score("constant"), comparison.metric.percent)
    yield f"It {verb} the best constant, which scores {score}."


def _reason(
    comparison: Comparison, best: str, recipes: Mapping[str, Recipe], tuned: Sequence[str]
) -> Iterator[str]:
    def estimated(label: str) -> str:
        return estimand(recipes[label].loss, recipes[label].target_transform)

    metric, given = comparison.metric, estimated(best)
    if metric.loss is None or "unstated" in (given, metric.loss.estimates):
        return
    wanted = estimand(metric.loss)
    said = f"Why: the metric {metric.name} rewards predicting the {wanted}"
    loss = f"the {recipes[best].loss.label} loss"
    if (transform := recipes[best].target_transform) != "identity":
        loss += f" on the {transform} target"
    if given == wanted:
        said += f", and {loss} estimates just that{'; OLS estimates the mean' * (given != 'mean')}."
    else:
        said += f", whereas {loss} estimates the {given}."
    if recipes[best].output_link != "identity":
        said += " Its effects multiply, where those of OLS add."
    elif given != wanted and (recipes[best].l2 or best in tuned):
        said += " Its penalty steadies the coefficients."
    aimed = [each for each in comparison.tied if each != "constant" and estimated(each) == wanted]
    if given != wanted and aimed:
        said += f" {aimed[0]} aims at the right thing, and may be as good."
    yield said


def _unfinished(comparison: Comparison) -> Iterator[str]:
    if unfinished := [
        label
        for label, folds in comparison.folds.items()
        if any(fold.status != "converged" for fold in folds)
    ]:
        yield (
            f"Caution: {listing(unfinished)} stopped short of the optimum, so the ranking "
            "partly compares optimizers, not losses."
        )
