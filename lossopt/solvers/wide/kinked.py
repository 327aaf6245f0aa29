"""The optimum of a kinked loss on a wide design, by an interior point with a proved gap.

Where levels have many rows, only a band of those near the plane takes part, and the others enter
through their signs. A row joins as soon as the plane comes near it, and the gap counts all rows.
"""

from typing import NamedTuple

import numpy as np

from lossopt.design.rows import Block, MemoryRows, Rows
from lossopt.solvers import penalty
from lossopt.solvers.exact import interior_point
from lossopt.solvers.exact.kinked_program import TARGET_ROUNDING, Vertex
from lossopt.solvers.precision import SUM_ROUNDING, TINY
from lossopt.solvers.wide.basis import WideBasis
from lossopt.solvers.wide.least_squares import least_squares
from lossopt.solvers.wide.normal import Layout
from lossopt.solvers.wide.route import basis_of
from lossopt.support.arrays import Floats, Mask
from lossopt.support.statistics import typical_size

FEWEST_BAND_ROWS = 30_000  # fewer all take part
DAMPINGS = (1.0, 1.0, 1.0, 0.4, 0.2, 0.1)  # of the steps on a smoothed loss that find the band
BAND = 2.5  # half its width, in rough standard errors of a row's prediction
INSIDE = 1.7  # the share of rows to round the kink over, in standard errors of that share
LEAST_NARROWING = 0.5  # rows that are tied on the plane must not close the band
LEEWAY, MOST_WIDENINGS = 0.45, 4  # a level's mean share must lie this near to a half
MEDIANS_IN_SIGMA = 1.5  # of normal errors' sizes
LEAST_SIZE, PRIOR_ROWS = 0.1, 2  # keep a level's noise, against the usual, from following few rows
WIDEST_BAND = 0.6  # beyond this share of rows a band saves nothing
MOST_BAND_STEPS, MOST_STEPS = 60, 200
FINAL_GAP = 1e-10  # of the objective
OUTLYING = 100  # times a usual target's cost
ZEROING_SLACK = 100  # times the gap: what exact zeros may cost
FEASIBLE = 1e-9  # of a column's weight: the imbalance of its shares that rounding explains


class Program(NamedTuple):
    """Minimise Σ w·max(level·r, (level - 1)·r) + l1·|beta| + l2·beta²/2."""

    block: Block
    level: float
    l1: Floats
    l2: Floats
    basis: WideBasis

    def objective(self, beta: Floats, errors: Floats) -> float:
        cost = self.block.total((self.level - (errors < 0)) * errors)
        return float(cost + penalty.value(beta, self.l1, self.l2))


