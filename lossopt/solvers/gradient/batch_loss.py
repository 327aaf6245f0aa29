"""Many runs' losses on the same rows, as one matrix product per cache-sized tile of rows."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lossopt.design.rows import Block
from lossopt.losses.arrays import Array, is_zero
from lossopt.losses.links import LINKS
from lossopt.solvers.problem import Problem

# A tile stays in a core's cache, and is too small for XLA to share out. A GPU wants large ones.
CPU_TILE_ROWS, ACCELERATOR_TILE_ROWS = 256, 2**18


class Tiles(NamedTuple):
    """Rows on the device, with the intercept's column. Padding rows have weight 0."""

    X: Array
    y: Array
    w: Array


class Kind(NamedTuple):
    """What runs must share to be evaluated by the same vectorised code."""

    structure: Any
    zeros: tuple[bool, ...]
    """Parameters that are 0 stay constants, so that formulas can skip work."""
    link: str
    shrinks: bool

    @classmethod
    def of(cls, problem: Problem) -> "Kind":
        leaves, structure = jax.tree.flatten(problem.loss)
        return cls(
            structure, tuple(map(is_zero, leaves)), problem.link, problem.loss.shrinks_smoothing
        )


Plan = tuple[tuple[Kind, int], ...]


def planned(problems: Sequence[Problem]) -> tuple[Plan, list[Array]]:
    """Each stretch of runs of one kind with its length, and its parameters, a row per run."""
    stretches = [(kind, list(same)) for kind, same in itertools.groupby(problems, Kind.of)]
    parameters = [
        jax.device_put(np.array([jax.tree.leaves(problem.loss) for problem in same], float))
        for _, same in stretches
    ]
    return tuple((kind, len(same)) for kind, same in stretches), parameters


def padded_width(width: int) -> int:
    """Folds differ by a rare category or two; equal shapes spare them a compilation each."""
    return -(-(width + 1) // 4) * 4


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def tiled(block: Block, total_weight: float) -> Tiles:
    size = min(CPU_TILE_ROWS if on_cpu() else ACCELERATOR_TILE_ROWS, -(-block.size // 32) * 32)
    count, width = -(-block.size // size) * size, block.design.width
    given = block.design.dense()
    X, y, w = np.zeros((count, padded_width(width))), np.empty(count), np.zeros(count)
    X[:, 0], X[: block.size, 1 : width + 1], X[block.size :, 1 : width + 1] = 1, given, given[0]
    y[: block.size], y[block.size :] = block.y, block.y[0]
    w[: block.size] = block.weighted(1 / total_weight)
    return jax.device_put(
        Tiles(X.reshape(-1, size, X.shape[1]), y.reshape(-1, size), w.reshape(-1, size))
    )


def _over_runs(
    measure: Callable[[Callable[[Array], Array], Array], Array],
    plan: Plan,
    parameters: list[Array],
    widths: Array,
    linear: Array,
    y: Array,
) -> Array:
    """`measure(f, linear predictor)` for each run, where f maps that to its per-row loss."""

    def one_run(kind: Kind, values: Array, width: Array, linear: Array) -> Array:
        leaves = [0.0 if zero else values[index] for index, zero in enumerate(kind.zeros)]
        loss = jax.tree.unflatten(kind.structure, leaves)
        if kind.shrinks:
            loss = loss.softened(width[0], width[1])
        return measure(
            lambda linear: loss.unchecked(LINKS[kind.link].to_prediction(linear), y), linear
        )

    results, first = [], 0
    for (kind, count), values in zip(plan, parameters, strict=True):
        runs = slice(first, first := first + count)
        results.append(
            jax.vmap(functools.partial(one_run, kind))(values, widths[runs], linear[runs])
        )
    return jnp.concatenate(results)


def _summed(measure: Callable[[Tiles], Array], zero: Array, tiles: Tiles) -> Array:
    return jax.lax.scan(lambda total, tile: (total + measure(tile), None), zero, tiles)[0]


def values(plan: Plan, parameters: list[Array], widths: Array, betas: Array, tiles: Tiles) -> Array:
    """Each run's mean loss. `betas` has a row per run, and `widths` its two smoothing widths."""

    def measure(tile: Tiles) -> Array:
        rows = _over_runs(
            lambda loss, at: loss(at), plan, parameters, widths, betas @ tile.X.T, tile.y
        )
        return rows @ tile.w

    return _summed(measure, jnp.zeros(len(betas)), tiles)


@functools.partial(jax.jit, static_argnames="plan")
def gradients(
    plan: Plan, parameters: list[Array], widths: Array, betas: Array, tiles: Tiles
) -> Array:
    """The gradient of each run's mean loss."""

    def measure(tile: Tiles) -> Array:
        def slopes(loss: Callable[[Array], Array], at: Array) -> Array:
            return jax.vjp(loss, at)[1](tile.w)[0]

        return _over_runs(slopes, plan, parameters, widths, betas @ tile.X.T, tile.y) @ tile.X

    return _summed(measure, jnp.zeros_like(betas), tiles)
