"""What one candidate gave on one fold. Outcomes are independent, so each can be saved or sent."""

import msgspec
import numpy as np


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

    scores: dict[str, dict[str, float]] = {}
    """part -> metric -> value. It always has `bias`."""
    curve_steps: list[int] = []
    curves: dict[str, dict[str, np.ndarray]] = {}
    influence: dict[str, np.ndarray] = {}
    """metric -> each resampling unit's contribution to the error of the held-out score."""
    influence_everywhere: dict[str, np.ndarray] = {}
    """The same had the model been scored on all rows, which shows how folds' models differ."""
    shares: np.ndarray | None = None
    """Each unit's share of the held-out weight."""
    sample: np.ndarray | None = None
    """Targets, predictions and weights of evenly spread judged rows."""
    extremes: np.ndarray | None = None
    """Targets and predictions of the judged rows that lie farthest out."""
    not_positive: int = 0
    """How many judged predictions are 0 or less."""
