"""The verdict, in a few plain sentences."""

import itertools
import math
from collections.abc import Iterator, Sequence

from lossopt.errors import listing
from lossopt.judging import forms
from lossopt.judging.comparison import PERFECT, Comparison
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.judging.roles import Role
from lossopt.judging.verdicts import carry_over, caveats
from lossopt.judging.verdicts.carry_over import Outcome
from lossopt.judging.verdicts.reasons import reasons
from lossopt.metrics.metric import badness
from lossopt.support.wording import number, to_precision

MOST_NAMED = 5
# A bias is far less than the best's if it is under this share of it, and this much smaller.
FAR_LESS_BIAS, BIAS_WORTH_SAVING = 0.5, 0.03
# A bias below this shows as 0.0%, and a part of the lead below this share is not worth naming.
NO_BIAS, LEAST_PART = 5e-4, 0.05
LEAST_OVERLAP = 1 / 3  # of the lead: what the loss and the form must share for that to be said
CAUTIONS = (
    (Topic.LEAK, "the features all but give the target away"),
    (Topic.TRAINED_ON, "some held-out rows are copies of training rows"),
    (Topic.DRIFT, "its bias drifts between time windows"),
)


def sentences(comparison: Comparison, findings: Sequence[Finding], weighted: bool) -> list[str]:
    if comparison.best is None:
        metric = comparison.metric
        if comparison.outside_domain and (loss := metric.checked_loss):
            return [
                f"There is no verdict: {metric.name} needs predictions that are "
                f"{loss.predictions}, and every candidate makes many that are not."
            ]
        if comparison.is_given:
            return [f"There is no verdict: {metric.name} is undefined, since {metric.undefined}."]
        return [
            f"There is no verdict: {metric.name} is undefined in some fold, where "
            f"{metric.undefined}. Use fewer folds or another metric."
        ]
    said = list(_Verdict(comparison, comparison.best).sentences(weighted))
    said[1:1] = cautions([finding.topic.value for finding in findings])
    return said


def cautions(headings: Sequence[str]) -> list[str]:
    """For the findings with these headings that put a verdict in doubt."""
    return [
        f"Caution: {text}; see the notes." for topic, text in CAUTIONS if topic.value in headings
    ]


