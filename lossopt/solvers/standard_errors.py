"""Standard errors: the classical ones of least squares, and sandwich errors for any convex loss.

Slopes and curvatures come from differences, which suit every loss. Across a kink, a wide second
difference is a triangular kernel's estimate of the density there, as in Powell's sandwich.
"""

import functools
from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from lossopt.design.rows import Block, MemoryRows, Rows
from lossopt.errors import InputError
from lossopt.losses.arrays import double_precision
from lossopt.losses.core import MSE
from lossopt.losses.families import Kinked, Squared
from lossopt.solvers.basis import Basis, whiten
from lossopt.solvers.problem import VANISHED, Problem, Solution
from lossopt.solvers.wide.route import AnyBasis
from lossopt.support.arrays import Floats, Integers

MOST_TERMS = 1500  # the work grows with their square
NARROW = 1e-3  # of an error: differences over it are right to about seven digits
ON_KINK = 1e-6  # of a typical error
DENSITY_ROWS = 20_000  # enough to choose a bandwidth by
LEAST_CURVATURE = 1e-10  # of the mean, so that rows where the loss is straight keep their rank
ALONE = 1 - 1e-6  # a row with more leverage is fitted whatever its target
BLIND_SHARE = 0.01  # of a variance: if rows that show no noise hold more, it is unknown
CHANGED = 1e-4  # of the objective: more than any solver's rounding explains

GroupSums = tuple[Integers, Floats]


def is_ordinary(problem: Problem) -> bool:
    return type(problem.loss) is MSE and problem.link == "identity" and not problem.exposed


def classical(problem: Problem, origin: Floats, objective: float, basis: AnyBasis) -> Floats:
    freedom = problem.rows.count - len(basis.kept)
    if isinstance(basis, Basis):
        errors = np.linalg.norm(_unshifted(basis, origin), axis=1)
        errors = _where_determined(errors, problem, origin, basis)
    else:
        errors = basis.unit_errors(origin)
    return errors * np.sqrt(objective / (freedom or np.nan))


class Deferred:
    """Sandwich errors that cost nothing until asked for, and then let go of the rows."""

    def __init__(self, problem: Problem, origin: Floats, optimum: Solution) -> None:
        self._state: Floats | tuple[Problem, Floats, Floats, float]
        self._state = problem, origin, optimum.beta, optimum.objective

    def get(self) -> Floats:
        if isinstance(self._state, tuple):
            problem, origin, beta, objective = self._state
            with double_precision():
                allowed = CHANGED * problem.gap_scale(objective) + problem.rounding_loss
                if not abs(problem.objective(beta) - objective) <= allowed:
                    raise InputError(
                        "X, y or exposure was changed in place after the fit. "
                        "Read standard_errors before that, or fit to a copy."
                    )
                self._state = sandwich(problem, origin, beta, problem.rows)
        return self._state

    def __getstate__(self) -> dict[str, object]:
        """A pickle must not carry the training rows."""
        try:
            return {"_state": self.get()}
        except InputError:
            return {"_state": np.full(len(self._state[2]), np.nan)}


class DeferredClassical:
    """For a wide design, whose errors cost as much as its fit."""

    def __init__(self, problem: Problem, origin: Floats, objective: float, basis: AnyBasis) -> None:
        self._state: Floats | Callable[[], Floats]
        self._state = functools.partial(classical, problem, origin, objective, basis)

    def get(self) -> Floats:
        if callable(self._state):
            self._state = self._state()
        return self._state

    def __getstate__(self) -> dict[str, object]:
        return {"_state": self.get()}


def sandwich(problem: Problem, origin: Floats, beta: Floats, rows: Rows) -> Floats:
    """At the optimum `beta`. `rows` are the problem's, with `units` where they are clustered."""
    differences = _Differences(problem, beta)
    rows = rows.changed(differences.as_rows)
    floor = LEAST_CURVATURE * rows.total_weight / rows.count
    if not 0 < floor < np.inf:
        return np.full(len(beta), np.nan)
    rows = rows.changed(lambda block: block._replace(w=np.maximum(block.weights, floor)))
    basis, total = whiten(rows, problem.intercept), rows.total_weight
    matrix, clustered = _unshifted(basis, origin), rows.head.units is not None
    # A row draws the fit to itself and so hides its own error; beside a kink the slope stays as it
    # is. Deviances keep the uncorrected errors that are customary for them.
    corrected = problem.link == "identity" and not differences.bandwidth

    def measure(block: Block) -> tuple[Floats, Floats, list[GroupSums]]:
        whitened, shares = basis.whitened(block), block.weights / total
        leverage = np.einsum("ij,ij->i", whitened, whitened) * shares
        blind = (leverage > ALONE) | (block.weights <= floor)
        unseen = shares[blind] @ (whitened[blind] @ matrix.T) ** 2
        scores = block.y / total
        if block.units is not None:
            return np.zeros(0), unseen, [_by_group(block.units, whitened * scores[:, None])]
        if corrected:
            scores /= np.where(blind, 1, 1 - leverage)
        influence = whitened * scores[:, None]
        return influence.T @ influence, unseen, []

    meat, unseen, parts = rows.map_reduce(measure)
    if clustered:
        groups, sums = _by_group(*map(np.concatenate, zip(*parts, strict=True)))
        meat = sums.T @ sums * len(groups) / (len(groups) - 1 or np.nan)
        meat *= (rows.count - 1) / (rows.count - len(basis.kept) or np.nan)
    errors = np.sqrt(np.abs(np.einsum("ij,ij->i", matrix @ meat, matrix)))
    errors[unseen > BLIND_SHARE * np.einsum("ij,ij->i", matrix, matrix)] = np.nan
    return _where_determined(errors, problem, origin, basis)


