"""What is collinear in a wide design. It answers what `Basis` does, without a square matrix."""

import dataclasses
import functools
from typing import Self

import numpy as np
from scipy.linalg import cho_solve, lapack
from scipy.sparse import csr_array, eye_array, hstack, vstack

from lossopt.design.coded import Coded
from lossopt.design.rows import Block, Rows
from lossopt.solvers.precision import LAST_DIGITS
from lossopt.solvers.wide.normal import Factorised, Gram, Layout, chunks
from lossopt.support.arrays import Floats, Mask, Positions

LEAST_PIVOT = 1e-10  # the share of a column's square that the rounding of long sums may leave
NOISE = 1e-9  # of a dependent column's size: a smaller term of its relation is rounding
EXACT_RELATION = 1e-9  # a column that is missed by more than this is only nearly dependent
PROBES = 2


@dataclasses.dataclass(frozen=True)
class WideBasis:
    layout: Layout
    free: Mask
    """The coefficients that the solvers may move."""
    null: csr_array
    """A row for each dependent column: a `beta` that predicts 0."""
    certain: bool = True
    """Whether those columns are exactly dependent, so that holding them fixed loses nothing."""
    weights: Floats | None = None
    ridge: Floats | None = None
    """Adds to the diagonal of the mean Gram matrix."""
    latest: list[tuple[Floats, Factorised]] = dataclasses.field(default_factory=list)
    """The last curvatures of Newton's method, which it may use again, with their factors."""

    @classmethod
    def of(
        cls, layout: Layout, intercept: bool, penalised: bool, counted: Floats | None = None
    ) -> Self:
        """`counted` is 1 for the rows to go by, and 0 for the others."""
        free = np.ones(layout.length, bool)
        if penalised:
            free[0] = intercept
            return cls(layout, free, csr_array((0, layout.length)))
        free[0] = intercept or layout.origin is not None
        # Which columns repeat others does not depend on the weights.
        gram = layout.gram(counted)
        sizes = np.sqrt(gram.whole_diagonal())
        empty = np.flatnonzero(sizes == 0)
        free[empty], sizes[empty] = False, 1
        dependent, relations = _relations(gram, sizes, free)
        for at in np.flatnonzero(dependent == 0):  # a term gives way to the intercept
            dependent[at] = 1 + np.argmax((np.abs(relations[[at]].toarray()[0]) * sizes)[1:])
        free[dependent], free[0] = False, intercept
        missed = np.zeros(1)
        if len(dependent) and counted is None:
            missed = layout.matvec(_mixed(relations, 1)[0])
        null = vstack([relations, eye_array(layout.length, format="csr")[empty]], "csr")
        return cls(layout, free, null, bool(np.linalg.norm(missed) <= EXACT_RELATION), counted)

    def weighted(self, rows: Rows, ridge: Floats | None = None) -> Self:
        """With these rows' weights, which leverages and standard errors depend on."""
        if rows.head.w is None and ridge is None:
            return self
        return dataclasses.replace(self, weights=rows.without_terms().everything().w, ridge=ridge)

    @functools.cached_property
    def factorised(self) -> Factorised:
        gram = self.layout.gram(self.weights)
        ridge = np.zeros(len(self.free)) if self.ridge is None else self.ridge * gram.corner[0, 0]
        return gram.factorised(ridge, self.free)

    @property
    def kept(self) -> Positions:
        return np.flatnonzero(self.free)

    @property
    def dependent(self) -> Positions:
        return np.flatnonzero(~self.free[1:]) + 1

    @property
    def condition(self) -> float:
        lower = self.factorised.lower
        return float((np.linalg.norm(lower, axis=1) / lower.diagonal()).max(initial=1))

    @property
    def _linked(self) -> csr_array:
        """The null vectors, but for those of columns that are all zero, which may be very many."""
        return self.null[np.diff(self.null.indptr) > 1]

    def on_kept(self, beta: Floats) -> Floats:
        """The kept columns' coefficients that alone predict what `beta` does."""
        linked = self._linked
        dependent = np.intersect1d(self.dependent, linked.indices)
        beta = beta - linked.T @ np.linalg.solve(linked[:, dependent].toarray().T, beta[dependent])
        return beta[self.kept]

    def steepness(self, gradient: Floats) -> float:
        """As `Basis.steepness`, but taking the columns as uncorrelated, which needs no solve."""
        squares = self.layout.gram(None).whole_diagonal() / self.layout.height
        used = self.free & (squares > 0)
        return float(np.linalg.norm(gradient[used] / np.sqrt(squares[used])))

    def collinear(self) -> list[int]:
        """The features, counted from 0, whose coefficients the data does not determine."""
        involved = np.unique(self.null.indices)
        return (involved[involved > 0] - 1).tolist()

    def null_space(self) -> Floats:
        """Random mixtures of it. A row that they all predict as 0 lies in the design's span."""
        return _mixed(self.null, PROBES)

    def shortest(self, beta: Floats, scales: Floats) -> Floats:
        """The same predictions from the least |scales · beta|, for each column of `beta`."""
        beta, null = beta.copy(), self._linked
        beta[np.setdiff1d(self.dependent, null.indices)] = 0
        weighted = null.multiply(np.append(0, scales[1:] ** 2)).tocsr()
        normal = (weighted @ null.T).toarray()
        normal.flat[:: len(normal) + 1] *= 1 + LAST_DIGITS
        return beta - null.T @ np.linalg.solve(normal, weighted @ beta)

    def leverage(self, block: Block) -> Floats:
        """Each row's squared distance from the centre of the design; 1 on average."""
        assert isinstance(block.design, Coded)
        vectors = hstack([csr_array(np.ones((block.size, 1))), block.design.as_sparse()], "csr")
        return self._variances(vectors) / len(self.kept)

    def unit_errors(self, origin: Floats) -> Floats:
        """Standard errors for a unit of noise, in the unshifted columns; NaN if undetermined."""
        vectors = eye_array(len(self.free), format="csr")
        intercept = np.append(1, -origin)
        errors = np.sqrt(self._variances(vstack([csr_array([intercept]), vectors[1:]], "csr")))
        errors[np.array(self.collinear(), int) + 1] = np.nan
        if (self.null @ intercept).any():
            errors[0] = np.nan
        return errors

    def _variances(self, vectors: csr_array) -> Floats:
        """For the mean Gram matrix."""
        return self.factorised.variances(vectors) * self.factorised.gram.corner[0, 0]


