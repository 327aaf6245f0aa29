"""The work of one fold: tune, fit and score candidates. It runs here or on a worker."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np

from lossopt.data.options import DataOptions
from lossopt.data.splits import Split
from lossopt.data.table import Table
from lossopt.errors import listing
from lossopt.losses.arrays import double_precision
from lossopt.metrics.metric import Metric
from lossopt.model import Fit
from lossopt.recipe import Recipe
from lossopt.solvers.separation import find_separation, with_finite_optimum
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
        shares: list[tuple[Workshop, list[Candidate], list[str]]] = [(workshop, [*candidates], [])]
        unbounded = [each for each in candidates if _may_be_unbounded(each)]
        if unbounded and (separation := find_separation(fold.train)):
            rows = with_finite_optimum(fold.train, separation)
            marks = listing(fold.encoder.terms[at] for at in separation.columns())
            note = (
                f"Some groups of rows have only zero targets (see {marks}), which a log link "
                "cannot reach. Each was trained as if it had half of one ordinary target."
            )
            shares = [
                (workshop, [each for each in candidates if not _may_be_unbounded(each)], []),
                (Workshop(rows, fold.encoder.terms, standardise=True), unbounded, [note]),
            ]
        for own, share, notes in shares:
            for group in filter(None, _groups(share, fold)):
                with double_precision():
                    outcomes = self._outcomes(fold, own, metrics, group, progress)
                for outcome in outcomes:
                    outcome.notes += notes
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
        trained = workshop.fit(recipes, self.seed, progress)
        fits, outcomes = [], []
        for candidate, recipe, fit in zip(candidates, recipes, trained, strict=True):
            exact = self._exact_if_better(workshop, recipe, fit)
            fits.append(
                _with_best_constant(fit, fold, metrics[0]) if recipe.constant else exact or fit
            )
            outcomes.append(_outcome(candidate.label, fold, recipe, fits[-1]))
            outcomes[-1].fell_short = exact is not None
        if fold.index is not None:
            size = (
                min(SAMPLED_ROWS, MOST_SAMPLED_VALUES // len(self.plan.candidates))
                // self.split.folds
            )
            assessment.add_scores(fold, metrics, fits, outcomes)
            assessment.add_curves(
                fold, workshop, metrics, list(zip(recipes, trained, outcomes, strict=True))
            )
            assessment.add_predictions(fold, metrics, fits, outcomes, max(size, 1))
        return outcomes

    def _exact_if_better(self, workshop: Workshop, recipe: Recipe, fit: Fit) -> Fit | None:
        """Losses are compared at their optima, unless the user chose how to train."""
        if fit.status == "converged" or not _trains_to_optimum(recipe.solver):
            return None
        [exact] = workshop.fit([dataclasses.replace(recipe, solver=Solver())], self.seed)
        return exact if exact.status == "converged" or exact.objective < fit.objective else None


def _groups(candidates: list[Candidate], fold: Fold) -> list[list[Candidate]]:
    """Candidates to fit together. Slow exact fits go singly, so that each is saved when done."""
    if fold.train.count * fold.train.width <= VALUES_WORTH_SAVING_SINGLY:
        return [candidates]
    singly = [[each] for each in candidates if not each.recipe.solver.trains]
    return [*singly, [each for each in candidates if each.recipe.solver.trains]]


def _may_be_unbounded(candidate: Candidate) -> bool:
    recipe = candidate.recipe
    penalised = recipe.l1 or recipe.l2 or candidate.tunes_l2
    return recipe.link == "log" and recipe.intercept and not (penalised or recipe.constant)


def _trains_to_optimum(solver: Solver) -> bool:
    return solver.trains and isinstance(solver.name, str) and solver == Solver(solver.name)


def _for_refit(candidate: Candidate) -> Candidate:
    """Training that was to run to the optimum can go straight there: no curve is drawn of it."""
    recipe = candidate.recipe
    if _trains_to_optimum(recipe.solver):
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
