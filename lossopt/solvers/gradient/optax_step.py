"""One optax update for a batch of runs, in conditioned coordinates."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from lossopt.losses.arrays import Array
from lossopt.solvers.gradient import batch_loss
from lossopt.solvers.settings import SolverSettings, built


class Frame(NamedTuple):
    """A row per run: beta = origin + matrix @ theta, and optax sees gain × the objective."""

    origin: Array
    matrix: Array
    gain: Array
    l1: Array
    l2: Array

    def betas(self, thetas: Array) -> Array:
        return self.origin + jnp.einsum("kdr,kr->kd", self.matrix, thetas)

    def slopes(self, betas: Array, gradients: Array) -> Array:
        total = gradients + self.l2 * betas + self.l1 * jnp.sign(betas)
        return self.gain[:, None] * jnp.einsum("kdr,kd->kr", self.matrix, total)


class Optimizer(NamedTuple):
    """A hashable description, so that compiled steps are reused across fits."""

    name: Any
    options: tuple[tuple[str, Any], ...]

    @classmethod
    def of(cls, solver: SolverSettings, seed: int) -> "Optimizer":
        return cls(solver.optimizer, tuple(sorted(solver.arguments(seed).items())))

    @property
    def solitary(self) -> bool:
        """Whether it may evaluate the objective itself, as a line search does."""
        return self.name == "lbfgs" or not isinstance(self.name, str)

    def build(self, rate: Array) -> Any:
        if not isinstance(self.name, str):
            return optax.with_extra_args_support(self.name)
        return built(self.name, rate, dict(self.options))


@functools.partial(jax.jit, static_argnames="optimizer")
def begin(optimizer: Optimizer, thetas: Array, rates: Array) -> Any:
    if optimizer.solitary:
        state = optimizer.build(rates[0]).init(thetas[0])
    else:
        state = jax.vmap(lambda theta, rate: optimizer.build(rate).init(theta))(thetas, rates)
    # Weak types in the first state would make the second step compile again.
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), state)


@functools.partial(jax.jit, static_argnames=("optimizer", "plan"))
def advance(
    optimizer: Optimizer,
    frame: Frame,
    position: tuple[Array, Array, Any],
    gradients: Array,
    rates: Array,
    plan: batch_loss.Plan | None = None,
    inputs: tuple[list[Array], Array, batch_loss.Tiles] | None = None,
) -> tuple[Array, Array, Any]:
    """The next (thetas, betas, optimizer state). `plan` and `inputs` let a solitary run search."""
    thetas, betas, state = position
    slopes = frame.slopes(betas, gradients)

    def objective(theta: Array) -> Array:
        assert plan and inputs
        beta = frame.betas(theta[None])
        loss = batch_loss.values(plan, *inputs[:2], beta, inputs[2])[0]
        penalty = jnp.sum(frame.l1 * beta * jnp.sign(beta) + frame.l2 * beta**2 / 2)
        return frame.gain[0] * (loss + penalty)

    def update(slope: Array, state: Any, theta: Array, rate: Array, **extra: Any) -> Any:
        return optimizer.build(rate).update(slope, state, theta, **extra)

    if optimizer.solitary:
        extra = (
            {"value": objective(thetas[0]), "grad": slopes[0], "value_fn": objective}
            if plan
            else {}
        )
        updates, state = update(slopes[0], state, thetas[0], rates[0], **extra)
        if optimizer.name == "lbfgs":  # at a kink its line search fails, and then leaps blindly
            updates = jnp.where(optax.tree.get(state, "value") <= extra["value"], updates, 0)
    else:
        updates, state = jax.vmap(update)(slopes, state, thetas, rates)
    thetas = thetas + updates
    return thetas, frame.betas(thetas), state
