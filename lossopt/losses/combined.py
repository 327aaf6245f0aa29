"""Losses made from other things: a plain function, or a weighted sum of losses."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Hashable
from typing import Self, SupportsFloat

import numpy as np

from lossopt.errors import InputError
from lossopt.losses.arrays import Array, ArrayFunction, Parameter
from lossopt.losses.base import Loss
from lossopt.losses.parameters import Rule, plain


class Function(Loss):
    """A function (predictions, targets) -> per-row values. Nothing is assumed about its shape."""

    function: ArrayFunction = dataclasses.field(metadata={"static": True})

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", "function")

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return self.function(predictions, targets)


def wrapped(loss: ArrayFunction | type) -> Loss:
    if isinstance(loss, Loss):
        return loss
    # JAX needs a hash, which a dataclass with __call__ lacks and its bound method has.
    return Function(loss if isinstance(loss, Hashable) else loss.__call__)


class WeightedSum(Loss):
    """What `0.5 * MAE() + MSE()` gives."""

    factors: tuple[Parameter, ...]
    losses: tuple[Loss, ...]

    @classmethod
    def of(cls, *terms: tuple[float, ArrayFunction]) -> Self:
        rule = Rule(at_least=0)
        factors = tuple(rule.checked("a sum of losses: each factor", factor) for factor, _ in terms)
        losses = tuple(wrapped(loss) for _, loss in terms)
        if any(getattr(loss, "drop_zeros", False) for loss in losses):
            raise InputError("the parts of a sum share their rows: mask zero targets with weights")
        return cls(factors, losses)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        terms = zip(self.factors, self.losses, strict=True)
        return functools.reduce(
            operator.add, (factor * loss.unchecked(predictions, targets) for factor, loss in terms)
        )

    @property
    def label(self) -> str:
        return "+".join(loss.label for loss in self.losses)

    @property
    def targets(self) -> str:  # type: ignore[override]
        return _narrowest({loss.targets for loss in self.losses})

    @property
    def predictions(self) -> str:  # type: ignore[override]
        return _narrowest({loss.predictions for loss in self.losses})

    @property
    def link(self) -> str:  # type: ignore[override]
        links = {loss.link for loss in self.losses}
        return next(link for link in ("log", "log1p", "identity") if link in links)

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.is_convex("identity")

    def is_convex(self, link: str) -> bool:
        return all(loss.is_convex(link) for loss in self.losses)

    @property
    def level_count(self) -> int:
        return max(loss.level_count for loss in self.losses)

    def _automatic(self) -> list[Rule]:
        return [rule for loss in self.losses for rule in loss._automatic()]

    @property
    def has_kink(self) -> bool:
        return any(loss.has_kink for loss in self.losses)

    def scaled(self, sigma: float) -> Self:
        return self._with(losses=tuple(loss.scaled(sigma) for loss in self.losses))

    def softened(self, absolute: Parameter, relative: Parameter) -> Self:
        return self._with(losses=tuple(loss.softened(absolute, relative) for loss in self.losses))

    def with_plain_numbers(self) -> Self:
        losses = tuple(loss.with_plain_numbers() for loss in self.losses)
        return self._with(factors=tuple(map(plain, self.factors)), losses=losses)

    def _leaves(self) -> list[object]:
        return [*self.factors, *(leaf for loss in self.losses for leaf in loss._leaves())]


def for_one_column(loss: Loss, pick: Callable[[Parameter], SupportsFloat]) -> Loss:
    """The loss with the value that `pick` takes from each parameter that has one per column."""
    if isinstance(loss, WeightedSum):
        parts = tuple(for_one_column(each, pick) for each in loss.losses)
        return WeightedSum(tuple(float(pick(factor)) for factor in loss.factors), parts)
    changed = {name: float(pick(value)) for name, value, _ in loss.declared() if np.ndim(value)}
    return dataclasses.replace(loss, **changed) if changed else loss


def _narrowest(domains: set[str]) -> str:
    if {"non-zero", "non-negative"} <= domains:
        return "positive"
    order = ("positive", "non-negative", "non-zero", "above -1", "real")
    return next(domain for domain in order if domain in domains)
