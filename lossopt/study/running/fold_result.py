"""What one candidate gave on one fold. Results are independent, so each can be saved or sent."""

import msgspec
import numpy as np

from lossopt.design.predictor import Predictor, Unavailable
from lossopt.judging.assessment import Assessment, Side
from lossopt.models.form import ModelForm
from lossopt.models.saved import restored


class FoldResult(msgspec.Struct, kw_only=True):
    """The fields from `status` to `fell_short` are those of the form's `Fitted`."""

    label: str
    fold: int | None
    """None for the refit on all rows, which has no scores."""
    status: str
    steps: int
    objective: float
    gap: float | None
    solver: str
    parameters: dict[str, float]
    notes: list[str]
    fell_short: bool
    terms: list[str]
    coefficients: np.ndarray | None
    standard_errors: np.ndarray | None
    predictor: bytes
    """As JSON."""
    assessment: Assessment | None = None
    curve_steps: list[int] = []
    curves: dict[Side, dict[str, np.ndarray]] = {}

    def restored(self, form: ModelForm) -> Predictor:
        if self.status == "diverged":
            return Unavailable()
        return restored(msgspec.json.decode(self.predictor), form.predictor)
