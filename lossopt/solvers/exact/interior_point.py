"""Mehrotra's primal-dual interior point method for a sum of hinges.

    minimise  Σ max(t - Aθ, 0) + g·θ + θᵀQθ/2

Its dual has a share x in [0, 1] for each row, with Aᵀx = g + Qθ. Given such shares,
Σ (max(r, 0) - x·r) with r = t - Aθ bounds the distance from the optimum.
"""

from typing import NamedTuple

import numpy as np

from lossopt.support.arrays import Floats, Mask

MOST_STEPS = 120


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
    resolution = 1e-14 * typical
    At = np.ascontiguousarray(A.T)
    scaled = np.empty_like(At)
    theta = np.zeros(rank)
    # Rows of `box` are x and 1 - x; rows of `slack` are the residual's negative and positive parts.
    box = np.stack([shares, 1 - shares])
    slack = np.maximum(np.stack([-t, t]), 0) + max(np.abs(t).mean(), typical) / 2
    box_step = np.empty_like(box)
    allowed = 1e-10 * np.abs(At).sum(axis=1).max(initial=0)
    runaway = 1e8 * slack.max()
    size, last_feasible = np.inf, None
    for step in range(most_steps + 1):
        residuals = t - theta @ At
        products = box * slack
        mu = products.sum() / (2 * count)
        surplus = At @ box[0] - (g if Q is None else g + Q @ theta)
        feasible = bool(np.abs(surplus).max(initial=0) <= allowed)
        if feasible:
            last_feasible = box, slack, theta
        if mu < 1e-8 * size:  # by the median, since one huge residual must not end the search
            size = np.partition(np.abs(residuals), count // 2)[count // 2]
        small = max(1e-11 * size, resolution)
        finished = feasible and mu <= small
        if finished or step == most_steps or not 1e-4 * small < mu < runaway:
            break
        ratios = slack / box
        weights = 1 / (ratios[0] + ratios[1])
        np.multiply(At, np.sqrt(weights), out=scaled)
        normal = scaled @ scaled.T if Q is None else scaled @ scaled.T + Q
        # Directions in which the optimum is not unique have no curvature left near the end.
        normal.flat[:: rank + 1] *= 1 + 1e-14
        normal.flat[:: rank + 1] += 1e-200
        aim, wanted = 0.0, residuals
        for correcting in (False, True):
            move = np.linalg.solve(normal, surplus + At @ (weights * wanted))
            np.multiply(weights, wanted - move @ At, out=box_step[0])
            np.negative(box_step[0], out=box_step[1])
            slack_step = aim - slack - ratios * box_step
            dual = 1 / max(1.0, -(box_step / box).min() / 0.9995)
            primal = 1 / max(1.0, -(slack_step / slack).min() / 0.9995)
            if Q is not None:
                dual = primal = min(dual, primal)
            next_box, next_slack = box + dual * box_step, slack + primal * slack_step
            if not correcting:
                centring = (np.vdot(next_box, next_slack) / (2 * count * mu)) ** 2
                trust = min(1.0, 4 * min(dual, primal))  # a blocked predictor says little
                aim = (max(centring * mu, small / 10) - trust * box_step * slack_step) / box
                wanted = residuals + aim[0] - aim[1]
        box, slack, theta = next_box, next_slack, theta + primal * move
    if last_feasible and not feasible:  # rounding took over, and the later steps prove nothing
        (box, slack, theta), feasible = last_feasible, True
    on_kink = slack.max(axis=0) < box.min(axis=0) * max(size, 1e11 * resolution)
    return Point(theta, box[0], on_kink, step, feasible, finished)
