"""Conditioning: coordinates in which the design is orthonormal, and what is collinear in it."""

import dataclasses
import functools

import numpy as np

from lossopt.design.rows import BLOCK_ROWS, Block, Rows
from lossopt.solvers.precision import SOLVE_ROUNDING, SUM_ROUNDING
from lossopt.support.arrays import Floats, Positions

# Beyond this condition number a Gram matrix, which squares it, keeps too few digits.
SMALL_TRIANGLE = 64  # columns, below which dividing gains nothing
GRAM_LIMIT = 1e5
SMALLEST_SIZE = 1e-140  # of a column; its inverse is the largest. Squares must stay in range
SPARE_LEVERAGE = 0.05  # the share of a direction that one sampled row may hold beyond chance
LARGEST_NOISE = 1e-7  # a larger entry of a relation is real, however ill-conditioned
RANK_TOLERANCE = 2e-14  # the rounding of a QR factorisation of ten columns
ROUNDING_PER_ROW = 2e-16  # float64's epsilon
FAR = 1e3  # spreads from zero, where an offset costs the Gram matrix six digits
TIED_SPREAD = 1e-2  # stands in where most of a column is one value


@dataclasses.dataclass(frozen=True)
class Basis:
    """With beta = matrix @ theta, the weighted mean square of the predictions is |theta|²."""

    matrix: Floats
    condition: float
    kept: Positions
    dependent: Positions
    """Columns that repeat the kept ones; their rows of `matrix` are zero. 0 is the intercept."""
    relation: Floats
    """Dependent columns = kept columns @ relation."""

    def whitened(self, block: Block) -> Floats:
        """[1 X] @ matrix."""
        return block.design.matvec(self.matrix.T).T

    def expressed(self, square: Floats) -> Floats:
        """A quadratic form in `beta`, such as a Hessian, as one in theta."""
        if self._only_scales:
            return square * self.matrix.diagonal() * self.matrix.diagonal()[:, None]
        return self.matrix.T @ square @ self.matrix

    @functools.cached_property
    def _only_scales(self) -> bool:
        return len(self.kept) == len(self.matrix) == np.count_nonzero(self.matrix)

    def leverage(self, block: Block) -> Floats:
        """Each row's squared distance from the centre of the design; 1 on average."""
        design = self.whitened(block)
        return np.einsum("ij,ij->i", design, design) / max(design.shape[1], 1)

    def steepness(self, gradient: Floats) -> float:
        """The most that the objective falls per unit of the predictions' root mean square."""
        return float(np.linalg.norm(gradient @ self.matrix))

    def collinear(self) -> list[int]:
        """The features, counted from 0, whose coefficients the data does not determine."""
        involved = [*self.kept[self.relation.any(axis=1)], *self.dependent]
        return sorted(int(column) - 1 for column in involved if column)

    def on_kept(self, beta: Floats) -> Floats:
        """The kept columns' coefficients that alone predict what `beta` does."""
        return beta[self.kept] + self.relation @ beta[self.dependent]

    def null_space(self) -> Floats:
        """A row for each dependent column: a `beta` that predicts 0."""
        vectors = np.zeros((len(self.dependent), len(self.matrix)))
        vectors[:, self.kept] = -self.relation.T
        vectors[:, self.dependent] = np.eye(len(self.dependent))
        return vectors

    def shortest(self, beta: Floats, scales: Floats) -> Floats:
        """The same predictions from the least |scales · beta|, for each column of `beta`.

        The intercept does not count towards the norm.
        """
        if not len(self.dependent):
            return beta
        own = self.on_kept(beta)
        linked = self.relation.any(axis=1) & (self.kept > 0)
        beta = np.zeros_like(beta)
        if linked.any():
            columns = np.concatenate([self.kept[linked], self.dependent])
            spans = np.vstack([np.eye(linked.sum()), self.relation[linked].T])
            spans /= scales[columns, None]
            order = _largest_first(spans)
            orthogonal, triangle = np.linalg.qr(spans[order])
            beta[columns[order]] = orthogonal @ np.linalg.solve(triangle.T, own[linked])
            beta[columns] /= scales[columns, None]
        # Solving for the kept columns last means that rounding above cannot change the fit.
        beta[self.kept] = own - self.relation @ beta[self.dependent]
        return beta


