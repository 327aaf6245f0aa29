"""X − origin for a sparse X, which would fill up if the difference were taken."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from lossopt.design.matrix import Dense, Design
from lossopt.support.arrays import Floats, Positions


class Shifted(Design):
    def __init__(self, base: Design, origin: Floats) -> None:
        self.base, self.origin = base, origin
        self.height, self.width = base.height, base.width

    @property
    def stored_width(self) -> int:
        return self.base.stored_width

    def matvec(self, beta: Floats) -> Floats:
        return self.base.matvec(beta) - (beta[..., 1:] @ self.origin)[..., None]

    def rmatvec(self, values: Floats) -> Floats:
        sums = self.base.rmatvec(values)
        return sums - sums[0] * np.append(0, self.origin)

    def gram(self, weights: Floats | None) -> Floats:
        return Dense(self.dense()).gram(weights)

    def select(self, rows: slice | Positions) -> Self:
        return type(self)(self.base.select(rows), self.origin)

    def columns(self, terms: slice | Positions) -> Design:
        return self.base.columns(terms).shifted(self.origin[terms])

    def beside(self, values: Floats) -> Self:
        return type(self)(self.base.beside(values), np.pad(self.origin, (0, values.shape[1])))

    def shifted(self, origin: Floats) -> Design:
        return self.base.shifted(self.origin + origin)

    def absolute(self) -> Self:
        """|X| + |origin|, since that is the size of what a product sums."""
        return type(self)(self.base.absolute(), -np.abs(self.origin))

    def squared_deviations(self, centre: Floats, weights: Floats) -> Floats:
        return self.base.squared_deviations(centre + self.origin, weights)

    def dense(self) -> Floats:
        return self.base.dense() - self.origin

    @classmethod
    def stacked(cls, designs: Sequence[Self]) -> Self:
        return cls(designs[0].base.stacked([each.base for each in designs]), designs[0].origin)
