"""Runnable evidence of how loss and metric diverge.

Each experiment is a module named after its config in configs/. Its docstring is its title, and it
has `measure()`, `finding(measured)` and `draw(measured)`.
"""

from importlib import import_module
from types import ModuleType

from lossopt.report.backend import load_matplotlib

load_matplotlib()

NAMES = (
    "loss_against_metric",
    "curves",
    "kink",
    "outliers",
    "lognormal",
    "near_zero",
    "anscombe",
    "galton",
    "regularisation",
    "optimizers",
    "carry_over",
    "published",
)


def load(name: str) -> ModuleType:
    return import_module(f"experiments.{name}")
