"""Plain values to typed structs, with errors that give the place and the nearest valid name."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

import msgspec
from msgspec import inspect

from lossopt.errors import unknown
from lossopt.study.config.document import Document, Place

Section = TypeVar("Section", bound=msgspec.Struct)


def converted(values: object, kind: type[Section], text: Document, place: Place = ()) -> Section:
    try:
        return msgspec.convert(_tidied(text, values, inspect.type_info(kind), place), kind)
    except msgspec.ValidationError as error:
        problem, _, at = str(error).partition(" - at `$")
        inner = (int(part) if part.isdecimal() else part for part in re.findall(r"\w+", at))
        raise text.error((*place, *inner), _in_plain_words(problem)) from None


def require_keys(given: Iterable[str], known: list[str], text: Document, place: Place) -> None:
    for key in given:
        if key not in known:
            raise text.error((*place, str(key)), unknown("key", key, known))


def _tidied(text: Document, value: object, expected: inspect.Type, place: Place) -> object:
    """Name the nearest key or choice for a misspelt one, and take one item for a list of one."""
    choices = (getattr(expected, "extra_json_schema", None) or {}).get("enum", ())
    bare = getattr(expected, "type", expected)
    for kind in getattr(bare, "types", [bare]):
        if isinstance(kind, inspect.StructType) and isinstance(value, Mapping):
            fields = {field.name: field.type for field in kind.fields}
            require_keys(value, list(fields), text, place)
            return {
                key: _tidied(text, item, fields[key], (*place, key))
                for key, item in value.items()
                if item is not None
            }
        if isinstance(kind, inspect.LiteralType):
            choices = kind.values
        if isinstance(kind, inspect.VarTupleType) and not isinstance(value, list | tuple | bool):
            return [value]
    if choices and isinstance(value, str) and value not in choices:
        raise text.error(place, unknown("value", value, (str(each) for each in choices if each)))
    return value


def _in_plain_words(problem: str) -> str:
    words = {
        "Object missing required field": "missing the key",
        "`object": "`mapping",
        "array": "list",
        "`int": "`whole number",
        "`float": "`number",
        "`str": "`text",
        " | null": "",
        "Expected": "expected",
    }
    for technical, plain in words.items():
        problem = problem.replace(technical, plain)
    return problem
