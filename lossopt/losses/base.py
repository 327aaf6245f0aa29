"""The Loss type: a per-row formula, with the checks, masking and averaging that losses share."""

import copy
import dataclasses
import functools
from collections.abc import Iterator
from types import ModuleType
from typing import ClassVar, Self, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike

from lossopt.errors import InputError
from lossopt.losses import domains, operands, pytrees
from lossopt.losses.arrays import (
    Array,
    ArrayFunction,
    Derivatives,
    Parameter,
    is_array,
    is_traced,
    is_zero,
    namespace,
)
from lossopt.losses.parameters import Auto, Rule, checked, hashable, plain
from lossopt.support.arrays import Floats

NAMED: dict[str, type["Loss"]] = {}


@dataclass_transform(frozen_default=True)
class Loss:
    """The base of every loss. Subclass it and write `per_row(predictions, targets)`.

    A subclass is a frozen dataclass and a JAX pytree. Its annotated attributes are its arguments;
    see `parameter`. Calling it gives the weighted mean, and losses add up: `MAE() + 0.1 * MSE()`.

    Attributes:
        name: Registers the loss, so that configs and `get` can name it.
        estimates: The statistic of the target that minimises the loss, in words.
        targets: The allowed targets: "real", "non-zero", "non-negative", "positive" or "above -1".
        predictions: The allowed predictions, in the same words.
        convex: Whether it is convex in the prediction. Only then does a fit report a gap.
        link: The link that a fit uses unless told otherwise: "identity", "log" or "log1p".
        convex_with_link: Whether it is convex in the linear predictor under that link.
        relative: Whether errors, and so smoothing widths, are fractions of the target.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field]]
    formula: ClassVar[ArrayFunction]
    """`per_row` as its author wrote it, without the checks."""

    name: ClassVar[str] = ""
    estimates: ClassVar[str] = "unstated"
    targets: ClassVar[str] = "real"
    predictions: ClassVar[str] = "real"
    convex: ClassVar[bool] = False
    link: ClassVar[str] = "identity"
    convex_with_link: ClassVar[bool] = False
    relative: ClassVar[bool] = False
    formula_digest = ""
    """Set on a fit's own copy, as part of its pytree structure: what the formula traced to."""

    def __init_subclass__(cls, **keywords: object) -> None:
        super().__init_subclass__(**keywords)
        _drop_outdated_convexity(cls)
        author = _author(cls, "per_row")
        if author is cls or not issubclass(author, Loss):
            cls.formula = cls.per_row
            cls.per_row = _with_checks(cls.formula)  # type: ignore[method-assign]
        dataclasses.dataclass(frozen=True, eq=False)(cls)
        pytrees.register(cls)
        if name := vars(cls).get("name"):
            if name in NAMED and NAMED[name].__module__.startswith("lossopt."):
                raise InputError(f"{name!r} is a built-in loss; give {cls.__name__} another name")
            NAMED[name] = cls

    def __post_init__(self) -> None:
        for field in dataclasses.fields(self):
            vars(self)[field.name] = checked(self.label, field, getattr(self, field.name))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._compared() == other._compared()

    def __hash__(self) -> int:
        return hash(self._compared())

    def _compared(self) -> tuple[object, ...]:
        fields = dataclasses.fields(self)
        return tuple(hashable(getattr(self, field.name)) for field in fields if field.compare)

    def per_row(self, predictions: Array, targets: Array) -> Array:
        """The loss of each of the `predictions` against its one of the `targets`, not averaged."""
        raise NotImplementedError(f"{type(self).__name__} must define per_row")

    def __call__(
        self, predictions: ArrayLike, targets: ArrayLike, weights: ArrayLike | None = None
    ) -> Array:
        """The weighted mean loss.

        Args:
            predictions: An array of any shape.
            targets: The same shape; with a list of levels, one target for each row will do.
            weights: A weight for each value, or an array with as many axes that broadcasts to
                them. Weight 0 removes a row from the value and the gradient.
        """
        xp = namespace(predictions, targets, weights, *self._leaves())
        p, y, w = self._operands(xp, predictions, targets, weights)
        w = self.row_weights(y, w)
        if w is None:
            values = self.unchecked(p, y)
            return xp.mean(values) if values.size else xp.sum(values)
        # Masking the inputs, not the result: 0 * NaN is NaN, in the gradient too.
        kept = w != 0
        values = self.unchecked(xp.where(kept, p, 1), xp.where(kept, y, 1))
        total = xp.sum(w)
        return xp.sum(w * values) / xp.where(total == 0, 1, total)

    def _operands(
        self, xp: ModuleType, predictions: object, targets: object, weights: object = None
    ) -> operands.Operands:
        p, y, w = operands.paired(*operands.read(predictions, targets, weights), self.level_count)
        self.check_targets(y, w)  # before `jit` makes tracers of known values
        return operands.converted(xp, p, y, w)

    def unchecked(self, predictions: Array, targets: Array) -> Array:
        """`per_row` for `predictions` and `targets` of one shape. Outside the domain it is NaN."""
        if self.formula_digest and isinstance(predictions, np.ndarray):  # known to be traceable
            from lossopt.losses import compiled

            return compiled.values(self, predictions, np.asarray(targets))
        return _evaluate(type(self).formula, self, predictions, targets)

    def _derivatives(self, predictions: Floats, targets: Floats) -> Derivatives:
        """In the linear predictor of the loss's own `link`. They spare a built-in loss JAX."""
        raise NotImplementedError

    def row_weights(self, targets: Array, weights: Array | None) -> Array | None:
        """The `weights`, with 0 for the `targets` that the loss leaves out. None means all 1."""
        return weights

    def check_targets(self, targets: Array, weights: Array | None = None) -> None:
        """Raise on `targets` outside the domain. Those with `weights` of 0, or traced, pass."""
        if self.targets == "real" or is_traced(targets, weights):
            return
        outside = domains.OUTSIDE[self.targets](np.asarray(targets))
        if weights is not None and outside.any():
            outside = outside & (np.asarray(weights) != 0)
        if outside.any():
            first = f"index {np.argmax(outside)}"
            raise InputError(domains.refusal(self.label, self.targets, int(outside.sum()), first))

    def check_parameter_shapes(self, shape: tuple[int, ...], of: str = "targets") -> None:
        """Raise on an array parameter that does not broadcast to `shape`, which `of` names."""
        for name, setting in self.settings().items():
            for value in setting if isinstance(setting, tuple) else [setting]:
                if isinstance(value, Loss):
                    value.check_parameter_shapes(shape, of)
                elif is_array(value) and not operands.broadcasts(value.shape, shape):
                    raise InputError(
                        f"{self.label}: {name} has shape {value.shape} and {of} {shape}; "
                        "give one value, or one for each column"
                    )

    def is_convex(self, link: str) -> bool:
        """Whether the loss is convex in the coefficients of a linear model with this link."""
        return self.convex if link == "identity" else link == self.link and self.convex_with_link

    def family(self, link: str) -> type["Loss"] | None:
        """The family whose solver minimises exactly this loss under this link, if there is one."""
        return None

    def _keeps(self, family: type["Loss"], *methods: str) -> bool:
        """Whether these methods, and the way to evaluate the formula, are still the family's."""
        return all(
            getattr(type(self), name) is getattr(family, name) for name in (*methods, "unchecked")
        )

    @property
    def label(self) -> str:
        """The name, or the class's name for a loss without one."""
        return self.name or type(self).__name__

    def settings(self) -> dict[str, object]:
        """Each parameter, with plain numbers in place of scalar arrays."""
        return {field.name: plain(getattr(self, field.name)) for field in dataclasses.fields(self)}

    def with_plain_numbers(self) -> Self:
        """The loss with its `settings`, which a fit can store and use in float64 without JAX."""
        settings = self.settings().items()
        changed = {name: value for name, value in settings if value is not getattr(self, name)}
        return self._with(**changed) if changed else self

    def with_digest(self, digest: str) -> Self:
        """A copy with this `digest` of its formula. JAX takes another digest for another loss."""
        twin = copy.copy(self)
        vars(twin)["formula_digest"] = digest
        return twin

    def _with(self, **parameters: object) -> Self:
        return dataclasses.replace(self, **parameters).with_digest(self.formula_digest)

    def declared(self) -> Iterator[tuple[str, Parameter, Rule]]:
        """The name, value and rule of each field made with `parameter`."""
        for field in dataclasses.fields(self):
            if "rule" in field.metadata:
                yield field.name, getattr(self, field.name), field.metadata["rule"]

    @property
    def level_count(self) -> int:
        """How many predictions of each target a list of levels asks for; 0 without such a list."""
        lists = (value for _, value, rule in self.declared() if rule.per_prediction)
        return max(
            (value.shape[-1] for value in lists if is_array(value) and value.ndim), default=0
        )

    def _automatic(self) -> list[Rule]:
        """The rules of the parameters that are left for a fit to choose."""
        return [rule for _, value, rule in self.declared() if isinstance(value, Auto)]

    @property
    def needs_scale(self) -> bool:
        """Whether a scale is left for a fit to set."""
        return any(rule.sigmas for rule in self._automatic())

    @property
    def shrinks_smoothing(self) -> bool:
        """Whether a smoothing width is "auto"."""
        return any(not rule.sigmas for rule in self._automatic())

    @property
    def has_kink(self) -> bool:
        """Whether the loss has a kink that is not rounded off."""
        return any(rule.rounds_kink and is_zero(value) for _, value, rule in self.declared())

    def scaled(self, sigma: float) -> Self:
        """The loss with each scale that was left out set from `sigma`, the residuals' spread."""
        scales = {
            name: rule.sigmas * sigma
            for name, value, rule in self.declared()
            if isinstance(value, Auto) and rule.sigmas
        }
        return self._with(**scales)

    def softened(self, absolute: Parameter, relative: Parameter) -> Self:
        """The loss with its kinks rounded off over at least a given width.

        Args:
            absolute: The width in the target's units.
            relative: The width as a fraction of the target, which a percentage loss uses instead.
        """
        width = relative if self.relative else absolute
        widths = {
            name: namespace(value, width).maximum(value, width)
            for name, value, rule in self.declared()
            if rule.rounds_kink
        }
        return self._with(**widths)

    def _leaves(self) -> list[object]:
        return list(vars(self).values())

    def __add__(self, other: object) -> "Loss":
        from lossopt.losses.combined import WeightedSum

        return WeightedSum.of((1.0, self), (1.0, other)) if callable(other) else NotImplemented

    def __radd__(self, other: object) -> "Loss":
        return self if other == 0 else self + other  # `sum` starts from 0

    def __mul__(self, factor: float) -> "Loss":
        from lossopt.losses.combined import WeightedSum

        return WeightedSum.of((factor, self))

    __rmul__ = __mul__


