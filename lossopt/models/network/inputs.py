"""From a design to what a network is given: values near 1, however the columns are spread."""

from statistics import NormalDist
from typing import Self

import msgspec
import numpy as np

from lossopt.design.matrix import Design
from lossopt.design.predictor import MISMATCHED
from lossopt.support.arrays import Floats

MARGIN = 0.25
"""Of a column's range. A network is asked about nothing farther outside it than this."""
LARGEST_SKEW, LARGEST_DEVIATION = 1.0, 6.0  # past either, most rows crowd into a narrow band
WIDEST = 20.0
"""The greatest range of an input, so that a few rare values do not swamp all other inputs."""
NORMAL_SCORES = np.linspace(-3.5, 3.5, 29)
SHARES = np.array([0, *map(NormalDist().cdf, NORMAL_SCORES[1:-1]), 1])


class QuantileTransform(msgspec.Struct, frozen=True):
    """A rising broken line, which takes a skewed term halfway to a normal distribution.

    Its crowded end is spread out, and its tail stays long enough to carry a linear effect.
    """

    term: int
    knots: np.ndarray
    values: np.ndarray

    @classmethod
    def learned(cls, term: int, column: Floats) -> Self:
        knots, tied = np.unique(np.quantile(column, SHARES, method="nearest"), return_inverse=True)
        scores = np.bincount(tied, NORMAL_SCORES) / np.bincount(tied)
        return cls(term, knots, scores + (knots - column.mean()) / column.std())


class Inputs(msgspec.Struct, frozen=True):
    """After any transform, each term is kept between `low` and `high`, centred and scaled."""

    transforms: list[QuantileTransform] = msgspec.field(name="evenings")  # in model files
    low: np.ndarray
    high: np.ndarray
    centre: np.ndarray
    spread: np.ndarray

    def __post_init__(self) -> None:
        if not self.low.shape == self.high.shape == self.spread.shape == (self.centre.size,):
            raise ValueError(MISMATCHED)

    @classmethod
    def learned(cls, design: Design, width: int) -> Self:
        """Inputs past the design's own, up to `width`, are always 0."""
        transforms, sizes = [], np.tile([[0.0], [0.0], [0.0], [1.0]], width)
        for term, column in enumerate(np.ascontiguousarray(design.dense().T)):
            low, high = column.min(), column.max()
            if np.all((column == low) | (column == high)):
                # A rare level is no larger than a common one, and a constant is always 0.
                sizes[:, term] = low, high, np.clip(column.mean(), low, high), (high - low) / 2 or 1
                continue
            scores = (column - column.mean()) / column.std()
            if (
                abs(np.mean(scores**2 * scores)) > LARGEST_SKEW
                or abs(scores).max() > LARGEST_DEVIATION
            ):
                transforms.append(transform := QuantileTransform.learned(term, column))
                column = np.interp(column, transform.knots, transform.values)
                low, high = transform.values[[0, -1]]
            margin, spread = MARGIN * (high - low), max(column.std(), (high - low) / WIDEST)
            sizes[:, term] = low - margin, high + margin, column.mean(), spread
        return cls(transforms, *sizes)

    def of(self, design: Design) -> Floats:
        values = np.zeros((design.height, len(self.centre)), order="F")
        values[:, : design.width] = design.dense()
        for each in self.transforms:
            values[:, each.term] = np.interp(values[:, each.term], each.knots, each.values)
        np.clip(values, self.low, self.high, out=values)
        values -= self.centre
        values /= self.spread
        return values
