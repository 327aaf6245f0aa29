"""A design whose category levels and other sparse columns cost only their nonzero entries."""

import functools
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array, csr_array, eye_array, vstack

from lossopt.design.matrix import Dense, Design
from lossopt.design.shifted import Shifted
from lossopt.support.arrays import Floats, Integers, Mask, Positions

MOSTLY_FILLED = 0.5  # a sparse column with more than this share of entries is kept as numbers


class Unseen(NamedTuple):
    """The rows of one category whose level is new. Each stands for the training shares."""

    rows: Mask
    shares: Floats
    """One for each term of the design."""


class Coded(Design):
    """`numbers` holds the terms at `places`, and `sparse`, of the full width, all others."""

    def __init__(
        self,
        numbers: Floats,
        places: Positions,
        sparse: csr_array,
        unseen: Mapping[int, Unseen] | None = None,
    ) -> None:
        self.numbers, self.places, self.sparse = numbers, places, sparse
        self.unseen = {key: each for key, each in (unseen or {}).items() if each.rows.any()}
        self.height, self.width = sparse.shape

    @classmethod
    def from_codes(
        cls,
        numbers: Floats,
        categories: Sequence[tuple[int, Sequence[float]]],
        codes: Sequence[Integers],
    ) -> Self:
        """For each category: its first term and its levels' shares, and each row's level.

        Level 0 has no term, and one past the last is unseen. The numbers fill the other terms.
        """
        height = len(numbers)
        width = numbers.shape[1] + sum(len(shares) - 1 for _, shares in categories)
        terms = np.empty((height, len(codes)), np.int32)
        is_number, unseen = np.ones(width, bool), {}
        for at, ((first, shares), levels) in enumerate(zip(categories, codes, strict=True)):
            own = np.arange(first, first + len(shares) - 1)
            is_number[own] = False
            terms[:, at] = np.concatenate([[-1], own, [-1]], dtype=np.int32)[levels]
            unseen[first] = Unseen(levels == len(shares), np.zeros(width))
            unseen[first].shares[own] = shares[1:]
        present = terms >= 0
        ends = np.zeros(height + 1, np.int32 if terms.size < 2**31 else np.int64)
        ends[1:] = np.cumsum(present, dtype=ends.dtype).reshape(terms.shape)[:, -1]
        sparse = csr_array((np.ones(ends[-1]), terms[present], ends), (height, width))
        return cls(numbers, np.flatnonzero(is_number), sparse, unseen)

    @classmethod
    def from_sparse(cls, matrix: csr_array) -> Self:
        filled = np.bincount(matrix.indices, minlength=matrix.shape[1])
        is_number = filled > MOSTLY_FILLED * matrix.shape[0]
        places, sparse = np.flatnonzero(is_number), matrix.copy()
        sparse.data[is_number[sparse.indices]] = 0
        sparse.eliminate_zeros()
        return cls(matrix[:, places].toarray(), places, sparse)

    @property
    def stored_width(self) -> int:
        return len(self.places) + 2 * -(-self.sparse.nnz // max(self.height, 1))

    @functools.cached_property
    def _transposed(self) -> csc_array:
        return self.sparse.T

    def matvec(self, beta: Floats) -> Floats:
        coef = beta[..., 1:]
        values = coef[..., self.places] @ self.numbers.T
        values += (self.sparse @ coef.T).T
        values += beta[..., :1]
        for rows, shares in self.unseen.values():
            values[..., rows] += (coef @ shares)[..., None]
        return values

    def rmatvec(self, values: Floats) -> Floats:
        sums = self._transposed @ values
        sums[self.places] = values @ self.numbers
        for rows, shares in self.unseen.values():
            sums += values[rows].sum() * shares
        return np.concatenate([[values.sum()], sums])

    def gram(self, weights: Floats | None) -> Floats:
        if self.unseen:
            return Dense(self.dense()).gram(weights)
        gram, own = np.empty((self.width + 1,) * 2), np.append(0, self.places + 1)
        weighted = (self.sparse if weights is None else scaled_rows(self.sparse, weights)).T
        gram[1:, 1:] = (weighted.tocsr() @ self.sparse).toarray()
        gram[1:, own] = weighted @ np.column_stack([np.ones(self.height), self.numbers])
        gram[own, 1:] = gram[1:, own].T
        gram[np.ix_(own, own)] = Dense(self.numbers).gram(weights)
        return gram

    def select(self, rows: slice | Positions) -> Self:
        unseen = {key: each._replace(rows=each.rows[rows]) for key, each in self.unseen.items()}
        return type(self)(self.numbers[rows], self.places, self._sparse_rows(rows), unseen)

    def _sparse_rows(self, rows: slice | Positions) -> csr_array:
        if not isinstance(rows, slice) or rows.step:
            return self.sparse[rows]
        # SciPy would go through the entries one by one.
        first, last, _ = rows.indices(self.height)
        ends = self.sparse.indptr[first : max(first, last) + 1]
        entries = slice(ends[0], ends[-1])
        parts = self.sparse.data[entries], self.sparse.indices[entries], ends - ends[0]
        return csr_array(parts, (len(ends) - 1, self.width))

    def columns(self, terms: slice | Positions) -> Design:
        chosen, held_at = np.arange(self.width)[terms], np.full(self.width, -1)
        held_at[self.places] = np.arange(len(self.places))
        places = np.flatnonzero(held_at[chosen] >= 0)
        numbers = self.numbers[:, held_at[chosen[places]]]
        if len(places) == len(chosen):
            return Dense(numbers)
        unseen = {
            key: each._replace(shares=each.shares[terms]) for key, each in self.unseen.items()
        }
        return Coded(numbers, places, self.sparse[:, terms].sorted_indices(), unseen)

    def beside(self, values: Floats) -> Self:
        more, old = values.shape[1], self.sparse
        return type(self)(
            np.hstack([self.numbers, values]),
            np.append(self.places, self.width + np.arange(more)),
            csr_array((old.data, old.indices, old.indptr), (self.height, self.width + more)),
            {
                key: each._replace(shares=np.pad(each.shares, (0, more)))
                for key, each in self.unseen.items()
            },
        )

    def shifted(self, origin: Floats) -> Design:
        moved = type(self)(
            self.numbers - origin[self.places], self.places, self.sparse, self.unseen
        )
        left = origin.copy()
        left[self.places] = 0
        return Shifted(moved, left) if left.any() else moved

    def absolute(self) -> Self:
        return type(self)(np.abs(self.numbers), self.places, abs(self.sparse), self.unseen)

    def squared_deviations(self, centre: Floats, weights: Floats) -> Floats:
        terms, own = self.sparse.indices, np.repeat(weights, np.diff(self.sparse.indptr))
        squares = np.zeros(self.width)
        squares += np.bincount(terms, own * (self.sparse.data - centre[terms]) ** 2, self.width)
        of_zeros = weights.sum() - np.bincount(terms, own, self.width)
        for rows, shares in self.unseen.values():
            squares += weights[rows].sum() * ((shares - centre) ** 2 - centre**2)
        squares += np.maximum(of_zeros, 0) * centre**2
        squares[self.places] = Dense(self.numbers).squared_deviations(centre[self.places], weights)
        return squares

    def unseen_rows(self, term: int) -> Mask:
        found = (rows for rows, shares in self.unseen.values() if shares[term])
        return next(found, np.zeros(self.height, bool))

    def without_unseen(self) -> Self:
        """The same design, with the shares of unseen levels written out."""
        sparse = self.sparse
        for rows, shares in self.unseen.values():
            sparse = sparse + csr_array(rows[:, None]) @ csr_array(shares[None])
        sparse.sort_indices()
        return type(self)(self.numbers, self.places, sparse)

    def as_sparse(self) -> csr_array:
        spread = eye_array(self.width, format="csr")[self.places]
        return self.without_unseen().sparse + csr_array(self.numbers) @ spread

    def dense(self) -> Floats:
        values = self.sparse.toarray()
        values[:, self.places] = self.numbers
        for rows, shares in self.unseen.values():
            values[rows] += shares
        return values

    @classmethod
    def stacked(cls, designs: Sequence[Self]) -> Self:
        unseen = {}
        for key, found in {key: it for each in designs for key, it in each.unseen.items()}.items():
            rows = [
                each.unseen[key].rows if key in each.unseen else np.zeros(each.height, bool)
                for each in designs
            ]
            unseen[key] = found._replace(rows=np.concatenate(rows))
        numbers = np.concatenate([each.numbers for each in designs])
        sparse = vstack([each.sparse for each in designs], format="csr")
        return cls(numbers, designs[0].places, sparse, unseen)


def scaled_rows(matrix: csr_array, factors: Floats) -> csr_array:
    values = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)
