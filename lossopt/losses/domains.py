"""The sets of targets and predictions on which a loss can be defined."""

import functools
import operator
from collections.abc import Callable

import numpy as np

from lossopt.losses.arrays import Array, namespace

# Each entry finds the values outside the domain, so NaN passes through to give NaN.
OUTSIDE: dict[str, Callable[[Array], Array]] = {
    "non-zero": lambda values: values == 0,
    "non-negative": lambda values: values < 0,
    "positive": lambda values: values <= 0,
    "above -1": lambda values: values <= -1,
}

ZERO_TARGET_CHOICES = (
    "Leave those rows out (zero_targets: drop; drop_zeros=True on a loss), set a least denominator "
    "(zero_targets: {floor: 1.0}; floor=1.0 on a loss), or use wape or mae, which allow zeros."
)


def poison(values: Array, *inputs: tuple[Array, str]) -> Array:
    """NaN wherever an input is outside its domain, so that no result looks plausible."""
    outside = [OUTSIDE[domain](each) for each, domain in inputs if domain != "real"]
    if not outside:
        return values
    return nan_where(functools.reduce(operator.or_, outside), values)


def nan_where(condition: Array, values: Array) -> Array:
    """`values` times NaN or 1, because selecting NaN would leave a plausible gradient of 0."""
    xp, number = namespace(values), values.dtype.type
    if xp is np:
        return values * np.where(condition, np.nan, number(1))
    # 0 · inf makes a NaN only where it is due; `debug_nans` would stop at a constant one.
    return values * (1 + 0 * xp.where(condition, xp.inf, number(0)))


def refusal(name: str, domain: str, count: int, first: str) -> str:
    """Why `count` targets, the first of them at `first`, cannot be used."""
    some = f"{count:,} target is" if count == 1 else f"{count:,} targets are"
    if domain == "non-zero":
        found = f"{name} divides by the target, and {some} zero (first at {first})."
        return f"{found} {ZERO_TARGET_CHOICES}"
    return f"{name} needs targets that are {domain}, and {some} not (first at {first})."
