"""Which loss should I train with, given the metric I am judged on?

Each name loads on first use, so that `import lossopt` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lossopt import losses as losses
    from lossopt.data.bundled import load_dataset as load_dataset
    from lossopt.errors import ConvergenceWarning as ConvergenceWarning
    from lossopt.errors import InputError as InputError
    from lossopt.errors import UndefinedMetricWarning as UndefinedMetricWarning
    from lossopt.errors import UnfamiliarDataWarning as UnfamiliarDataWarning
    from lossopt.fitting import fit as fit
    from lossopt.fitting import ols as ols
    from lossopt.metrics.evaluation import evaluate as evaluate
    from lossopt.model import Fit as Fit
    from lossopt.results import Results as Results
    from lossopt.saved_model import Model as Model
    from lossopt.saved_model import load_model as load_model
    from lossopt.studies import compare as compare
    from lossopt.studies import run as run

_HOMES = {
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "UndefinedMetricWarning": "errors",
    "load_dataset": "data.bundled",
    "fit": "fitting",
    "ols": "fitting",
    "evaluate": "metrics.evaluation",
    "Fit": "model",
    "run": "studies",
    "compare": "studies",
    "Results": "results",
    "Model": "saved_model",
    "load_model": "saved_model",
    "UnfamiliarDataWarning": "errors",
}
__all__ = ["losses", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "losses":
        return import_module("lossopt.losses")
    if name == "__version__":
        return import_module("importlib.metadata").version("lossopt")
    if name not in _HOMES:
        raise AttributeError(f"module 'lossopt' has no attribute {name!r}")
    return getattr(import_module(f"lossopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
