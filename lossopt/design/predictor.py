"""What every fitted model is to the rest of lossopt: a way from encoded rows to predictions."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

import msgspec
import numpy as np

from lossopt.design.matrix import Dense, Design
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.support.arrays import Floats

Predict = Callable[[Design], Floats]
"""Gives a row of predictions for each of several models."""
MISMATCHED = "its arrays do not fit together"  # why a damaged model file is refused


class Coefficients(NamedTuple):
    """For display only. Both start with the intercept, and follow the encoder's terms."""

    values: Floats
    standard_errors: Floats | None


class Predictor(msgspec.Struct, frozen=True, eq=False):
    """The part of a fitted model that turns encoded rows into predictions.

    Subclass it and write `predict`. Its fields are saved in the model file, so they hold plain
    values or NumPy arrays.
    """

    def predict(self, design: Design) -> Floats:
        """One prediction for each row, in the target's units per unit of exposure.

        Args:
            design: The encoded rows. `design.dense()` is an array with a column for each term.
        """
        raise NotImplementedError

    @classmethod
    def together(cls, predictors: Sequence[Self]) -> Predict:
        """A function that predicts for several models. Override it where they can share work.

        Args:
            predictors: The models. The function gives a row of predictions for each.
        """
        return lambda design: np.array([each.predict(design) for each in predictors])

    def coefficients(self) -> Coefficients | None:
        """The coefficients to report, or None if the model has none."""
        return None

    def upper_limit(self) -> float | None:
        """The value at which its predictions are cut off, if any."""
        return None


class Given(Predictor, frozen=True, eq=False):
    """Predictions that were made elsewhere, and stand in a column of the design."""

    column: int

    def predict(self, design: Design) -> Floats:
        return design.column(self.column)


def as_given(rows: Block, predictions: Floats) -> tuple[MemoryRows, list[Given]]:
    """The rows and models to score, for one model's predictions or a row of them for each."""
    columns = np.atleast_2d(predictions).T
    return MemoryRows(rows._replace(design=Dense(columns))), [*map(Given, range(columns.shape[1]))]


class Unavailable(Predictor, frozen=True, eq=False):
    """Stands in for a model whose training failed."""

    def predict(self, design: Design) -> Floats:
        return np.full(design.height, np.nan)


@contextlib.contextmanager
def blamed_on_file() -> Iterator[None]:
    """While a predictor is read, NumPy's complaints about shapes mean that its file is damaged."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, IndexError):
        raise ValueError(MISMATCHED) from None


def predicting(predictors: Sequence[Predictor]) -> Callable[[Block], Floats]:
    """A row of predictions for each model, of whatever form, with the rows' exposure."""
    kinds = {type(each) for each in predictors}
    predict = (kinds.pop() if len(kinds) == 1 else Predictor).together(predictors)
    return lambda block: block.exposed(predict(block.design))
