"""Losses given as Python objects, spelt as YAML would spell them; and sums of losses, both ways."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeGuard, cast

from lossopt.errors import InputError
from lossopt.losses import registry
from lossopt.losses.base import NAMED, Loss
from lossopt.losses.combined import Function, WeightedSum
from lossopt.losses.parameters import Auto
from lossopt.study.config import portable

Entry = dict[str, object]

MOST_LABEL_LENGTH = 100

_SUM_SPELLINGS = (
    "a sum maps losses to factors, as in {mae: 1, mse: 0.1}, or lists parts such as "
    "{factor: 0.5, loss: {name: huber, delta: 2}}"
)


def as_entry(written: object) -> Entry:
    """An entry in its long form. A Loss object that has a name becomes what YAML would say."""
    entry = dict(written) if isinstance(written, Mapping) else {"name": written}
    loss = entry.get("name")
    if isinstance(loss, type) and issubclass(loss, Loss):
        loss = loss()
    if not isinstance(loss, Loss):
        return entry
    return _spelt(loss) | {key: entry[key] for key in entry if key != "name"}


def default_entry(name: object) -> Entry:
    """A loss's name with each of its parameters, if all have defaults."""
    if isinstance(name, str) and all(
        field.default is not dataclasses.MISSING for field in dataclasses.fields(NAMED[name])
    ):
        return as_entry(registry.get(name))
    return {"name": name}


def resolved(written: object) -> Entry:
    """An entry whose code is at hand, with any `sum` built and put under `name`."""
    entry: Entry = portable.runnable(as_entry(written))
    if "sum" in entry and "name" not in entry:
        entry["name"] = _built_sum(entry.pop("sum"))
    return entry


def combinations(entry: Entry, swept: list[str]) -> Iterator[Entry]:
    """The entry with each choice of one item from the lists under these keys."""
    for values in itertools.product(*(listed(entry[key]) for key in swept)):
        yield entry | dict(zip(swept, values, strict=True))


def is_list(value: object) -> TypeGuard[Sequence[object]]:
    return type(value) in (list, tuple)  # an optax optimizer is a named tuple


def listed(value: object) -> Sequence[object]:
    return value if is_list(value) else [value]


def suffix(settings: Mapping[str, object]) -> str:
    """What a label says of these settings."""
    short = {"learning_rate": "lr", "name": "solver"}
    return "".join(
        f"_{short.get(key, key)}={f'{value:.6g}' if isinstance(value, float) else value}"
        for key, value in settings.items()
    )


def checked_label(label: object) -> str:
    if not isinstance(label, str) or not 0 < len(label.strip()) <= MOST_LABEL_LENGTH:
        raise InputError(f"a label is text of 1 to {MOST_LABEL_LENGTH} characters")
    return label


def _spelt(loss: Loss) -> Entry:
    if type(loss) is WeightedSum:
        return {"sum": _spelt_sum(loss)}
    if type(loss) is Function:
        return {"name": loss.function}
    if NAMED.get(loss.name) is not type(loss):
        return {"name": loss}
    return {"name": loss.name} | {
        key: "auto" if isinstance(value, Auto) else value for key, value in loss.settings().items()
    }


def _spelt_sum(loss: WeightedSum) -> dict[str, float] | list[Entry]:
    parts = [(factor, _spelt(part)) for factor, part in _flattened(loss, 1.0)]
    short = {
        part["name"]: factor
        for factor, part in parts
        if isinstance(part["name"], str)
        and part["name"] in registry.BUILT_IN
        and repr(part) == repr(default_entry(part["name"]))
    }
    if len(short) == len(parts):
        return short
    return [{"factor": factor, "loss": part} for factor, part in parts]


def _flattened(loss: Loss, factor: float) -> Iterator[tuple[float, Loss]]:
    if type(loss) is WeightedSum:
        for own, part in zip(loss.factors, loss.losses, strict=True):
            yield from _flattened(part, factor * float(own))
    else:
        yield factor, loss


def _built_sum(written: object) -> WeightedSum:
    if isinstance(written, Mapping):
        written = [{"factor": factor, "loss": loss} for loss, factor in written.items()]
    if not isinstance(written, list | tuple) or not written:
        raise InputError(_SUM_SPELLINGS)
    return WeightedSum.of(*map(_built_part, written))


def _built_part(part: object) -> tuple[float, Loss]:
    if not isinstance(part, Mapping) or part.keys() - {"factor"} != {"loss"}:
        raise InputError(_SUM_SPELLINGS)
    entry = resolved(part["loss"])
    require_single_values(entry | {"factor": (factor := part.get("factor", 1.0))})
    portable.require_known(name := entry.pop("name", None))
    return factor, registry.with_parameters(cast(registry.LossLike, name), entry)


def require_single_values(entry: Mapping[str, object]) -> None:
    for key, value in entry.items():
        if not isinstance(key, str) or isinstance(value, list | tuple | Mapping):
            raise InputError(f"{key} must be a setting with one value, not {value!r}")
