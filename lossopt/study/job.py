"""The work of one fold: tune, fit and score candidates. It runs here or on a worker."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from lossopt.data.options import DataOptions
from lossopt.data.splits import Split
from lossopt.data.table import Table
from lossopt.losses.arrays import double_precision
from lossopt.metrics.metric import Metric
from lossopt.model import Fit
from lossopt.recipe import Recipe
from lossopt.solvers.settings import Solver
from lossopt.study import assessment
from lossopt.study.candidates import Candidate
from lossopt.study.folds import Fold
from lossopt.study.outcome import Outcome
from lossopt.study.plan import Plan
from lossopt.study.runners import Runner
from lossopt.study.tuning import tuned
from lossopt.workshop import Workshop

SAMPLED_ROWS = 20_000
MOST_SAMPLED_VALUES = 2_000_000
VALUES_WORTH_SAVING_SINGLY = 5_000_000


@dataclasses.dataclass(frozen=True)
class Job:
    table: Table
    options: DataOptions
    split: Split
    plan: Plan
    seed: int

    def fold(self, index: int | None, runner: Runner) -> Fold:
        return Fold(self.table, self.options, self.split, index, runner)

    def work(
        self,
        fold: Fold,
        candidates: Sequence[Candidate],
        finished: Callable[[Outcome], None],
        progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        """Tell `finished` each candidate's outcome, as early as that costs nothing."""
        workshop = Workshop(fold.train, fold.encoder.terms, standardise=True)
        metrics = [assessment.for_fold(metric, workshop) for metric in self.plan.metrics]
        if fold.index is None:
            candidates = [_for_refit(candidate) for candidate in candidates]
        groups = [list(candidates)]
        if fold.train.count * fold.train.width > VALUES_WORTH_SAVING_SINGLY:
            groups = [[each] for each in candidates if not each.recipe.solver.trains]
            groups.append([each for each in candidates if each.recipe.solver.trains])
        for group in filter(None, groups):
            with double_precision():
                outcomes = self._outcomes(fold, workshop, metrics, group, progress)
            for outcome in outcomes:
                finished(outcome)

    def _outcomes(
        self,
        fold: Fold,
        workshop: Workshop,
        metrics: Sequence[Metric],
        candidates: Sequence[Candidate],
        progress: Callable[[float], None],
    ) -> list[Outcome]:
        recipes = [
            tuned(each.recipe, fold, metrics[0], self.seed) if each.tunes_l2 else each.recipe
            for each in candidates
        ]
        fits = workshop.fit(recipes, self.seed, progress)
        fits = [
            _with_best_constant(fit, fold, metrics[0]) if recipe.constant else fit
            for recipe, fit in zip(recipes, fits, strict=True)
        ]
        outcomes = [
            _outcome(each.label, fold, recipe, fit)
            for each, recipe, fit in zip(candidates, recipes, fits, strict=True)
        ]
        if fold.index is not None:
            size = (
                min(SAMPLED_ROWS, MOST_SAMPLED_VALUES // len(self.plan.candidates))
                // self.split.folds
            )
            assessment.add_scores(fold, metrics, fits, outcomes)
            assessment.add_curves(
                fold, workshop, metrics, list(zip(recipes, fits, outcomes, strict=True))
            )
            assessment.add_predictions(fold, fits, outcomes, max(size, 1))
        return outcomes


def _for_refit(candidate: Candidate) -> Candidate:
    """Training that was to run to the optimum can go straight there: no curve is drawn of it."""
    recipe = candidate.recipe
    if recipe.solver == Solver(recipe.solver.name) and recipe.loss.is_convex(recipe.link):
        return dataclasses.replace(candidate, recipe=dataclasses.replace(recipe, solver=Solver()))
    return candidate


def _with_best_constant(fit: Fit, fold: Fold, metric: Metric) -> Fit:
    """A metric that is no mean of a loss finds its own best constant."""
    if not metric.best_constant:
        return fit
    rows = fold.train.changed(lambda block: block._replace(X=block.X[:, :0])).everything()
    value = metric.best_constant(rows.y, rows.weighted(np.ones(rows.size)))
    assert metric.whole
    return dataclasses.replace(
        fit, intercept=value, objective=metric.whole(value, rows.y, rows.w), gap=0.0
    )


def _outcome(label: str, fold: Fold, recipe: Recipe, fit: Fit) -> Outcome:
    settings = fit.loss.settings() | {"l1": float(recipe.l1), "l2": float(recipe.l2)}
    return Outcome(
        label=label,
        fold=fold.index,
        terms=fold.encoder.terms,
        beta=fit.beta,
        standard_errors=fit.standard_errors if label == "ols" else None,
        link=fit.link,
        status=fit.status,
        steps=fit.steps,
        objective=fit.objective,
        gap=fit.gap,
        solver=fit.solver,
        parameters={
            key: float(value)
            for key, value in settings.items()
            if isinstance(value, float) and value
        },
        notes=[] if recipe.constant else list(fit.notes),
    )
