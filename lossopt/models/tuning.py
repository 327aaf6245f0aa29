"""Penalties that are left to the study, chosen on folds within the training rows."""

import dataclasses
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lossopt.design.linear_predictor import LinearPredictor, Safeguards
from lossopt.design.rows import MemoryRows
from lossopt.errors import InputError
from lossopt.metrics.metric import Metric, badness
from lossopt.metrics.scoring import score
from lossopt.models.form import Training
from lossopt.models.inner_folds import InnerFolds
from lossopt.models.penalty_path import ExactPath, WarmPath
from lossopt.models.shared_penalty import Shrinkage, matching_l2, shrinkage
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec
from lossopt.support.arrays import Floats
from lossopt.support.threads import single_threaded_blas

# In units of the loss's own curvature and slope, the same strengths suit every loss and target.
L2_STRENGTHS = 10.0 ** np.array([2, 1, 0.5, 0, -0.5, -1, -1.5, -2, -2.5, -3, -3.5, -4, -5, -6])
L1_STRENGTHS = 10.0 ** np.array([1, *np.arange(0.25, -3, -0.25), -3.5, -4, -5, -np.inf])
# Whole fits are dear, so they are few, and in units of what noise alone would call for.
WIDE_L2_STRENGTHS = np.array([30, 5, 1, 0.2, 0.03, 1e-3])
WIDE_L1_STRENGTHS = np.array([5, 2, 1, 0.3, 0.03, 0])
RIDGE_SHARES = np.array([1, 0.2, 0.01])  # of the best ridge alone, to try beside a lasso
FEWEST_ROWS, MOST_ROWS = 3000, 20_000  # of a sample to tune on
# For each term. More add little, since a penalty then hardly matters; fewer cannot show one.
AMPLE_ROWS, SCANT_ROWS = 100, 4
TALL = 1000  # rows for each term, at which no shared penalty gains enough
SCORED_TOGETHER = 5  # penalties; a call to score costs more than the rows in it
RISES, CLEARLY_WORSE = 3, 0.02  # a path ends when its score has risen so often, and so far


class _Badness(NamedTuple):
    undefined_folds: int
    total: float


class _Trial(NamedTuple):
    """Ordered best first, and among equals the weakest penalty first."""

    badness: _Badness
    l1: float
    l2: float


@dataclasses.dataclass
class _FoldCache:
    """What all candidates of one fold have in common."""

    inner: InnerFolds
    shrinkages: dict[str, Shrinkage | None] = dataclasses.field(default_factory=dict)


_CACHES: weakref.WeakKeyDictionary[Fitter, _FoldCache] = weakref.WeakKeyDictionary()


def tuned(specs: Sequence[FitSpec], training: Training, guards: Safeguards | None) -> list[FitSpec]:
    """The specs, with each penalty that was left to the study chosen."""
    return [_tuned(spec, training, guards) if spec.is_tuned else spec for spec in specs]


def _tuned(asked: FitSpec, training: Training, guards: Safeguards | None) -> FitSpec:
    spec = dataclasses.replace(asked, tunes_l1=False, tunes_l2=False, shares_l2=False)
    if spec.constant or not training.rows.width:
        return spec
    with single_threaded_blas():
        if asked.shares_l2:
            spec = dataclasses.replace(spec, l2=_shared_l2(spec, training))
        if asked.tunes_l1 or asked.tunes_l2:
            spec = _best(spec, asked, training, guards)
    return spec


def _cache(training: Training) -> _FoldCache:
    if training.fitter not in _CACHES:
        terms = training.rows.width
        ample = min(max(AMPLE_ROWS * terms, FEWEST_ROWS), MOST_ROWS)
        size = min(training.rows.count, max(ample, SCANT_ROWS * terms))
        _CACHES[training.fitter] = _FoldCache(InnerFolds(training, size))
    return _CACHES[training.fitter]


def _shared_l2(spec: FitSpec, training: Training) -> float:
    if training.rows.count > TALL * training.rows.width:
        return 0.0
    try:
        cache = _cache(training)
    except InputError:  # too few rows for inner folds
        return 0.0
    if spec.output_link not in cache.shrinkages:
        cache.shrinkages[spec.output_link] = shrinkage(cache.inner, spec.output_link)
    found = cache.shrinkages[spec.output_link]
    return matching_l2(found, spec, training.fitter.problem(spec)) if found else 0.0


def _best(spec: FitSpec, asked: FitSpec, training: Training, guards: Safeguards | None) -> FitSpec:
    inner = _cache(training).inner
    problem = training.fitter.problem(dataclasses.replace(spec, bias_limit=None))
    slope, curvature = problem.stiffness()
    # The best ridge on a mean loss falls with the number of rows, and the best lasso with its root.
    to_all_rows = np.array([np.sqrt(inner.share), inner.share])
    l1, l2 = np.array([spec.l1, spec.l2]) / to_all_rows
    ridges, lassos = curvature * L2_STRENGTHS, slope * L1_STRENGTHS
    if inner.is_wide:
        ridges = curvature * WIDE_L2_STRENGTHS * training.rows.width / inner.block.size
        lassos = slope * WIDE_L1_STRENGTHS / np.sqrt(inner.block.size)

    guards = None if spec.output_link == "identity" else guards

    def model(beta: Floats) -> LinearPredictor:
        return LinearPredictor(spec.output_link, beta[0], beta[1:], safeguards=guards)

    def along(penalties: list[tuple[float, float]]) -> _Trial:
        path = ExactPath(inner, spec) if inner.is_wide else WarmPath(inner, spec, problem)
        tests = [MemoryRows(path.block.select(test)) for test in inner.test]
        trials: list[_Trial] = []
        together = 1 if inner.is_wide else SCORED_TOGETHER
        for first in range(0, len(penalties), together):
            pairs = penalties[first : first + together]
            by_fold = zip(*(path.advance(*pair) for pair in pairs), strict=True)
            models = [list(map(model, betas)) for betas in by_fold]
            found = _badness(models, tests, training.metric)
            trials += [_Trial(each, *pair) for each, pair in zip(found, pairs, strict=True)]
            if _is_past_best([trial.badness for trial in trials]):
                break
        return min(trials)

    if asked.tunes_l2:
        _, l1, l2 = along([(l1, each) for each in ridges])
    if asked.tunes_l1:
        ridges = l2 * (RIDGE_SHARES if asked.tunes_l2 else np.ones(1))
        _, l1, l2 = min(along([(each, ridge) for each in lassos]) for ridge in ridges)
    l1, l2 = (to_all_rows * [l1, l2]).tolist()
    return dataclasses.replace(spec, l1=l1, l2=l2)


def _badness(
    models: list[list[LinearPredictor]], tests: list[MemoryRows], metric: Metric
) -> list[_Badness]:
    """For each penalty, given each fold's models."""
    values = [
        score(test, fitted, [metric])[metric.name]
        for fitted, test in zip(models, tests, strict=False)  # a path may fit fewer folds
    ]
    found = np.ma.masked_invalid(badness(metric.better, np.array(values)))
    return list(map(_Badness, np.ma.count_masked(found, axis=0), found.filled(0).sum(axis=0)))


def _is_past_best(scores: list[_Badness]) -> bool:
    latest, best = scores[-RISES - 1 :], min(scores)
    rising = len(latest) > RISES and latest == sorted(latest)
    return rising and latest[-1].total > best.total + CLEARLY_WORSE * abs(best.total)
