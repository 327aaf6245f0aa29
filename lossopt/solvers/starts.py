"""Where to start on a loss that is not convex: many starts race on a sample, and the best goes on.

All starts descend together, as one array, by reweighted least squares with slopes from finite
differences. That needs no JAX, and rounds off any kink, declared or not.
"""

import functools

import numpy as np

from lossopt.design.rows import Block, MemoryRows, joined, scattered
from lossopt.losses.links import LINKS
from lossopt.solvers import penalty
from lossopt.solvers.basis import whiten
from lossopt.solvers.problem import Problem
from lossopt.support.arrays import Floats, Mask

SAMPLE_ROWS, ROWS_PER_TERM = 1000, 5
FEWEST_STARTS, MOST_STARTS = 4, 256
WORK = 1_500_000
"""Starts × rows × the cost of a row, which keeps a race to some hundredths of a second."""
ROW_COST = 50
"""Evaluating a row's loss costs about as much as this many entries of its outer product."""
HEATS = ((6, 1e-1), (8, 1e-2), (16, 1e-3))
"""The steps of each heat, and the width of its differences as a fraction of a typical error."""
SHARE_KEPT, FINALISTS = 0.25, 2
STEP_LENGTHS = ((3.0, 1.0), (0.3, 0.03))
"""Reweighted least squares usually steps too short. Where neither of the first two gains, as when
an exponential makes the step far too long, the others are tried."""
MET = 0.5  # of the differences' width: points this close to each other have the same way ahead
TILTS = (2, -1, 1, -2)
"""Powers of the targets' size to weight a start by. With a log link, 2 is like a squared loss."""
SHRINKAGES = (0.75, 0.5, 0.25)
DEEPEST_DROP = 15
"""In typical errors. Under a log link that is far enough to predict next to nothing."""
SAME_BASIN = 1e-3
"""The relative difference of objectives below which a sample cannot rank two minima."""
NEAR = 0.1
"""A robust start this near its minimum is better than a fit to the sample alone."""
VISIBLE_RISE = 0.25
"""How far above the minimum training starts at most, relative to it."""
DAMPING = 1e-10  # of the trace, so that a singular system can be solved


def best(problem: Problem, robust: Floats) -> Floats:
    """A point in the deepest basin found. `robust` is a start that outliers have not moved."""
    size = max(SAMPLE_ROWS, ROWS_PER_TERM * len(robust))
    if _affordable_starts(min(size, problem.rows.count), len(robust)) < 1:
        flat = problem.constant_start()
        return _lowest(problem, [robust, *(robust + np.outer(SHRINKAGES, flat - robust)), flat])
    all_rows = problem.rows.count <= size
    sample = problem.rows.everything() if all_rows else _sample(problem, robust, size)
    race = _Race(problem, sample, robust)
    if not race.design.size:
        return robust
    thetas = race.starts()
    [unmoved] = race.objectives(thetas[:1])
    for steps, width in HEATS:
        thetas, objectives = race.descended(thetas, steps, width * race.typical)
        # The robust start stays first and always goes on, as the one to beat.
        count = max(int(SHARE_KEPT * len(thetas)), FINALISTS)
        kept = 1 + np.argsort(objectives[1:], kind="stable")[:count]
        thetas, objectives = thetas[[0, *kept]], objectives[[0, *kept]]
    betas = race.betas(thetas)
    if all_rows:
        return betas[np.argmin(objectives)]
    # Under a link, the robust start can be in the right basin and yet explode on a far row.
    least = objectives.min()
    if objectives[0] - least <= SAME_BASIN * abs(least) and unmoved - least <= NEAR * abs(least):
        return robust
    return _lowest(problem, [robust, problem.constant_start(), *betas[: 1 + FINALISTS]])


def above_minimum(problem: Problem, minimum: Floats) -> Floats:
    """A point up the side of this minimum's basin, towards the flat model, to train down from."""
    way, least = problem.constant_start() - minimum, problem.objective(minimum)
    highest = least + VISIBLE_RISE * problem.gap_scale(least)
    fractions = 2.0 ** np.arange(-8, 1)
    start, height = minimum + fractions[0] * way, least
    for fraction in fractions:
        objective = problem.objective(minimum + fraction * way)
        if not height <= objective <= highest:
            break
        start, height = minimum + fraction * way, objective
    return start


def _affordable_starts(rows: int, terms: int) -> float:
    return WORK / (rows * (ROW_COST + terms**2 / 4))


def _lowest(problem: Problem, betas: list[Floats]) -> Floats:
    return betas[np.argmin(_or_infinite(np.array([*map(problem.objective, betas)])))]


