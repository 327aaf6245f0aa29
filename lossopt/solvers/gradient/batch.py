"""A batch of runs that share their rows and optimizer: its gradients, conditioning and steps."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import jax
import numpy as np

from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.solvers.gradient import batch_loss, optax_step
from lossopt.solvers.gradient.batch_loss import DeviceRows
from lossopt.solvers.gradient.conditioning import Preconditioner
from lossopt.solvers.gradient.optax_step import BatchPreconditioner, Optimizer
from lossopt.solvers.problem import Problem, Solution
from lossopt.solvers.settings import SCHEDULES, SolverSettings
from lossopt.support.arrays import Floats
from lossopt.support.threads import in_parallel

LEAST_MOVE = 1e-12  # in coordinates where the way to the optimum is 1 long
DRAWN_ROWS = 250_000  # fetched in one pass, for many mini-batches
SHARD_WORK = 6_000_000  # multiplications that repay handing a shard to a thread
MOST_SHARDS = 8


class Run(NamedTuple):
    problem: Problem
    solver: SolverSettings
    start: Floats
    preconditioner: Preconditioner
    """That of the first round."""
    known: Solution
    """The exact solver's answer, which training is measured against."""


class Batch:
    """Use within `jax.enable_x64`. Arrays have a row per run."""

    def __init__(self, runs: Sequence[Run], seed: int) -> None:
        self.runs, self.solver, self.rows = runs, runs[0].solver, runs[0].problem.rows
        self.optimizer = Optimizer.of(self.solver, seed)
        self.layout, self.parameters = batch_loss.laid_out([run.problem for run in runs])
        self.width = batch_loss.padded_width(self.rows.width)
        self.l1 = self.padded([run.problem.l1 for run in runs])
        self.l2 = self.padded([run.problem.l2 for run in runs])
        self.shards: list[DeviceRows] = []
        """The rows on the device, if they fit in memory, divided for the cores."""
        if isinstance(self.rows, MemoryRows):
            self.shards = self._sharded(self.rows.block)
        elif self.solver.searches_line:
            raise InputError("lbfgs searches along a line and needs its rows in memory; use adam")
        self.minibatches = self._minibatches(np.random.default_rng(seed))

    def padded(self, arrays: Sequence[Floats]) -> Floats:
        result = np.zeros((len(arrays), *[self.width] * arrays[0].ndim))
        for row, array in zip(result, arrays, strict=True):
            row[tuple(map(slice, array.shape))] = array
        return result

    def _sharded(self, block: Block) -> list[DeviceRows]:
        # The number does not depend on that of the cores, so neither does the rounding.
        work = block.size * self.width * (len(self.runs) + 4) // SHARD_WORK
        count = 1 if self.optimizer.evaluates_objective or not batch_loss.on_cpu() else work
        count = 2 ** int(np.log2(np.clip(count, 1, MOST_SHARDS)))
        edges = np.arange(count + 1) * block.size // count
        return [
            batch_loss.to_device(block.select(slice(*span)), self.rows.total_weight)
            for span in itertools.pairwise(edges)
        ]

    def gradients(
        self, betas: jax.Array, widths: Floats, shards: list[DeviceRows]
    ) -> jax.Array | Floats:
        """On these shards, or else on all rows, wherever they are."""
        if len(shards) == 1:
            return batch_loss.gradients(self.layout, self.parameters, widths, betas, shards[0])
        layout, total = self.layout, self.rows.total_weight
        inputs = jax.device_get((self.parameters, widths, betas))

        def measure(rows: DeviceRows | Block) -> Floats:
            with jax.enable_x64(True):
                tiles = rows if isinstance(rows, DeviceRows) else batch_loss.to_device(rows, total)
                return np.asarray(batch_loss.gradients(layout, *inputs, tiles))

        if not shards:
            return self.rows.map_reduce(measure)
        return functools.reduce(np.add, in_parallel(measure, shards))

    def train(
        self,
        origins: Sequence[Floats],
        preconditioners: Sequence[Preconditioner],
        widths: Floats,
        steps: int,
        recorded: set[int],
        tick: Callable[[], None],
    ) -> dict[int, Floats]:
        """One round from `origins`. Gives the betas after each recorded step and the last one."""
        betas, (matrices, gains) = self.padded(origins), zip(*preconditioners, strict=True)
        parts = betas, self.padded(matrices), np.array(gains), self.l1, self.l2
        preconditioner = BatchPreconditioner(*jax.device_put(parts))
        rates = np.stack([run.solver.rates(steps) for run in self.runs], axis=1)
        thetas = jax.device_put(np.zeros_like(betas))
        position = thetas, preconditioner.origin, optax_step.begin(self.optimizer, thetas, rates[0])
        path = {}
        for step, shrink in enumerate(SCHEDULES["exponential"](steps), start=1):
            shards, width = next(self.minibatches), shrink * widths
            gradients = self.gradients(position[1], width, shards)
            searches = self.optimizer.evaluates_objective and shards
            search = (self.layout, (self.parameters, width, shards[0])) if searches else ()
            before = position
            position = optax_step.advance(
                self.optimizer, preconditioner, position, gradients, rates[step - 1], *search
            )
            tick()
            # optax's L-BFGS has no stopping rule, and can give NaN once it stands still.
            if self.solver.searches_line and _stands_still(before[0], position[0]):
                position = before
                break
            if step in recorded:
                path[step] = position[1]
        return jax.device_get(path | {step: position[1]})

    def _minibatches(self, random: np.random.Generator) -> Iterator[list[DeviceRows]]:
        size, rows = self.solver.batch_size, self.rows
        if size is None or size >= rows.count:
            yield from itertools.repeat(self.shards)
            return
        # Every row appears once per epoch; the last batch is filled from the next epoch.
        order = np.empty(0, np.intp)
        while True:
            if len(order) < size:
                order = np.concatenate([order, random.permutation(rows.count)])
            drawn, order = np.split(
                order, [min(len(order) // size, max(1, DRAWN_ROWS // size)) * size]
            )
            positions, back = np.unique(drawn, return_inverse=True)
            block = rows.take(positions)  # one pass serves many batches
            for batch in back.reshape(-1, size):
                yield [
                    batch_loss.to_device(block.select(batch), rows.total_weight * size / rows.count)
                ]


def _stands_still(before: jax.Array, after: jax.Array) -> bool:
    return not np.abs(np.subtract(after, before)).max() > LEAST_MOVE
