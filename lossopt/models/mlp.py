"""The built-in network. It predicts with NumPy, so a saved one needs no JAX."""

import itertools
from typing import TYPE_CHECKING, Literal

import numpy as np

from lossopt.errors import InputError, unknown
from lossopt.losses.arrays import Array, namespace
from lossopt.models.network.form import ROWS_AT_ONCE, Network, Weights
from lossopt.support.arrays import Floats

if TYPE_CHECKING:
    import jax

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0) if isinstance(x, np.ndarray) else x * (x > 0),
    "tanh": lambda x: namespace(x).tanh(x),
    "silu": lambda x: x / 2 * (1 + namespace(x).tanh(x / 2)),
}
LARGEST = {"width": 4096, "depth": 32}
BIAS_SPREAD = 0.5  # in standard deviations of the inputs, so that bends start all over their range


class MLP(Network):
    """A multilayer perceptron, added to a linear term."""

    name = "mlp"
    width: int = 32
    """The units in each hidden layer."""
    depth: int = 2
    """The number of hidden layers."""
    activation: Literal["relu", "tanh", "silu"] = "relu"

    def __post_init__(self) -> None:
        for key, most in LARGEST.items():
            if not (type(value := getattr(self, key)) is int and 1 <= value <= most):
                raise InputError(f"mlp: {key} is a whole number from 1 to {most}, not {value!r}")
        if self.activation not in ACTIVATIONS:
            raise InputError(unknown("activation", self.activation, ACTIVATIONS))

    def init(self, key: "jax.Array", features: int) -> Weights:
        import jax

        # JAX would compile a program for each shape that it draws.
        random, params = np.random.default_rng(np.asarray(jax.random.key_data(key))), []
        for before, after in itertools.pairwise([features, *[self.width] * self.depth]):
            params.append(random.normal(0, max(before, 1) ** -0.5, (before, after)))
            params.append(random.normal(0, BIAS_SPREAD, after))
        # Both terms start at zero, so the first model is the flat one.
        return [*params, np.zeros(self.width), np.zeros(features), np.zeros(())]

    def apply(self, params: list[Array], X: Array) -> Array:  # type: ignore[override]
        *layers, last, linear, level = params
        hidden = X
        for matrix, bias in zip(layers[::2], layers[1::2], strict=True):
            hidden = ACTIVATIONS[self.activation](hidden @ matrix + bias)
        return hidden @ last + X @ linear + level

    def trained_values(self, weights: Weights, X: Floats, seed: int) -> Floats:
        X = X.astype(weights[0].dtype, copy=False)
        portions = np.split(X, range(ROWS_AT_ONCE, len(X), ROWS_AT_ONCE))
        return np.concatenate([self.apply(list(weights), each) for each in portions])
