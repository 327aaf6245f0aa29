"""A loss's per-row derivatives with respect to the linear predictor, from JAX."""

import functools
import hashlib
from collections.abc import Callable
from typing import TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from lossopt.design.rows import BLOCK_ROWS
from lossopt.errors import InputError
from lossopt.losses.base import Loss
from lossopt.losses.links import LINKS
from lossopt.support import forks
from lossopt.support.arrays import Floats

T = TypeVar("T")
LEAST_DISTANCE = 1e-6  # from a target, as a fraction of a typical error
SHORT_BLOCK = 1024  # rows; small tables are padded to this, and not to a whole block


def derivatives(
    loss: Loss, link: str, linear: Floats, targets: Floats, damping: float | None, typical: float
) -> list[Floats]:
    """Each row's loss and slope and, given a damping, its curvature. Call within x64.

    `typical` is the size of an ordinary error on the linear predictor's scale.
    """
    forks.require_jax()
    count = len(targets)
    # Two padded lengths serve all data, so a new table needs no new compilation.
    padding = (SHORT_BLOCK if count <= SHORT_BLOCK else BLOCK_ROWS) - count
    if padding:
        linear, targets = (np.resize(part, count + padding) for part in (linear, targets))
    parts = _compiled(loss, link, linear, targets, damping, typical)
    return [np.asarray(part)[:count] for part in parts]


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


@functools.partial(jax.jit, static_argnames="link")
def _compiled(
    loss: Loss,
    link: str,
    linear: jax.Array,
    targets: jax.Array,
    damping: float | None,
    typical: float,
) -> tuple[jax.Array, ...]:
    def along(function: Callable[[jax.Array], T], at: jax.Array) -> tuple[T, T]:
        return jax.jvp(function, (at,), (jnp.ones_like(at),))

    def values(linear: jax.Array) -> jax.Array:
        return jnp.asarray(loss.unchecked(LINKS[link].to_prediction(linear), targets))

    if damping is None:
        return along(values, linear)
    (value, slope), (_, curvature) = along(functools.partial(along, values), linear)
    # At damping 1 this is reweighted least squares, which is safe where the loss is straight
    # or bends down; at 0 it is Newton's method.
    distance = jnp.nan_to_num(jnp.abs(linear - LINKS[link].to_linear(targets)), nan=jnp.inf)
    # Without the floor, a row that sits on a kink would freeze the fit and feign convergence.
    secant = jnp.abs(slope) / jnp.maximum(distance, LEAST_DISTANCE * typical)
    secant += jnp.abs(slope).mean() / (100 * typical)  # for rows where the loss is flat
    return value, slope, curvature + damping * jnp.maximum(secant - curvature, 0)
