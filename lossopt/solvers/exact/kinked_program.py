"""The linear program of a kinked loss on rows that fit in memory, solved to its exact vertex."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, Rows, joined
from lossopt.solvers.basis import Basis, triangular_factor
from lossopt.solvers.exact import interior_point
from lossopt.solvers.exact.least_squares import least_squares
from lossopt.solvers.precision import NEGLIGIBLE, SUM_ROUNDING
from lossopt.support.arrays import Floats
from lossopt.support.statistics import ROUNDING, typical_size

HEAVY = 1e3  # times the median weight: such a row would drown the rest
LEANING = 0.7  # a row's first share if it lies above the plane; it must not start on a bound
TIED_SHARE = 1e-7  # a coefficient that moves less than this along a tie is not part of it
TARGET_ROUNDING = 1e-15  # the error in the residual of a row that is on its kink


class Vertex(NamedTuple):
    beta: Floats
    excess: float
    """The duality gap."""
    finished: bool
    tied: tuple[int, ...] = ()


@dataclasses.dataclass
class Program:
    """Minimise Σ w·max(level·r, (level - 1)·r) + l1·|beta| + l2·beta²/2 over `rows`."""

    rows: Rows
    level: float
    intercept: bool
    l1: Floats
    l2: Floats
    basis: Basis
    most_steps: int | None
    uneven: bool = False
    """Whether some rows have far more leverage than others."""
    steps: int = 0

    def slopes(self, block: Block, residuals: Floats) -> Floats:
        return block.weighted(np.subtract(self.level, residuals <= 0))

    def cost(self, block: Block, residuals: Floats) -> float:
        return float(self.slopes(block, residuals) @ residuals)

    @functools.cached_property
    def tie_breaker(self) -> tuple[Floats, Basis]:
        return least_squares(self.rows, self.intercept)[:2]

    def solve(self, block: Block, fixed_descent: Floats, beta: Floats) -> Vertex | None:
        """The optimum with only `block` free to change sign, from `beta`. None if unbounded.

        The other rows' loss is linear, and falls by `fixed_descent` per unit of beta.
        """
        block = block._replace(design=Dense(block.design.dense()))
        rest = np.full(block.size, 1 - self.level)
        if self.l1.any():  # each |beta| is one more row, with target 0
            block = joined([block._replace(w=block.weights), self._l1_rows()])
            rest = np.concatenate([rest, np.full(block.size - len(rest), 0.5)])
        ones = np.arange(block.size) < block.size - np.count_nonzero(self.l1)
        matrix = self.basis.matrix
        design = block.design.dense() @ matrix[1:] + np.outer(ones, matrix[0])
        A = design if block.w is None else design * block.w[:, None]
        if block.w is not None and block.w.max() > HEAVY * np.median(block.w):
            A, matrix_for_steps = _rewhitened(A, matrix)
        else:
            matrix_for_steps = matrix

        def residuals(beta: Floats) -> Floats:
            return block.y - block.design.dense() @ beta[1:] - ones * beta[0]

        def excess(beta: Floats) -> float:
            weighted = block.weighted(residuals(beta))
            away = beta - centre
            return float(((weighted > 0) - point.shares) @ weighted + (self.l2 * away) @ away / 2)

        hinges = interior_point.Hinges(
            A,
            block.weighted(residuals(beta)),
            rest @ A + (self.l2 * beta - fixed_descent) @ matrix_for_steps,
            (matrix_for_steps.T * self.l2) @ matrix_for_steps if self.l2.any() else None,
        )
        limit = (
            interior_point.MOST_STEPS if self.most_steps is None else self.most_steps - self.steps
        )
        start = rest if not fixed_descent.any() else np.where(hinges.t > 0, LEANING, 1 - LEANING)
        real = np.abs(hinges.t) > ROUNDING * np.abs(block.weighted(block.y))
        typical = typical_size(hinges.t[real] if real.any() else hinges.t)
        point = interior_point.minimise(hinges, start, typical, max(limit, 0))
        self.steps += point.steps
        centre = beta + matrix_for_steps @ point.theta
        if not point.feasible:
            return (
                Vertex(centre, np.inf, False) if point.steps >= limit and self.most_steps else None
            )
        found = Vertex(centre, excess(centre), point.finished)
        if self.most_steps and point.steps >= limit and not point.finished:
            return found

        # The interior point only approaches the kinks. Put its rows on them exactly.
        _, singular, right = np.linalg.svd(_compressed(design[point.on_kink]))
        rank = int(np.sum(singular > NEGLIGIBLE * singular.max(initial=0)))
        inverse = matrix @ (right[:rank].T / singular[:rank] ** 2) @ right[:rank]
        vertex = centre
        tied: tuple[int, ...] = ()
        for _ in range(2):
            vertex = vertex + inverse @ ((residuals(vertex) * point.on_kink) @ design)
        if rank < len(right) and not self.l2.any():
            free = right[rank:].T
            moves = (design @ free)[~point.on_kink]
            sides = np.where(point.shares > 0.5, 1, -1)[~point.on_kink]
            room = sides * residuals(vertex)[~point.on_kink]
            vertex = self._break_tie(vertex, matrix @ free, moves * sides[:, None], room)
            share = np.linalg.norm(matrix @ free, axis=1) > TIED_SHARE * np.linalg.norm(
                matrix, axis=1
            )
            tied = tuple(int(column) for column in np.flatnonzero(share[1:]))
        zeros = np.flatnonzero(self.l1)[point.on_kink[~ones]]
        vertex[zeros] = 0
        rounding = TARGET_ROUNDING * np.abs(block.weighted(block.y))[point.on_kink].sum()
        allowed = found.excess + rounding + SUM_ROUNDING * np.abs(hinges.t).sum()
        polished = Vertex(vertex, excess(vertex), point.finished, tied)
        return polished if polished.excess <= 2 * allowed else found

    def _l1_rows(self) -> Block:
        columns = np.flatnonzero(self.l1)
        X = np.eye(len(self.l1))[columns, 1:]
        return Block(Dense(X), np.zeros(len(columns)), 2 * self.l1[columns])

    def _break_tie(self, beta: Floats, directions: Floats, moves: Floats, room: Floats) -> Floats:
        """Among beta + directions @ z with moves @ z <= room, the least sum of squared residuals.

        Unlike the centre that the interior point finds, that depends neither on the rows' order
        nor on which of them it was given.
        """
        from scipy.optimize import nnls

        target, basis = self.tie_breaker
        changes = np.column_stack([directions, target - beta])
        own = basis.on_kept(changes)
        whitened = np.linalg.solve(basis.matrix[basis.kept], own)
        left, singular, right = np.linalg.svd(whitened[:, :-1], full_matrices=False)
        seen = singular > NEGLIGIBLE * singular.max(initial=0)
        to_z = right[seen].T / singular[seen]
        wish = to_z @ (whitened[:, -1] @ left[:, seen])
        short = moves @ wish - np.maximum(room, 0)
        lengths = np.linalg.norm(moves @ to_z, axis=1)
        binding = lengths > NEGLIGIBLE * lengths.max(initial=0)
        if (short[binding] > 0).any():  # Lawson and Hanson's least-distance program
            distances = short[binding] / lengths[binding]
            unit = distances.max()
            system = np.vstack([-(moves[binding] @ to_z).T / lengths[binding], distances / unit])
            aim = np.eye(len(system))[-1]
            miss = system @ nnls(system, aim, maxiter=50 * sum(system.shape))[0] - aim
            wish -= unit * to_z @ miss[:-1] / miss[-1]
        return beta + directions @ wish


def _rewhitened(A: Floats, matrix: Floats) -> tuple[Floats, Floats]:
    """Coordinates in which a few very heavy rows cannot drown the rest in the normal equations."""
    order = np.argsort(-np.abs(A).max(axis=1, initial=0))
    orthogonal, upper = np.linalg.qr(A[order])
    if len(upper) < A.shape[1] or not upper.diagonal().all():
        return A, matrix
    orthogonal[order] = orthogonal.copy()
    return orthogonal, matrix @ np.linalg.inv(upper)


def _compressed(design: Floats) -> Floats:
    return triangular_factor(design) if len(design) > design.shape[1] else design
