"""The penalty l1·|beta| + l2·beta²/2, for NumPy and JAX alike. Terms are the last axis."""

from typing import TypeVar

import numpy as np

from lossopt.losses.arrays import Array, namespace
from lossopt.support.arrays import Floats

A = TypeVar("A", bound=Array)


def value(beta: A, l1: A, l2: A) -> A:
    return namespace(beta).sum(gradient(beta, l1, l2 / 2) * beta, axis=-1)


def gradient(beta: A, l1: Array, l2: Array) -> A:
    return l1 * namespace(beta).sign(beta) + l2 * beta


def as_ridge(beta: Floats, l1: Floats, l2: Floats, near_zero: Floats) -> Floats:
    """The ridge with the same gradient at `beta`, except within `near_zero` of the kink."""
    return l2 + l1 / np.maximum(np.abs(beta), near_zero)
