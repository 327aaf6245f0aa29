"""From coefficients to predictions: for `fit`, for a study's scores and for a saved model alike."""

from collections.abc import Sequence
from typing import Self

import msgspec
import numpy as np

from lossopt.design.matrix import Design
from lossopt.design.predictor import Coefficients, Predict, Predictor
from lossopt.design.rows import Block, Rows
from lossopt.losses.links import LINKS
from lossopt.support.arrays import Floats

# Room for a trend to run on, yet far too little for one odd row to outweigh all others.
HEADROOM = 5.0


class Safeguards(msgspec.Struct, frozen=True):
    """What keeps a multiplicative model sane on rows unlike its training rows."""

    low: float
    high: float
    categories: list[tuple[int, list[float]]]
    """Each category column's first term, and the training shares of its levels."""

    def floor(self, link: str) -> float | None:
        """Under log1p a prediction cannot fall below -1, so it needs none."""
        return self.low if link == "log" else None


class LinearPredictor(Predictor, frozen=True, eq=False):
    link: str
    intercept: float
    coef: np.ndarray
    """One for each of the encoder's terms, in the data's own units."""
    standard_errors: np.ndarray | None = None
    """Of the intercept, then of each coefficient."""
    safeguards: Safeguards | None = None

    def __post_init__(self) -> None:
        if self.link not in LINKS:
            raise ValueError(f"unknown link {self.link!r}")

    @property
    def beta(self) -> Floats:
        return np.concatenate([[self.intercept], self.coef])

    def predict(self, design: Design) -> Floats:
        return self._finished(design.matvec(self.beta), design)

    @classmethod
    def together(cls, predictors: Sequence[Self]) -> Predict:
        betas = np.array([each.beta for each in predictors])
        linked = [(at, each) for at, each in enumerate(predictors) if each.link != "identity"]

        def predict(design: Design) -> Floats:
            values = design.matvec(betas)
            for at, each in linked:
                values[at] = each._finished(values[at], design)
            return values

        return predict

    def coefficients(self) -> Coefficients:
        return Coefficients(self.beta, self.standard_errors)

    def upper_limit(self) -> float | None:
        return self.safeguards.high if self.safeguards else None

    def _finished(self, linear: Floats, design: Design) -> Floats:
        to_prediction = LINKS[self.link].to_prediction
        if self.safeguards is None:
            return np.asarray(to_prediction(linear))
        for first, shares in self.safeguards.categories:
            if (unseen := design.unseen_rows(first)).any():
                # It gets the mean of the levels' factors, not the mean of their logs.
                effects = np.append(0, self.coef[first : first + len(shares) - 1])
                linear[unseen] += _log_mean_factor(effects, shares) - effects @ shares
        floor = self.safeguards.floor(self.link)
        with np.errstate(over="ignore"):
            return np.clip(to_prediction(linear), floor, self.safeguards.high)


def _log_mean_factor(effects: Floats, shares: list[float]) -> float:
    with np.errstate(divide="ignore"):  # a share may be 0
        return float(np.logaddexp.reduce(effects + np.log(shares)))


def safeguards(rows: Rows, categories: list[tuple[int, list[float]]]) -> Safeguards | None:
    """With the range that the training targets make credible. None if no target is positive."""

    def measure(block: Block) -> list[tuple[float, float, float, int]]:
        positive = block.rates[block.y > 0]
        ends = positive.min(initial=np.inf), positive.max(initial=0)
        return [(*ends, positive.sum(), len(positive))]

    least, largest, totals, counts = np.transpose(rows.map_reduce(measure))
    if not counts.any():
        return None
    low = least.min()
    if counts.sum() < rows.count:  # among zeros, a mean can be as low as one target in all rows
        low = min(low, totals.sum() / counts.sum() / rows.count)
    return Safeguards(float(low / HEADROOM), float(largest.max() * HEADROOM), categories)
