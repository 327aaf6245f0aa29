"""Regression losses for JAX: `losses.Huber(delta=1.5)(predictions, targets, weights=None)`.

The definitions load without JAX, so that checking a config or solving exactly never waits for
it. Every loss is a pytree once JAX is imported, before or after it.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lossopt.losses.asymmetric import *  # noqa: F403
    from lossopt.losses.barron import *  # noqa: F403
    from lossopt.losses.base import Loss as Loss
    from lossopt.losses.contract.check import ContractError as ContractError
    from lossopt.losses.contract.check import check as check
    from lossopt.losses.core import *  # noqa: F403
    from lossopt.losses.deviances import *  # noqa: F403
    from lossopt.losses.families import Kinked as Kinked
    from lossopt.losses.families import Squared as Squared
    from lossopt.losses.parameters import parameter as parameter
    from lossopt.losses.registry import get as get
    from lossopt.losses.registry import names as names
    from lossopt.losses.robust import *  # noqa: F403

_HOMES = {
    "Loss": "base",
    "Kinked": "families",
    "Squared": "families",
    "BarronLikelihood": "barron",
    "parameter": "parameters",
    "get": "registry",
    "names": "registry",
    "check": "contract.check",
    "ContractError": "contract.check",
}


def _classes() -> dict[str, type]:
    return {kind.__name__: kind for kind in import_module(f"{__name__}.registry").BUILT_IN.values()}


def __getattr__(name: str) -> object:
    if name == "__all__":
        return __dir__()
    if name in _HOMES:
        found = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    elif name[0].isupper() and name in _classes():
        found = _classes()[name]
    else:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return sorted([*_HOMES, *_classes()])