def whiten(
    rows: Rows, intercept: bool, ridge: Floats | None = None, gram: Floats | None = None
) -> Basis:
    """The basis of these rows. `ridge` adds to the diagonal of their mean Gram matrix."""
    if rows.count > rows.width or ridge is not None:
        gram = rows.map_reduce(lambda block: block.design.gram(block.w)) if gram is None else gram
        if basis := _from_gram(gram, intercept, ridge):
            return basis
        if ridge is None and (basis := _from_gram_of_kept(rows, intercept, gram)):
            return basis
    return whiten_by_qr(rows, intercept, ridge)


def whiten_by_gram(rows: Rows, intercept: bool) -> Basis | None:
    """None unless the columns are clearly independent."""
    return _from_gram(rows.map_reduce(lambda block: block.design.gram(block.w)), intercept, None)


def _from_gram_of_kept(rows: Rows, intercept: bool, gram: Floats) -> Basis | None:
    """For a wide design, whose collinear columns are found far quicker than by QR."""
    from lossopt.solvers.wide import route  # which imports this module

    if not route.is_wide(rows):
        return None
    wide = route.basis_of(rows, intercept)
    places, dependent = np.union1d(0, wide.kept), wide.dependent
    found = _from_gram(gram[np.ix_(places, places)], intercept, None)
    if found is None or not wide.certain:
        return None
    matrix, null = np.zeros((len(gram), len(wide.kept))), wide.null.toarray()
    matrix[places] = found.matrix
    relation = -np.linalg.solve(null[:, dependent], null[:, wide.kept]).T
    relation[np.abs(relation) < SOLVE_ROUNDING * np.abs(relation).max(axis=0, initial=0)] = 0
    return Basis(matrix, found.condition, wide.kept, dependent, relation)


def whiten_by_sample(sample: Block, intercept: bool, ridge: Floats | None = None) -> Basis | None:
    """A basis from a sample, or None where it shows signs of not standing for all rows."""
    basis = _from_gram(sample.design.gram(sample.w), intercept, ridge)
    if basis is None:
        return None
    weights = 1.0 if sample.w is None else sample.w / sample.w.mean()
    share = (weights * basis.leverage(sample)).max() * len(basis.kept) / sample.size
    return basis if share < SPARE_LEVERAGE + 3 * len(basis.kept) / sample.size else None


def _from_gram(gram: Floats, intercept: bool, ridge: Floats | None) -> Basis | None:
    first = 0 if intercept else 1
    gram = gram / gram[0, 0]
    if ridge is not None:
        gram = gram + np.diag(ridge)
    sizes = np.sqrt(gram.diagonal()[first:])
    if not np.all((sizes > SMALLEST_SIZE) & (sizes < 1 / SMALLEST_SIZE)):
        return None
    scaled, lower = gram[first:, first:] / sizes / sizes[:, None], np.eye(len(sizes))
    try:
        # Principal components are orthogonal already, and a diagonal basis is cheap to apply.
        if not np.abs(scaled - lower).max(initial=0) <= SUM_ROUNDING:
            lower = np.linalg.cholesky(scaled)
    except np.linalg.LinAlgError:
        return None
    kept = np.arange(first, len(gram))
    basis = _assemble(lower.T, sizes, kept, len(gram), kept[:0], np.empty((len(kept), 0)))
    return basis if basis.condition < GRAM_LIMIT else None


def whiten_by_qr(
    rows: Rows, intercept: bool, ridge: Floats | None, tolerance: float = 0.0
) -> Basis:
    """Slower than by the Gram matrix, but it keeps twice the digits and finds collinearity."""
    from scipy.linalg import qr

    first = 0 if intercept else 1
    # Which columns repeat others does not depend on the weights, and uneven ones would blur it.
    even = _triangle(rows, weighted=False) / np.sqrt(rows.count)
    uneven = rows.map_reduce(lambda block: block.w is not None)
    triangle = _triangle(rows, weighted=True) / np.sqrt(rows.total_weight) if uneven else even
    if ridge is not None:
        even, triangle = (np.vstack([part, np.diag(np.sqrt(ridge))]) for part in (even, triangle))
    # Rounding errors scale with a column's distance from zero, not from its mean.
    sizes = np.hypot.reduce(even, axis=0)
    sizes[sizes == 0] = 1
    even, triangle = even / sizes, triangle / sizes
    features = even[1 - first :, 1:]
    pivots, order = np.zeros((0, 0)), np.arange(rows.width)
    if features.size:
        pivots, order = qr(features, mode="r", pivoting=True)
    tolerance = max(tolerance, _rank_tolerance(rows))
    rank = int(np.sum(np.abs(pivots.diagonal()) > tolerance))
    kept = np.concatenate([np.arange(first, 1), np.sort(order[:rank]) + 1])
    dependent = np.sort(order[rank:]) + 1
    orthogonal, upper = np.linalg.qr(even[:, kept])
    inverse = np.linalg.inv(upper)
    relation = inverse @ (orthogonal.T @ even[:, dependent])
    noise = tolerance / 20 * np.linalg.norm(inverse, axis=1)[:, None] * np.abs(relation).sum(axis=0)
    relation[np.abs(relation) < np.minimum(noise, LARGEST_NOISE)] = 0
    relation *= sizes[dependent] / sizes[kept, None]
    return _assemble(
        _factor(triangle[:, kept]), sizes[kept], kept, rows.width + 1, dependent, relation
    )


