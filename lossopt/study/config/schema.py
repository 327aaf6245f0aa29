"""The config's JSON Schema, for editors. Names and parameters come from the registries."""

import dataclasses
import math
from typing import Any

import msgspec

from lossopt.losses import registry
from lossopt.losses.links import LINKS
from lossopt.metrics import catalogue
from lossopt.solvers.settings import SCHEDULES, optimizers
from lossopt.study.config.loading import Config
from lossopt.study.config.portable import DEFINED_IN

Schema = dict[str, Any]


def json_schema() -> Schema:
    definitions = msgspec.json.schema(Config)["$defs"]
    schema = definitions.pop("Config")
    solver, loss, metric = ({"$ref": f"#/$defs/{name}"} for name in ("Solver", "Loss", "Metric"))
    count = _swept({"type": ["integer", "null"], "minimum": 1})
    definitions["Solver"] = _entry(
        ["auto", "exact", *optimizers()],
        {
            "steps": count,
            "learning_rate": _swept({"type": ["number", "null"], "exclusiveMinimum": 0}),
            "schedule": _swept({"enum": [*SCHEDULES, None]}),
            "batch_size": count,
            "conditioning": _swept({"type": "boolean"}),
            "options": _swept({"type": "object"}),
        },
        required=False,
    )
    label, penalty = {"label": {"type": "string"}}, {"type": "number", "minimum": 0}
    model = {
        "solver": solver,
        "link": _swept({"enum": ["auto", *LINKS]}),
        "target_transform": _swept({"enum": ["none", *LINKS]}),
        "l1": _swept(penalty),
        "l2": _swept({"anyOf": [penalty, {"const": "auto"}]}),
        "intercept": _swept({"type": "boolean"}),
    }
    own_code = {
        "type": "object",
        "properties": {"name": {"type": "string"}, DEFINED_IN: {"type": "string"}},
        "required": ["name", DEFINED_IN],
    }
    parameters = {name: _parameters(name) for name in registry.names()}
    swept = {
        name: {key: _swept(each) for key, each in own.items()} for name, own in parameters.items()
    }
    definitions["Part"] = {
        "anyOf": [
            own_code,
            _sum({}),
            *(_entry([name], own) for name, own in parameters.items()),
        ]
    }
    definitions["Loss"] = {
        "anyOf": [
            own_code,
            _sum(label | model),
            _entry(registry.names(), label | model),
            *(_entry([name], label | model | own) for name, own in swept.items() if own),
        ]
    }
    definitions["Metric"] = {
        "anyOf": [
            own_code,
            _sum(label),
            _entry(catalogue.names(), label),
            *(_entry([name], label | own) for name, own in parameters.items() if own),
        ]
    }
    for key, value in {
        "losses": _swept(loss),
        "solver": solver,
        "metrics": _swept(metric),
        "metric": metric,
    }.items():
        schema["properties"][key] = {
            "description": schema["properties"][key]["description"],
            **value,
        }
    kind = definitions["SplitOptions"]["properties"]["kind"]
    schema["properties"]["split"] = {"anyOf": [schema["properties"]["split"], kind]}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "$defs": definitions,
    }


def _swept(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item, "minItems": 1}]}


def _entry(names: list[str], properties: Schema, required: bool = True) -> Schema:
    name = _swept({"enum": names})
    mapping = {
        "type": "object",
        "properties": {"name": name, **properties},
        "required": ["name"] if required else [],
        "additionalProperties": False,
    }
    return {"anyOf": [name, mapping]}


def _sum(properties: Schema) -> Schema:
    factor = {"type": "number", "minimum": 0}
    by_name = {
        "type": "object",
        "propertyNames": {"enum": registry.names()},
        "additionalProperties": factor,
        "minProperties": 1,
    }
    part = {
        "type": "object",
        "properties": {"factor": factor, "loss": {"$ref": "#/$defs/Part"}},
        "required": ["loss"],
        "additionalProperties": False,
    }
    listed = {"type": "array", "items": part, "minItems": 1}
    return {
        "type": "object",
        "properties": {"sum": {"anyOf": [by_name, listed]}, **properties},
        "required": ["sum"],
        "additionalProperties": False,
    }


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