class _Verdict:
    def __init__(self, comparison: Comparison, best: str) -> None:
        self.comparison, self.metric, self.best = comparison, comparison.metric, best
        self.entrants, self.winner = comparison.entrants, comparison.entrants[best]
        self.equals = [label for label in comparison.ranked if comparison.same(label, best)]
        self.others = [label for label in comparison.ranked if label not in self.equals]
        self.close = [label for label in comparison.tied if label in self.others]

    def sentences(self, weighted: bool) -> Iterator[str]:
        comparison, equals = self.comparison, listing(self.equals)
        if (
            not self.metric.pools
            and len({self.entrants[each].loss_name or each for each in self.equals}) > 1
        ):
            yield (
                f"It is a tie: {self.metric.name} cannot rank {equals}, since each scores "
                f"{self._score(self.best)}. Judge them by another metric."
            )
            yield from (*self._certainty(), *self._unfinished())
            return
        if comparison.resampler and comparison.is_perfect:
            yield f"Every held-out target is predicted without error by {equals}" + (
                ". Check that the predictions were made without seeing the targets."
                if comparison.is_given
                else ", so this table cannot show which loss is better."
            )
            return
        yield self._headline()
        if comparison.is_given:
            yield from (*self._margins(), *self._certainty(), *self._total(weighted))
            yield from (*self._against_hindsight(), *self._unranked())
            return
        yield from (*self._unfinished(), *self._margins(), *self._parts_of_the_lead())
        yield from (*self._other_links(), *self._carry_over())
        yield from (*self._certainty(), *self._sweep(), *self._bias_limit())
        if self.winner.role not in (Role.CONSTANT, Role.SEGMENT_CONSTANT):
            yield from (*self._total(weighted), *self._against_constants())
            squared = forms.squared_loss_in(comparison, self.winner.shape) or comparison.baseline
            if facts := list(reasons(comparison, self.best, squared)):
                yield f"Why: {'. Also, '.join(facts)}."

    def _score(self, label: str) -> str:
        """To the digits that its difference from the best's nearest rival supports."""
        rivals = self.others[:1] if label == self.best else [label]
        width = self.comparison.difference(rivals[0], self.best).half_width if rivals else math.nan
        return to_precision(
            self.comparison.score(label), width, self.metric.percent, least_digits=3
        )

    def _amount(self, value: float, half_width: float, unit: bool = True, digits: int = 1) -> str:
        scale = 100 if self.metric.percent else 1
        said = to_precision(scale * value, scale * half_width, least_digits=digits)
        if not (unit and self.metric.percent):
            return said
        return "1 point" if said == "1" else f"{said} points"

    def _headline(self) -> str:
        held_out, name, winner = self.comparison.resampler, self.metric.name, self.winner
        if self.comparison.is_given:
            if len(self.comparison.ranked) == 1:
                rivals = "" if self.comparison.unranked else ", with no rival to judge"
                return f"The {name} of {self.best} is {self._score(self.best)}{rivals}."
            return f"{self.best} has the best {name}, {self._score(self.best)}."
        score = f"held-out {name}" if held_out else f"{name} on the training rows"
        score += f", {self._score(self.best)}"
        if winner.role in _CONSTANTS:
            return f"No model beats {_CONSTANTS[winner.role]}, which has the best {score}."
        named = f"{self.best} ({self._loss_of(self.best)}, {winner.shape})"
        if held_out and not self.close:
            return f"Train with {named}: it has the best {score}."
        return f"{named} has the best {score}."

    def _loss_of(self, label: str) -> str:
        entrant = self.entrants[label]
        transform = "" if entrant.transform == "identity" else f" on the {entrant.transform} target"
        return f"the {entrant.loss_name} loss{transform}"

    def _margins(self) -> Iterator[str]:
        baseline, others = self.comparison.baseline, self.others
        name = baseline if self.comparison.is_given else "OLS"
        names = {baseline: name} if baseline in others else {}
        if others and names and self.comparison.same(others[0], baseline):
            names[baseline] = f"{name}, the runner-up,"
        elif others:
            names[others[0]] = f"the runner-up, {others[0]},"
        if names:
            yield f"It leads {' and '.join(self._margin(*each) for each in names.items())}."
        if twins := self.equals[1:]:
            yield f"{listing(twins)} {'scores' if len(twins) == 1 else 'score'} the same."

    def _margin(self, label: str, name: str) -> str:
        if self.metric.better == "zero":  # the interval is of a signed difference, not of a margin
            return f"{name} at {number(self.comparison.score(label), self.metric.percent)}"
        found = self.comparison.difference(label, self.best)
        size, *ends = (
            badness(self.metric.better, each) for each in (found.difference, found.low, found.high)
        )
        said = f"{name} by {self._amount(size, found.half_width)}"
        if math.isnan(found.half_width):
            return said
        low, high = (self._amount(end, found.half_width, unit=False) for end in sorted(ends))
        return f"{said} (95% interval {low} to {high})"

    def _parts_of_the_lead(self) -> Iterator[str]:
        """From OLS to the best in steps: the penalty, then the form, then the loss."""
        comparison, baseline = self.comparison, self.comparison.baseline
        plain = self.entrants[baseline].shape
        penalised = forms.squared_loss_in(comparison, plain) or baseline
        shaped = forms.squared_loss_in(comparison, self.winner.shape)
        if self.winner.shape == plain:
            shaped = penalised
        if not shaped or self.winner.role is not Role.RIVAL or self.metric.better == "zero":
            return
        if not comparison.clearly_beats(self.best, baseline):
            return
        steps = [
            badness(self.metric.better, comparison.score(each))
            for each in (baseline, penalised, shaped, self.best)
        ]
        penalty, form, loss = (before - after for before, after in itertools.pairwise(steps))
        parts = {"the loss": loss, "the form": form, "the penalty": penalty}
        if slight := abs(penalty) < LEAST_PART * (steps[0] - steps[-1]):
            parts = {
                "the loss": loss,
                "the form": form + (0 if self.winner.shape == plain else penalty),
            }
        least = PERFECT * abs(steps[0])
        parts = {name: part for name, part in parts.items() if abs(part) > least}
        width = comparison.difference(baseline, self.best).half_width
        if len(parts) < 2:
            share = "Nearly all" if slight and abs(penalty) > least else "All"
            yield from (f"{share} of its lead over OLS comes from {name}." for name in parts)
        else:
            said = [
                f"{name} {'brings' if part >= 0 else 'costs'} "
                + self._amount(abs(part), width, digits=2)
                for name, part in parts.items()
            ]
            yield f"Of its lead over OLS, {listing(said[:-1])} and {said[-1]}."
        # The form is credited first, which can hide that another loss mends the same errors.
        leader = forms.leader_in(comparison, plain) or penalised
        alone = steps[1] - badness(self.metric.better, comparison.score(leader))
        if alone - max(loss, 0) > LEAST_OVERLAP * (steps[0] - steps[-1]):
            yield (
                f"Yet {self._loss_of(leader)} alone, with no change of form, would bring "
                f"{self._amount(alone, width, digits=2)}."
            )

    def _other_links(self) -> Iterator[str]:
        wins = []
        for form, (leader, twin) in forms.leaders_elsewhere(self.comparison, self.best).items():
            models = f"{form} models" if self.entrants[leader].form == "linear" else form
            if self.comparison.clearly_beats(leader, twin):
                yield f"Among {models} another loss wins: {leader}, with {self._score(leader)}."
            elif self.comparison.same(twin, leader):
                wins.append(models)
            elif twin not in self.close:
                yield (
                    f"Among {models} {leader} leads, with {self._score(leader)}, but not clearly: "
                    f"{twin} has {self._score(twin)}."
                )
        if wins:
            yield f"The same loss also leads among {' and '.join(wins)}."

    def _carry_over(self) -> Iterator[str]:
        """From the linear model or, without one, from the first form listed."""
        if not (by_form := carry_over.leaders(self.comparison)):
            return
        form, (reference, *_) = next(iter(by_form.items()))
        found = list(carry_over.of_loss(self.comparison, reference))
        if not found:
            return
        model = "the linear model" if form == "linear" else form
        yield f"For {model}, {self._loss_of(reference)} does best, with {self._score(reference)}."
        if leads := [each for each in found if each.outcome is Outcome.LEADS]:
            scores = " and ".join(f"{each.form} ({self._score(each.twin)})" for each in leads)
            yield f"That carries over to {scores}, where the same loss leads."
        for each in found:
            rival = f"{self._loss_of(each.leader)} has {self._score(each.leader)}"
            if each.outcome is Outcome.BEATEN:
                yield (
                    f"That does not carry over to {each.form}: there it has "
                    f"{self._score(each.twin)}, and {rival}."
                )
            elif each.outcome is Outcome.NOT_CLEARLY_BEHIND:
                yield (
                    f"That may carry over to {each.form}: there it has {self._score(each.twin)}, "
                    f"and {rival}, which is not clearly better."
                )

    def _certainty(self) -> Iterator[str]:
        comparison = self.comparison
        if not comparison.resampler:
            yield "No rows were held out, so this does not say which would do best on new rows."
            return
        if self.close:
            named = listing(self.close, MOST_NAMED)
            yield f"Allowing for the many comparisons, it cannot be told apart from {named}."
        elif self.others and not comparison.unproved:
            rest = "candidate that could win" if comparison.barred else "candidate"
            yield f"Allowing for the many comparisons, every other {rest} is worse."
        if unstable := list(comparison.unstable):
            verb = "is" if len(unstable) == 1 else "are"
            named = listing(unstable, MOST_NAMED)
            yield f"{named} {verb} unstable: a few rows make much of the error."
        behind = [
            each for each in comparison.unproved if each not in (*unstable, comparison.constant)
        ]
        if behind:
            verb = "has" if len(behind) == 1 else "have"
            named = listing(behind, MOST_NAMED)
            yield f"{named} {verb} over twice its error, though too unevenly to be sure."

    def _unranked(self) -> Iterator[str]:
        if unranked := self.comparison.unranked:
            yield (
                f"{listing(unranked, MOST_NAMED)} cannot be ranked: {self.metric.name} is "
                "undefined or infinite for those predictions."
            )

    def _bias_limit(self) -> Iterator[str]:
        if biased := self.comparison.over_bias_limit:
            named = listing(biased, MOST_NAMED)
            yield f"{named} cannot win: the held-out bias is clearly over the limit."
        if self.winner.role is Role.RIVAL or not (breach := self._breach(self.best)):
            return
        yield f"As a baseline {self.best} has no bias limit, and breaks it: {breach}."
        for label in self.comparison.rivals[:1]:
            yield f"Within the limit, train with {label}: it scores {self._score(label)}."

    def _breach(self, label: str) -> str:
        limit, bias = self.comparison.bias_limit, self.comparison.score(label, "bias")
        return f"its bias is {bias:+.1%}" if limit is not None and abs(bias) > limit else ""

    def _total(self, weighted: bool) -> Iterator[str]:
        biases = {each: self.comparison.score(each, "bias") for each in [self.best, *self.close]}
        if not (self.comparison.has_total and math.isfinite(bias := biases[self.best])):
            return
        subject = "Weighted, its predictions" if weighted else "Its predictions"
        total = "the weighted actual total" if weighted else "the actual total"
        if abs(bias) >= NO_BIAS:
            total = f"{abs(bias):.1%} {'less' if bias < 0 else 'more'} than {total}"
        yield f"{subject} add up to {total}."
        room = min(FAR_LESS_BIAS * abs(bias), abs(bias) - BIAS_WORTH_SAVING)
        for label in self.close:
            if abs(biases[label]) <= room and self.entrants[label].role not in _CONSTANTS:
                yield f"{label} may be as good, and has far less bias: {biases[label]:+z.1%}."
                return

    def _against_constants(self) -> Iterator[str]:
        comparison = self.comparison
        for label in comparison.ranked:
            if name := _CONSTANTS.get(self.entrants[label].role):
                verb = "beats"
                if label in comparison.tied:
                    verb = "is not clearly better than"
                elif label in comparison.unproved:
                    verb = "probably beats"
                said = f"It {verb} {name}, which scores {self._score(label)}"
                breach = self._breach(label)
                yield f"{said} but breaks the limit: {breach}." if breach else f"{said}."

    def _against_hindsight(self) -> Iterator[str]:
        comparison, constant = self.comparison, self.comparison.constant
        if self.metric.better == "zero" or not math.isfinite(comparison.score(constant)):
            return  # in hindsight a constant has no bias, and it never has a correlation
        yardstick = f"the best constant for these rows, which scores {self._score(constant)}"
        if comparison.clearly_beats(self.best, constant):
            yield f"It beats {yardstick}."
        elif comparison.clearly_beats(constant, self.best):
            yield f"Caution: it is worse than {yardstick}."
        else:
            yield f"It is not clearly better than {yardstick}."

    def _unfinished(self) -> Iterator[str]:
        entrants = self.entrants.items()
        return caveats.of_training(
            {label: own for label, each in entrants if (own := each.shortfall)}
        )

    def _sweep(self) -> Iterator[str]:
        rivals = [label for label, each in self.entrants.items() if each.sweep == self.winner.sweep]
        if self.winner.sweep and self.comparison.resampler and set(rivals) - set(self.equals):
            yield from caveats.of_sweep(self.best, len(rivals))


_CONSTANTS = {
    Role.CONSTANT: "the best constant",
    Role.SEGMENT_CONSTANT: "each segment's own best constant",
}
