"""Sums and products with twice float64's precision, as pairs (value, rounding error).

These error-free transformations (Knuth's and Dekker's) work alike on every platform, where
`np.longdouble` is plain float64 on some.
"""

import numpy as np

from lossopt.support.arrays import Floats

Pair = tuple[Floats, Floats]
SPLITTER = 2.0**27 + 1  # splits a float64 into two halves whose products are exact


def two_sum(a: Floats, b: Floats) -> Pair:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def two_product(a: Floats, b: Floats) -> Pair:
    product = a * b
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def add_pairs(a: Pair, b: Pair) -> Pair:
    total, error = two_sum(a[0], b[0])
    return total, error + a[1] + b[1]


def dot(matrix: Floats, vector: Floats) -> Pair:
    """vector @ matrix."""
    terms, errors = two_product(matrix, vector[:, None])
    error = errors.sum(axis=0)
    while len(terms) > 1:
        half = len(terms) // 2
        sums, errors = two_sum(terms[:half], terms[half : 2 * half])
        error += errors.sum(axis=0)
        terms = np.concatenate([sums, terms[2 * half :]])
    return two_sum(terms.sum(axis=0), error)


def _halves(a: Floats) -> Pair:
    lifted = a * SPLITTER
    high = lifted - (lifted - a)
    return high, a - high
