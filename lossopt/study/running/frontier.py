"""What the best candidate's score would be under tighter and looser limits on its bias."""

import contextlib
import dataclasses

from lossopt.design.rows import MemoryRows
from lossopt.errors import InputError
from lossopt.judging.comparison import Comparison
from lossopt.judging.roles import Role
from lossopt.metrics.catalogue import METRICS
from lossopt.metrics.scoring import score
from lossopt.models.form import Training
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.settings import SolverSettings
from lossopt.study.config.candidates import Candidate
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold

EXACT_FORMS = ("linear", "splines")  # the others only shift their level into a limit
SAMPLE_ROWS, ROWS_PER_TERM = 5000, 20
# Unasked, it is drawn only where there is a bias to trade and the fits are quick.
LEAST_BIAS, MOST_TERMS = 0.02, 100
# Limits to try, as shares of the bias without one.
SHARES = (0.001, 0.25, 0.5, 0.75)


def frontier(
    best: Candidate, refit: FoldResult, all_rows: Fold, comparison: Comparison
) -> list[tuple[str, float, float]]:
    """(candidate, bias, score) on training rows, scaled to pass through the held-out score."""
    metric, rows, asked = comparison.metric, all_rows.train, best.spec.bias_limit is not None
    wanted = asked or (
        abs(comparison.score(best.label, "bias")) > LEAST_BIAS and rows.width <= MOST_TERMS
    )
    suits = best.role is Role.RIVAL and best.form.name in EXACT_FORMS and metric.better == "lower"
    if not (wanted and suits) or comparison.is_perfect:
        return []
    sample = MemoryRows(rows.sample(max(SAMPLE_ROWS, ROWS_PER_TERM * rows.width)))
    fitter = Fitter(sample, all_rows.encoder.terms, standardise=True)
    training = Training(sample, all_rows.encoder, metric, list, fitter, seed=0)
    l1, l2 = (refit.parameters.get(key, 0.0) for key in ("l1", "l2"))
    chosen = dataclasses.replace(
        best.spec, l1=l1, l2=l2, tunes_l1=False, tunes_l2=False, shares_l2=False
    )

    def points(*limits: float | None) -> list[tuple[float, float]]:
        specs = [
            dataclasses.replace(chosen, solver=SolverSettings(), bias_limit=each) for each in limits
        ]
        models = [each.predictor for each in best.form.fit(training, specs)]
        values = score(sample, models, [METRICS["bias"], metric])
        return list(zip(values["bias"].tolist(), values[metric.name].tolist(), strict=True))

    with contextlib.suppress(InputError):  # such a fit can take no limit
        free, own = points(None, best.spec.bias_limit)
        found = {free, own, *points(*(share * abs(free[0]) for share in SHARES))}
        scale = comparison.score(best.label) / own[1] if own[1] else 1.0
        return [(best.label, bias, scale * value) for bias, value in sorted(found)]
    return []
