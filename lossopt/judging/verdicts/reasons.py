"""Why the best candidate leads, in facts about its predictions on this table."""

from collections.abc import Iterator

import numpy as np

from lossopt.judging.comparison import Comparison
from lossopt.judging.entrant import estimand
from lossopt.judging.figure_data import pooled
from lossopt.support.arrays import Floats

FEW_ROWS = 50
# A fact is worth telling if it is at least this marked.
LEAST_SHIFT, LEAST_LOPSIDED, LEAST_NEGATIVE, LEAST_FANNING = 0.02, 0.55, 0.02, 2.0
LARGEST_SHIFT = 0.95  # beyond it a percentage reads as a prediction of zero
# Under normal errors the worst twentieth of the rows make 28% of the squared error.
TAIL, HEAVY_TAIL = 0.05, 0.45


def reasons(comparison: Comparison, best: str, squared: str) -> Iterator[str]:
    """`squared` is the candidate with OLS's loss in the best's form, or else OLS."""
    winner, baseline = comparison.entrants[best], comparison.baseline
    actual, ours, _ = pooled(comparison.folds[best])
    if len(actual) < FEW_ROWS:
        return
    if winner.link != "identity" and comparison.clearly_beats(
        best if squared == baseline else squared, baseline
    ):
        yield from _why_multiply(actual, pooled(comparison.folds[baseline])[1])
    # Under a limit on bias, or in another form, more than the loss sets the two apart.
    alike = comparison.bias_limit is None and comparison.entrants[squared].shape == winner.shape
    if alike and comparison.clearly_beats(best, squared):
        yield from _why_this_loss(
            comparison, best, actual, ours, pooled(comparison.folds[squared])[1]
        )


def _why_multiply(actual: Floats, ols: Floats) -> Iterator[str]:
    fifths = np.array_split((np.abs(actual - ols))[np.argsort(ols)], 5)
    fanning = np.median(fifths[-1]) / np.median(fifths[0])
    if (negative := np.mean(ols < 0)) >= LEAST_NEGATIVE and actual.min() >= 0:
        yield f"no target is negative, yet {negative:.0%} of OLS's predictions are"
    elif fanning >= LEAST_FANNING:
        yield f"errors grow with the prediction: OLS's are {fanning:.1f} times as large at the top"


def _why_this_loss(
    comparison: Comparison, best: str, actual: Floats, ours: Floats, squared: Floats
) -> Iterator[str]:
    metric, given = comparison.metric, comparison.entrants[best].estimates
    if metric.loss is None or metric.loss.estimates in ("unstated", "mean") or given == "mean":
        return
    rewarded = f"{metric.name} rewards the {estimand(metric.loss)}"
    shift = np.median(ours - squared) / np.median(np.abs(squared))
    too_high, squares = np.mean(squared > actual), np.sort((actual - squared) ** 2)
    tail = squares[-int(TAIL * len(squares)) :].sum() / squares.sum()
    # A shift that the training rows do not show is drift, not the loss's aim.
    aim = np.mean([fold.scores["train"]["bias"] for fold in comparison.folds[best]])
    if abs(shift) >= LEAST_SHIFT and aim * shift > 0:
        way, side = ("below", "high") if shift < 0 else ("above", "low")
        joint = "so" if given == estimand(metric.loss) else "and"
        said = f"{rewarded}, {joint} {best} predicts {way} the mean"
        if abs(shift) < LARGEST_SHIFT:
            said += f", typically by {abs(shift):.0%}"
        if (share := too_high if shift < 0 else 1 - too_high) >= LEAST_LOPSIDED:
            said += f"; the mean is too {side} for {share:.0%} of the rows"
        yield said
    elif tail >= HEAVY_TAIL:
        yield f"{TAIL:.0%} of the rows make {tail:.0%} of the squared error, so mse follows them"
