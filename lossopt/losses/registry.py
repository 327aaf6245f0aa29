"""Losses by name: the built-in ones, and those that plug-ins define."""

import dataclasses
import functools
import inspect
from collections.abc import Mapping
from typing import TypeAlias

from lossopt.errors import InputError, unknown
from lossopt.losses import asymmetric, barron, core, deviances, robust
from lossopt.losses.arrays import Array, ArrayFunction
from lossopt.losses.base import NAMED, Loss
from lossopt.losses.combined import wrapped

LossLike: TypeAlias = str | Mapping[str, object] | Loss | type[Loss] | ArrayFunction

_MODULES = [module.__name__ for module in (core, robust, barron, asymmetric, deviances)]
BUILT_IN = {
    name: kind for module in _MODULES for name, kind in NAMED.items() if kind.__module__ == module
}


def is_built_in(loss: Loss) -> bool:
    return BUILT_IN.get(loss.name) is type(loss)


def add_function(name: str, function: ArrayFunction) -> None:
    """Let a config name a plain function (predictions, targets) -> per-row values."""

    def per_row(self: Loss, predictions: Array, targets: Array) -> Array:
        return function(predictions, targets)

    about = {"__doc__": function.__doc__ or name, "__module__": function.__module__}
    type(name, (Loss,), {"name": name, "per_row": per_row, **about})


def names() -> list[str]:
    """Every name that `get` accepts."""
    _load_entry_points()
    return [*BUILT_IN, *(name for name in NAMED if name not in BUILT_IN)]


def lookup(name: str) -> type[Loss]:
    if name not in NAMED and name not in names():
        raise InputError(unknown("loss", name, names()))
    return NAMED[name]


def get(name: str, /, **parameters: object) -> Loss:
    """The loss of this name, such as `get("quantile", level=0.9)`.

    Args:
        name: One of `names()`.
        **parameters: The arguments of that loss's class.
    """
    kind = lookup(name)
    _require_accepted(name, kind, parameters)
    return kind(**parameters)


def with_parameters(loss: LossLike, parameters: Mapping[str, object]) -> Loss:
    """Whatever `as_loss` takes, with these parameters changed. A Loss that has them is kept."""
    if isinstance(loss, str):
        return get(loss, **parameters)
    loss = as_loss(loss)
    _require_accepted(loss.label, type(loss), parameters)
    changed = {key: value for key, value in parameters.items() if value is not getattr(loss, key)}
    return dataclasses.replace(loss, **changed) if changed else loss


def _require_accepted(label: str, kind: type[Loss], parameters: Mapping[str, object]) -> None:
    accepted = [field.name for field in dataclasses.fields(kind)]
    for key in parameters.keys() - accepted:
        problem = unknown("parameter", key, accepted) if accepted else f"it takes no {key!r}"
        raise InputError(f"{label}: {problem}")


def as_loss(loss: LossLike) -> Loss:
    """A Loss from a name, a mapping with a `name`, a class, a plain function or a Loss.

    It is for fitting and scoring, so parameters that are scalar arrays become plain numbers.
    """
    if isinstance(loss, str):
        loss = get(loss)
    elif isinstance(loss, Mapping) and "name" in loss:
        loss = get(str(loss["name"]), **{key: loss[key] for key in loss if key != "name"})
    elif isinstance(loss, type) and issubclass(loss, Loss):
        return as_loss(loss())
    elif not callable(loss):
        raise InputError(f"a loss is a name, a Loss or a function, not {loss!r}")
    return wrapped(loss).with_plain_numbers()


def described(name: str) -> dict[str, str]:
    """What a loss declares, with its default parameters, in words."""
    kind = lookup(name)
    defaults = {field.name: field.default for field in dataclasses.fields(kind)}
    loss = kind if dataclasses.MISSING in defaults.values() else kind()
    link = f"with the {loss.link} link" if loss.convex_with_link else "no"
    return {
        "Name": name,
        "Per row": (kind.__doc__ or "").partition("\n")[0],
        "Parameters": ", ".join(defaults),
        "Estimates": loss.estimates,
        "Targets": str(loss.targets),
        "Predictions": loss.predictions,
        "Convex": "yes" if loss.convex is True else link,
    }


@functools.cache
def _load_entry_points() -> None:
    from importlib.metadata import entry_points

    for entry in entry_points(group="lossopt.losses"):
        if inspect.isfunction(loaded := entry.load()):
            add_function(entry.name, loaded)
