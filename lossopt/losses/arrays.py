"""Array helpers that let one formula run on NumPy arrays and on JAX arrays alike."""

import contextlib
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias, TypeGuard

import numpy as np

if TYPE_CHECKING:
    import jax

    Array: TypeAlias = np.ndarray | jax.Array
else:
    Array = np.ndarray  # annotations must not load JAX

Parameter: TypeAlias = float | Array
"""A loss's parameter: a number, a value per column, or a tracer."""
ArrayFunction: TypeAlias = Callable[..., Array]
Derivatives: TypeAlias = tuple[Parameter, Parameter]
"""Each row's slope and curvature."""


def _loaded_jax() -> ModuleType | None:
    """JAX if it is in use. Importing again waits for a thread that is still loading it."""
    return __import__("jax") if "jax" in sys.modules else None


def namespace(*values: object) -> ModuleType:
    """`jax.numpy` if any value belongs to JAX, else NumPy."""
    jax = _loaded_jax()
    if jax and any(isinstance(value, jax.Array) for value in values):
        return jax.numpy
    return np


def is_traced(*values: object) -> bool:
    jax = _loaded_jax()
    return bool(jax and any(isinstance(value, jax.core.Tracer) for value in values))


def is_array(value: object) -> TypeGuard[Array]:
    return isinstance(value, np.ndarray) or namespace(value) is not np


def known_to_be(parameter: Parameter, condition: Callable[[Parameter], bool | Array]) -> bool:
    """Whether the condition holds for every element. Nothing is known of a traced value."""
    if isinstance(parameter, float):
        return bool(condition(parameter))
    return not is_traced(parameter) and bool(np.all(condition(np.asarray(parameter))))


def is_zero(parameter: Parameter) -> bool:
    """Whether a parameter is known now to be 0, so that a formula can skip work."""
    return known_to_be(parameter, lambda value: value == 0)


def one_for_zero(x: Parameter) -> Parameter:
    """A divisor that keeps a branch finite where it is not the one selected."""
    return (x or 1.0) if isinstance(x, float) else namespace(x).where(x == 0, 1, x)


@contextlib.contextmanager
def double_precision() -> Iterator[None]:
    """Keep a user's `jax.numpy` formula in float64, on this thread only, and NumPy quiet."""
    jax = _loaded_jax()
    with jax.enable_x64(True) if jax else contextlib.nullcontext(), np.errstate(all="ignore"):
        yield


def with_slope(*slopes: ArrayFunction) -> Callable[[ArrayFunction], ArrayFunction]:
    """Have JAX differentiate a function of arrays by these slopes, one for each argument.

    XLA on CPU writes out every costly step that a value and its gradient share.
    """

    def tangent(at: Sequence[Array], changes: Sequence[Array]) -> Array:
        # The slope in an argument that is held fixed, as a parameter usually is, costs nothing.
        fixed = sys.modules["jax"].custom_derivatives.SymbolicZero
        pairs = zip(slopes, changes, strict=True)
        terms = (slope(*at) * change for slope, change in pairs if not isinstance(change, fixed))
        return functools.reduce(operator.add, terms)

    def decorate(value: ArrayFunction) -> ArrayFunction:
        @functools.cache
        def for_jax() -> ArrayFunction:
            function = sys.modules["jax"].custom_jvp(value)
            function.defjvp(
                lambda at, changes: (function(*at), tangent(at, changes)), symbolic_zeros=True
            )
            return function

        return functools.wraps(value)(
            lambda *at: (value if namespace(*at) is np else for_jax())(*at)
        )

    return decorate


@with_slope(lambda x: namespace(x).sign(x))
def magnitude(x: Array) -> Array:
    """|x| with gradient 0 at 0, where `jnp.abs` has 1."""
    return namespace(x).abs(x)


def clamp(x: Array, limit: Parameter) -> Array:
    """x held within ±limit. Unlike `jnp.clip`, it keeps the whole gradient at the limit."""
    xp = namespace(x, limit)
    if xp is np:
        return np.clip(x, -limit, limit)
    # Not min and max: XLA on CPU drops NaN from those when it folds them into a large sum.
    return xp.where(xp.abs(x) > limit, limit * xp.sign(x), x)


def safe_square(z: Array) -> Array:
    """z², held below the size at which it would overflow."""
    return clamp(z, float(namespace(z).finfo(z.dtype).max) ** 0.5 / 16) ** 2


def rounded_magnitude(x: Array, width: Parameter) -> Array:
    """Huber(width) / width: |x| with its kink rounded off. It never exceeds |x|."""
    if is_zero(width):
        return magnitude(x)
    xp = namespace(x)
    inside = xp.abs(x) <= width
    near = xp.where(inside, x, 0)
    return xp.where(inside, near * near / one_for_zero(2 * width), magnitude(x) - width / 2)


def rounded_magnitude_derivatives(x: Array, width: Parameter) -> Derivatives:
    if is_zero(width):
        return np.sign(x), 0.0
    return clamp(x, width) / width, (np.abs(x) <= width) / width