def _rank_tolerance(rows: Rows) -> float:
    """A column that others explain to this fraction of its size differs by rounding alone.

    In a column of repeated values the errors do not cancel, and so grow with a block's rows.
    """
    return max(
        RANK_TOLERANCE * max(1, rows.width / 10) ** 0.5,
        ROUNDING_PER_ROW * min(rows.count, BLOCK_ROWS),
    )


def _assemble(
    upper: Floats,
    sizes: Floats,
    kept: Positions,
    length: int,
    dependent: Positions,
    relation: Floats,
) -> Basis:
    inverse = _triangular_inverse(upper)
    matrix = np.zeros((length, len(kept)))
    matrix[kept] = inverse / sizes[:, None]
    condition = np.abs(inverse).max(initial=1) * np.abs(upper).max(initial=1)
    return Basis(matrix, float(condition), kept, dependent, relation)


def _triangular_inverse(upper: Floats) -> Floats:
    """By halves, in a quarter of a general inverse's time. SciPy has one, but is slow to load."""
    if len(upper) <= SMALL_TRIANGLE:
        return np.asarray(np.linalg.inv(upper), float)
    half, inverse = len(upper) // 2, np.zeros(upper.shape)
    first = inverse[:half, :half] = _triangular_inverse(upper[:half, :half])
    last = inverse[half:, half:] = _triangular_inverse(upper[half:, half:])
    inverse[:half, half:] = -first @ upper[:half, half:] @ last
    return inverse


def _triangle(rows: Rows, weighted: bool) -> Floats:
    """R of the QR factorisation of [1 X], a block at a time."""

    def factor(block: Block) -> Floats:
        design = np.column_stack([np.ones(block.size), block.design.dense()])
        if weighted:
            return _factor(design * np.sqrt(block.weights)[:, None])
        return triangular_factor(design)

    return rows.map_reduce(factor, lambda upper, lower: _factor(np.vstack([upper, lower])))


def triangular_factor(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def _factor(matrix: Floats) -> Floats:
    return triangular_factor(matrix[_largest_first(matrix)])


def _largest_first(matrix: Floats) -> Positions:
    """The order of rows in which Householder QR stays accurate however their sizes differ."""
    return np.argsort(-np.abs(matrix).max(axis=1, initial=0), kind="stable")


def far_origin(rows: Rows) -> Floats:
    """A typical value for each column that lies far from zero (a timestamp, say), else 0.

    Subtracting it is exact for such columns, and saves the digits that the offset would take.
    """
    X = np.sort(rows.sample(33).design.dense(), axis=0)
    low, middle, high = X[len(X) // 8], X[len(X) // 2], X[-1 - len(X) // 8]
    # A column that is mostly 1, with a few 0s, is not far from zero.
    spread = np.where(high > low, high - low, TIED_SPREAD)
    return np.where(np.abs(middle) > FAR * spread, middle, 0.0)


def spreads(rows: Rows) -> Floats:
    """Each column's weighted standard deviation; 1 for a constant column."""
    mean = (
        rows.map_reduce(lambda block: block.design.rmatvec(block.weights)[1:]) / rows.total_weight
    )
    squares = rows.map_reduce(lambda block: block.design.squared_deviations(mean, block.weights))
    spread = np.sqrt(squares / rows.total_weight)
    return np.where(spread > SOLVE_ROUNDING * np.abs(mean), spread, 1.0)
