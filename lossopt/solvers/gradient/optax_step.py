"""One optax update for a batch of runs, in conditioned coordinates."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax

from lossopt.solvers import penalty
from lossopt.solvers.gradient import batch_loss
from lossopt.solvers.settings import SolverSettings, built


class BatchPreconditioner(NamedTuple):
    """A row per run: beta = origin + matrix @ theta, and optax sees gain × the objective."""

    origin: jax.Array
    matrix: jax.Array
    gain: jax.Array
    l1: jax.Array
    l2: jax.Array

    def betas(self, thetas: jax.Array) -> jax.Array:
        return self.origin + jnp.einsum("kdr,kr->kd", self.matrix, thetas)

    def gradients(self, betas: jax.Array, gradients: jax.Array) -> jax.Array:
        total = gradients + penalty.gradient(betas, self.l1, self.l2)
        return self.gain[:, None] * jnp.einsum("kdr,kd->kr", self.matrix, total)


class Optimizer(NamedTuple):
    """A hashable description, so that compiled steps are reused across fits."""

    name: str | optax.GradientTransformation
    options: tuple[tuple[str, float | None], ...]
    searches_line: bool

    @classmethod
    def of(cls, solver: SolverSettings, seed: int) -> "Optimizer":
        options = tuple(sorted(solver.arguments(seed).items()))
        return cls(solver.optimizer, options, solver.searches_line)

    @property
    def evaluates_objective(self) -> bool:
        """Whether it may evaluate the objective itself, as a line search does."""
        return self.searches_line or not isinstance(self.name, str)

    def build(self, rate: jax.Array) -> optax.GradientTransformation:
        if not isinstance(self.name, str):
            return optax.with_extra_args_support(self.name)
        return built(self.name, rate, dict(self.options))


@functools.partial(jax.jit, static_argnames="optimizer")
def begin(optimizer: Optimizer, thetas: jax.Array, rates: jax.Array) -> optax.OptState:
    if optimizer.evaluates_objective:
        state = optimizer.build(rates[0]).init(thetas[0])
    else:
        state = jax.vmap(lambda theta, rate: optimizer.build(rate).init(theta))(thetas, rates)
    # Weak types in the first state would make the second step compile again.
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), state)


@functools.partial(jax.jit, static_argnames=("optimizer", "layout"))
def advance(
    optimizer: Optimizer,
    preconditioner: BatchPreconditioner,
    position: tuple[jax.Array, jax.Array, optax.OptState],
    gradients: jax.Array,
    rates: jax.Array,
    layout: batch_loss.RunLayout | None = None,
    inputs: tuple[list[jax.Array], jax.Array, batch_loss.DeviceRows] | None = None,
) -> tuple[jax.Array, jax.Array, optax.OptState]:
    """The next (thetas, betas, optimizer state). `layout` and `inputs` serve a line search."""
    thetas, betas, state = position
    slopes = preconditioner.gradients(betas, gradients)

    def objective(theta: jax.Array) -> jax.Array:
        assert layout and inputs
        beta = preconditioner.betas(theta[None])
        loss = batch_loss.values(layout, *inputs[:2], beta, inputs[2])[0]
        loss += penalty.value(beta, preconditioner.l1, preconditioner.l2)[0]
        return preconditioner.gain[0] * loss

    if optimizer.evaluates_objective:
        extra = {}
        if layout:
            extra = {"value": objective(thetas[0]), "grad": slopes[0], "value_fn": objective}
        updates, state = optimizer.build(rates[0]).update(slopes[0], state, thetas[0], **extra)
        if optimizer.searches_line:  # at a kink the search fails, and then leaps blindly
            updates = jnp.where(optax.tree.get(state, "value") <= extra["value"], updates, 0)
    else:
        update = jax.vmap(lambda rate, *arguments: optimizer.build(rate).update(*arguments))
        updates, state = update(rates, slopes, state, thetas)
    thetas = thetas + updates
    return thetas, preconditioner.betas(thetas), state
