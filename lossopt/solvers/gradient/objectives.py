"""The objectives of linear models, as the loop sees them. Arrays have a row per run."""

import dataclasses
import functools
import operator
from collections.abc import Callable, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lossopt.losses.arrays import Array, is_zero
from lossopt.losses.links import LINKS
from lossopt.solvers import penalty
from lossopt.solvers.gradient.device_rows import DeviceRows
from lossopt.solvers.gradient.loop import Objective
from lossopt.solvers.problem import Problem

RowLosses = Callable[[jax.Array], jax.Array]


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

    def row_losses(
        self, settings: jax.Array, widths: jax.Array, tile: DeviceRows, linear: jax.Array
    ) -> jax.Array:
        leaves = [0.0 if zero else settings[index] for index, zero in enumerate(self.zeros)]
        loss = jax.tree.unflatten(self.structure, leaves)
        if self.shrinks:
            loss = loss.softened(widths[0], widths[1])
        values = LINKS[self.link].to_prediction(linear)
        return loss.unchecked(values if tile.exposure is None else values * tile.exposure, tile.y)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class MeanLoss:
    """The mean loss over rows, for runs of one signature.

    That is chosen as the program runs, so one compilation serves all the losses of a study.
    """

    signatures: tuple[LossSignature, ...] = dataclasses.field(metadata={"static": True})
    chosen: int
    settings: Array
    widths: Array
    """Of smoothing, absolute and relative."""
    shrinkage: Array | None = None
    """What is left of the widths at each step."""
    tiles: DeviceRows | None = None
    minibatches: jax.Array | None = None
    """The positions of each step's rows."""

    @classmethod
    def of(
        cls, problems: Sequence[Problem], signatures: tuple[LossSignature, ...], widths: Array
    ) -> "MeanLoss":
        settings = np.zeros((len(problems), max(len(each.zeros) for each in signatures)))
        leaves = np.array([jax.tree.leaves(problem.loss) for problem in problems], float)
        settings[:, : leaves.shape[1]] = leaves
        chosen = signatures.index(LossSignature.of(problems[0]))
        return cls(signatures, chosen, settings, widths)

    def on(
        self, tiles: DeviceRows, shrinkage: Array, minibatches: jax.Array | None = None
    ) -> "MeanLoss":
        return dataclasses.replace(self, tiles=tiles, shrinkage=shrinkage, minibatches=minibatches)

    def values(self, betas: jax.Array, step: jax.Array) -> jax.Array:
        def of_tile(tile: DeviceRows) -> jax.Array:
            return self._over_runs(operator.call, betas, step, tile) @ tile.w

        return self._summed(of_tile, jnp.zeros(len(betas)), step)

    def gradients(self, betas: jax.Array, step: jax.Array) -> jax.Array:
        def of_tile(tile: DeviceRows) -> jax.Array:
            def slopes(losses: RowLosses, at: jax.Array) -> jax.Array:
                return jax.vjp(losses, at)[1](tile.w)[0]

            return tile.rmatvec(self._over_runs(slopes, betas, step, tile), betas.shape[1])

        return self._summed(of_tile, jnp.zeros_like(betas), step)

    def _over_runs(
        self,
        measure: Callable[[RowLosses, jax.Array], jax.Array],
        betas: jax.Array,
        step: jax.Array,
        tile: DeviceRows,
    ) -> jax.Array:
        """`measure(f, linear predictor)` for each run, where f maps that to its rows' losses."""

        def one_run(
            signature: LossSignature, settings: jax.Array, widths: jax.Array, linear: jax.Array
        ) -> jax.Array:
            return measure(functools.partial(signature.row_losses, settings, widths, tile), linear)

        assert self.shrinkage is not None
        branches = [jax.vmap(functools.partial(one_run, each)) for each in self.signatures]
        widths = self.shrinkage[step] * self.widths
        return jax.lax.switch(self.chosen, branches, self.settings, widths, tile.linear(betas))

    def _summed(
        self, measure: Callable[[DeviceRows], jax.Array], zero: jax.Array, step: jax.Array
    ) -> jax.Array:
        assert self.tiles is not None
        tiles = self.tiles
        if self.minibatches is not None:
            tiles = tiles.select(self.minibatches[step])
        if len(tiles.y) == 1:
            return measure(jax.tree.map(lambda part: part[0], tiles))
        return jax.lax.scan(lambda total, tile: (total + measure(tile), None), zero, tiles)[0]


class Quadratic(NamedTuple):
    """A squared loss, up to a constant. It needs no rows."""

    centre: jax.Array
    slope: jax.Array
    hessian: jax.Array

    def values(self, betas: jax.Array, step: jax.Array) -> jax.Array:
        mean_slope = (self.slope + self.gradients(betas, step)) / 2
        return jnp.sum(mean_slope * (betas - self.centre), axis=1)

    def gradients(self, betas: jax.Array, step: jax.Array) -> jax.Array:
        return self.slope + _products(self.hessian, betas - self.centre)


class Measured(NamedTuple):
    """The gradients for one step, from a pass over streamed rows."""

    slope: jax.Array

    def values(self, betas: jax.Array, step: jax.Array) -> None:
        return None

    def gradients(self, betas: jax.Array, step: jax.Array) -> jax.Array:
        return self.slope


class DeviceLevels(NamedTuple):
    """One run's `LevelsMatrix`."""

    diagonal: jax.Array
    columns: jax.Array
    places: jax.Array

    def matvec(self, theta: jax.Array) -> jax.Array:
        return self.diagonal * theta + self.columns @ theta[self.places]

    def rmatvec(self, gradient: jax.Array) -> jax.Array:
        return (self.diagonal * gradient).at[self.places].add(gradient @ self.columns)


class Conditioned(NamedTuple):
    """gain × (loss + penalty), as a function of theta, where beta = origin + matrix @ theta."""

    origin: Array
    matrix: jax.Array | DeviceLevels
    gain: Array
    penalties: tuple[Array, Array]
    loss: Objective

    def betas(self, thetas: jax.Array) -> jax.Array:
        if isinstance(self.matrix, DeviceLevels):
            return self.matrix.matvec(thetas[0]) + self.origin
        return _products(self.matrix, thetas) + self.origin

    def values(self, thetas: jax.Array, step: jax.Array) -> jax.Array | None:
        betas = self.betas(thetas)
        loss = self.loss.values(betas, step)
        return None if loss is None else (loss + penalty.value(betas, *self.penalties)) * self.gain

    def gradients(self, thetas: jax.Array, step: jax.Array) -> jax.Array:
        betas = self.betas(thetas)
        total = self.loss.gradients(betas, step) + penalty.gradient(betas, *self.penalties)
        if isinstance(self.matrix, DeviceLevels):
            return self.matrix.rmatvec(total[0])[None] * self.gain[:, None]
        return _products(total, self.matrix) * self.gain[:, None]


def _products(left: jax.Array, right: jax.Array) -> jax.Array:
    """Each run's `left @ right`. For one run the plain product is the faster."""
    return (left[0] @ right[0])[None] if len(left) == 1 else jax.vmap(jnp.matmul)(left, right)