def _or_infinite(objectives: Floats) -> Floats:
    return np.where(np.isfinite(objectives), objectives, np.inf)


def _overtaken(thetas: Floats, objectives: Floats, reach: float) -> Mask:
    """Which points have a lower one within `reach`."""
    products, ranks = thetas @ thetas.T, np.argsort(np.argsort(objectives, kind="stable"))
    squares = products.diagonal() + products.diagonal()[:, None] - 2 * products
    return np.asarray(((squares < reach**2) & (ranks < ranks[:, None])).any(axis=1))


def _drawn(odds: Floats, count: int, most: int, random: np.random.Generator) -> Mask:
    """`count` masks, each of 1 to `most` rows that are drawn with these odds."""
    arrivals = random.exponential(size=(count, len(odds))) / odds
    return np.argsort(np.argsort(arrivals)) < random.integers(1, most + 1, (count, 1))


def _sample(problem: Problem, beta: Floats, size: int) -> Block:
    """A reweighted sample that is sure to hold the few rows that carry much of the loss."""
    count = problem.rows.count
    total = abs(problem.objective(beta)) * problem.rows.total_weight

    def draw(block: Block) -> list[Block]:
        linear = block.design.matvec(beta)
        losses = block.weighted(np.abs(problem.row_losses(linear, block.y, block.exposure)))
        chance = np.minimum(size / 2 * (np.nan_to_num(losses / total) + 1 / count), 1)
        chosen = np.flatnonzero(scattered(block.size) % 1 < chance)
        drawn = block.select(chosen)
        return [drawn.reweighted(1 / chance[chosen])]

    return joined(problem.rows.map_reduce(draw))