def _author(kind: type, name: str) -> type:
    return next(each for each in kind.__mro__ if name in vars(each))


def _drop_outdated_convexity(kind: type[Loss]) -> None:
    """A parent's claim to be convex covers its own formula, not one that a subclass rewrites."""
    for claim in ("convex", "convex_with_link"):
        claimant = _author(kind, claim)
        if claimant is not kind and hasattr(claimant, "formula"):
            steps = [name for name in ("per_row", "errors", "unchecked") if hasattr(claimant, name)]
            if any(getattr(kind, name) is not getattr(claimant, name) for name in steps):
                setattr(kind, claim, False)


def _with_checks(formula: ArrayFunction) -> ArrayFunction:
    @functools.wraps(formula)
    def per_row(self: Loss, predictions: Array, targets: Array) -> Array:
        xp = namespace(predictions, targets, *self._leaves())
        predictions, targets, _ = self._operands(xp, predictions, targets)
        return _evaluate(formula, self, predictions, targets)

    return per_row


def _evaluate(formula: ArrayFunction, loss: Loss, predictions: Array, targets: Array) -> Array:
    checks = (predictions, loss.predictions), (targets, loss.targets)
    try:
        with np.errstate(all="ignore"):
            values = formula(loss, domains.poison(predictions, *checks), targets)
    except (TypeError, ValueError):  # how JAX and NumPy refuse to broadcast
        loss.check_parameter_shapes(predictions.shape)
        raise
    if np.shape(values) != predictions.shape:
        loss.check_parameter_shapes(predictions.shape)
        raise InputError(
            f"{loss.label} must give one value per row: got shape {np.shape(values)} "
            f"for inputs of shape {predictions.shape}"
        )
    return values
