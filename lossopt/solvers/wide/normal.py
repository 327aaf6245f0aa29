"""Normal equations with the largest factor eliminated.

No row has two levels of one factor, so the factor's block of a Gram matrix is diagonal. What is
left to factorise, its Schur complement, is only as large as the other terms.
"""

import functools
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import coo_array, csr_array

from lossopt.design.coded import Coded, scaled_rows
from lossopt.design.matrix import MOST_DENSE_TERMS, Design
from lossopt.design.shifted import Shifted
from lossopt.errors import InputError
from lossopt.solvers.precision import LAST_DIGITS, TINY
from lossopt.support.arrays import Floats, Mask
from lossopt.support.threads import CORES, in_parallel

# The block of levels by other terms is dense if it is small, or this well filled and not too large.
SMALL_CROSS, DENSE_FILL, MOST_DENSE_CROSS = 2**18, 0.1, 2**24
CHUNK = 2**22  # entries of a dense intermediate
CACHED_ROWS, CACHED_LEVELS = 8192, 1024
ROWS_FOR_THREADS = 30_000
# Shares of the diagonal to add, until rounding no longer makes a matrix look indefinite.
JITTERS = LAST_DIGITS * 100.0 ** np.arange(8)

Blocks = tuple[Floats, Floats | csr_array, Floats]


class Layout:
    """A design as its largest factor, its numbers after a column of ones, and its other columns.

    `levels` and `rest` are places in `beta`. The rest starts with the intercept.
    """

    def __init__(self, design: Design) -> None:
        self.origin = None
        """Of a shifted design, after a 1. The blocks are those of the columns before the shift."""
        if isinstance(design, Shifted):
            self.origin, design = np.append(1, design.origin), design.base
        assert isinstance(design, Coded)
        design = design.without_unseen()
        sparse, height = design.sparse, design.height
        entry_rows = np.repeat(np.arange(height, dtype=np.int32), np.diff(sparse.indptr))
        in_factor = _largest_factor(sparse, entry_rows, design.places)
        is_other = ~in_factor
        is_other[design.places] = False
        self.levels = np.flatnonzero(in_factor) + 1
        self.rest = np.concatenate([[0], design.places + 1, np.flatnonzero(is_other) + 1])
        if len(self.rest) - 1 > MOST_DENSE_TERMS:
            raise InputError(
                f"X has {len(self.rest) - 1:,} columns beside its largest category (adjacent "
                f"columns of which no row has two); the limit is {MOST_DENSE_TERMS:,}"
            )
        self.height, self.length = height, design.width + 1
        self.threads = CORES if height > ROWS_FOR_THREADS else 1
        self.factor, self.others = in_parallel(
            lambda chosen: sparse[:, chosen], [in_factor, is_other], self.threads
        )
        self.numbers = np.empty((height, len(design.places) + 1))
        self._parts = [slice(first, first + CACHED_ROWS) for first in range(0, height, CACHED_ROWS)]

        def copy(part: slice, numbers: Floats = design.numbers) -> None:
            self.numbers[part, 0], self.numbers[part, 1:] = 1, numbers[part]

        in_parallel(copy, self._parts, self.threads)

    def matvec(self, beta: Floats) -> Floats:
        of_numbers, of_others = np.split(beta[self.rest], [self.numbers.shape[1]])
        return self.numbers @ of_numbers + self.others @ of_others + self.factor @ beta[self.levels]

    def gram(self, weights: Floats | None) -> "Gram":
        return Gram(self, *(self._even_blocks if weights is None else self._blocks(weights)))

    @functools.cached_property
    def _even_blocks(self) -> Blocks:
        return self._blocks(np.ones(self.height))

    def _blocks(self, weights: Floats) -> Blocks:
        tasks = (self._level_blocks, self._rest_block)
        (diagonal, cross), (corner,) = in_parallel(lambda task: task(weights), tasks, self.threads)
        return diagonal, cross, corner

    @functools.cached_property
    def _level_of_entry(self) -> tuple[np.ndarray, np.ndarray, Floats]:
        """For each entry of `others`: its row, that row's level, and the product of the values."""
        filled = np.diff(self.factor.indptr) > 0
        levels, values = np.zeros(self.height, np.int32), np.zeros(self.height)
        levels[filled], values[filled] = self.factor.indices, self.factor.data
        rows = np.repeat(np.arange(self.height), np.diff(self.others.indptr))
        return rows, levels[rows], values[rows] * self.others.data

    @functools.cached_property
    def _factor_rows(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.factor.indptr))

    def _level_blocks(self, weights: Floats) -> tuple[Floats | csr_array, ...]:
        factor, count = self.factor, len(self.levels)
        values = factor.data * weights[self._factor_rows]
        diagonal = np.bincount(factor.indices, values * factor.data, count).astype(float)
        by_numbers = csr_array((values, factor.indices, factor.indptr), factor.shape).T
        rows, levels, products = self._level_of_entry
        first = self.numbers.shape[1]
        places = levels, self.others.indices + first
        by_others = coo_array((products * weights[rows], places), (count, len(self.rest)))
        entries = len(rows) + count * first
        if count * len(self.rest) <= min(SMALL_CROSS + entries / DENSE_FILL, MOST_DENSE_CROSS):
            cross = by_others.toarray()
            cross[:, :first] = by_numbers @ self.numbers
            return diagonal, cross
        cross = csr_array(by_numbers @ self.numbers)
        cross.resize(by_others.shape)
        return diagonal, cross + by_others.tocsr()

    @functools.cached_property
    def _others_by_column(self) -> csr_array | None:
        """None if they too are one factor."""
        return self.others.T.tocsr() if np.diff(self.others.indptr).max() > 1 else None

    def _rest_block(self, weights: Floats) -> tuple[Floats, ...]:
        count, others = self.numbers.shape[1], self.others
        corner = np.zeros((len(self.rest),) * 2)
        for part in self._parts:
            corner[:count, :count] += (self.numbers[part].T * weights[part]) @ self.numbers[part]
        weighted = scaled_rows(others, weights)
        corner[count:, :count] = weighted.T @ self.numbers
        corner[:count, count:] = corner[count:, :count].T
        if self._others_by_column is None:
            squares = np.bincount(others.indices, weighted.data * others.data, others.shape[1])
            np.fill_diagonal(corner[count:, count:], squares)
        else:
            corner[count:, count:] = (self._others_by_column @ weighted).toarray()
        return (corner,)


