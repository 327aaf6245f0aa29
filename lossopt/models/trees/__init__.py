"""The form of boosted trees. Checking a config needs this file, and does not load LightGBM."""

import importlib.util
from collections.abc import Sequence

from lossopt.errors import InputError
from lossopt.models.form import Fitted, ModelForm, Training
from lossopt.models.trees.predictor import NEEDS_LIGHTGBM, TreePredictor
from lossopt.solvers.spec import FitSpec
from lossopt.support.inputs import is_finite, is_whole

# The ends of each setting. The upper ones are LightGBM's.
RANGES = {"rounds": (1, 2**31 - 1), "leaves": (2, 2**17), "min_rows": (1, 2**31 - 1)}


class Trees(ModelForm):
    """Boosted trees from LightGBM, stopped early on the deciding metric."""

    name = "trees"
    predictor = TreePredictor
    streams = False
    takes_solver = False
    takes_penalties = False

    rounds: int = 1000
    """The most trees."""
    learning_rate: float = 0.1
    leaves: int = 16
    """The most in one tree."""
    min_rows: int | None = None
    """In one leaf. By default a fiftieth of the training rows, from 3 to 20."""

    def __post_init__(self) -> None:
        for key, (low, high) in RANGES.items():
            value = getattr(self, key)
            is_left_out = key == "min_rows" and value is None
            if not (is_left_out or (is_whole(value) and low <= value <= high)):
                raise InputError(
                    f"trees: {key} must be a whole number from {low} to {high:,}, not {value!r}"
                )
        if not (is_finite(self.learning_rate) and 0 < self.learning_rate <= 1):
            raise InputError(
                f"trees: learning_rate must be above 0 and at most 1, not {self.learning_rate!r}"
            )

    def check(self, spec: FitSpec) -> None:
        if not spec.intercept:
            raise InputError("trees always start from a constant, so intercept cannot be false")
        if not importlib.util.find_spec("lightgbm"):
            raise InputError(NEEDS_LIGHTGBM)

    def fit(self, training: Training, specs: Sequence[FitSpec]) -> list[Fitted]:
        from lossopt.models.trees.training import TreeTraining  # it brings the solvers

        return list(map(TreeTraining(self, training).fit, specs))
