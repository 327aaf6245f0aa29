"""Which loss should I train with, given the metric I am judged on?

Each name loads on first use, so that `import lossopt` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lossopt import boosting as boosting
    from lossopt import losses as losses
    from lossopt import models as models
    from lossopt.data.bundled import load_dataset as load_dataset
    from lossopt.errors import ConvergenceWarning as ConvergenceWarning
    from lossopt.errors import InputError as InputError
    from lossopt.errors import UndefinedMetricWarning as UndefinedMetricWarning
    from lossopt.errors import UnfamiliarDataWarning as UnfamiliarDataWarning
    from lossopt.metrics.evaluation import evaluate as evaluate
    from lossopt.metrics.state import MetricState as MetricState
    from lossopt.models.fitting import fit as fit
    from lossopt.models.fitting import ols as ols
    from lossopt.models.saved import Model as Model
    from lossopt.models.saved import load_model as load_model
    from lossopt.solvers.fit import Fit as Fit
    from lossopt.study.api import compare as compare
    from lossopt.study.api import judge as judge
    from lossopt.study.api import run as run
    from lossopt.study.results.results import Results as Results

_HOMES = {
    "ConvergenceWarning": "errors",
    "InputError": "errors",
    "UndefinedMetricWarning": "errors",
    "load_dataset": "data.bundled",
    "fit": "models.fitting",
    "ols": "models.fitting",
    "evaluate": "metrics.evaluation",
    "MetricState": "metrics.state",
    "Fit": "solvers.fit",
    "run": "study.api",
    "compare": "study.api",
    "judge": "study.api",
    "Results": "study.results.results",
    "Model": "models.saved",
    "load_model": "models.saved",
    "UnfamiliarDataWarning": "errors",
}
__all__ = ["boosting", "losses", "models", *_HOMES]


def __getattr__(name: str) -> object:
    if name in ("boosting", "losses", "models"):
        return import_module(f"lossopt.{name}")
    if name == "__version__":
        return import_module("importlib.metadata").version("lossopt")
    if name not in _HOMES:
        raise AttributeError(f"module 'lossopt' has no attribute {name!r}")
    return getattr(import_module(f"lossopt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
