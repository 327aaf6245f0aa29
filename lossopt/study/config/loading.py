"""A study's config, strictly checked. Nothing here loads JAX or Polars, so errors come at once."""

import os
from collections.abc import Mapping, Sequence, Set
from pathlib import Path

from lossopt.data.options import ReadOptions
from lossopt.study.config import candidates, document
from lossopt.study.config.checking import converted
from lossopt.study.config.document import Document
from lossopt.study.config.grid import Grid, expanded
from lossopt.study.config.metrics import metrics_of
from lossopt.study.config.structs import Config


def load(
    source: str | os.PathLike[str] | Mapping[str, object], settings: Sequence[str] = ()
) -> Config | Grid:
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
    grid = expanded(text.values, text)
    config = grid.base
    metrics_of(config.metrics or (), ("metrics",), text)
    metrics_of([config.metric or "mse"], ("metric",), text)
    candidates.of_config(config, config.losses or ("mse",), text)
    return grid if grid.axes else config


def read_options(given: Mapping[str, object]) -> ReadOptions:
    """Options for reading a file, taken just as a config's `data` section takes them."""
    return converted(_plain(given), ReadOptions, Document())


def _plain(value: object) -> object:
    """With Python's own numbers and lists in place of those of NumPy, pandas and Polars."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    # Not every tuple, since an optax optimizer is a named tuple.
    if isinstance(value, list | range | Set) or type(value) is tuple:
        return [_plain(item) for item in value]
    convert = getattr(value, "tolist", None) or getattr(value, "to_list", None)
    return convert() if convert and not isinstance(value, type) else value


def _anchor_paths(values: dict[str, object], folder: Path) -> None:
    def path(given: object) -> object:
        if isinstance(given, list):
            return [path(each) for each in given]
        if isinstance(given, str | os.PathLike):
            return str((folder / os.path.expanduser(given)).absolute())  # noqa: PTH111
        return given

    def section(data: object) -> object:
        if isinstance(data, list):
            return [section(each) for each in data]
        if isinstance(data, Mapping):
            return {
                **data,
                **{key: path(data[key]) for key in ("path", "test_path") if key in data},
            }
        return data

    if "data" in values:
        values["data"] = section(values["data"])
