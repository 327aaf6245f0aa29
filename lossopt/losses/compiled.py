"""A user's JAX formula on NumPy rows, in two fixed lengths, since each new one compiles."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np

from lossopt.errors import InputError
from lossopt.support.arrays import Floats

if TYPE_CHECKING:
    from lossopt.losses.base import Loss

# A short piece keeps small tables from paying for padding, and a long one spreads a call's cost.
SHORT, LONG = 1024, 16384


def in_fixed_lengths(
    function: Callable[..., Sequence[jax.Array]], *columns: Floats | None
) -> list[Floats]:
    """`function` gives some values for each row of the columns, of which the first is not None."""
    assert columns[0] is not None
    count = len(columns[0])
    length = SHORT if count <= 2 * SHORT else LONG
    pieces = []
    with jax.enable_x64(True):
        for first in range(0, max(count, 1), length):
            parts = (each if each is None else each[first : first + length] for each in columns)
            # Padding repeats rows, so that it lies in the loss's domain whenever they do.
            padded = (
                each if each is None or len(each) == length else np.resize(each, length)
                for each in parts
            )
            pieces.append(function(*padded))
    return [np.concatenate(each)[:count] for each in zip(*pieces, strict=True)]


def values(loss: "Loss", predictions: Floats, targets: Floats) -> Floats:
    flat = (
        np.ravel(each).astype(float, copy=False)
        for each in np.broadcast_arrays(predictions, targets)
    )
    [found] = in_fixed_lengths(functools.partial(_values, loss), *flat)
    return found.reshape(predictions.shape)


def require_independent_rows(loss: "Loss") -> None:
    """Refuse a formula that looks across rows, since pieces and padding would change its values."""
    # Positive, so that they suit every domain. Only the first row is the same in both.
    rows = np.array([[0.7, 2.3, 9.8], [1.3, 3.1, 4.8]])
    first, again = (values(loss, *each)[0] for each in (rows, rows ** [1, 2, -1]))
    if not np.isclose(first, again, atol=0, equal_nan=True):
        raise InputError(
            f"the loss {loss.label} gives a row a value that depends on other rows, but a fit "
            "sees a block at a time. Work out any mean or spread beforehand, as a plain number"
        )


@jax.jit
def _values(loss: "Loss", predictions: jax.Array, targets: jax.Array) -> list[jax.Array]:
    return [jax.numpy.asarray(loss.unchecked(predictions, targets))]
