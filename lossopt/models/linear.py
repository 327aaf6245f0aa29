"""The linear form: a link of a weighted sum of the terms, measured against the exact solvers."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from lossopt.design.linear_predictor import LinearPredictor, Safeguards, safeguards
from lossopt.design.predictor import Predictor
from lossopt.design.rows import Rows
from lossopt.errors import listing
from lossopt.metrics.catalogue import training_loss
from lossopt.metrics.metric import badness
from lossopt.metrics.scoring import score
from lossopt.models import constant, guarded_total
from lossopt.models.form import TOO_FEW_TO_STOP, Fitted, History, ModelForm, Training, reported
from lossopt.models.tuning import tuned
from lossopt.solvers.degenerate.separation import with_finite_optimum
from lossopt.solvers.fit import Fit
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.solvers.wide.route import is_slow_to_train
from lossopt.support.arrays import Floats, Mask

EXACT_FOR_ADAM = "With so many levels the exact solver took Adam's place, so there is no curve."


class Linear(ModelForm):
    name = "linear"
    predictor = LinearPredictor

    def fit(self, training: Training, specs: Sequence[FitSpec]) -> list[Fitted]:
        return fit_linear(training, specs, training.encoder.categories())


def fit_linear(
    training: Training, specs: Sequence[FitSpec], categories: list[tuple[int, list[float]]]
) -> list[Fitted]:
    """`categories` has each category's first term in the design, and its levels' shares."""
    guards = None
    if any(spec.output_link != "identity" for spec in specs):
        guards = safeguards(training.rows, categories)
    stopping = [spec for spec in specs if spec.solver.early_stopping]
    others = [spec for spec in specs if not spec.solver.early_stopping]
    stopped = iter(_stopped_early(training, stopping, guards) if stopping else [])
    finished = iter(_to_the_end(training, others, guards))
    return [next(stopped if spec.solver.early_stopping else finished) for spec in specs]


def _stopped_early(
    training: Training, specs: Sequence[FitSpec], guards: Safeguards | None
) -> list[Fitted]:
    """Their objectives and gaps are those of the rows that were not set aside."""
    if not (sides := training.set_aside()):
        models = _to_the_end(training, specs, guards)
        return [dataclasses.replace(each, notes=[*each.notes, TOO_FEW_TO_STOP]) for each in models]
    specs, metric = tuned(specs, training, guards), training.metric
    kept, aside = (_chosen(training.rows, side) for side in sides)

    def judge(fit: Fit) -> Floats:
        own = _guards_of(fit, guards)
        path = [LinearPredictor(fit.link, at[0], at[1:], None, own) for at in fit.path.values()]
        return badness(metric.better, score(aside, path, [metric])[metric.name])

    fitter = Fitter(kept, training.fitter.names, standardise=True)
    models = []
    fits = fitter.fit(specs, training.seed, training.progress, judge)
    for spec, fit in zip(specs, fits, strict=True):
        own, limit = _guards_of(fit, guards), spec.bias_limit
        if (
            limit is not None
            and fit.status != "diverged"
            and not guarded_total.keeps_limit(fit, training.rows, own, limit)
        ):
            fit = guarded_total.shifted_into_limit(fit, training.rows, own, limit)
        models.append(model := _model(spec, fit, own))
        if fit.best_step is not None:
            model.record_best_step(fit.best_step)
        if training.draws_curves:
            model.history = _history(fitter, spec, fit, own)
    return models


def _guards_of(fit: Fit, guards: Safeguards | None) -> Safeguards | None:
    return None if fit.link == "identity" else guards


def _chosen(rows: Rows, mask: Mask) -> Rows:
    return rows.where(lambda block: mask[block.start :][: block.size])


def _to_the_end(
    training: Training, specs: Sequence[FitSpec], guards: Safeguards | None
) -> list[Fitted]:
    # A tuned penalty may be too slight to hold such a fit, so these are picked out beforehand.
    unbounded = [at for at, spec in enumerate(specs) if spec.may_be_unbounded]
    specs, terms = tuned(specs, training, guards), training.fitter.names
    if not (unbounded and (separation := training.fitter.separation)):
        return _fitted(training, specs, guards)

    finite = Fitter(with_finite_optimum(training.fitter.rows, separation), terms, standardise=True)
    models = _fitted(
        training, [spec for at, spec in enumerate(specs) if at not in unbounded], guards
    )
    mended = _fitted(
        dataclasses.replace(training, fitter=finite), [specs[at] for at in unbounded], guards
    )
    note = (
        "Some groups of rows have only zero targets "
        f"(see {listing(dict.fromkeys(terms[at] for at in separation.columns()))}), which a log "
        "link cannot reach. Each was trained as if it had half of one ordinary target."
    )
    for at, model in zip(unbounded, mended, strict=True):
        model.notes.append(note)
        models.insert(at, model)
    return models


def _fitted(
    training: Training, specs: Sequence[FitSpec], guards: Safeguards | None
) -> list[Fitted]:
    models = []
    if training.may_solve_directly:
        specs = [spec.solved_directly() if spec.trains_to_optimum else spec for spec in specs]
    asked, adam = specs, SolverSettings("adam")
    if any(spec.solver == adam for spec in specs) and is_slow_to_train(training.fitter.rows):
        specs = [spec.solved_directly() if spec.solver == adam else spec for spec in specs]
    fits = training.fitter.fit(specs, training.seed, training.progress)
    for spec, wanted, trained in zip(specs, asked, fits, strict=True):
        notes = [] if spec is wanted else [EXACT_FOR_ADAM]
        fit = _exact_if_better(training, spec, trained)
        fell_short = fit is not trained
        if spec.constant:
            fit = constant.for_metric(fit, training.rows, training.metric)
        own = _guards_of(fit, guards)
        if own and spec.bias_limit is not None and fit.status != "diverged":
            fit = _within_limit(training, spec, fit, own, spec.bias_limit)
        model = _model(
            spec, fit, own, training.fitter.standard_errors(spec, fit, training.clusters)
        )
        model.notes = [] if spec.constant else [*fit.notes, *notes]
        if trained.path and training.draws_curves:
            model.history = _history(training.fitter, spec, trained, own)
        model.fell_short = fell_short and not spec.constant
        models.append(model)
    return models


def _model(
    spec: FitSpec, fit: Fit, guards: Safeguards | None, errors: Floats | None = None
) -> Fitted:
    return Fitted(
        replace(fit.predictor, safeguards=guards, standard_errors=errors),
        fit.status,
        fit.steps,
        fit.objective,
        fit.gap,
        fit.solver,
        reported(fit.loss.settings() | {"l1": float(spec.l1), "l2": float(spec.l2)}),
        list(fit.notes),
    )


def _exact_if_better(training: Training, spec: FitSpec, fit: Fit) -> Fit:
    """Losses are compared at their optima, unless the user chose how to train."""
    if fit.status == "converged" or not spec.trains_to_optimum:
        return fit
    [exact] = training.fitter.fit([spec.solved_directly()], training.seed)
    return exact if exact.status == "converged" or exact.objective < fit.objective else fit


def _within_limit(
    training: Training, spec: FitSpec, fit: Fit, guards: Safeguards, limit: float
) -> Fit:
    """Where the safeguards break the limit: the better of this fit and the free one, shifted."""
    fitter = training.fitter
    if guarded_total.keeps_limit(fit, fitter.rows, guards, limit):
        return fit
    unlimited = dataclasses.replace(spec.solved_directly(), bias_limit=None)
    trials = [
        guarded_total.shifted_into_limit(each, fitter.rows, guards, limit)
        for each in (fit, *fitter.fit([unlimited], training.seed))
        if each.status != "diverged"
    ]
    guarded = [replace(each.predictor, safeguards=guards) for each in trials]
    objectives = _objectives(fitter, spec, guarded)
    best = int(np.argmin(objectives))
    return dataclasses.replace(trials[best], objective=float(objectives[best]))


def _objectives(fitter: Fitter, spec: FitSpec, predictors: list[LinearPredictor]) -> Floats:
    problem, rows = fitter.problem(spec), fitter.rows
    loss = training_loss(problem.loss, spec.target_transform)
    if spec.target_transform != "identity":  # it is the rate that is transformed
        rows = rows.with_rates(np.asarray)
    penalties = [problem.penalty(each.beta) for each in predictors]
    return score(rows, predictors, [loss])[loss.name] + penalties


def _history(fitter: Fitter, spec: FitSpec, fit: Fit, guards: Safeguards | None) -> History:
    problem, optimum, betas = fitter.problem(spec), fitter.optimum(spec), fit.path.values()
    # Training minimises the loss of the bare formula, without the safeguards.
    bare = [LinearPredictor(fit.link, beta[0], beta[1:]) for beta in betas]
    objectives = _objectives(fitter, spec, bare)
    gaps = None
    if optimum is not None:
        gaps = np.maximum(objectives - optimum, 0) / problem.gap_scale(optimum)
    guarded: list[Predictor] = [replace(each, safeguards=guards) for each in bare]
    return History(list(fit.path), guarded, problem.loss, objectives, gaps)
