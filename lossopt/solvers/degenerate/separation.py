"""Zero targets that a log link can only chase towards minus infinity.

A category with no positive target is the usual case: its coefficient has no finite optimum.
"""

from typing import NamedTuple

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.solvers.basis import whiten, whiten_by_gram
from lossopt.solvers.wide.route import AnyBasis, any_basis, basis_of, is_wide
from lossopt.support.arrays import Mask

# A row lies outside a span if it misses it by more than this share of its own terms' size.
SPAN_TOLERANCE = 1e-7


class Separation(NamedTuple):
    positive: AnyBasis
    """Of the rows with a positive target."""
    everything: AnyBasis

    def separated(self, block: Block) -> Mask:
        """Which rows can be moved without moving any row that has a positive target."""
        null = self.positive.null_space()
        sizes = block.design.absolute().matvec(np.abs(null))
        missed = np.abs(block.design.matvec(null)) > SPAN_TOLERANCE * sizes
        return missed.any(axis=0) & (block.y <= 0)

    def columns(self) -> list[int]:
        """The features, counted from 0, that only the zero targets say anything about."""
        involved = self.positive.collinear()
        return sorted(set(involved) - set(self.everything.collinear())) or involved


def find_separation(rows: Rows, intercept: bool = True) -> Separation | None:
    """None where the positive targets alone determine all that the rows determine."""
    count = rows.map_reduce(lambda block: np.count_nonzero(block.y > 0))
    if count in (0, rows.count):
        return None
    basis: AnyBasis
    if is_wide(rows):
        whole, counted = basis_of(rows, intercept), rows.without_terms().everything().y > 0
        basis = whole.of(whole.layout, intercept, False, counted.astype(float))
    else:
        # Weights of 0 spare a copy of the rows. Only dependent columns need the real thing.
        if whiten_by_gram(
            rows.changed(lambda block: block.reweighted((block.y > 0).astype(float))), intercept
        ):
            return None
        basis = whiten(rows.where(lambda block: block.y > 0), intercept)
    if not len(basis.dependent):
        return None
    everything = any_basis(rows, intercept)
    return Separation(basis, everything) if len(basis.kept) < len(everything.kept) else None


def with_finite_optimum(rows: Rows, separation: Separation) -> Rows:
    """The rows, as if each separated group had seen half of one positive target.

    That is the mean under Jeffreys' prior for a rate: a small group stays near the overall mean,
    and a large one goes near zero. All targets are then scaled to keep their total.
    """
    total, events = rows.map_reduce(
        lambda block: (block.total(np.maximum(block.y, 0)), np.count_nonzero(block.y > 0))
    )
    mean, rank = total / rows.total_weight, len(separation.everything.kept)

    def raised(block: Block) -> Block:
        chosen = np.flatnonzero(separation.separated(block))
        # Leverage times rank is about the total weight over that of the row's group.
        expected = events / (rank * separation.everything.leverage(block.select(chosen)))
        targets = block.y.copy()
        targets[chosen] = mean / (1 + 2 * expected)
        return block._replace(y=targets)

    rows = rows.changed(raised)
    scale = total / rows.map_reduce(lambda block: block.total(np.maximum(block.y, 0)))
    return rows.with_targets(lambda y: scale * y)
