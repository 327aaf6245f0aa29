"""Many runs' losses on the same rows, as one matrix product per cache-sized tile of rows."""

import functools
import itertools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lossopt.design.rows import Block
from lossopt.losses.arrays import is_zero
from lossopt.losses.links import LINKS
from lossopt.solvers.problem import Problem

# A tile stays in a core's cache, and is too small for XLA to share out. A GPU wants large ones.
CPU_TILE_ROWS, ACCELERATOR_TILE_ROWS = 256, 2**18


class DeviceRows(NamedTuple):
    """Rows on the device, with the intercept's column. Padding rows have weight 0."""

    X: jax.Array
    y: jax.Array
    w: jax.Array


class LossSignature(NamedTuple):
    """What runs must share to be evaluated by the same vectorised code."""

    structure: jax.tree_util.PyTreeDef
    zeros: tuple[bool, ...]
    """Parameters that are 0 stay constants, so that formulas can skip work."""
    link: str
    shrinks: bool

    @classmethod
    def of(cls, problem: Problem) -> "LossSignature":
        leaves, structure = jax.tree.flatten(problem.loss)
        return cls(
            structure, tuple(map(is_zero, leaves)), problem.link, problem.loss.shrinks_smoothing
        )


RunLayout = tuple[tuple[LossSignature, int], ...]


def laid_out(problems: Sequence[Problem]) -> tuple[RunLayout, list[jax.Array]]:
    """Each stretch of runs of one signature with its length, and its parameters, a row per run."""
    stretches = [
        (signature, list(same)) for signature, same in itertools.groupby(problems, LossSignature.of)
    ]
    parameters = [
        jax.device_put(np.array([jax.tree.leaves(problem.loss) for problem in same], float))
        for _, same in stretches
    ]
    return tuple((signature, len(same)) for signature, same in stretches), parameters


def padded_width(width: int) -> int:
    """Folds differ by a rare category or two; equal shapes spare them a compilation each."""
    return -(-(width + 1) // 4) * 4


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def to_device(block: Block, total_weight: float) -> DeviceRows:
    size = min(CPU_TILE_ROWS if on_cpu() else ACCELERATOR_TILE_ROWS, -(-block.size // 32) * 32)
    count, width = -(-block.size // size) * size, block.design.width
    given = block.design.dense()
    X, y, w = np.zeros((count, padded_width(width))), np.empty(count), np.zeros(count)
    X[:, 0], X[: block.size, 1 : width + 1], X[block.size :, 1 : width + 1] = 1, given, given[0]
    y[: block.size], y[block.size :] = block.y, block.y[0]
    w[: block.size] = block.weights * (1 / total_weight)
    tiles = X.reshape(-1, size, X.shape[1]), y.reshape(-1, size), w.reshape(-1, size)
    return DeviceRows(*jax.device_put(tiles))


def _over_runs(
    measure: Callable[[Callable[[jax.Array], jax.Array], jax.Array], jax.Array],
    layout: RunLayout,
    parameters: list[jax.Array],
    widths: jax.Array,
    linear: jax.Array,
    y: jax.Array,
) -> jax.Array:
    """`measure(f, linear predictor)` for each run, where f maps that to its per-row loss."""

    def one_run(
        signature: LossSignature, values: jax.Array, width: jax.Array, linear: jax.Array
    ) -> jax.Array:
        leaves = [0.0 if zero else values[index] for index, zero in enumerate(signature.zeros)]
        loss = jax.tree.unflatten(signature.structure, leaves)
        if signature.shrinks:
            loss = loss.softened(width[0], width[1])
        to_prediction = LINKS[signature.link].to_prediction
        return measure(lambda at: loss.unchecked(to_prediction(at), y), linear)

    results, first = [], 0
    for (signature, count), values in zip(layout, parameters, strict=True):
        runs, first = slice(first, first + count), first + count
        each_run = jax.vmap(functools.partial(one_run, signature))
        results.append(each_run(values, widths[runs], linear[runs]))
    return jnp.concatenate(results)


def _summed(
    measure: Callable[[DeviceRows], jax.Array], zero: jax.Array, tiles: DeviceRows
) -> jax.Array:
    return jax.lax.scan(lambda total, tile: (total + measure(tile), None), zero, tiles)[0]


def values(
    layout: RunLayout,
    parameters: list[jax.Array],
    widths: jax.Array,
    betas: jax.Array,
    tiles: DeviceRows,
) -> jax.Array:
    """Each run's mean loss. `betas` has a row per run, and `widths` its two smoothing widths."""

    def measure(tile: DeviceRows) -> jax.Array:
        linear = betas @ tile.X.T
        return _over_runs(operator.call, layout, parameters, widths, linear, tile.y) @ tile.w

    return _summed(measure, jnp.zeros(len(betas)), tiles)


@functools.partial(jax.jit, static_argnames="layout")
def gradients(
    layout: RunLayout,
    parameters: list[jax.Array],
    widths: jax.Array,
    betas: jax.Array,
    tiles: DeviceRows,
) -> jax.Array:
    """The gradient of each run's mean loss."""

    def measure(tile: DeviceRows) -> jax.Array:
        def slopes(loss: Callable[[jax.Array], jax.Array], at: jax.Array) -> jax.Array:
            return jax.vjp(loss, at)[1](tile.w)[0]

        return _over_runs(slopes, layout, parameters, widths, betas @ tile.X.T, tile.y) @ tile.X

    return _summed(measure, jnp.zeros_like(betas), tiles)
