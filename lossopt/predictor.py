"""From coefficients to predictions, for a study's scores and for a saved model alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lossopt.losses.arrays import Array
from lossopt.losses.links import LINKS
from lossopt.rows import Block, Rows

# Room for a trend to run on, yet far too little for one odd row to outweigh all others.
HEADROOM = 5.0


class Safeguards(NamedTuple):
    """What keeps a multiplicative model sane on rows unlike its training rows."""

    low: float
    high: float
    categories: Sequence[tuple[int, Sequence[float]]]
    """Each category column's first term, and the training shares of its levels."""


class Models(NamedTuple):
    betas: Array
    """A row per model."""
    links: Sequence[str]
    safeguards: Safeguards | None = None

    def predict(self, X: Array) -> Array:
        values = self.betas[:, 1:] @ X.T
        values += self.betas[:, :1]
        for link in set(self.links) - {"identity"}:
            chosen = np.equal(self.links, link)
            if self.safeguards is None:
                values[chosen] = LINKS[link].to_prediction(values[chosen])
                continue
            low, high, categories = self.safeguards
            linear = values[chosen]
            for first, shares in categories:
                _average_factors(linear, self.betas[chosen, 1 + first :], X[:, first], shares)
            # Under log1p a prediction cannot fall below -1, so it needs no floor.
            floor = low if link == "log" else None
            values[chosen] = np.clip(LINKS[link].to_prediction(linear), floor, high)
        return values

    def part(self, chosen: slice) -> "Models":
        return Models(self.betas[chosen], self.links[chosen], self.safeguards)


def _average_factors(linear: Array, effects: Array, column: Array, shares: Sequence[float]) -> None:
    """Give an unseen level the mean of the levels' factors, not the mean of their logs.

    Such a row is encoded as the shares, so it alone has a fraction in the category's `column`.
    """
    unseen = (column > 0) & (column < 1)
    if unseen.any():
        effects = np.pad(effects[:, : len(shares) - 1], [(0, 0), (1, 0)])
        mean_factor = np.logaddexp.reduce(effects + np.log(shares), axis=1)
        linear[:, unseen] += (mean_factor - effects @ shares)[:, None]


def prediction_limits(rows: Rows) -> tuple[float, float] | None:
    """The range that the training targets make credible. None if none of them is positive."""

    def measure(block: Block) -> list[tuple[float, float, float, int]]:
        positive = block.y[block.y > 0]
        ends = positive.min(initial=np.inf), positive.max(initial=0)
        return [(*ends, positive.sum(), len(positive))]

    least, largest, totals, counts = np.transpose(rows.sum(measure))
    if not counts.any():
        return None
    low = least.min()
    if counts.sum() < rows.count:  # among zeros, a mean can be as low as one target in all rows
        low = min(low, totals.sum() / counts.sum() / rows.count)
    return float(low / HEADROOM), float(largest.max() * HEADROOM)
