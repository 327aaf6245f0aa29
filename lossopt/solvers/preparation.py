"""From specs to the problems that solvers see, with what they have in common done once."""

import dataclasses
import functools
from collections.abc import Callable, Hashable
from typing import TypeVar, cast

import numpy as np

from lossopt.design.rows import Block, Rows
from lossopt.errors import InputError
from lossopt.losses.arrays import double_precision
from lossopt.losses.registry import is_built_in
from lossopt.solvers import basis
from lossopt.solvers.bias_limit import BiasLimit
from lossopt.solvers.degenerate.rounding import exactly_collinear
from lossopt.solvers.degenerate.separation import Separation, find_separation
from lossopt.solvers.exact import dispatch as exact
from lossopt.solvers.problem import Problem
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats

T = TypeVar("T")


class Problems:
    def __init__(self, rows: Rows, standardise: bool) -> None:
        self.rows, self.standardise = rows, standardise
        self._kept: dict[Hashable, object] = {}

    def of(self, spec: FitSpec) -> Problem:
        """The spec as the solvers see it, with any scale that its loss left out set."""

        def build() -> Problem:
            if not is_built_in(spec.loss):
                from lossopt.solvers.gradient.autodiff import check_own_loss

                with double_precision():
                    check_own_loss(spec.loss)
            scales = np.zeros(1 if spec.constant else self.rows.width + 1)
            if (spec.l1 or spec.l2) and not spec.constant:
                scales[1:] = self.scales[1:]
            penalties = spec.l1 * scales, spec.l2 * scales**2
            problem = Problem(self.seen_by(spec), spec.loss, spec.link, spec.intercept, *penalties)
            if not spec.loss.needs_scale:
                return problem
            sigma = exact.residual_sigma(problem, self.median(problem))
            return dataclasses.replace(problem, loss=spec.loss.scaled(sigma))

        # The repr tells a parameter left to "auto" from the same number given.
        settings = [
            value for key, value in vars(spec).items() if key not in ("solver", "bias_limit")
        ]
        return self.once((*settings, repr(spec.loss)), build)

    @functools.cached_property
    def separation(self) -> Separation | None:
        return find_separation(self.rows)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._kept:
            self._kept[key] = make()
        return cast(T, self._kept[key])

    @functools.cached_property
    def scales(self) -> Floats:
        """The size of each coefficient's unit, for penalties and for the shortest solution."""
        spreads = basis.spreads(self.rows) if self.standardise else np.ones(self.rows.width)
        return np.concatenate([[1.0], spreads])

    @functools.cached_property
    def _far_origin(self) -> Floats:
        return basis.far_origin(self.rows)

    def origin(self, spec: FitSpec) -> Floats:
        if spec.constant:
            return np.zeros(0)
        return self._far_origin if spec.intercept else np.zeros(self.rows.width)

    def limit(self, spec: FitSpec) -> BiasLimit | None:
        if spec.bias_limit is None:
            return None
        settings = self._shifted(spec), spec.output_link, spec.bias_limit
        return self.once(settings, lambda: BiasLimit(*settings))

    def _shifted(self, spec: FitSpec) -> Rows:
        def shifted() -> Rows:
            rows = self.rows
            return rows.without_terms() if spec.constant else rows.shifted(self.origin(spec))

        def without_noise() -> Rows | None:
            origin = self.origin(spec)
            return exactly_collinear(self.rows, spec.intercept, origin, lambda: self.scales)

        # A penalty by itself keeps a fit from following rounding errors.
        is_free = not (spec.constant or spec.l1 or spec.l2)
        if is_free and (rows := self.once(("without noise", spec.intercept), without_noise)):
            return rows
        return self.once(("shifted", spec.constant, spec.intercept), shifted)

    def seen_by(self, spec: FitSpec) -> Rows:
        """The rows and targets that the spec's loss is taken over."""
        loss, transform = spec.loss, spec.target_transform
        rows = plain = self._shifted(spec)
        if transform != "identity":
            rows = self.once((plain, transform), lambda: plain.changed(spec.transformed))
        if loss.row_weights(np.ones(1), None) is None:
            return rows

        def weighted(block: Block) -> Block:
            return block._replace(w=np.asarray(loss.row_weights(block.y, block.w)))

        kept = self.once(
            (rows, loss), lambda: rows.changed(weighted).where(lambda each: each.weights > 0)
        )
        if not kept.count:
            raise InputError(f"{loss.label} has no rows left: every target is zero")
        return kept

    def median(self, problem: Problem) -> Floats:
        return self.once((problem.rows, problem.intercept), lambda: exact.median_fit(problem))
