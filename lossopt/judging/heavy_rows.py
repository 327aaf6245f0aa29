"""The few judged rows that make most of a candidate's error."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lossopt.judging.assessment import Assessment
from lossopt.support.arrays import Floats, Positions, sums_by

# Among fewer rows than this for each heavy one, it is no surprise that some stand out.
ROWS_FOR_EACH = 20
# A score is unstable if a few rows make this share of it,
UNSTABLE_SHARE = 1 / 3
# and cost this many times as much as the best candidate's worst rows do.
UNSTABLE_RATIO = 3


class HeavyRows(NamedTuple):
    """The largest error comes first."""

    errors: Floats
    rows: Positions
    targets: Floats
    total: float
    """The error of all judged rows."""

    @property
    def share(self) -> float:
        return float(self.errors.sum() / self.total) if self.total > 0 else 0.0

    def leading(self, share: float = UNSTABLE_SHARE) -> "HeavyRows":
        """The fewest of them that make this share of the total."""
        count = int(np.sum(np.cumsum(self.errors) <= share * self.total)) + 1
        return HeavyRows(self.errors[:count], self.rows[:count], self.targets[:count], self.total)


def heavy_rows(folds: Sequence[Assessment]) -> HeavyRows:
    """The worst 1% of the rows, and in a small table up to three."""
    errors, rows, targets = np.hstack([fold.picture.heaviest for fold in folds])
    # Repeated splits judge a row several times.
    rows, first, positions = np.unique(rows.astype(int), return_index=True, return_inverse=True)
    judged = sum(fold.picture.rows for fold in folds) * len(rows) // len(errors)
    errors = sums_by(positions, errors)
    chosen = np.argsort(-errors, kind="stable")[
        : min(max(judged // 100, 3), judged // ROWS_FOR_EACH)
    ]
    total = sum(fold.picture.total_error for fold in folds)
    return HeavyRows(errors[chosen], rows[chosen], targets[first[chosen]], total)


def is_unstable(rival: HeavyRows, best: HeavyRows) -> bool:
    return rival.share > UNSTABLE_SHARE and rival.errors.sum() > UNSTABLE_RATIO * best.errors.sum()
