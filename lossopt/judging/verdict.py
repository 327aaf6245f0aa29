"""The verdict, in a few plain sentences."""

import math
from collections.abc import Iterator, Sequence

from lossopt.errors import listing
from lossopt.judging.comparison import Comparison
from lossopt.judging.entrant import estimand
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.metrics.metric import badness
from lossopt.support.wording import number


def sentences(
    comparison: Comparison, findings: Sequence[Finding], has_total: bool, weighted: bool
) -> list[str]:
    said = _sentences(comparison, has_total, weighted)
    if any(finding.topic is Topic.LEAK for finding in findings):
        said.insert(1, "Caution: the features all but give the target away; see the notes.")
    return said


def _sentences(comparison: Comparison, has_total: bool, weighted: bool) -> list[str]:
    metric, best = comparison.metric, comparison.best
    if best is None:
        return [
            f"There is no verdict: {metric.name} is undefined in some fold, where "
            f"{metric.undefined}. Use fewer folds or another metric."
        ]
    equals = [label for label in comparison.ranked if comparison.same(label, best)]
    others = [label for label in comparison.ranked if label not in equals]
    if not metric.pools and len({comparison.entrants[label].loss.label for label in equals}) > 1:
        return [
            f"It is a tie: {metric.name} cannot rank {listing(equals)}, since each scores "
            f"{number(comparison.score(best), metric.percent)}. Judge them by another metric.",
            *_certainty(comparison, others),
            *_unfinished(comparison),
        ]
    if comparison.resampler and comparison.is_perfect:
        return [
            f"Every held-out target is predicted without error by {listing(equals)}, so this table "
            "cannot show which loss is better.",
        ]
    cautions = list(_unfinished(comparison))
    said = [_headline(comparison, best, others), *cautions, *_margins(comparison, others)]
    if twins := equals[1:]:
        said.append(f"{listing(twins)} {'scores' if len(twins) == 1 else 'score'} the same.")
    said += _certainty(comparison, others)
    if best != comparison.constant:
        if has_total:
            said += _total(comparison, best, weighted)
        said += _against_constant(comparison)
        said += _reason(comparison, best)
    return said


def _headline(comparison: Comparison, best: str, others: list[str]) -> str:
    name, value = comparison.metric.name, number(comparison.score(best), comparison.metric.percent)
    score = f"held-out {name}" if comparison.resampler else f"{name} on the training rows"
    if best == comparison.constant:
        return f"No model beats the best constant, which has the best {score}, {value}."
    if comparison.resampler and not set(comparison.tied) & set(others):
        return f"Train with {best}: it has the best {score}, {value}."
    return f"{best} has the best {score}, {value}."


def _margins(comparison: Comparison, others: list[str]) -> Iterator[str]:
    names = {comparison.baseline: "OLS"} if comparison.baseline in others else {}
    if others:
        if names and comparison.same(others[0], comparison.baseline):
            names[comparison.baseline] = "OLS, the runner-up,"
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
    if behind := [
        each for each in comparison.unproved if each not in (*unstable, comparison.constant)
    ]:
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
    if comparison.constant not in comparison.ranked:
        return
    verb = "beats"
    if comparison.constant in comparison.tied:
        verb = "is not clearly better than"
    elif comparison.constant in comparison.unproved:
        verb = "probably beats"
    score = number(comparison.score(comparison.constant), comparison.metric.percent)
    yield f"It {verb} the best constant, which scores {score}."


def _reason(comparison: Comparison, best: str) -> Iterator[str]:
    def estimated(label: str) -> str:
        return comparison.entrants[label].estimates

    winner = comparison.entrants[best]
    metric, given = comparison.metric, estimated(best)
    if metric.loss is None or "unstated" in (given, metric.loss.estimates):
        return
    wanted = estimand(metric.loss)
    said = f"Why: the metric {metric.name} rewards predicting the {wanted}"
    loss = f"the {winner.loss.label} loss"
    if (transform := winner.transform) != "identity":
        loss += f" on the {transform} target"
    if given == wanted:
        said += f", and {loss} estimates just that"
        said += "." if given == "mean" else "; OLS estimates the mean."
    else:
        said += f", whereas {loss} estimates the {given}."
    if winner.link != "identity":
        said += " Its effects multiply, where those of OLS add."
    elif given != wanted and winner.penalised:
        said += " Its penalty steadies the coefficients."
    aimed = [
        each
        for each in comparison.tied
        if each != comparison.constant and estimated(each) == wanted
    ]
    if given != wanted and aimed:
        said += f" {aimed[0]} aims at the right thing, and may be as good."
    yield said


def _unfinished(comparison: Comparison) -> Iterator[str]:
    if unfinished := [
        label for label, entrant in comparison.entrants.items() if entrant.statuses != {"converged"}
    ]:
        yield (
            f"Caution: {listing(unfinished)} stopped short of the optimum, so the ranking "
            "partly compares optimizers, not losses."
        )
