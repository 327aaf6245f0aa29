"""A study's config, strictly checked. Nothing here loads JAX or Polars, so errors come at once."""

import os
import re
from collections.abc import Mapping, Sequence, Set
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, inspect

from lossopt.data.options import DataOptions, Options, ReadOptions, SplitOptions
from lossopt.errors import unknown
from lossopt.study.config import candidates, document
from lossopt.study.config.document import Document, Place

Section = TypeVar("Section", bound=Options)
Entries = Annotated[tuple[Any, ...], Meta(min_length=1)]


class Config(Options, frozen=True, kw_only=True):
    """A lossopt study."""

    seed: Annotated[int, Meta(ge=0, le=2**62, description="Fixes splits and mini-batches.")] = 0
    data: DataOptions
    split: SplitOptions = SplitOptions()
    losses: Annotated[Entries | None, Meta(description="By default, those that suit.")] = None
    solver: Annotated[Any, Meta(description="How every loss is trained.")] = "adam"
    metrics: Annotated[
        Annotated[Entries, Meta(max_length=50)] | None, Meta(description="The first one decides.")
    ] = None
    metric: Annotated[Any, Meta(description="The deciding metric, put before `metrics`.")] = None


def load(
    source: str | os.PathLike[str] | Mapping[str, Any], settings: Sequence[str] = ()
) -> Config:
    """The config in a YAML file or a mapping, after the assignments in `settings`."""
    if isinstance(source, Mapping):
        text, folder = Document(_plain(source)), Path()
    else:
        text, folder = document.read(Path(source)), Path(source).parent
    if not isinstance(text.values, dict):
        raise text.error(
            (), "a config is a mapping with at least `data:`, such as data: {dataset: engel}"
        )
    _anchor_paths(text.values, folder)
    for assignment in settings:
        text.set(assignment)
    _anchor_paths(text.values, Path())
    if isinstance(text.values.get("split"), str):
        text.values["split"] = {"kind": text.values["split"]}
    config = _converted(text, Config)
    candidates.of_config(config.losses or ("mse",), config.solver, text)
    candidates.metrics_of(config.metrics or (), ("metrics",), text)
    candidates.metrics_of([config.metric or "mse"], ("metric",), text)
    return config


def read_options(given: Mapping[str, Any]) -> ReadOptions:
    """Options for reading a file, taken just as a config's `data` section takes them."""
    return _converted(Document(_plain(given)), ReadOptions)


def _converted(text: Document, kind: type[Section]) -> Section:
    try:
        return msgspec.convert(_tidied(text, text.values, inspect.type_info(kind), ()), kind)
    except msgspec.ValidationError as error:
        problem, _, at = str(error).partition(" - at `$")
        place = tuple(int(part) if part.isdecimal() else part for part in re.findall(r"\w+", at))
        raise text.error(place, _in_plain_words(problem)) from None


def _plain(value: object) -> object:
    """With Python's own numbers and lists in place of those of NumPy, pandas and Polars."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    # Not by isinstance, since an optax optimizer is a named tuple.
    if type(value) in (list, tuple, range) or isinstance(value, Set):
        return [_plain(item) for item in value]  # type: ignore[attr-defined]
    convert = getattr(value, "tolist", None) or getattr(value, "to_list", None)
    return convert() if convert and not isinstance(value, type) else value


def _anchor_paths(values: dict[str, Any], folder: Path) -> None:
    if isinstance(data := values.get("data"), Mapping):
        paths = {
            key: str((folder / os.path.expanduser(data[key])).absolute())  # noqa: PTH111
            for key in ("path", "test_path")
            if isinstance(data.get(key), str | os.PathLike)
        }
        values["data"] = {**data, **paths}


def _tidied(text: Document, value: Any, expected: inspect.Type, place: Place) -> Any:
    """Name the nearest key or choice for a misspelt one, and take one item for a list of one."""
    choices = [getattr(expected, "type", expected)]
    choices = list(getattr(choices[0], "types", choices))
    for kind in choices:
        if isinstance(kind, inspect.StructType) and isinstance(value, Mapping):
            fields = {field.name: field.type for field in kind.fields}
            for key in value:
                if key not in fields:
                    raise text.error((*place, str(key)), unknown("key", key, fields))
            return {
                key: _tidied(text, item, fields[key], (*place, key))
                for key, item in value.items()
                if item is not None
            }
        if (
            isinstance(kind, inspect.LiteralType)
            and isinstance(value, str)
            and value not in kind.values
        ):
            raise text.error(place, unknown("value", value, map(str, kind.values)))
        if isinstance(kind, inspect.VarTupleType) and not isinstance(value, list | tuple | bool):
            return [value]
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
