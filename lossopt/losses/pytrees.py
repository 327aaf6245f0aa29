"""Makes loss classes JAX pytrees, as soon as JAX is loaded and no sooner."""

import dataclasses
import functools
import sys
from typing import Any

from lossopt.losses.parameters import Auto

_waiting: list[type] = []


def register(kind: type) -> None:
    _waiting.append(kind)
    register_waiting()


def register_waiting() -> None:
    while _waiting and "jax" in sys.modules:
        _register_now(_waiting.pop())


def _register_now(kind: type) -> None:
    import jax

    def flatten(loss: Any) -> tuple[list[Any], tuple[Any, ...]]:
        static, traced = _names(kind)
        values = [getattr(loss, name) for name in traced]
        leaves = [float(value) if isinstance(value, Auto) else value for value in values]
        return leaves, tuple(getattr(loss, name) for name in static)

    def unflatten(settings: tuple[Any, ...], leaves: Any) -> Any:
        # JAX rebuilds pytrees around placeholders, which the constructor's checks would refuse.
        static, traced = _names(kind)
        loss: Any = object.__new__(kind)
        vars(loss).update(zip([*static, *traced], [*settings, *leaves], strict=True))
        return loss

    jax.tree_util.register_pytree_node(kind, flatten, unflatten)


@functools.cache
def _names(kind: type) -> tuple[list[str], list[str]]:
    """Read on first use: a class sent to a worker gets its fields only after it is created."""
    fields = dataclasses.fields(kind)
    static = [field.name for field in fields if _is_static(field)]
    return static, [field.name for field in fields if field.name not in static]


def _is_static(field: dataclasses.Field[Any]) -> bool:
    return field.metadata.get("static", field.type in (bool, str, "bool", "str"))
