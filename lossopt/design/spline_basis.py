"""A smooth basis for number columns: a line, and ramps that rise between quantiles."""

import msgspec
import numpy as np

from lossopt.design.matrix import Design
from lossopt.support.arrays import Floats, Positions

FEWEST_KNOTS, MOST_KNOTS = 4, 16


class Spline(msgspec.Struct, frozen=True):
    """Each ramp is the integral of a hat between three knots, so its slope is continuous.

    A ridge on the ramps pulls the curve towards the line. Beyond the end knots it stays level.
    """

    term: int
    knots: list[float]

    @property
    def width(self) -> int:
        return len(self.knots)

    def basis(self, values: Floats) -> Floats:
        """The line, then a ramp for each knot but the last, which would repeat the line."""
        knots = np.array(self.knots)
        values, gaps = np.clip(values, knots[0], knots[-1]), np.diff(knots)
        # How far each value has come through each gap, and the two hats' areas over that stretch.
        through = np.clip((values[:, None] - knots[:-1]) / gaps, 0, 1)
        rising = gaps * through**2 / 2
        ramps = gaps * through - rising
        ramps[:, 1:] += rising[:, :-1]
        return np.column_stack([values - knots[0], ramps])


def spline_for(term: int, values: Floats, count: int) -> Spline | None:
    """With up to `count` knots at quantiles. None for a column of two values, which has no bend."""
    distinct = np.unique(values)
    if len(distinct) <= 2:
        return None
    if len(distinct) > count:
        levels = np.linspace(0, 1, count)
        # A value that fills much of the column, such as 0, would swallow most of the knots.
        by_rows = np.unique(np.quantile(values, levels, method="nearest"))
        distinct = by_rows if 2 * len(by_rows) > count else np.quantile(distinct, levels)
    return Spline(term, distinct.tolist())


def knot_count(rows: int) -> int:
    return int(np.clip(round(rows ** (1 / 3)), FEWEST_KNOTS, MOST_KNOTS))


def other_terms(splines: list[Spline], width: int) -> Positions:
    return np.setdiff1d(np.arange(width), [spline.term for spline in splines])


def expanded(design: Design, splines: list[Spline]) -> Design:
    """The terms that have no spline, then each spline's basis."""
    if not splines:
        return design
    values = design.columns(np.array([spline.term for spline in splines])).dense()
    bases = [spline.basis(column) for spline, column in zip(splines, values.T, strict=True)]
    return design.columns(other_terms(splines, design.width)).beside(np.hstack(bases))
