"""Rounds of training for runs that share their rows and optimizer: batches, rows and stretches."""

import time
from collections.abc import Callable, Iterator, Sequence

import jax
import numpy as np

from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.solvers.gradient import loop
from lossopt.solvers.gradient.batch import SLOTS, Batch, Expansion, Run
from lossopt.solvers.gradient.device_rows import DeviceRows, tile_rows, to_device
from lossopt.solvers.gradient.objectives import LossSignature, MeanLoss, Measured, Quadratic
from lossopt.solvers.problem import Problem
from lossopt.solvers.settings import SCHEDULES
from lossopt.support.arrays import Floats, Positions
from lossopt.support.threads import in_parallel

STRETCH_SECONDS = 0.2  # between chances to show progress and to heed Ctrl-C
PLANNED_STEPS = 4096
DRAWN_ROWS = 250_000  # fetched in one pass, for many mini-batches
BATCH_RUNS = 16
FEWEST_BATCH_RUNS = 4  # for fewer, a batch that is filled up with copies is slower than one by one

Draw = tuple[DeviceRows, jax.Array]
_gradients = jax.jit(MeanLoss.gradients)


class Trainer:
    """Use within `jax.enable_x64`. Shapes depend neither on the round nor on the runs left."""

    def __init__(self, runs: Sequence[Run], seed: int) -> None:
        self.solver, self.rows = runs[0].solver, runs[0].problem.rows
        self.coded = runs[0].is_coded
        self.optimizer = loop.Optimizer.of(self.solver, seed)
        if self.solver.searches_line and not isinstance(self.rows, MemoryRows):
            raise InputError("lbfgs searches along a line and needs its rows in memory; use adam")
        on_rows = [run for run in runs if not run.is_quadratic]
        self.signatures = tuple(dict.fromkeys(LossSignature.of(run.problem) for run in on_rows))
        self.guarded = any(run.is_bounded for run in on_rows)
        self.expansions: dict[Problem, Expansion] = {}
        for run in runs:
            if run.is_quadratic and run.problem not in self.expansions:
                self.expansions[run.problem] = Expansion.of(run)
        self.tiles: dict[int, DeviceRows] = {}
        self.planned = PLANNED_STEPS
        self.draws: Iterator[Draw] = iter(())
        size = min(self.solver.batch_size or self.rows.count, self.rows.count)
        self.step_weight = self.rows.total_weight * (size / self.rows.count)
        if size < self.rows.count:
            self.planned = int(np.clip(DRAWN_ROWS // size, 1, PLANNED_STEPS))
            self.draws = self._draws(size, np.random.default_rng(seed))

    def train(
        self,
        runs: Sequence[Run],
        widths: Floats,
        steps: int,
        recorded: Sequence[int],
        tick: Callable[[int], None],
    ) -> Iterator[list[dict[int, Floats]]]:
        """One round from each run's start. Gives its betas after the `recorded` steps, in portions.

        Those are sorted, and end with the last. `tick` is told of steps as they pass.
        """
        groups, given = list(self._groups(runs)), 0
        batches = [self._batch([runs[i] for i in group], widths[group], steps) for group in groups]
        shrinkage, length = SCHEDULES["exponential"](steps), 1
        for first in range(0, steps, self.planned):
            ahead = np.minimum(np.arange(first, first + self.planned), steps - 1)
            slots, draw = np.searchsorted(recorded, ahead + 1) % SLOTS, next(self.draws, None)
            plans = [loop.Plan(batch.rates[ahead], slots, batch.bounded) for batch in batches]
            done, last = first, min(first + self.planned, steps)
            while done < last:
                began = time.perf_counter()
                losses = self._losses(batches, shrinkage[ahead], draw, done - first)
                streamed = any(isinstance(loss, Measured) for loss in losses)
                slots_full = recorded[given : given + SLOTS][-1]
                taken = 1 if streamed else min(length, last - done, slots_full - done)
                # Two halves keep the cores busy where the batches do not divide evenly among them.
                halfway, done = done + -(-taken // 2), done + taken
                ends = sorted({halfway, done}) if len(batches) > 1 else [done]
                work = list(zip(batches, losses, plans, strict=True))
                in_parallel(_advance, [(*each, end) for end in ends for each in work])
                tick(taken)
                length = max(1, int(taken * STRETCH_SECONDS / (time.perf_counter() - began)))
                if done == slots_full:
                    paths: dict[int, dict[int, Floats]] = {}
                    for group, batch in zip(groups, batches, strict=True):
                        paths.update(zip(group, batch.paths(recorded, given), strict=True))
                    yield [paths[index] for index in range(len(runs))]
                    given += SLOTS

    def _groups(self, runs: Sequence[Run]) -> Iterator[list[int]]:
        """The runs of each batch: one, or `BATCH_RUNS` of one signature."""
        alike: dict[LossSignature | None, list[int]] = {}
        for index, run in enumerate(runs):
            signature = None if run.is_quadratic else LossSignature.of(run.problem)
            alike.setdefault(signature, []).append(index)
        for signature, same in alike.items():
            for first in range(0, len(same), BATCH_RUNS):
                group = same[first : first + BATCH_RUNS]
                alone = self.optimizer.evaluates_objective or signature is None or self.coded
                if alone or len(group) < FEWEST_BATCH_RUNS:
                    yield from ([index] for index in group)
                else:
                    yield np.resize(group, BATCH_RUNS).tolist()

    def _batch(self, runs: Sequence[Run], widths: Floats, steps: int) -> Batch:
        problems = [run.problem for run in runs]
        if runs[0].is_quadratic:
            expansions = [self.expansions[problem] for problem in problems]
            return Batch(runs, expansions, self.optimizer, steps, guarded=False)
        loss = MeanLoss.of(problems, self.signatures, widths)
        return Batch(runs, loss, self.optimizer, steps, self.guarded)

    def _losses(
        self, batches: Sequence[Batch], shrinkage: Floats, draw: Draw | None, step: int
    ) -> list[MeanLoss | Quadratic | Measured]:
        """What each batch descends in the next stretch."""
        on_rows = {batch: batch.loss for batch in batches if isinstance(batch.loss, MeanLoss)}
        losses: dict[Batch, MeanLoss | Quadratic | Measured] = {each: each.loss for each in batches}
        if draw or isinstance(self.rows, MemoryRows):
            for batch, loss in on_rows.items():
                size = tile_rows(self.rows.count, len(batch.runs))
                tiles, positions = draw or (self._on_device(size), None)
                losses[batch] = loss.on(tiles, shrinkage, positions)
        elif on_rows:
            losses.update(zip(on_rows, self._measured(list(on_rows), shrinkage, step), strict=True))
        return list(losses.values())

    def _on_device(self, size: int) -> DeviceRows:
        if size not in self.tiles:
            self.tiles[size] = to_device(self.rows.everything(), self.step_weight, size, self.coded)
        return self.tiles[size]

    def _measured(self, batches: Sequence[Batch], shrinkage: Floats, step: int) -> list[Measured]:
        """All the batches' gradients, from one pass over streamed rows."""
        # Plain arrays and no `self`, since a cluster sends `measure` to its workers.
        betas = [batch.betas(batch.position.parameters) for batch in batches]
        losses = jax.device_get([batch.loss for batch in batches])
        total, left = self.rows.total_weight, shrinkage[step : step + 1]

        def measure(block: Block) -> tuple[Floats, ...]:
            with jax.enable_x64(True):
                tiles = to_device(block, total, tile_rows(block.size, max(map(len, betas))))
                return tuple(
                    np.asarray(_gradients(loss.on(tiles, left), at, 0))
                    for loss, at in zip(losses, betas, strict=True)
                )

        return [Measured(jax.device_put(slope)) for slope in self.rows.map_reduce(measure)]

    def _draws(self, size: int, random: np.random.Generator) -> Iterator[Draw]:
        """Rows, and the positions among them of each planned step's mini-batch."""
        wanted = self.planned * size
        for drawn in shuffled(self.rows.count, wanted, random):
            if isinstance(self.rows, MemoryRows):
                tiles = self._on_device(1)
            else:
                positions, back = np.unique(drawn, return_inverse=True)
                tiles = to_device(self.rows.take(positions).select(back), self.step_weight, 1)
                drawn = np.arange(wanted)
            yield tiles, jax.device_put(drawn.reshape(-1, size))


def shuffled(count: int, wanted: int, random: np.random.Generator) -> Iterator[Positions]:
    """Positions, `wanted` at a time. Each comes once per epoch, and epochs run into each other."""
    order: Positions = np.empty(0, np.intp)
    while True:
        epochs = -((len(order) - wanted) // count)
        order = np.concatenate([order, *(random.permutation(count) for _ in range(epochs))])
        drawn, order = np.split(order, [wanted])
        yield drawn


def _advance(work: tuple[Batch, MeanLoss | Quadratic | Measured, loop.Plan, int]) -> None:
    with jax.enable_x64(True), work[0].turn:  # JAX's precision is set for each thread
        Batch.advance(*work)
