"""Losses made from other things: a plain function, or a weighted sum of losses."""

import dataclasses
import functools
import operator
from collections.abc import Callable
from typing import Any, Self

from lossopt.errors import InputError
from lossopt.losses.arrays import Array
from lossopt.losses.base import Loss
from lossopt.losses.parameters import checked, parameter, plain

_FACTOR = parameter(at_least=0)
_FACTOR.name = "each factor"


class Function(Loss):
    """A function (predictions, targets) -> per-row values. Nothing is assumed about its shape."""

    function: Callable[[Array, Array], Array] = dataclasses.field(metadata={"static": True})

    @property
    def label(self) -> str:
        return getattr(self.function, "__name__", "function")

    def per_row(self, predictions: Array, targets: Array) -> Array:
        return self.function(predictions, targets)


def wrapped(loss: Any) -> Loss:
    if isinstance(loss, Loss):
        return loss
    # JAX needs a hash, which a dataclass with __call__ lacks and its bound method has.
    return Function(loss if loss.__hash__ else loss.__call__)


class WeightedSum(Loss):
    """What `0.5 * MAE() + MSE()` gives."""

    factors: tuple[float, ...]
    parts: tuple[Loss, ...]

    @classmethod
    def of(cls, *terms: tuple[float, Any]) -> Self:
        factors = tuple(checked("a sum of losses", _FACTOR, factor) for factor, _ in terms)
        parts = tuple(wrapped(loss) for _, loss in terms)
        if any(getattr(part, "drop_zeros", False) for part in parts):
            raise InputError("the parts of a sum share their rows: mask zero targets with weights")
        return cls(factors, parts)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        terms = zip(self.factors, self.parts, strict=True)
        return functools.reduce(
            operator.add, (factor * part.unchecked(predictions, targets) for factor, part in terms)
        )

    @property
    def label(self) -> str:
        return "+".join(part.label for part in self.parts)

    @property
    def targets(self) -> str:  # type: ignore[override]
        return _narrowest({part.targets for part in self.parts})

    @property
    def predictions(self) -> str:  # type: ignore[override]
        return _narrowest({part.predictions for part in self.parts})

    @property
    def link(self) -> str:  # type: ignore[override]
        links = {part.link for part in self.parts}
        return next(link for link in ("log", "log1p", "identity") if link in links)

    @property
    def convex(self) -> bool:  # type: ignore[override]
        return self.is_convex("identity")

    def is_convex(self, link: str) -> bool:
        return all(part.is_convex(link) for part in self.parts)

    @property
    def needs_scale(self) -> bool:
        return any(part.needs_scale for part in self.parts)

    @property
    def shrinks_smoothing(self) -> bool:
        return any(part.shrinks_smoothing for part in self.parts)

    @property
    def has_kink(self) -> bool:
        return any(part.has_kink for part in self.parts)

    def scaled(self, sigma: float) -> Self:
        return self._with(parts=tuple(part.scaled(sigma) for part in self.parts))

    def softened(self, absolute: Any, relative: Any) -> Self:
        parts = tuple(part.softened(absolute, relative) for part in self.parts)
        return self._with(parts=parts)

    def with_plain_numbers(self) -> Self:
        parts = tuple(part.with_plain_numbers() for part in self.parts)
        return self._with(factors=tuple(map(plain, self.factors)), parts=parts)

    def _leaves(self) -> list[Any]:
        return [*self.factors, *(leaf for part in self.parts for leaf in part._leaves())]


def _narrowest(domains: set[str]) -> str:
    if {"non-zero", "non-negative"} <= domains:
        return "positive"
    order = ("positive", "non-negative", "non-zero", "above -1", "real")
    return next(domain for domain in order if domain in domains)
