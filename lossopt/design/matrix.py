"""The design matrix [1 X] as an operator, so that its users need not know how it is stored."""

import abc
from collections.abc import Sequence
from typing import Self

import numpy as np

from lossopt.support.arrays import Floats, Mask, Positions

MOST_DENSE_TERMS = 5_000  # of a square matrix that a solver factorises
# In columns of plain numbers: what a sparse entry costs, and what having any costs.
ENTRY_COST, CODING_COST = 6, 40


def worth_coding(terms: int, entries: float) -> bool:
    """Whether terms with this many nonzero entries in a row are quicker when kept sparse."""
    return terms > min(CODING_COST + ENTRY_COST * entries, MOST_DENSE_TERMS)


class Design(abc.ABC):
    """`height` rows of `width` terms, after a column of ones. `beta` starts with the intercept."""

    height: int
    width: int

    @property
    def stored_width(self) -> int:
        """About how many numbers' worth of memory a row takes."""
        return self.width

    @abc.abstractmethod
    def matvec(self, beta: Floats) -> Floats:
        """[1 X] beta. Given a row of `beta` for each model, a row of values for each."""

    @abc.abstractmethod
    def rmatvec(self, values: Floats) -> Floats:
        """[1 X]ᵀ values."""

    @abc.abstractmethod
    def gram(self, weights: Floats | None) -> Floats:
        """[1 X]ᵀ diag(weights) [1 X]."""

    @abc.abstractmethod
    def select(self, rows: slice | Positions) -> Self:
        """These rows."""

    @abc.abstractmethod
    def columns(self, terms: slice | Positions) -> "Design":
        """These terms, counted from 0."""

    @abc.abstractmethod
    def beside(self, values: Floats) -> Self:
        """With these number columns after the last term."""

    @abc.abstractmethod
    def shifted(self, origin: Floats) -> "Design":
        """X − origin."""

    @abc.abstractmethod
    def absolute(self) -> Self:
        """|X|, whose products bound the rounding errors of X's."""

    @abc.abstractmethod
    def squared_deviations(self, centre: Floats, weights: Floats) -> Floats:
        """Each term's weighted sum of (X − centre)²."""

    def column(self, term: int) -> Floats:
        return self.columns(slice(term, term + 1)).dense()[:, 0]

    def unseen_rows(self, term: int) -> Mask:
        """Which rows have a level that training never saw, in the category of this term."""
        # Such a level is encoded as the shares, so it alone has a fraction in a column.
        column = self.column(term)
        return (column > 0) & (column < 1)

    @abc.abstractmethod
    def dense(self) -> Floats:
        """X itself, not to be changed. Ask only for rows that fit in memory as plain numbers."""

    @classmethod
    @abc.abstractmethod
    def stacked(cls, designs: Sequence[Self]) -> Self:
        """The rows of all, in order."""


class Dense(Design):
    def __init__(self, values: Floats) -> None:
        self._values = values
        self.height, self.width = values.shape

    def matvec(self, beta: Floats) -> Floats:
        values = self._values @ beta[1:] if beta.ndim == 1 else beta[:, 1:] @ self._values.T
        values += beta[..., :1]
        return values

    def rmatvec(self, values: Floats) -> Floats:
        return np.concatenate([[values.sum()], values @ self._values])

    def gram(self, weights: Floats | None) -> Floats:
        X, gram = self._values, np.empty((self.width + 1,) * 2)
        gram[0] = gram[:, 0] = self.rmatvec(np.ones(self.height) if weights is None else weights)
        if weights is not None and weights.min(initial=0) < 0:
            gram[1:, 1:] = (X.T * weights) @ X
        else:  # a matrix times its own transpose takes half the work
            scaled = X if weights is None else X * np.sqrt(weights)[:, None]
            gram[1:, 1:] = scaled.T @ scaled
        return gram

    def select(self, rows: slice | Positions) -> Self:
        return type(self)(self._values[rows])

    def columns(self, terms: slice | Positions) -> Self:
        return type(self)(self._values[:, terms])

    def beside(self, values: Floats) -> Self:
        return type(self)(np.hstack([self._values, values]))

    def shifted(self, origin: Floats) -> Self:
        return type(self)(self._values - origin)

    def absolute(self) -> Self:
        return type(self)(np.abs(self._values))

    def squared_deviations(self, centre: Floats, weights: Floats) -> Floats:
        return weights @ (self._values - centre) ** 2

    def dense(self) -> Floats:
        return self._values

    @classmethod
    def stacked(cls, designs: Sequence[Self]) -> Self:
        return cls(np.concatenate([each._values for each in designs]))
