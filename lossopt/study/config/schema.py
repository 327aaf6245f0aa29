"""The config's JSON Schema, for editors: the structs' keys, with the registries' names."""

import dataclasses
import functools
import math
from collections.abc import Mapping

import msgspec

from lossopt.losses import registry
from lossopt.metrics import catalogue
from lossopt.models import form
from lossopt.solvers.settings import optimizers
from lossopt.study.config.forms import keys_of
from lossopt.study.config.portable import DEFINED_IN
from lossopt.study.config.structs import Config, FitKeys, SolverKeys

Schema = Mapping[str, object]

# msgspec wants a schema for any Python class. JSON says nothing of those.
_schema_of = functools.partial(msgspec.json.schema, schema_hook=lambda _: {"$comment": "any value"})

_TEXT = {"type": "string"}
_FACTOR = {"type": "number", "minimum": 0}
_OWN_CODE = {
    "type": "object",
    "properties": {"name": _TEXT, DEFINED_IN: _TEXT},
    "required": ["name", DEFINED_IN],
}


def json_schema() -> Schema:
    definitions = _schema_of(Config)["$defs"]
    schema = definitions.pop("Config")
    losses = {name: _parameters(name) for name in registry.names()}
    label = {"label": _TEXT}
    fit_keys = {"solver": _ref("Solver"), "model": _swept(_ref("Model")), **_swept_keys(FitKeys)}
    swept = {name: {key: _swept(own[key]) for key in own} for name, own in losses.items()}
    models = (_entry([name], _swept_keys(keys_of(form.lookup(name)))) for name in form.names())
    definitions |= {
        "Solver": _entry(["auto", "exact", *optimizers()], _swept_keys(SolverKeys), required=()),
        "Model": {"anyOf": [_OWN_CODE, *models]},
        "Part": _any_loss(registry.names(), losses, {}),
        "Loss": _any_loss(registry.names(), swept, label | fit_keys),
        "Metric": _any_loss(catalogue.names(), losses, label),
    }
    keys = schema["properties"]
    for key, name in {"losses": "Loss", "metrics": "Metric", "model": "Model"}.items():
        keys[key] = {"description": keys[key]["description"], **_swept(_ref(name))}
    keys["solver"] |= _ref("Solver")
    keys["metric"] |= _ref("Metric")
    keys["split"] = {"anyOf": [keys["split"], definitions["SplitOptions"]["properties"]["kind"]]}
    keys["seed"], keys["data"] = _swept(keys["seed"]), _swept(keys["data"])
    synthetic = tuple(definitions["Synthetic"]["properties"])
    lists = {
        "DataOptions": ("dataset", "path"),
        "SplitOptions": ("train_rows",),
        "Synthetic": synthetic,
    }
    for name, swept_keys in lists.items():
        own = definitions[name]["properties"]
        own |= {
            key: {"description": own[key]["description"], **_swept(own[key])} for key in swept_keys
        }
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **schema, "$defs": definitions}


def _ref(name: str) -> Schema:
    return {"$ref": f"#/$defs/{name}"}


def _swept(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item, "minItems": 1}]}


def _swept_keys(struct: type[msgspec.Struct]) -> dict[str, Schema]:
    keys = _schema_of(struct)["$defs"][struct.__name__]
    return {key: _swept(each) for key, each in keys["properties"].items()}


def _mapping(keys: Schema, *required: str) -> Schema:
    closed = {"required": list(required), "additionalProperties": False}
    return {"type": "object", "properties": keys, **closed}


def _entry(names: list[str], keys: Schema, required: tuple[str, ...] = ("name",)) -> Schema:
    name = _swept({"enum": names})
    return {"anyOf": [name, _mapping({"name": name, **keys}, *required)]}


def _any_loss(names: list[str], parameters: Mapping[str, Schema], keys: Schema) -> Schema:
    """A name, a mapping with a loss's own parameters, or a sum; each may also have `keys`."""
    by_name = {**_mapping(dict.fromkeys(registry.names(), _FACTOR)), "minProperties": 1}
    part = _mapping({"factor": _FACTOR, "loss": _ref("Part")}, "loss")
    parts = {"anyOf": [by_name, {"type": "array", "items": part, "minItems": 1}]}
    own = (_entry([name], {**keys, **each}) for name, each in parameters.items() if each)
    total = _mapping({"sum": parts, **keys}, "sum")
    return {"anyOf": [_OWN_CODE, total, _entry(names, keys), *own]}


def _parameters(name: str) -> dict[str, Schema]:
    found: dict[str, Schema] = {}
    for field in dataclasses.fields(registry.lookup(name)):
        found[field.name] = {"type": "boolean"} if field.type is bool else {}
        if rule := field.metadata.get("rule"):
            bounds = {
                "exclusiveMinimum": rule.above,
                "minimum": rule.at_least,
                "exclusiveMaximum": rule.below,
            }
            number = {"type": "number"} | {
                key: bound for key, bound in bounds.items() if math.isfinite(bound)
            }
            found[field.name] = (
                {"anyOf": [number, {"const": "auto"}]}
                if rule.sigmas or rule.rounds_kink
                else number
            )
    return found
