"""One loss under examination: the rows it is tried on, and the ways to evaluate it."""

import dataclasses
from collections.abc import Callable
from typing import TypeVar

import jax
import numpy as np

from lossopt.errors import InputError
from lossopt.losses.base import Loss
from lossopt.support.arrays import Floats

T = TypeVar("T")


def compiled(function: Callable[..., T]) -> Callable[..., T]:
    """`jit` without tuning the machine code, which is wasted on eight rows."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


class Trial:
    """The rows are positive, so they suit every domain, and lie on both sides of a loss's scale."""

    def __init__(self, loss: Loss) -> None:
        self.loss = loss
        scales = [value / rule.sigmas for _, value, rule in loss.declared() if rule.sigmas]
        self.unit = float(max(scales, default=0) or 1)
        self.targets = self.unit * np.array([0.53, 1.31, 2.23, 3.11, 4.79, 6.47, 9.29, 12.7])
        self.predictions = self.unit * np.array([0.71, 0.37, 2.29, 9.83, 3.07, 6.11, 12.1, 1.93])
        self.weights = np.array([1.0, 2.0, 0.5, 3.0, 1.0, 4.0, 0.25, 2.0])
        self.traces = 0

        def value_and_gradient(loss: Loss, *rows: jax.Array) -> tuple[jax.Array, jax.Array]:
            self.traces += 1
            return jax.value_and_grad(loss)(*rows)

        self._value_and_gradient = compiled(value_and_gradient)

    def traced(self, *rows: Floats, loss: Loss | None = None) -> tuple[Floats, Floats]:
        """The value and its gradient under `jit`, with the loss's parameters traced too."""
        return jax.device_get(self._value_and_gradient(loss or self.loss, *rows))

    def per_row(self, predictions: Floats, targets: Floats) -> Floats:
        return np.asarray(self.loss.per_row(*np.broadcast_arrays(predictions, targets)))


def nudged(loss: Loss) -> Loss:
    """The loss with each of its numbers a little different, and still within its range."""
    for name, setting in loss.settings().items():
        try:
            loss = dataclasses.replace(loss, **{name: _moved(setting, 0.99)})
        except InputError:
            loss = dataclasses.replace(loss, **{name: _moved(setting, 1.01)})
    return loss


def _moved(value: object, factor: float) -> object:
    if isinstance(value, tuple):
        return tuple(_moved(each, factor) for each in value)
    if isinstance(value, float):
        return factor * value or 0.01
    return nudged(value) if isinstance(value, Loss) else value
