"""What every fitted model is to the rest of lossopt: a way from encoded rows to predictions."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from lossopt.design.matrix import Design
from lossopt.design.rows import Block
from lossopt.support.arrays import Floats

Predict = Callable[[Design], Floats]
"""Gives a row of predictions for each of several models."""


class Coefficients(NamedTuple):
    """For display only. Both start with the intercept, and follow the encoder's terms."""

    values: Floats
    standard_errors: Floats | None


class Predictor(msgspec.Struct, frozen=True, eq=False):
    """Its fields are saved in the model file, so they hold plain values or NumPy arrays."""

    def predict(self, design: Design) -> Floats:
        """One prediction for each row, in the target's units per unit of exposure."""
        raise NotImplementedError

    @classmethod
    def together(cls, predictors: Sequence[Self]) -> Predict:
        """Override this where many models can share the work of predicting."""
        return lambda design: np.array([each.predict(design) for each in predictors])

    def coefficients(self) -> Coefficients | None:
        return None

    def upper_limit(self) -> float | None:
        """The value at which its predictions are cut off, if any."""
        return None


class Given(Predictor, frozen=True, eq=False):
    """Predictions that were made elsewhere, and stand in a column of the design."""

    column: int

    def predict(self, design: Design) -> Floats:
        return design.column(self.column)


class Unavailable(Predictor, frozen=True, eq=False):
    """Stands in for a model whose training failed."""

    def predict(self, design: Design) -> Floats:
        return np.full(design.height, np.nan)


def predicting(predictors: Sequence[Predictor]) -> Callable[[Block], Floats]:
    """A row of predictions for each model, of whatever form, with the rows' exposure."""
    kinds = {type(each) for each in predictors}
    predict = (kinds.pop() if len(kinds) == 1 else Predictor).together(predictors)
    return lambda block: block.exposed(predict(block.design))