def _largest_factor(sparse: csr_array, entry_rows: np.ndarray, numbers: np.ndarray) -> Mask:
    """The longest run of sparse columns in which no row has two entries."""
    width, same_row = sparse.shape[1], entry_rows[1:] == entry_rows[:-1]
    first_clash = np.full(width, width, sparse.indices.dtype)
    np.minimum.at(first_clash, sparse.indices[:-1][same_row], sparse.indices[1:][same_row])
    ends = np.minimum.accumulate(first_clash[::-1])[::-1]
    is_sparse = np.isin(np.arange(width), numbers, invert=True)
    before = np.append(0, np.cumsum(is_sparse))
    start = np.argmax(before[ends] - before[:-1])
    return is_sparse & (start <= np.arange(width)) & (np.arange(width) < ends[start])


class Gram(NamedTuple):
    """[[diag(diagonal), cross], [crossᵀ, corner]], over a layout's levels and then its rest."""

    layout: Layout
    diagonal: Floats
    cross: Floats | csr_array
    corner: Floats

    def times(self, beta: Floats) -> Floats:
        levels, rest = self.layout.levels, self.layout.rest
        product, origin = np.empty_like(beta), self.layout.origin
        if origin is not None:
            beta = np.append(beta[0] - origin[1:] @ beta[1:], beta[1:])
        product[levels] = self.diagonal * beta[levels] + self.cross @ beta[rest]
        product[rest] = self.cross.T @ beta[levels] + self.corner @ beta[rest]
        if origin is not None:
            product[1:] -= product[0] * origin[1:]
        return product

    def whole_diagonal(self) -> Floats:
        diagonal = np.empty(self.layout.length)
        diagonal[self.layout.levels] = self.diagonal
        diagonal[self.layout.rest] = self.corner.diagonal()
        return diagonal

    def complement(self, inverse: Floats) -> Floats:
        """The Schur complement, given the inverse of each level's diagonal entry."""
        if isinstance(self.cross, np.ndarray):
            cross, roots = self.cross, np.sqrt(inverse)[:, None]

            def square(first: int) -> Floats:
                scaled = cross[first : first + CACHED_LEVELS] * roots[first : first + CACHED_LEVELS]
                return scaled.T @ scaled

            firsts = range(0, len(cross), CACHED_LEVELS)
            return self.corner - sum(in_parallel(square, firsts))
        return self.corner - (self.cross.T.tocsr() @ scaled_rows(self.cross, inverse)).toarray()

    def factorised(self, ridge: Floats, free: Mask) -> "Factorised":
        """With `ridge` added to the diagonal, for the `free` coefficients alone."""
        levels, rest = self.layout.levels, self.layout.rest
        tied = self.layout.origin is not None and not free[0]
        free = np.append(True, free[1:]) if tied else free
        diagonal = self.diagonal + ridge[levels]
        usable = free[levels] & (diagonal > TINY)
        inverse = np.divide(1, diagonal, out=np.zeros(len(levels)), where=usable)
        squares = self.corner.diagonal() + ridge[rest]
        kept = np.flatnonzero(free[rest] & (squares > TINY))
        sizes = np.sqrt(squares[kept])
        complement = self.complement(inverse)
        complement.flat[:: len(rest) + 1] += ridge[rest]
        scaled = complement[np.ix_(kept, kept)] / sizes / sizes[:, None]
        own = scaled.diagonal().copy()
        for jitter in JITTERS:
            np.fill_diagonal(scaled, own + jitter)
            lower, failed = lapack.dpotrf(scaled, lower=True)
            if not failed:
                break
        positive = (diagonal[free[levels]] >= 0).all() and (squares[free[rest]] >= 0).all()
        definite = bool(positive and jitter <= JITTERS[2])
        return Factorised(self, inverse, kept, lower * sizes[:, None], definite, tied)


