"""The work of one fold: fit and assess candidates. It runs here or on a worker."""

import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np

from lossopt.data.encoding import Encoder
from lossopt.data.options import DataOptions
from lossopt.data.splits.assignments import TRAIN
from lossopt.data.splits.split import Split
from lossopt.data.table import Table
from lossopt.design.predictor import Unavailable
from lossopt.design.rows import MemoryRows
from lossopt.design.runners import Runner
from lossopt.judging.assessment import Side, assess
from lossopt.losses.arrays import double_precision
from lossopt.metrics.catalogue import training_loss
from lossopt.metrics.metric import Metric
from lossopt.metrics.scoring import score
from lossopt.models.form import Fitted, History, Training
from lossopt.models.saved import as_json
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec
from lossopt.study.config.candidates import Candidate
from lossopt.study.config.plan import Plan
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold
from lossopt.support.arrays import Floats

SAMPLED_ROWS = 20_000
MOST_SAMPLED_VALUES = 2_000_000
VALUES_WORTH_SAVING_SINGLY = 5_000_000
LARGE_FOLD = 100_000  # encoded values, past which curves cost seconds for each fold


@dataclasses.dataclass(frozen=True)
class Study:
    table: Table
    options: DataOptions
    split: Split
    plan: Plan
    seed: int
    split_column: str | None
    draws_every_fold: bool = True
    """Otherwise only the first has curves, since other seeds show their spread."""
    _encoders: dict[tuple[int | None, bool], Encoder] = dataclasses.field(default_factory=dict)

    @functools.cached_property
    def refit_fold(self) -> int | None:
        """The fold that trains on all rows, which is one of the split's if it leaves none out."""
        trains_on_all = self.split.kind == "none" and not np.any(self.split.roles(0) != TRAIN)
        return 0 if trains_on_all else None

    def fold(self, index: int | None, runner: Runner, by_segment: bool = False) -> Fold:
        table, options = self.table, self.options
        if by_segment:
            table, options = table.of_segments(), DataOptions()
        fold = Fold(
            table, options, self.split, index, runner, self._encoders.get((index, by_segment))
        )
        self._encoders[index, by_segment] = fold.encoder
        return fold

    def work(
        self,
        fold: Fold,
        candidates: Sequence[Candidate],
        finished: Callable[[FoldResult], None],
        progress: Callable[[float], None] = lambda _: None,
    ) -> None:
        """Tell `finished` each candidate's result, as early as that costs nothing."""
        fitter = Fitter(fold.train, fold.encoder.terms, standardise=True)
        metrics = self.metrics_for(fitter)
        is_refit, is_large = fold.index is None, fold.train.count * fold.train.width > LARGE_FOLD
        may_solve_directly = is_refit or (is_large and fold.index != 0)
        for group in _groups(candidates, fold):
            has_settings = any(not each.spec.solver.is_default for each in group)
            is_worth_drawing = not is_refit and (has_settings or not is_large)
            rows, own = fold, fitter
            if group[0].by_segment:
                rows = self.fold(fold.index, fold.runner, by_segment=True)
                own = Fitter(rows.train, rows.encoder.terms, standardise=True)
            training = Training(
                rows.train,
                rows.encoder,
                metrics[0],
                rows.inner_folds,
                own,
                self.seed,
                rows.clusters,
                progress,
                draws_curves=fold.index == 0 or (self.draws_every_fold and is_worth_drawing),
                may_solve_directly=may_solve_directly,
            )
            specs = [each.form.with_defaults(each.spec) for each in group]
            with double_precision():
                models = group[0].form.fit(training, specs)
                results = [_result(*each, rows) for each in zip(group, models, strict=True)]
                if not is_refit:
                    self._assess(rows, metrics, specs, models, results)
            for result in results:
                finished(result)

    def metrics_for(self, fitter: Fitter) -> list[Metric]:
        return [for_rows(metric, fitter) for metric in self.plan.metrics]

    def _assess(
        self,
        fold: Fold,
        metrics: Sequence[Metric],
        specs: Sequence[FitSpec],
        models: Sequence[Fitted],
        results: Sequence[FoldResult],
    ) -> None:
        size = figure_rows(len(self.plan.candidates), self.split.folds)
        # A diverged fit scores NaN, not some huge number.
        predictors = [
            Unavailable() if model.status == "diverged" else model.predictor for model in models
        ]
        found = assess(fold.judged(), predictors, metrics, size)
        for spec, model, result, assessment in zip(specs, models, results, found, strict=True):
            result.assessment = assessment
            if model.history:
                result.curve_steps = model.history.steps
                result.curves = _curves(fold, metrics, model.history, spec.target_transform)


def _groups(candidates: Sequence[Candidate], fold: Fold) -> list[list[Candidate]]:
    """Candidates to fit together. Slow exact fits go singly, so that each is saved when done."""
    slow = fold.train.count * fold.train.width > VALUES_WORTH_SAVING_SINGLY
    groups: dict[object, list[Candidate]] = {}
    for each in candidates:
        alone = each.by_segment or (slow and not each.spec.solver.trains)
        groups.setdefault(each.label if alone else each.form, []).append(each)
    return list(groups.values())


def figure_rows(candidates: int, folds: int) -> int:
    """How many of a fold's judged rows to keep for figures and findings."""
    return max(min(SAMPLED_ROWS, MOST_SAMPLED_VALUES // candidates) // folds, 1)


def for_rows(metric: Metric, fitter: Fitter) -> Metric:
    """The metric with any scale set, and predictions outside its domain given a stand-in."""
    loss = metric.checked_loss
    if loss is None:
        return metric
    clip = {"real": None, "above -1": 0.0, "non-negative": 0.0}.get(loss.predictions, np.inf)
    if clip == np.inf:
        clip = fitter.rows.map_reduce(
            lambda block: float(block.y.min(initial=np.inf, where=block.y > 0)), min
        )
    scaled = fitter.problem(FitSpec(loss)).loss if loss.needs_scale else loss
    return metric.with_loss(lambda _: scaled, clip)


def _curves(
    fold: Fold, metrics: Sequence[Metric], history: History, transform: str
) -> dict[Side, dict[str, Floats]]:
    summed = [metric for metric in metrics if not metric.of_all_rows]
    of_order = [metric for metric in metrics if metric.of_all_rows]
    curves = {}
    for side, rows in fold.sides.items():
        if side == "train" and history.objectives is not None:
            values = {"loss": history.objectives} | score(rows, history.predictors, summed)
        else:
            values = score(
                rows, history.predictors, [training_loss(history.loss, transform), *summed]
            )
        if of_order:
            values |= score(MemoryRows(rows.sample(SAMPLED_ROWS)), history.predictors, of_order)
        curves[side] = values
    if history.gaps is not None:
        curves["train"]["gap"] = history.gaps
    return curves


def _result(candidate: Candidate, model: Fitted, fold: Fold) -> FoldResult:
    coefficients, errors = model.predictor.coefficients() or (None, None)
    return FoldResult(
        label=candidate.label,
        fold=fold.index,
        status=model.status,
        steps=model.steps,
        objective=model.objective,
        gap=model.gap,
        solver=model.solver,
        parameters=model.parameters,
        notes=model.notes,
        fell_short=model.fell_short,
        terms=fold.encoder.terms,
        coefficients=coefficients,
        standard_errors=errors,
        predictor=as_json(model.predictor),
    )
