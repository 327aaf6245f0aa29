"""Derivatives of a user's loss, from JAX."""

import functools
import hashlib
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from lossopt.errors import InputError
from lossopt.losses.base import Loss
from lossopt.losses.compiled import in_fixed_lengths, require_independent_rows
from lossopt.losses.links import LINKS
from lossopt.support import forks
from lossopt.support.arrays import Floats

T = TypeVar("T")


def derivatives(
    loss: Loss, link: str, linear: Floats, targets: Floats, exposure: Floats | None
) -> list[Floats]:
    """Each row's loss, slope and curvature."""
    forks.require_jax()
    return in_fixed_lengths(functools.partial(_compiled, loss, link), linear, targets, exposure)


def check_own_loss(loss: Loss) -> None:
    """Refuse a user's loss that JAX cannot trace, and set the `formula_digest` of one that it can.

    A formula may read a variable, such as a cost in a loop, that compiled code holds on to. With
    another value it gets another digest, and so is compiled anew. `loss` is a FitSpec's own copy.
    """
    forks.require_jax()
    try:
        traced = jax.make_jaxpr(lambda loss, *rows: loss.unchecked(*rows))(loss, *np.ones((2, 7)))
    except jax.errors.JAXTypeError as error:
        raise InputError(
            f"JAX cannot differentiate the loss {loss.label}. Write it with jax.numpy in place of "
            "numpy, and with jnp.where in place of if."
        ) from error
    except (TypeError, ValueError) as error:
        raise InputError(
            f"the loss {loss.label} must work on any number of rows, since it sees a block at a "
            f"time; give values for each row as weights. On seven rows: {error}"
        ) from error
    digest = hashlib.sha256(str(traced).encode())
    for constant in traced.consts:
        digest.update(np.asarray(constant).tobytes())
    vars(loss)["formula_digest"] = digest.hexdigest()
    require_independent_rows(loss)


@functools.partial(jax.jit, static_argnames="link")
def _compiled(
    loss: Loss, link: str, linear: jax.Array, targets: jax.Array, exposure: jax.Array | None
) -> tuple[jax.Array, ...]:
    def along(function: Callable[[jax.Array], T], at: jax.Array) -> tuple[T, T]:
        return jax.jvp(function, (at,), (jnp.ones_like(at),))

    def values(linear: jax.Array) -> jax.Array:
        rates = LINKS[link].to_prediction(linear)
        return jnp.asarray(loss.unchecked(rates if exposure is None else exposure * rates, targets))

    (value, slope), (_, curvature) = along(functools.partial(along, values), linear)
    return value, slope, curvature