def _relations(gram: Gram, sizes: Floats, free: Mask) -> tuple[Positions, csr_array]:
    """The columns that repeat others, by pivoted Cholesky, and a null vector for each."""
    levels, rest = gram.layout.levels, gram.layout.rest
    inverse, own = free[levels] / sizes[levels] ** 2, sizes[rest]
    scaled = gram.complement(inverse) * np.outer(free[rest] / own, free[rest] / own)
    lower, order, rank, _ = lapack.dpstrf(scaled, LEAST_PIVOT, lower=True)
    if scaled.diagonal().max() <= LEAST_PIVOT:  # LAPACK takes any positive first pivot
        rank = 0
    kept, dependent = order[:rank] - 1, order[rank:] - 1
    dependent = dependent[free[rest[dependent]]]
    found = [csr_array((0, len(free)))]
    for part in chunks(len(dependent), len(free)):
        chosen = dependent[part]
        mixes = np.zeros((len(rest), len(chosen)))
        mixes[chosen, np.arange(len(chosen))] = 1
        mixes[kept] = -cho_solve((lower[:rank, :rank], True), scaled[np.ix_(kept, chosen)])
        vectors = np.zeros((len(chosen), len(free)))
        vectors[:, rest] = mixes.T / own
        vectors[:, levels] = -(gram.cross @ vectors[:, rest].T).T * inverse
        vectors[np.abs(vectors) * sizes < NOISE] = 0
        found.append(csr_array(vectors))
    return rest[dependent], vstack(found, "csr")


def _mixed(vectors: csr_array, count: int) -> Floats:
    """No factor is near 0, which would hide its vector."""
    factors = np.random.default_rng(0).normal(size=(count, vectors.shape[0]))
    return (factors + np.sign(factors)) @ vectors
