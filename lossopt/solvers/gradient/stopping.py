"""Early stopping: which step of a training run to keep, and when to give up on a better one."""

import dataclasses
import math

CHECKS_PER_PATIENCE = 5  # a check scores all the rows set aside, which costs more than a step


@dataclasses.dataclass
class EarlyStopping:
    patience: int
    """Steps without a better score, after which training stops."""
    best_step: int = 0
    least: float = math.inf
    stopped_at: int | None = None

    @property
    def interval(self) -> int:
        """The most steps between two checks."""
        return max(1, self.patience // CHECKS_PER_PATIENCE)

    def check(self, step: int, badness: float) -> None:
        """Take in a step's score, lower being better. Until one is defined, the latest is best."""
        if self.stopped_at is not None:
            return
        if badness < self.least or self.least == math.inf:
            self.best_step, self.least = step, math.inf if math.isnan(badness) else badness
        elif step - self.best_step >= self.patience:
            self.stopped_at = step
