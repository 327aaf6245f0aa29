"""A bias limit that holds for a multiplicative model's predictions after its safeguards.

Under a log link, the cheapest way to raise a total can be one huge prediction, which is capped.
"""

import dataclasses

from msgspec.structs import replace

from lossopt.design.linear_predictor import Safeguards
from lossopt.design.rows import Rows
from lossopt.metrics.catalogue import METRICS
from lossopt.metrics.scoring import score
from lossopt.models.output import shift_into_limit
from lossopt.solvers.fit import Fit
from lossopt.solvers.problem import TOLERANCE


def keeps_limit(fit: Fit, rows: Rows, guards: Safeguards | None, limit: float) -> bool:
    return abs(_bias(fit, rows, guards, 0.0)) <= limit + TOLERANCE


def shifted_into_limit(fit: Fit, rows: Rows, guards: Safeguards | None, limit: float) -> Fit:
    """With the nearest intercept that keeps the limit. Such a fit has no known gap."""
    shift = shift_into_limit(lambda shift: _bias(fit, rows, guards, shift), limit)
    return dataclasses.replace(fit, intercept=fit.intercept + shift, gap=None, at_bias_limit=True)


def _bias(fit: Fit, rows: Rows, guards: Safeguards | None, shift: float) -> float:
    guarded = replace(fit.predictor, intercept=fit.intercept + shift, safeguards=guards)
    return float(score(rows, [guarded], [METRICS["bias"]])["bias"][0])
