"""Sums over batches of rows, in JAX, that keep their digits in float32."""

import math
from collections.abc import Sequence
from typing import NamedTuple, cast

import jax
import jax.numpy as jnp

from lossopt.losses import domains
from lossopt.losses.arrays import one_for_zero
from lossopt.metrics.metric import Metric, Moment, Pairs, Term, one
from lossopt.support.arrays import Floats

# What can be wrong with a row that has weight: one of these, or a target outside a domain.
NOT_FINITE = ("predictions", "targets", "weights")
FAULTS = (*NOT_FINITE, *domains.OUTSIDE)
MIXED_WIDTHS = -1


class Totals(NamedTuple):
    """The last axis of the first four has room for the columns; those to spare have no weight."""

    sums: jax.Array
    """The weighted sum of each of `summed_terms`."""
    remainders: jax.Array
    """What rounding took from `sums`. Without it, a float32 count would stop at 2²⁴."""
    centres: jax.Array
    """The mean prediction and the mean target, about which moments are taken."""
    peaks: jax.Array
    """The value so far of each metric that is a maximum."""
    faults: jax.Array
    """Whether each of FAULTS was seen."""
    width: jax.Array
    """How many columns the batches had: 0 before the first, or MIXED_WIDTHS."""


def summed_terms(metrics: Sequence[Metric]) -> list[Term]:
    """The first is the weight."""
    return list(dict.fromkeys([one, *(term for metric in metrics for term in metric.terms)]))


def sums_by_term(metrics: Sequence[Metric], totals: Totals) -> dict[Term, jax.Array]:
    return dict(zip(summed_terms(metrics), totals.sums, strict=True))


def empty(metrics: Sequence[Metric], room: int) -> Totals:
    terms, peaks = len(summed_terms(metrics)), sum(bool(each.largest_of) for each in metrics)
    by_column = (jnp.zeros((count, room)) for count in (terms, terms, 2, peaks))
    return Totals._make([*by_column, jnp.zeros(len(FAULTS), bool), jnp.zeros((), jnp.int32)])


def of_batch(metrics: Sequence[Metric], p: jax.Array, y: jax.Array, w: jax.Array | None) -> Totals:
    """The totals of arrays of one shape and precision, with at least one row."""
    columns, terms = math.prod(y.shape[1:]), summed_terms(metrics)

    def counted(values: jax.Array) -> jax.Array:
        return values if w is None else jnp.where(w == 0, jnp.zeros_like(values), values)

    def total(values: jax.Array) -> jax.Array:
        return (values if w is None else counted(w * values)).sum(0, y.dtype, keepdims=True)

    def by_column(rows: Sequence[jax.Array]) -> jax.Array:
        return jnp.array(rows, y.dtype).reshape(len(rows), columns)

    weight = jnp.full((1, *y.shape[1:]), len(y), y.dtype) if w is None else w.sum(0, keepdims=True)

    def centre(side: str, values: jax.Array) -> jax.Array:
        if Moment(side) not in terms:
            return jnp.zeros_like(weight)
        # The second pass makes the mean of a constant exactly that constant.
        rough = total(values) / one_for_zero(weight)
        return rough + total(values - rough) / one_for_zero(weight)

    centres = centre("p", p), centre("y", y)
    pairs = Pairs(*cast(tuple[Floats, Floats, tuple[Floats, Floats]], (p, y, centres)))
    sums = by_column([weight, *(total(jnp.asarray(term(pairs))) for term in terms[1:])])
    sizes = (counted(jnp.asarray(each.largest_of(p, y))) for each in metrics if each.largest_of)
    # XLA's maximum on a CPU can drop NaN.
    peaks = by_column([jnp.where(jnp.isnan(each), jnp.inf, each).max(axis=0) for each in sizes])

    def find_faults() -> jax.Array:
        bad = [~jnp.isfinite(each) for each in (p, y, jnp.zeros_like(y) if w is None else w)]
        bad += [jnp.asarray(outside(y)) for outside in domains.OUTSIDE.values()]
        return jnp.array([counted(each).any() for each in bad])

    # Faults spoil the totals, so a sound batch is spared the search.
    spoilt = ~(jnp.isfinite(sums).all() & jnp.isfinite(peaks).all())
    faults = jax.lax.cond(spoilt, find_faults, lambda: jnp.full(len(FAULTS), spoilt))
    width = jnp.array(columns, jnp.int32)
    return Totals(sums, jnp.zeros_like(sums), by_column(centres), peaks, faults, width)


def merged(metrics: Sequence[Metric], a: Totals, b: Totals) -> Totals:
    room = max(a.sums.shape[-1], b.sums.shape[-1])
    a, b = _widened(a, room), _widened(b, room)
    # Starting from the heavier side keeps its digits, however far off the other one is.
    weights = a.sums[0], b.sums[0]
    heavy, light = jnp.where(
        weights[0] >= weights[1],
        jnp.stack([a.centres, b.centres]),
        jnp.stack([b.centres, a.centres]),
    )
    share = jnp.minimum(*weights) / one_for_zero(weights[0] + weights[1])
    centres = heavy + share[None] * (light - heavy)
    moved = _recentring(metrics, a, centres) + _recentring(metrics, b, centres)
    sums, lost = _two_sum(a.sums, b.sums)
    sums, remainders = _two_sum(sums, lost + a.remainders + b.remainders + moved)
    agree = (a.width == b.width) | (a.width == 0) | (b.width == 0)
    width = jnp.where(agree, jnp.where(a.width == 0, b.width, a.width), MIXED_WIDTHS)
    peaks = jnp.maximum(a.peaks, b.peaks)
    return Totals(sums, remainders, centres, peaks, a.faults | b.faults, width)


def _recentring(metrics: Sequence[Metric], totals: Totals, centres: jax.Array) -> jax.Array:
    """What each sum gains when moments are taken about these centres instead."""
    sums = sums_by_term(metrics, totals)
    shifts = dict(zip("py", totals.centres - centres, strict=True))

    def gain(term: Term) -> jax.Array:
        if not isinstance(term, Moment):
            return jnp.zeros_like(sums[one])
        first, last = term.factors[0], term.factors[-1]
        linear = shifts[first] * sums[one]
        if len(term.factors) == 1:
            return linear
        return shifts[first] * sums[Moment(last)] + shifts[last] * (sums[Moment(first)] + linear)

    return jnp.stack([gain(term) for term in sums])


def _two_sum(a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The rounded sum, and exactly what the rounding lost (Knuth's two-sum)."""
    total = a + b
    from_b = total - a
    lost = (a - (total - from_b)) + (b - from_b)
    return total, jnp.where(jnp.isfinite(total), lost, 0)


def _widened(totals: Totals, room: int) -> Totals:
    padding = ((0, 0), (0, room - totals.sums.shape[-1]))
    return Totals._make(jnp.pad(each, padding) if each.ndim == 2 else each for each in totals)
