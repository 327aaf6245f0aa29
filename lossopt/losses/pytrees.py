"""Makes loss classes JAX pytrees, as soon as JAX is loaded and no sooner."""

import dataclasses
import functools
import importlib.abc
import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType

from lossopt.losses.parameters import Auto

_waiting: list[type] = []


def register(kind: type) -> None:
    _waiting.append(kind)
    _register_waiting()


def _register_waiting() -> None:
    while _waiting and "jax" in sys.modules:
        _register_now(_waiting.pop())


class _JaxFinder:
    """Finds JAX as the other finders do, and has the losses registered once it has loaded."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != "jax":
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if (spec := finder.find_spec(name, path, target)) and spec.loader:
                spec.loader = _JaxLoader(spec, spec.loader)
                return spec
        return None


class _JaxLoader(importlib.abc.Loader):
    def __init__(self, spec: ModuleSpec, original: importlib.abc.Loader) -> None:
        self.spec, self.original = spec, original

    def exec_module(self, module: ModuleType) -> None:
        module.__loader__ = self.spec.loader = self.original
        self.original.exec_module(module)
        _register_waiting()


# A loss made before `import jax` can go straight into `jit`, with no code of ours run in between.
if "jax" not in sys.modules:
    sys.meta_path.insert(0, _JaxFinder())


def _register_now(kind: type) -> None:
    import jax

    def flatten(loss: object) -> tuple[Sequence[object], tuple[object, ...]]:
        static, traced = _names(kind)
        values = [getattr(loss, name) for name in traced]
        leaves = [float(value) if isinstance(value, Auto) else value for value in values]
        return leaves, tuple(getattr(loss, name) for name in static)

    def flatten_with_keys(loss: object) -> tuple[list[tuple[object, object]], tuple[object, ...]]:
        leaves, settings = flatten(loss)
        keys = map(jax.tree_util.GetAttrKey, _names(kind)[1])
        return list(zip(keys, leaves, strict=True)), settings

    def unflatten(settings: tuple[object, ...], leaves: Iterable[object]) -> object:
        # JAX rebuilds pytrees around placeholders, which the constructor's checks would refuse.
        static, traced = _names(kind)
        loss: object = object.__new__(kind)
        vars(loss).update(zip([*static, *traced], [*settings, *leaves], strict=True))
        return loss

    jax.tree_util.register_pytree_with_keys(kind, flatten_with_keys, unflatten, flatten)


@functools.cache
def _names(kind: type) -> tuple[list[str], list[str]]:
    """Read on first use: a class sent to a worker gets its fields only after it is created."""
    fields = dataclasses.fields(kind)
    static = [field.name for field in fields if _is_static(field)]
    traced = [field.name for field in fields if field.name not in static]
    return [*static, "formula_digest"], traced


def _is_static(field: dataclasses.Field) -> bool:
    return field.metadata.get("static", field.type in (bool, str, "bool", "str"))
