"""The optax loop, compiled as whole stretches of steps. It knows nothing of the model it trains.

Parameters are any pytree whose leaves have a row per run.
"""

import functools
from typing import NamedTuple, Protocol

import jax
import jax.numpy as jnp
import optax

from lossopt.losses.arrays import Array
from lossopt.solvers.settings import SolverSettings, built

LEAST_MOVE = 1e-12  # in coordinates where the way to the optimum is 1 long


class Objective(Protocol):
    """A pytree that holds its data. `step` picks what changes, such as the mini-batch."""

    def gradients(self, parameters: optax.Params, step: jax.Array) -> optax.Updates: ...

    def values(self, parameters: optax.Params, step: jax.Array) -> jax.Array | None:
        """Each run's objective, or None if only gradients are to be had."""


class Optimizer(NamedTuple):
    """A hashable description, so that compiled loops are reused across fits."""

    name: str | optax.GradientTransformation
    options: tuple[tuple[str, float | None], ...]
    searches_line: bool
    clip_norm: float | None

    @classmethod
    def of(cls, solver: SolverSettings, seed: int, **defaults: float) -> "Optimizer":
        options = tuple(sorted({**defaults, **solver.arguments(seed)}.items()))
        return cls(solver.optimizer, options, solver.searches_line, solver.clip_norm)

    @property
    def evaluates_objective(self) -> bool:
        """Whether it may evaluate the objective itself, as a line search does. It runs alone."""
        return self.searches_line or not isinstance(self.name, str)

    def build(self, rate: Array) -> optax.GradientTransformation:
        if isinstance(self.name, str):
            optimizer = built(self.name, rate, dict(self.options))
        else:
            optimizer = optax.with_extra_args_support(self.name)
        if self.clip_norm is None:
            return optimizer
        return optax.chain(optax.clip_by_global_norm(self.clip_norm), optimizer)


class Plan(NamedTuple):
    """What is fixed in advance for a number of steps. Arrays have a row per step."""

    rates: Array
    """A column per run."""
    slots: Array
    """The row of the records that the step writes, over what earlier steps wrote there."""
    bounded: Array | None
    """For each run, whether to step back from where the gradient is not finite."""
    shares: Array | None = None
    """If given, the step moves its record only this share of the way, which makes it an average."""


class Position(NamedTuple):
    parameters: optax.Params
    state: optax.OptState
    inside: optax.Params
    """The last parameters that are known to lie in a bounded run's domain."""
    records: optax.Params
    steps: jax.Array
    moving: jax.Array
    """False once a line search stands still."""


@functools.partial(jax.jit, static_argnames=("optimizer", "slots"))
def begin(optimizer: Optimizer, parameters: optax.Params, rates: jax.Array, slots: int) -> Position:
    if optimizer.evaluates_objective:
        state = optimizer.build(rates[0]).init(_only_run(parameters))
    else:
        state = jax.vmap(lambda own, rate: optimizer.build(rate).init(own))(parameters, rates)
    records = jax.tree.map(lambda leaf: jnp.stack([leaf]).repeat(slots, axis=0), parameters)
    position = Position(parameters, state, parameters, records, jnp.array(0), jnp.array(True))
    # Weak types in the first position would make the second stretch compile again.
    return jax.tree.map(lambda leaf: leaf.astype(leaf.dtype), position)


@functools.partial(jax.jit, static_argnames="optimizer")
def advance(
    optimizer: Optimizer, objective: Objective, plan: Plan, position: Position, until: int
) -> Position:
    """The position after `until` steps in all. A plan's rows are used in a circle."""

    def take_step(at: Position) -> Position:
        step = at.steps % len(plan.slots)
        gradients = objective.gradients(at.parameters, step)
        if plan.bounded is not None:
            outside = plan.bounded & ~jnp.isfinite(jax.vmap(optax.tree.sum)(gradients))
            gradients = _where(outside, optax.tree.zeros_like(gradients), gradients)
        if optimizer.evaluates_objective:
            updates, state = _update_alone(optimizer, objective, at, gradients, plan.rates, step)
        else:
            update = jax.vmap(lambda rate, *arguments: optimizer.build(rate).update(*arguments))
            updates, state = update(plan.rates[step], gradients, at.state, at.parameters)
        moving = at.moving
        if optimizer.searches_line:  # optax's L-BFGS has no stopping rule, and ends in NaN
            moving = optax.tree.norm(updates, ord="inf") > LEAST_MOVE
            updates = optax.tree.where(moving, updates, optax.tree.zeros_like(updates))
        recorded = parameters = optax.apply_updates(at.parameters, updates)
        inside = at.inside
        if plan.bounded is not None:
            inside = _where(outside, inside, at.parameters)
            halfway = jax.tree.map(lambda near, far: (near + far) / 2, inside, at.parameters)
            parameters = _where(outside, halfway, parameters)
            recorded = _where(plan.bounded, inside, parameters)

        def record(kept: jax.Array, new: jax.Array) -> jax.Array:
            if plan.shares is not None:
                new = optax.incremental_update(new, kept[plan.slots[step]], plan.shares[step])
            return jax.lax.dynamic_update_index_in_dim(kept, new, plan.slots[step], 0)

        records = jax.tree.map(record, at.records, recorded)
        return Position(parameters, state, inside, records, at.steps + 1, moving)

    return jax.lax.while_loop(lambda at: at.moving & (at.steps < until), take_step, position)


def _update_alone(
    optimizer: Optimizer,
    objective: Objective,
    at: Position,
    gradients: optax.Updates,
    rates: Array,
    step: jax.Array,
) -> tuple[optax.Updates, optax.OptState]:
    def value_at(parameters: optax.Params) -> jax.Array:
        return _only_run(objective.values(_as_runs(parameters), step))

    parameters, gradient = _only_run((at.parameters, gradients))
    value = value_at(parameters)
    extra = {} if value is None else {"value": value, "grad": gradient, "value_fn": value_at}
    updates, state = optimizer.build(rates[step, 0]).update(gradient, at.state, parameters, **extra)
    if optimizer.searches_line:  # at a kink the search fails, and then leaps blindly
        descends = optax.tree.get(state, "value") <= value
        updates = optax.tree.where(descends, updates, optax.tree.zeros_like(updates))
    return _as_runs(updates), state


def _only_run(tree: optax.Params) -> optax.Params:
    return jax.tree.map(lambda leaf: leaf[0], tree)


def _as_runs(tree: optax.Params) -> optax.Params:
    return jax.tree.map(lambda leaf: leaf[None], tree)


def _where(runs: Array, chosen: optax.Params, other: optax.Params) -> optax.Params:
    return jax.vmap(optax.tree.where)(runs, chosen, other)
