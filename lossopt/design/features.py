"""The X of a fit as a design: an array, a sparse matrix, or a frame with categories."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lossopt.design.matrix import Dense, Design, worth_coding
from lossopt.errors import InputError
from lossopt.support import inputs
from lossopt.support.arrays import Floats, Integers

FEW_ROWS = 20  # so few may each have a level of their own on purpose
NO_LEVEL = ()  # a reference that no row has


class Category(NamedTuple):
    """The first level, the commonest, has no term. None is the level of missing values."""

    levels: list[Hashable]
    shares: list[float]

    @classmethod
    def learned(cls, column: inputs.Labelled, weights: Floats | None) -> "Category":
        counts = np.bincount(column.codes, weights, len(column.labels))
        reference, seen = counts.argmax(), np.flatnonzero(counts)
        order = np.append(reference, seen[seen != reference])
        return cls([column.labels[at] for at in order], (counts[order] / counts.sum()).tolist())

    def codes(self, column: inputs.Labelled) -> Integers:
        """One past the last level for one that is new."""
        known = {level: code for code, level in enumerate(self.levels)}
        spelt = {str(level): code for level, code in known.items() if level is not None}
        found = [known.get(each, spelt.get(str(each), len(known))) for each in column.labels]
        return np.array(found, int)[column.codes]

    def with_every_term(self) -> "Category":
        return Category([NO_LEVEL, *self.levels], [0.0, *self.shares])


Categories = Mapping[int, Category]
"""By the column's position in X."""


def placed(categories: Categories) -> list[tuple[int, list[float]]]:
    """Each category's first term, and its levels' shares."""
    firsts, extra = [], 0
    for at, category in categories.items():
        firsts.append((at + extra, category.shares))
        extra += len(category.levels) - 2
    return firsts


class Features:
    """X, not yet encoded. The columns at `categorical` are categories whatever they hold."""

    def __init__(self, X: object, categorical: Sequence[int] | None = None) -> None:
        self.names, self._labelled = inputs.column_names(X), inputs.labelled(X, categorical)
        if inputs.is_sparse(X):
            self._values = inputs.as_sparse(X)
        else:
            self._values = inputs.as_matrix(X, without=self._labelled)
        self.height, self.width = self._values.shape[0], self._values.shape[1] + len(self._labelled)

    def require_finite(self, weights: Floats | None = None) -> None:
        """Rows with weight 0 may hold anything."""
        if not isinstance(self._values, np.ndarray):
            inputs.require_finite(self._values @ np.zeros(self.width), "X", weights)
        elif self._labelled:
            names = [name for at, name in enumerate(self.names) if at not in self._labelled]
            for name, column in zip(names, self._values.T, strict=True):
                inputs.require_finite(column, f"X[{name!r}]", weights)
        else:
            inputs.require_finite(self._values, "X", weights)

    def categories(self, weights: Floats | None, intercept: bool) -> Categories:
        """Without an intercept, the first category's commonest level needs a term too."""
        found = {at: Category.learned(column, weights) for at, column in self._labelled.items()}
        for at, category in found.items():
            if len(category.levels) == self.height > FEW_ROWS:
                raise InputError(
                    f"column {self.names[at]!r} of X has another label in every row. "
                    "Leave it out, or convert it to numbers."
                )
        if found and not intercept:
            found[min(found)] = found[min(found)].with_every_term()
        return found

    def terms(self, categories: Categories) -> tuple[str, ...]:
        """The name of each coefficient, if the columns have names."""
        terms = []
        for at, name in enumerate(self.names):
            if at in categories:
                levels = categories[at].levels[1:]
                terms += [f"{name}={'(missing)' if each is None else each}" for each in levels]
            else:
                terms.append(name)
        return tuple(terms)

    def design(self, categories: Categories) -> Design:
        if categories.keys() != self._labelled.keys():
            raise InputError("the fit has categories, so X must be a data frame with its columns")
        if not categories and isinstance(self._values, np.ndarray):
            return Dense(self._values)
        from lossopt.design.coded import Coded  # SciPy is slow to import

        if not isinstance(self._values, np.ndarray):
            coded = Coded.from_sparse(self._values)
        else:
            codes = [category.codes(self._labelled[at]) for at, category in categories.items()]
            coded = Coded.from_codes(self._values, placed(categories), codes)
        entries = coded.sparse.nnz / max(self.height, 1)
        quicker = worth_coding(coded.width - len(coded.places), entries)
        return coded if quicker else Dense(coded.dense())