def solve(
    rows: Rows, level: float, intercept: bool, l1: Floats, l2: Floats, most_steps: int | None
) -> tuple[Vertex, int, WideBasis]:
    """The optimum, the steps that it took, and the basis."""
    basis, block = basis_of(rows, intercept, l1 + l2), rows.everything()
    program = Program(block._replace(w=block.weights), level, l1, l2, basis)
    size = typical_size(block.y - np.median(block.y[:: 1 + block.size // FEWEST_BAND_ROWS]))
    ridge = (l2 * size + l1) / rows.total_weight if (l1 + l2).any() else None
    beta, steps = least_squares(rows, intercept, ridge)[0], 0
    tails = min(1, 4 * level, 4 * (1 - level))  # a band that is as large as a tail is no guide
    if block.size >= FEWEST_BAND_ROWS and most_steps is None:
        beta, widths = _approach(program, beta)
        if ridge is None:
            widths = _balanced(program, beta, widths)
        if np.mean(np.abs(block.residuals(beta)) <= BAND * widths) < WIDEST_BAND * tails:
            vertex, steps = _minimise(program, beta, widths, MOST_BAND_STEPS)
            if vertex.finished:
                return vertex, steps, basis
    vertex, more = _minimise(program, beta, None, most_steps or MOST_STEPS)
    return vertex, steps + more, basis


def _approach(program: Program, beta: Floats) -> tuple[Floats, Floats]:
    """The optimum, roughly, with each kink rounded over a standard error; and those widths."""
    block, level, l1, l2, basis = program
    layout, rows, w = basis.layout, MemoryRows(block), block.weights
    # Each level's share of the variance of a prediction, as if levels were independent.
    variances = np.full(block.size, layout.numbers.shape[1] / block.size)
    for part in (layout.factor.power(2), layout.others.power(2)):
        variances += part @ ((w**2 @ part) / np.maximum(w @ part, TINY**0.5) ** 2)
    errors, member = np.sqrt(variances), layout.factor.astype(bool).astype(float)
    inside = min(INSIDE * np.sqrt(level * (1 - level)) * errors.mean(), 1)
    if basis.free[0]:
        beta = np.append(beta[0] + np.quantile(block.residuals(beta), level), beta[1:])
    widths, curvatures = np.empty(block.size), np.empty(block.size)

    def measure(part: Block) -> Floats:
        at = slice(part.start - block.start, part.start - block.start + part.size)
        residuals, own = part.residuals(beta), widths[at]
        reach = np.maximum(np.abs(residuals), own)
        curvatures[at] = part.weighted(np.where(reach > own, damping, 1) / (2 * reach))
        return part.design.rmatvec(part.weighted(level - 0.5 + residuals / (2 * reach)))

    for step, damping in enumerate(DAMPINGS):  # noqa: B007
        if step in (0, 2):  # the second time, outliers no longer set the residuals' size
            sizes = np.abs(block.residuals(beta))
            usual = typical_size(sizes[:: 1 + block.size // FEWEST_BAND_ROWS])
            # By geometric means, since one level's rows may be far noisier than another's.
            logs = np.log(sizes / usual + LEAST_SIZE) @ member / (member.sum(axis=0) + PRIOR_ROWS)
            widths[:] = MEDIANS_IN_SIGMA * usual * np.exp(member @ logs) * errors
        if step in (2, 4):  # fewer rows lie near a quantile in a tail
            sample = slice(0, None, 1 + block.size // FEWEST_BAND_ROWS)
            distances = np.abs(block.select(sample).residuals(beta)) / widths[sample]
            widths *= max(np.quantile(distances, inside), LEAST_NARROWING)
        descent = rows.map_reduce(measure)
        ridge = l2 + l1 / np.maximum(np.abs(beta), widths.min())
        normal = layout.gram(curvatures).factorised(ridge, basis.free)
        beta = beta + normal.solve(descent - ridge * beta)
    return beta, widths


def _balanced(program: Program, beta: Floats, widths: Floats) -> Floats:
    """Wider for the rows of each level whose band could not balance the rows outside it."""
    block, layout = program.block, program.basis.layout
    errors, w = block.residuals(beta), block.weights
    parts = [part.astype(bool).astype(float) for part in (layout.factor, layout.others)]
    for _ in range(MOST_WIDENINGS):
        inside, above = w * (np.abs(errors) <= BAND * widths), w * (errors > BAND * widths)
        # The shares of the rows inside must make up what those above leave of the level's own.
        off_centre, lopsided = (1 - program.level) * w - above - inside / 2, np.zeros(block.size)
        for part in parts:
            lopsided += part @ (np.abs(off_centre @ part) > LEEWAY * (inside @ part))
        if not (lopsided := (lopsided > 0) & (inside == 0)).any():
            break
        widths = np.where(lopsided, 2 * widths, widths)
    return widths


class _Band:
    """The hinges of the chosen rows, after one for each |beta|. Other rows keep their sides."""

    def __init__(self, program: Program, chosen: Mask, above: Mask) -> None:
        block, level, self.l1, self.l2, basis = program
        whole, self.free = chosen.all(), basis.free
        self.block = block if whole else block.select(chosen)
        self.layout = basis.layout if whole else Layout(self.block.design)
        self.columns = np.flatnonzero(self.l1)
        self.costs = np.concatenate([2 * self.l1[self.columns], self.block.weights])
        slopes = block.weighted(np.where(above & ~chosen, level, level - 1))
        self.descent = block.design.rmatvec(slopes) - self.l1
        self.targets = self.costs * np.concatenate([np.zeros(len(self.columns)), self.block.y])

    def matvec(self, beta: Floats) -> Floats:
        return self.costs * np.concatenate([beta[self.columns], self.block.design.matvec(beta)])

    def rmatvec(self, values: Floats) -> Floats:
        values = self.costs * values
        sums = self.block.design.rmatvec(values[len(self.columns) :])
        sums[self.columns] += values[: len(self.columns)]
        return sums

    def stepped(
        self, box: Floats, slack: Floats, residuals: Floats, surplus: Floats, small: float
    ) -> tuple[Floats, Floats, Floats]:
        weights, ridge = interior_point.row_weights(box, slack) * self.costs**2, self.l2.copy()
        ridge[self.columns] += weights[: len(self.columns)]
        normal = self.layout.gram(weights[len(self.columns) :]).factorised(ridge, self.free)

        def respond(pulls: Floats) -> interior_point.Response:
            move = normal.solve(surplus + self.rmatvec(pulls))
            return move, self.matvec(move)

        return interior_point.stepped(box, slack, residuals, respond, small, bool(self.l2.any()))


def _central(residuals: Floats, barrier: Floats | float) -> tuple[Floats, Floats]:
    """The box and slack of hinges with these residuals, on the path of this barrier."""
    near = barrier + barrier**2 / (np.hypot(barrier, residuals / 2) + np.abs(residuals) / 2)
    slack = near + np.maximum(np.outer([-1, 1], residuals), 0)
    return barrier / slack, slack


def _minimise(
    program: Program, beta: Floats, widths: Floats | None, most_steps: int
) -> tuple[Vertex, int]:
    """With `widths`, only rows that come within them of the plane take part."""
    block, _, l1, l2, basis = program
    errors = block.residuals(beta)
    above = errors > 0
    chosen = np.ones(block.size, bool) if widths is None else np.abs(errors) <= BAND * widths
    band = _Band(program, chosen, above)
    first, residuals = len(band.columns), band.targets - band.matvec(beta)
    rounding = TARGET_ROUNDING * float(block.total(np.abs(block.y))) + TINY
    box, slack = _central(residuals, max(np.abs(residuals).mean() / 2, rounding / block.size))
    allowed = FEASIBLE * (block.design.absolute().rmatvec(block.weights) + l1)
    objective = program.objective(beta, errors)
    if objective <= rounding:  # no objective is below 0
        return Vertex(beta, objective, True), 0
    # A few huge targets must not end the search for the other rows' plane.
    sample = block.select(slice(0, None, 1 + block.size // FEWEST_BAND_ROWS))
    usual = typical_size(sample.weighted(sample.y - np.median(sample.y)))
    objective = min(objective, OUTLYING * usual * block.size)
    best = Vertex(beta, np.inf, False)
    for step in range(most_steps + 1):
        residuals = band.targets - band.matvec(beta)
        gap = float(((residuals > 0) - box[0]) @ residuals)
        if widths is None:
            errors = residuals[first:] / band.costs[first:].clip(TINY)
        else:
            errors = block.residuals(beta)
            joining = (np.where(above, errors, -errors) < widths / 2) & ~chosen
            if ((errors[joining] > 0) != above[joining]).any():
                box, slack = _joined(box, slack, block, errors, widths, chosen, joining, above)
                chosen = chosen | joining
                band, best = _Band(program, chosen, above), Vertex(beta, np.inf, False)
                residuals, gap = band.targets - band.matvec(beta), np.inf
        if step % 4 == 0:
            objective = min(objective, program.objective(beta, errors))
        surplus = (band.rmatvec(box[0]) + band.descent - l2 * beta) * basis.free
        small = max(FINAL_GAP * objective, rounding)
        if np.all(np.abs(surplus) <= allowed) and gap < best.excess:
            best = Vertex(beta, gap, gap <= small)
            if best.finished:
                break
        if step == most_steps or not SUM_ROUNDING * small < np.vdot(box, slack) < np.inf:
            break
        box, slack, move = band.stepped(box, slack, residuals, surplus, small / box.size)
        beta = beta + move
    if not np.isfinite(best.excess):
        return Vertex(beta if np.isfinite(beta).all() else best.beta, np.inf, False), step
    return _with_zeros(program, best, box[:, :first]) if first else best, step


def _joined(
    box: Floats,
    slack: Floats,
    block: Block,
    errors: Floats,
    widths: Floats,
    chosen: Mask,
    joining: Mask,
    above: Mask,
) -> tuple[Floats, Floats]:
    """With hinges for the joining rows, as if each still lay on the side that it came from."""
    sides = np.where(above[joining], 1, -1) * block.weights[joining]
    distances = sides * np.maximum(np.abs(errors[joining]), widths[joining])
    new_box, new_slack = _central(distances, np.vdot(box, slack) / box.size)
    places = box.shape[1] - chosen.sum() + np.cumsum(chosen)[joining]
    return np.insert(box, places, new_box, axis=1), np.insert(slack, places, new_slack, axis=1)


def _with_zeros(program: Program, found: Vertex, box: Floats) -> Vertex:
    """The interior point only approaches 0. A coefficient is there if it leaves slope unused."""
    block, l1, beta = program.block, program.l1, found.beta.copy()
    columns, before = np.flatnonzero(l1), program.objective(beta, block.residuals(beta))
    shares = (l1 * np.abs(beta))[columns] / (before / len(columns) + TINY)
    beta[columns[shares < box.min(axis=0)]] = 0
    rise = max(program.objective(beta, block.residuals(beta)) - before, 0)
    harmless = rise <= ZEROING_SLACK * (found.excess + FINAL_GAP * before)
    return found._replace(beta=beta, excess=found.excess + rise) if harmless else found
