"""The kinds of NumPy array that lossopt passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]