class _Differences:
    def __init__(self, problem: Problem, beta: Floats) -> None:
        self.problem, self.beta = problem, beta
        self.typical, self.absolute, relative = problem.error_sizes(beta)
        self.vanished = -np.inf
        if problem.link == "log":
            self.vanished = problem.constant_start()[0] + np.log(VANISHED)
        under, over = problem.loss.costs() if isinstance(problem.loss, Kinked) else (1, 1)
        self.tail = max(float(min(under, over) / (under + over)), 1 / (problem.rows.count + 1))
        self.bandwidth, self.basis = 0.0, None
        if (
            problem.link == "identity"
            and problem.family is not Squared
            and (width := self._bandwidth())
        ):
            share, loss = width / self.typical, problem.loss
            # A corner that is rounded off over less than the bandwidth counts as a kink.
            if loss.has_kink or loss.softened(share * self.absolute, share * relative) != loss:
                self.bandwidth, self.basis = width, whiten(problem.rows, problem.intercept)

    def _from_kink(self, block: Block, linear: Floats) -> Floats:
        loss, distances = self.problem.loss, np.abs(block.rates - linear)
        if isinstance(loss, Kinked) and (zone := float(loss.dead_zone())):
            unit = loss.unit(block.y)
            edges = np.full(block.size, zone) if unit is None else zone * np.asarray(unit)
            return np.abs(distances - block._replace(y=edges).rates)
        return distances

    def _bandwidth(self) -> float:
        """The distance from the kink that holds Hall and Sheather's share of the rows."""
        problem, normal = self.problem, NormalDist()
        z = normal.inv_cdf(self.tail)
        shape = 1.5 * normal.pdf(z) ** 2 / (2 * z**2 + 1)
        share = 2 * (normal.inv_cdf(0.975) ** 2 * shape / problem.rows.count) ** (1 / 3)
        sample = problem.rows.sample(DENSITY_ROWS)
        distances = self._from_kink(sample, sample.design.matvec(self.beta))
        distances = distances[distances > ON_KINK * self.typical]
        return float(np.quantile(distances, min(share, 1))) if len(distances) else 0.0

    def as_rows(self, block: Block) -> Block:
        """The rows with each one's weighted slope as its target, and curvature as its weight."""
        problem, linear = self.problem, block.design.matvec(self.beta)
        here = problem.row_losses(linear, block.y, block.exposure)

        def slopes(widths: Floats) -> tuple[Floats, Floats]:
            below, above = (
                problem.row_losses(linear + side, block.y, block.exposure)
                for side in (-widths, widths)
            )
            return (here - below) / widths, (above - here) / widths

        distances, widths = self._from_kink(block, linear), np.full(block.size, NARROW)
        if problem.link == "identity":
            real = problem.loss.predictions == "real"
            widths *= np.maximum(distances, self.typical) if real else np.abs(linear)
        left, right = slopes(widths)
        slope, curvature = (left + right) / 2, (right - left) / widths
        if basis := self.basis:
            on_kink = distances <= ON_KINK * self.typical
            slope = np.where(on_kink, np.sqrt(np.abs(left * right)), slope)
            # Where rows are few, as in a rare category, the kernel is wider.
            leverages = MemoryRows(block).map_reduce(lambda part: [basis.leverage(part)])
            widths = self.bandwidth * np.maximum(np.concatenate(leverages), 1) ** (1 / 3)
            left, right = slopes(widths)
            # The fit passes through some rows by construction. Counted in full they would overstate
            # the density, most of all in a tail; benchmarks/standard_errors.py checks this share.
            curvature = np.where(on_kink, self.tail, 1) * (right - left) / widths
        elif problem.link == "log":  # these rows are on their way to an optimum at infinity
            curvature[(block.y == 0) & (linear < self.vanished)] = 0
        return block._replace(
            y=block.weighted(np.nan_to_num(slope)), w=block.weighted(np.fmax(curvature, 0))
        )


def _by_group(groups: Integers, values: Floats) -> GroupSums:
    order = np.argsort(groups, kind="stable")
    names, firsts = np.unique(groups[order], return_index=True)
    return names, np.add.reduceat(values[order], firsts)


def _unshifted(basis: Basis, origin: Floats) -> Floats:
    matrix = basis.matrix.copy()
    matrix[0] -= origin @ matrix[1:]
    return matrix


def _where_determined(errors: Floats, problem: Problem, origin: Floats, basis: Basis) -> Floats:
    errors[np.array(basis.collinear(), int) + 1] = np.nan
    if problem.intercept and (basis.relation[0].any() or origin[basis.dependent - 1].any()):
        errors[0] = np.nan
    return errors
