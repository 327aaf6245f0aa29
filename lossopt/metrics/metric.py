"""The Metric type, and the sums over rows from which most metrics follow."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from lossopt.losses.arrays import Array, namespace
from lossopt.losses.base import Loss
from lossopt.support.arrays import Floats

Values = TypeVar("Values", float, Floats)

# Small enough for a first-order change, and far above rounding.
_INFLUENCE_STEP = 1e-3


class Pairs(NamedTuple):
    """Predictions, a row per model, with their targets. In a MetricState they are JAX's arrays."""

    predictions: Floats
    targets: Floats
    first: tuple[Floats, Floats | float]
    """A typical prediction and target, such as the first. Squares about them keep their digits."""


Term = Callable[[Pairs], Floats]
"""Per-row values to be summed. Terms are hashable, so metrics that share one compute it once."""


@dataclasses.dataclass(frozen=True)
class LossTerm:
    loss: Loss
    clip: float | None = None
    """Stands in for predictions outside the loss's domain. Without it they give NaN."""

    def __call__(self, pairs: Pairs) -> Floats:
        xp, predictions = namespace(pairs.targets), pairs.predictions
        if self.clip is not None:
            predictions = xp.where(predictions <= 0, self.clip, predictions)
        values = xp.asarray(self.loss.unchecked(predictions, pairs.targets))
        own = self.loss.row_weights(pairs.targets, None)
        return values if own is None else values * xp.asarray(own)


@dataclasses.dataclass(frozen=True)
class CountedTerm:
    """A loss's own weight for each row, which is 0 for one that it leaves out."""

    loss: Loss

    def __call__(self, pairs: Pairs) -> Floats:
        return namespace(pairs.targets).asarray(self.loss.row_weights(pairs.targets, None))


def one(pairs: Pairs) -> Floats:
    return namespace(pairs.targets).ones(pairs.targets.shape)


@dataclasses.dataclass(frozen=True)
class Moment:
    """A product of distances from `Pairs.first`: a "p" for the prediction, a "y" for the target."""

    factors: str

    def __call__(self, pairs: Pairs) -> Floats:
        sides = zip("py", (pairs.predictions, pairs.targets), pairs.first, strict=True)
        distances = {side: values - first for side, values, first in sides if side in self.factors}
        return functools.reduce(operator.mul, (distances[side] for side in self.factors))


@dataclasses.dataclass(frozen=True)
class Metric:
    """Either `finish(*weighted sums of terms)`, or `of_all_rows(predictions, targets, weights)`."""

    name: str
    description: str
    terms: tuple[Term, ...] = ()
    finish: Callable[..., Floats] = np.divide
    of_all_rows: Callable[[Floats, Floats, Floats | None], float] | None = None
    influence: Callable[[Floats, Floats, Floats], Floats] | None = None
    """With `of_all_rows`: each row's first-order effect, given weights that add up to 1."""
    largest_of: Callable[[Array, Array], Array] | None = None
    """With `of_all_rows`, if it is a maximum: each row's value, from predictions and targets."""
    best_constant: Callable[[Floats, Floats], float] | None = None
    """From targets and weights, where minimising `loss` would not find it."""
    better: Literal["lower", "higher", "zero"] = "lower"
    percent: bool = False
    within_model: bool = False
    """Whether it means something only among the predictions of one model, as a correlation does."""
    loss: Loss | None = None
    """The loss whose minimum is this metric's best."""
    undefined: str = "a prediction is outside its domain, or no row counts"
    """The reason when it is NaN."""

    @property
    def checked_loss(self) -> Loss | None:
        """The loss whose domain the targets and predictions must be in."""
        return next((term.loss for term in self.terms if isinstance(term, LossTerm)), None)

    def with_loss(self, change: Callable[[Loss], Loss], clip: float | None = None) -> "Metric":
        """The same metric of a changed loss."""
        if (old := self.checked_loss) is None:
            return self
        new = change(old)
        swaps: dict[Hashable, Term] = {self.terms[0]: LossTerm(new, clip)}
        if new.row_weights(np.ones(1), None) is not None:
            swaps[self.terms[1]] = CountedTerm(new)
        terms = tuple(swaps.get(term, term) for term in self.terms)
        return dataclasses.replace(self, terms=terms, loss=new if self.loss == old else self.loss)

    def value(self, sums: dict[Term, Floats]) -> Floats:
        own = [sums[term] for term in self.terms]
        xp = namespace(*own)
        with np.errstate(all="ignore"):
            return xp.asarray((xp.divide if self.finish is np.divide else self.finish)(*own))

    @property
    def pools(self) -> bool:
        """Whether the sums of several folds add up to one score."""
        return not (self.of_all_rows or self.within_model)

    def unit_influence(self, sums: Sequence[Floats]) -> Floats:
        """How the value changes, to first order, when each unit's rows count once more.

        `sums` has each term's sums, with the units on the last axis.
        """

        def moved(step: float) -> Floats:
            return self.finish(*(each.sum(axis=-1, keepdims=True) + step * each for each in sums))

        with np.errstate(all="ignore"):
            return (moved(_INFLUENCE_STEP) - moved(-_INFLUENCE_STEP)) / (2 * _INFLUENCE_STEP)


def badness(better: str, values: Values) -> Values:
    """Values on a scale where lower is always better."""
    if better == "zero":
        return abs(values)
    return -values if better == "higher" else values