class _Race:
    """Points are rows of `thetas`: offsets from the robust start, in the sample's basis."""

    def __init__(self, problem: Problem, sample: Block, robust: Floats) -> None:
        self.problem, self.sample, self.robust = problem, sample, robust
        basis = whiten(MemoryRows(sample), problem.intercept, problem.ridge())
        self.matrix, self.design = basis.matrix, basis.whitened(sample)
        self._tiled, self._penalised = sample.y, problem.penalised
        self.offset = sample.design.matvec(robust)
        self.weights = sample.weights / sample.weights.sum()
        self.typical = float(problem.errors_ahead(robust)[0])
        targets = np.asarray(LINKS[problem.link].to_linear(sample.rates))
        reachable = np.isfinite(targets)
        # A target that the link cannot reach, as 0 for a logarithm, pulls below all the others.
        self.targets = np.where(reachable, targets, targets[reachable].min(initial=0) - 1)

    def betas(self, thetas: Floats) -> Floats:
        return self.robust + thetas @ self.matrix.T

    def starts(self) -> Floats:
        """The robust start, the flat model, and least-squares fits that favour various rows."""
        (rows, terms), random = self.design.shape, np.random.default_rng(0)
        count = int(np.clip(_affordable_starts(rows, terms), FEWEST_STARTS, MOST_STARTS))
        way = self.problem.constant_start() - self.robust
        flat = np.asarray(np.linalg.lstsq(self.matrix, way)[0], float)
        sizes = np.abs(self.sample.y)
        sizes = np.maximum(sizes, sizes[sizes > 0].min(initial=sizes.max() or 1.0))
        tilted = np.array([self.weights * (sizes / sizes.max()) ** power for power in TILTS])
        starts = [np.zeros(terms), flat, *self._least_squares(tilted, self.targets - self.offset)]
        if self.problem.penalised:
            starts.extend(np.outer(SHRINKAGES, flat))
        if (each := (count - len(starts)) // 2) > 0:
            starts.extend(self._through_few_rows(each, flat, random))
            starts.extend(self._through_costly_rows(each, random))
        return np.array(starts[:count])

    def _through_few_rows(self, count: int, flat: Floats, random: np.random.Generator) -> Floats:
        """A few rows are likely to hold no outlier. What they leave open stays as in `flat`."""
        chosen = _drawn(np.ones(self.sample.size), count, 2 * len(flat), random)
        residuals = self.targets - self.offset - self.design @ flat
        return flat + self._least_squares(chosen.astype(float), residuals)

    def _through_costly_rows(self, count: int, random: np.random.Generator) -> Floats:
        """Steep fits that meet a few costly rows, and give up the rest by passing below them."""
        costs = self.weights * np.abs(self._losses(self.offset[None])[0])
        chosen = _drawn(costs, count, 4, random)
        drops = self.typical * random.uniform(0, DEEPEST_DROP, (count, 1))
        weights = np.where(chosen, 1.0, self.weights / 100)
        return self._least_squares(weights, self.targets - self.offset - drops * ~chosen)

    def descended(self, thetas: Floats, steps: int, width: float) -> tuple[Floats, Floats]:
        """The points after these steps, and their objectives. Of points that meet, one goes on."""
        thetas, objectives = thetas.copy(), self.objectives(thetas)
        moving = np.isfinite(objectives)  # outside the loss's domain there is no slope to follow
        for _ in range(steps):
            if not moving.any():
                break
            before = objectives[moving]
            thetas[moving], after = self._advanced(thetas[moving], before, width)
            objectives[moving] = after
            moving[moving.copy()] = before - after > SAME_BASIN / 100 * np.abs(after)
            kept = ~_overtaken(thetas, objectives, MET * width)
            kept[0] = True
            thetas, objectives, moving = thetas[kept], objectives[kept], moving[kept]
        return thetas, objectives

    def _advanced(self, origins: Floats, before: Floats, width: float) -> tuple[Floats, Floats]:
        """Each point after one step of the best length, and its objective."""
        moves, thetas, objectives = self._steps(origins, width), origins.copy(), before.copy()
        for lengths in STEP_LENGTHS:
            if not len(stuck := np.flatnonzero(objectives == before)):
                break
            for length in lengths:
                trials = origins[stuck] + length * moves[stuck]
                reached = self.objectives(trials)
                lower = reached < objectives[stuck]
                thetas[stuck[lower]], objectives[stuck[lower]] = trials[lower], reached[lower]
        return thetas, objectives

    def _losses(self, linear: Floats) -> Floats:
        # A user's loss may expect one dimension.
        if len(self._tiled) < linear.size:
            self._tiled = np.tile(self.sample.y, len(linear))
        targets, exposure = self._tiled[: linear.size], self.sample.exposure
        exposure = None if exposure is None else np.tile(exposure, len(linear))
        return self.problem.row_losses(linear.ravel(), targets, exposure).reshape(linear.shape)

    def objectives(self, thetas: Floats) -> Floats:
        objectives = self._losses(self.offset + thetas @ self.design.T) @ self.weights
        if self._penalised:
            objectives += penalty.value(self.betas(thetas), self.problem.l1, self.problem.l2)
        return _or_infinite(objectives)

    def _steps(self, thetas: Floats, width: float) -> Floats:
        linear, problem = self.offset + thetas @ self.design.T, self.problem
        below, here, above = (self._losses(linear + side) for side in (-width, 0, width))
        slopes = (above - below) / (2 * width)
        secants = np.abs(slopes) / np.maximum(np.abs(linear - self.targets), width)
        curvatures = np.maximum((above + below - 2 * here) / width**2, secants)
        normal = self._normal(self.weights * curvatures)
        gradients = (self.weights * slopes) @ self.design
        if problem.penalised:
            betas = self.betas(thetas)
            near_zero = width * np.linalg.norm(self.matrix, axis=1) + np.finfo(float).tiny
            ridge = penalty.as_ridge(betas, problem.l1, problem.l2, near_zero)
            normal += (self.matrix.T * ridge[:, None]) @ self.matrix
            gradients += (ridge * betas) @ self.matrix
        return -_solved(normal, gradients)

    def _normal(self, weights: Floats) -> Floats:
        terms = self.design.shape[1]
        if len(weights) < terms:
            return (self.design.T * weights[:, None]) @ self.design
        return (weights @ self._outer_products).reshape(-1, terms, terms)

    @functools.cached_property
    def _outer_products(self) -> Floats:
        """Of each row with itself. With many points, one product then gives all their matrices."""
        return (self.design[:, :, None] * self.design[:, None]).reshape(len(self.design), -1)

    def _least_squares(self, weights: Floats, residuals: Floats) -> Floats:
        return _solved(self._normal(weights), (weights * residuals) @ self.design)


def _solved(matrices: Floats, vectors: Floats) -> Floats:
    """Each system's solution, with no move where it is undetermined or has overflowed."""
    sizes = np.trace(matrices, axis1=1, axis2=2)[:, None]
    usable = np.isfinite(sizes) & (sizes > 0) & np.isfinite(vectors).all(axis=1, keepdims=True)
    matrices = np.where(usable[:, None], matrices / sizes[:, None], 0)
    vectors = np.where(usable, vectors / sizes, 0)
    damped = matrices + DAMPING * np.eye(vectors.shape[1])
    return np.asarray(np.linalg.solve(damped, vectors[..., None])[..., 0], float)
