"""Whether the loss that suits the linear model best also suits the other model forms."""

import enum
from collections.abc import Iterator
from typing import NamedTuple

from lossopt.judging.comparison import Comparison


class Outcome(enum.Enum):
    LEADS = enum.auto()
    NOT_CLEARLY_BEHIND = enum.auto()
    BEATEN = enum.auto()


class CarryOver(NamedTuple):
    form: str
    outcome: Outcome
    twin: str
    """This form's best candidate with the reference's loss."""
    leader: str


def leaders(comparison: Comparison) -> dict[str, list[str]]:
    """Each form's candidates that could win, best first. The linear form comes first."""
    entrants, rivals = comparison.entrants, comparison.rivals
    listed = dict.fromkeys(entrants[label].form for label in entrants if label in rivals)
    return {
        form: [label for label in rivals if entrants[label].form == form]
        for form in sorted(listed, key=lambda form: form != "linear")
    }


def of_loss(comparison: Comparison, reference: str) -> Iterator[CarryOver]:
    """For each other form that was tried with the reference's loss and with another."""
    entrants = comparison.entrants
    for form, labels in leaders(comparison).items():
        twins = [each for each in labels if entrants[each].aim == entrants[reference].aim]
        if form != entrants[reference].form and 0 < len(twins) < len(labels):
            outcome = Outcome.NOT_CLEARLY_BEHIND
            if comparison.same(twins[0], labels[0]):
                outcome = Outcome.LEADS
            elif comparison.clearly_beats(labels[0], twins[0]):
                outcome = Outcome.BEATEN
            yield CarryOver(form, outcome, twins[0], labels[0])
