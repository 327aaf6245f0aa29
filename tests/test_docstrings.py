"""Every public function, class and method has a docstring that names each of its arguments."""

import importlib
import inspect
import re

import pytest

MODULES = ["lossopt", "lossopt.losses", "lossopt.models", "lossopt.boosting", "lossopt.sklearn"]


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("lossopt")


def exported(module):
    """What `__all__` lists, or else what the module itself defines."""
    own = [
        name
        for name, value in vars(module).items()
        if not name.startswith("_") and getattr(value, "__module__", "") == module.__name__
    ]
    values = (getattr(module, name) for name in getattr(module, "__all__", own))
    return [value for value in values if callable(value) and is_ours(value)]


def arguments(value):
    if inspect.isclass(value) and issubclass(value, Exception):
        return []
    names = inspect.signature(value).parameters
    return [name for name in names if name not in ("self", "cls") and not name.startswith("_")]


def inherited_docstrings(owner, name):
    """An override that says nothing new is described where its method is first defined."""
    members = (vars(base).get(name) for base in owner.__mro__)
    return " ".join(getattr(member, "__doc__", None) or "" for member in members if member)


def undescribed(label, text, names):
    if not text.strip():
        return [f"{label} has no docstring"]
    return [f"{label}: {name}" for name in names if not re.search(rf"\b{name}\b", text)]


def faults(value):
    text = value.__doc__ or ""
    if text.startswith(f"{value.__name__}("):  # a dataclass made this one up
        text = ""
    found = undescribed(value.__name__, text, arguments(value))
    for name, member in inspect.getmembers(value) if inspect.isclass(value) else ():
        function = member.fget if isinstance(member, property) else member
        is_method = inspect.isroutine(function) and getattr(function, "__name__", "") == name
        if is_method and is_ours(function) and not name.startswith("_"):
            label, text = function.__qualname__, inherited_docstrings(value, name)
            found += undescribed(label, text, arguments(function))
    return found


@pytest.mark.parametrize("name", MODULES)
def test_public_names_describe_their_arguments(name):
    values = exported(importlib.import_module(name))
    assert values
    assert sorted({fault for value in values for fault in faults(value)}) == []
