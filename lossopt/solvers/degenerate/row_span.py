"""With more terms than rows, a ridge fit lies in the span of the rows, and can be found there."""

import dataclasses

import numpy as np

from lossopt.design.matrix import Dense
from lossopt.design.rows import Block
from lossopt.solvers.fit import Fit
from lossopt.solvers.precision import SUM_ROUNDING
from lossopt.support.arrays import Floats


class RowSpan:
    """`block` has the rows in their principal components, of which there are fewer than rows.

    The terms are centred, divided by their `spreads` and rotated. A rotation keeps lengths, so a
    plain ridge on the components is a ridge on the standardised terms.
    """

    def __init__(self, block: Block, spreads: Floats) -> None:
        terms = block.design.dense()
        self._centre = np.median(terms, axis=0)  # unlike a mean, exact for a constant column
        standardised = (terms - self._centre) / spreads
        level = standardised.mean(axis=0)
        self._centre += level * spreads
        axes, sizes, scores = np.linalg.svd((standardised - level).T, full_matrices=False)
        real = sizes > SUM_ROUNDING * sizes[0]
        self._to_terms = axes[:, real] / spreads[:, None]
        self.block = block._replace(design=Dense(scores[real].T * sizes[real]))

    def in_terms(self, fit: Fit) -> Fit:
        """`fit`, which was made to `block`, with a coefficient for each of the original terms."""
        beta = self._beta_in_terms(fit.beta)
        path = {step: self._beta_in_terms(each) for step, each in fit.path.items()}
        return dataclasses.replace(fit, intercept=float(beta[0]), coef=beta[1:], path=path)

    def _beta_in_terms(self, beta: Floats) -> Floats:
        coef = self._to_terms @ beta[1:]
        return np.append(beta[0] - self._centre @ coef, coef)
