"""A config as plain values, saying what it needs wherever it rests on the user's own code."""

import inspect
import sys
from collections.abc import Mapping

import numpy as np

from lossopt.errors import InputError, unknown
from lossopt.losses import registry
from lossopt.losses.base import NAMED, Loss
from lossopt.metrics import catalogue
from lossopt.models import form

DEFINED_IN = "defined_in"
"""Only ever quoted in a message: a config never loads code."""
_PYTHON_OBJECT = "<Python object: "


def plain(config: Mapping[str, object]) -> dict[str, object]:
    return _plain_mapping(config, holds_losses=False)


def _plain(value: object, holds_losses: bool = False) -> object:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, Mapping):
        return _plain_mapping(value, holds_losses)
    if isinstance(value, list) or type(value) is tuple:  # an optax optimizer is a named tuple
        return [
            _plain(_with_own_name(item) if holds_losses else item, holds_losses) for item in value
        ]
    for kind in (bool, int, float, str):
        if isinstance(value, kind):
            return kind(value)
    if value is None:
        return None
    name = value.label if isinstance(value, Loss) else getattr(value, "__name__", None)
    return f"{_PYTHON_OBJECT}{name or type(value).__name__}>"


def _plain_mapping(entry: Mapping[str, object], holds_losses: bool) -> dict[str, object]:
    if holds_losses and (source := _own_source(name := entry.get("name"))):
        entry = {**entry, "name": getattr(name, "__name__", name)}
        entry.setdefault(DEFINED_IN, source)
    lists_losses = ("sum", "loss") if holds_losses else ("losses", "metrics")
    return {
        str(key): _plain(_spelt_form(item) if key == "model" else item, key in lists_losses)
        for key, item in entry.items()
    }


def _spelt_form(written: object) -> object:
    """A `model` entry as YAML would say it, with the file of any form of the user's own."""
    if isinstance(written, list):
        return [_spelt_form(each) for each in written]
    entry = dict(written) if isinstance(written, Mapping) else {"name": written}
    given = entry.get("name")
    name = getattr(given, "name", given)
    if not isinstance(name, str) or name not in form.names():
        return written
    kind = form.lookup(name)
    if type(given) is kind:
        entry = {"name": name, **given.settings(), **entry}
    elif given not in (name, kind):  # a subclass that has no name of its own
        return written
    source = {} if name in form.BUILT_IN else {DEFINED_IN: _file_of(kind.__module__)}
    entry |= {"name": name, **source}
    return entry if len(entry) > 1 else name


def _with_own_name(item: object) -> object:
    """A bare name has no room to say where it is defined."""
    return {"name": item} if _own_source(item) else item


def _own_source(name: object) -> str | None:
    """The file of a user's loss or function, if `--plugin` would give it this name again."""
    if isinstance(name, str) and name in NAMED and name not in registry.BUILT_IN:
        module = NAMED[name].__module__
    elif inspect.isfunction(name) and _goes_by_its_name(name.__qualname__):
        module = name.__module__
    else:
        return None
    return _file_of(module)


def _file_of(module: str) -> str:
    return getattr(sys.modules.get(module), "__file__", None) or "Python"


def _goes_by_its_name(name: str) -> bool:
    """Not a lambda or closure, and not a namesake that would rerun as another loss."""
    is_taken = name in NAMED or name in catalogue.METRICS
    return name.isidentifier() and not name.startswith("_") and not is_taken


def runnable(entry: Mapping[str, object], kind: str = "loss") -> dict[str, object]:
    """The entry without `defined_in`. Raises if it needs code that is not loaded."""
    for key, value in entry.items():
        for each in value if isinstance(value, list) else [value]:
            if isinstance(each, str) and each.startswith(_PYTHON_OBJECT):
                raise InputError(
                    f"{key}: {each} was given from Python, and a file cannot hold it. Give it to "
                    "lossopt.run again, or write a name or value in its place"
                )
    name, source = entry.get("name"), entry.get(DEFINED_IN)
    known = form.names if kind == "model" else registry.names
    if source and isinstance(name, str) and name not in known():
        plugin = source if str(source).endswith(".py") else "FILE"
        raise InputError(
            f"the {kind} {name!r} was defined in {source}. Run this with --plugin {plugin}, or "
            f"from Python give the {kind} itself"
        )
    return {key: value for key, value in entry.items() if key != DEFINED_IN}


def require_known(name: object) -> None:
    if isinstance(name, str) and name not in NAMED and name not in registry.names():
        problem = unknown("loss", name, registry.names())
        raise InputError(f"{problem} (a loss of your own needs --plugin FILE)")
