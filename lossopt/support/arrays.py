"""The kinds of NumPy array that lossopt passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]


def sums_by(codes: Integers, values: Floats, count: int = 0) -> Floats:
    """The sum of the values with each code. NumPy's stubs call the result whole numbers."""
    return np.asarray(np.bincount(codes, values, count), np.float64)
