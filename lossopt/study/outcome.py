"""What one candidate gave on one fold. Outcomes are independent, so each can be saved or sent."""

from collections.abc import Sequence

import msgspec
import numpy as np

from lossopt.metrics.metric import Metric


class Outcome(msgspec.Struct, kw_only=True):
    label: str
    fold: int | None
    """None for the refit on all rows, which has no scores."""
    terms: list[str]
    beta: np.ndarray
    standard_errors: np.ndarray | None
    link: str
    status: str
    steps: int
    objective: float
    gap: float | None
    solver: str
    parameters: dict[str, float]
    """The loss's parameters and the penalties, as trained."""
    notes: list[str]
    fell_short: bool = False
    """Whether training stopped short, so that the exact solver's fit stands in for it."""

    scores: dict[str, dict[str, float]] = {}
    """part -> metric -> value. It always has `bias`."""
    curve_steps: list[int] = []
    curves: dict[str, dict[str, np.ndarray]] = {}
    sums: dict[str, list[np.ndarray]] = {}
    """metric -> each of its terms, summed over the held-out rows of each resampling unit."""
    order_influence: dict[str, np.ndarray] = {}
    """For metrics that are no sum over rows; see `influence`."""
    influence_everywhere: dict[str, np.ndarray] = {}
    """As `influence`, on all rows, which shows how the folds' models differ."""
    shares: np.ndarray | None = None
    """Each unit's share of the held-out weight."""
    sample: np.ndarray | None = None
    """Targets, predictions and weights of evenly spread judged rows."""
    extremes: np.ndarray | None = None
    """Targets and predictions of the judged rows that lie farthest out."""
    judged: int = 0
    """How many rows were judged."""
    outside: dict[str, int] = {}
    """For each domain of a metric, how many judged predictions lie outside it."""
    capped: int = 0
    """How many judged predictions were held at their upper limit."""
    total_error: float = 0.0
    """The deciding metric's error, summed over the judged rows."""
    heaviest: np.ndarray | None = None
    """The largest of those errors, with their rows in the table and their targets."""

    def influence(self, metric: Metric) -> np.ndarray:
        """Each resampling unit's contribution to the error of the held-out score."""
        if metric.whole:
            return self.order_influence[metric.name]
        return metric.unit_influence(self.sums[metric.name])


def overall_score(folds: Sequence[Outcome], metric: Metric) -> float:
    """The score of all held-out predictions together; where folds do not pool, their mean.

    A mean of folds' RMSEs would be no RMSE: with one row in each fold it is the MAE.
    """
    if "test" in folds[0].scores and metric.pools:
        with np.errstate(all="ignore"):
            return float(metric.finish(*map(np.sum, pooled_sums(folds, metric))))
    part = "test" if "test" in folds[0].scores else "train"
    return float(np.mean([fold.scores[part][metric.name] for fold in folds]))


def pooled_sums(folds: Sequence[Outcome], metric: Metric) -> list[np.ndarray]:
    return list(np.sum([fold.sums[metric.name] for fold in folds], axis=0))