class Factorised(NamedTuple):
    gram: Gram
    inverse: Floats
    """Of each level's diagonal entry; 0 for a level that is held fixed."""
    kept: np.ndarray
    """The free ones among the rest."""
    lower: Floats
    """The Cholesky factor of their Schur complement."""
    definite: bool
    tied: bool
    """Whether a shifted design's intercept is fixed, which ties the unshifted one to the terms."""

    def solve(self, vector: Floats) -> Floats:
        if (origin := self.gram.layout.origin) is None:
            return self._unshifted(vector)
        beta = self._unshifted(np.append(0, vector[1:]) + vector[0] * origin)
        if self.tied:  # by a Lagrange multiplier
            pull = self._unshifted(origin)
            beta -= pull * (origin @ beta) / (origin @ pull)
        beta[0] = 0 if self.tied else origin @ beta
        return beta

    def _unshifted(self, vector: Floats) -> Floats:
        layout, cross = self.gram.layout, self.gram.cross
        alone = self.inverse * vector[layout.levels]
        rest = np.zeros(len(layout.rest))
        reduced = self._forward((vector[layout.rest] - cross.T @ alone)[self.kept])
        rest[self.kept] = solve_triangular(self.lower, reduced, "T", True, check_finite=False)
        beta = np.empty(layout.length)
        beta[layout.rest], beta[layout.levels] = rest, alone - self.inverse * (cross @ rest)
        return beta

    def _forward(self, values: Floats) -> Floats:
        return solve_triangular(self.lower, values, lower=True, check_finite=False)

    def root(self) -> Floats:
        """R, with a row for each of the rest, such that R Rᵀ inverts the Schur complement."""
        root = np.zeros((len(self.gram.layout.rest), len(self.kept)))
        root[self.kept] = self._forward(np.eye(len(self.kept))).T
        return root

    def variances(self, vectors: csr_array) -> Floats:
        """vᵀ G⁻¹ v for each row v, which is as long as `beta`."""
        layout, cross = self.gram.layout, self.gram.cross
        root = self.root()
        levels, rest = vectors[:, layout.levels], vectors[:, layout.rest]
        found = levels.power(2) @ self.inverse
        levels = levels.multiply(self.inverse).tocsr()
        for part in chunks(len(found), len(layout.rest)):
            whitened = rest[part] @ root - (levels[part] @ cross) @ root
            found[part] += np.einsum("ij,ij->i", whitened, whitened)
        return found


def chunks(count: int, width: int) -> list[slice]:
    size = max(1, CHUNK // max(width, 1))
    return [slice(first, first + size) for first in range(0, count, size)]
