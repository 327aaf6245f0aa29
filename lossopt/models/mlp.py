"""The built-in network. It predicts with NumPy, so a saved one needs no JAX."""

import itertools
from typing import TYPE_CHECKING, Literal

import numpy as np

from lossopt.design.rows import Block
from lossopt.errors import InputError, unknown
from lossopt.losses.arrays import Array, namespace
from lossopt.models.network.form import Network, Weights
from lossopt.support.arrays import Floats

if TYPE_CHECKING:
    import jax

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0, out=x) if isinstance(x, np.ndarray) else x * (x > 0),
    "tanh": lambda x: namespace(x).tanh(x),
    "silu": lambda x: x / 2 * (1 + namespace(x).tanh(x / 2)),
}
LARGEST = {"width": 4096, "depth": 32}
LAYER_VALUES = 2**18  # at once: they stay in cache, yet threads seldom queue for Python
BIAS_SPREAD = 0.5  # in standard deviations of the inputs, so that bends start all over their range
RIDGES = np.logspace(-8, 2, 41)  # from none to speak of, to all but a flat model
CAUTION = 1.4  # plain cross-validation of this kind now and then picks far too weak a ridge


class MLP(Network):
    """A multilayer perceptron, added to a linear term that starts as a ridge regression."""

    name = "mlp"
    allows_padding = True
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
        return [*params, np.zeros(self.width), np.zeros(features), np.zeros(())]

    def first_weights(self, drawn: Weights, rows: Block) -> Weights:
        """The layers then learn what a linear model misses, which on few rows may be nothing."""
        return [*drawn[:-2], *_ridge(rows)]

    def apply(self, params: list[Array], X: Array) -> Array:  # type: ignore[override]
        *layers, last, linear, level = params
        hidden = X
        for matrix, bias in zip(layers[::2], layers[1::2], strict=True):
            hidden = hidden @ matrix
            hidden += bias  # in place for NumPy, which scores every step of a curve
            hidden = ACTIVATIONS[self.activation](hidden)
        return hidden @ last + X @ linear + level

    def trained_values(self, weights: Weights, X: Floats, seed: int) -> Floats:
        X, rows = X.astype(weights[0].dtype, copy=False), LAYER_VALUES // self.width
        portions = (X[at : at + rows] for at in range(0, len(X) or 1, rows))
        return np.concatenate([self.apply(list(weights), each) for each in portions])


def _ridge(rows: Block) -> tuple[Floats, Floats]:
    """Its slopes and its level, at the strength that generalised cross-validation prefers."""
    shares = rows.weights / rows.weights.sum()
    centre, mean = shares @ rows.design.dense(), shares @ rows.y
    X, y = rows.design.dense() - centre, rows.y - mean
    variances, axes = np.linalg.eigh((X.T * shares) @ X)
    moments = (shares * y) @ X @ axes
    trials = moments / (variances + RIDGES[:, None])
    errors = np.maximum(shares @ y**2 - 2 * trials @ moments + trials**2 @ variances, 0)
    used = 1 + (variances / (variances + RIDGES[:, None])).sum(axis=1)
    free = 1 - CAUTION * used * (shares @ shares)
    expected = np.where(free > 0, errors / free**2, np.inf)
    slopes = axes @ trials[np.flatnonzero(expected == expected.min())[-1]]
    return slopes, np.asarray(mean - centre @ slopes)
