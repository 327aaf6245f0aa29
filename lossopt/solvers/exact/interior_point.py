"""Mehrotra's primal-dual interior point method for a sum of hinges.

    minimise  Σ max(t - Aθ, 0) + g·θ + θᵀQθ/2

Its dual has a share x in [0, 1] for each row, with Aᵀx = g + Qθ. Given such shares,
Σ (max(r, 0) - x·r) with r = t - Aθ bounds the distance from the optimum.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lossopt.solvers.precision import LAST_DIGITS
from lossopt.support.arrays import Floats, Mask

MOST_STEPS = 120
FEASIBLE = 1e-10  # the relative violation of the dual's constraints that rounding explains
RUNAWAY = 1e8  # a gap that grows by this factor means an unbounded problem
NEARLY_DONE = 1e-8  # of the residuals' size: the gap at which that size is measured anew
FINAL_GAP = 1e-11  # per row, of the residuals' size: enough to tell which rows are on kinks
OVERSHOOT = 1e-4  # a gap this far below the final one, yet infeasible, will not recover
LEAST_PIVOT = 1e-200  # for a direction that no row touches
TO_BOUNDARY = 0.9995  # the customary share of the way that a step may go

Response = tuple[Floats, Floats]
"""A move of θ, and the fall that it brings in each residual."""


class Hinges(NamedTuple):
    A: Floats
    t: Floats
    g: Floats
    Q: Floats | None = None


class Point(NamedTuple):
    theta: Floats
    shares: Floats
    on_kink: Mask
    """The rows whose residual is zero at every optimum."""
    steps: int
    feasible: bool
    """Whether the shares meet the dual's constraints. They cannot if the problem is unbounded."""
    finished: bool


def minimise(problem: Hinges, shares: Floats, typical: float, most_steps: int) -> Point:
    """Start from θ = 0 and these shares. `typical` is the size of an ordinary residual."""
    A, t, g, Q = problem
    count, rank = A.shape
    resolution = LAST_DIGITS * typical
    At = np.ascontiguousarray(A.T)
    scaled = np.empty_like(At)
    theta = np.zeros(rank)
    # Rows of `box` are x and 1 - x; rows of `slack` are the residual's negative and positive parts.
    box = np.stack([shares, 1 - shares])
    slack = np.maximum(np.stack([-t, t]), 0) + max(np.abs(t).mean(), typical) / 2
    allowed = FEASIBLE * np.abs(At).sum(axis=1).max(initial=0)
    runaway = RUNAWAY * slack.max()
    size, last_feasible = np.inf, None
    for step in range(most_steps + 1):
        residuals = t - theta @ At
        mu = (box * slack).sum() / box.size
        surplus = At @ box[0] - (g if Q is None else g + Q @ theta)
        feasible = bool(np.abs(surplus).max(initial=0) <= allowed)
        if feasible:
            last_feasible = box, slack, theta
        if (
            mu < NEARLY_DONE * size
        ):  # by the median, since one huge residual must not end the search
            size = np.partition(np.abs(residuals), count // 2)[count // 2]
        small = max(FINAL_GAP * size, resolution)
        finished = feasible and mu <= small
        if finished or step == most_steps or not OVERSHOOT * small < mu < runaway:
            break
        np.multiply(At, np.sqrt(row_weights(box, slack)), out=scaled)
        normal = scaled @ scaled.T if Q is None else scaled @ scaled.T + Q
        # Directions in which the optimum is not unique have no curvature left near the end.
        normal.flat[:: rank + 1] *= 1 + LAST_DIGITS
        normal.flat[:: rank + 1] += LEAST_PIVOT

        def respond(pulls: Floats, normal: Floats = normal, surplus: Floats = surplus) -> Response:
            move = np.asarray(np.linalg.solve(normal, surplus + At @ pulls), float)
            return move, move @ At

        box, slack, move = stepped(box, slack, residuals, respond, small, Q is not None)
        theta = theta + move
    if last_feasible and not feasible:  # rounding took over, and the later steps prove nothing
        (box, slack, theta), feasible = last_feasible, True
    on_kink = slack.max(axis=0) < box.min(axis=0) * max(size, resolution / FINAL_GAP)
    return Point(theta, box[0], on_kink, step, feasible, finished)


def row_weights(box: Floats, slack: Floats) -> Floats:
    """Each row's weight in the normal equations."""
    return 1 / (slack[0] / box[0] + slack[1] / box[1])


def stepped(
    box: Floats,
    slack: Floats,
    residuals: Floats,
    respond: Callable[[Floats], Response],
    small: float,
    curved: bool,
) -> tuple[Floats, Floats, Floats]:
    """The next box and slack, and the move of θ. The gap per row is not to fall far below `small`.

    `respond` solves the normal equations for each row's pull. If the problem is `curved`, θ
    enters the dual's constraints, and so both sides go equally far.
    """
    ratios, box_step, mu = slack / box, np.empty_like(box), (box * slack).sum() / box.size
    weights = 1 / (ratios[0] + ratios[1])
    aim, wanted = np.zeros((2, 1)), residuals
    for correcting in (False, True):
        move, fall = respond(weights * wanted)
        np.multiply(weights, wanted - fall, out=box_step[0])
        np.negative(box_step[0], out=box_step[1])
        slack_step = aim - slack - ratios * box_step
        dual = 1 / max(1.0, -(box_step / box).min() / TO_BOUNDARY)
        primal = 1 / max(1.0, -(slack_step / slack).min() / TO_BOUNDARY)
        if curved:
            dual = primal = min(dual, primal)
        next_box, next_slack = box + dual * box_step, slack + primal * slack_step
        if not correcting:
            centred = (np.vdot(next_box, next_slack) / (box.size * mu)) ** 2 * mu
            trust = min(1.0, 4 * min(dual, primal))  # a blocked predictor says little
            aim = (max(centred, small / 10) - trust * box_step * slack_step) / box
            wanted = residuals + aim[0] - aim[1]
    return next_box, next_slack, primal * move
