"""A study from its config to its ResultTables."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from lossopt.data.order import order_notes
from lossopt.data.splits import make_split
from lossopt.data.table import load_table
from lossopt.design.runners import LocalRunner
from lossopt.errors import listing
from lossopt.judging.comparison import Comparison
from lossopt.judging.entrant import Entrant
from lossopt.judging.findings import baseline, leaks, scores
from lossopt.judging.findings.far_values import far_values
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.judging.result_tables import ResultTables
from lossopt.losses.arrays import double_precision
from lossopt.metrics.metric import Metric
from lossopt.models.saved import Model, restored
from lossopt.study.config.candidates import Candidate
from lossopt.study.config.loading import Config
from lossopt.study.config.plan import make_plan
from lossopt.study.running.checkpoints import Checkpoints
from lossopt.study.running.execution import execute
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold
from lossopt.study.running.study import Study
from lossopt.study.running.summary import summarised
from lossopt.study.running.tables import tables
from lossopt.support.wording import counted


def run_study(
    config: Config,
    frame: object = None,
    out: Path | None = None,
    address: str | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> ResultTables:
    """`out` keeps checkpoints; `progress` is told each share of the work as it is done."""
    with contextlib.ExitStack() as stack:
        workers = None
        if address:
            from lossopt.study.running.cluster import connected  # Dask is optional

            workers = stack.enter_context(connected(address))
        keep = [config.split.column] if config.split.column else []
        table = load_table(config.data, config.seed, frame, keep)
        plan = make_plan(config, table)
        study = Study(
            table, config.data, make_split(table, config.split, config.seed), plan, config.seed
        )
        last = 0 if study.split.kind == "none" else None
        all_rows = functools.cache(lambda: study.fold(last, workers or LocalRunner()))
        checkpoints = Checkpoints(out, study) if out else None
        results, resumed = execute(study, all_rows, workers, checkpoints, progress)

        found = {(result.label, result.fold): result for result in results}
        labels = [candidate.label for candidate in plan.candidates]
        folds = {
            label: [found[label, fold] for fold in range(study.split.folds)] for label in labels
        }
        refits = {label: found[label, last] for label in labels}
        entrants = {each.label: _entrant(each, folds[each.label]) for each in plan.candidates}
        models = {
            each.label: _model(study, all_rows(), each, refits[each.label])
            for each in plan.candidates
            if refits[each.label].status != "diverged"
        }
        with double_precision():
            comparison = Comparison(entrants, plan.metrics, study.split, config.seed)
            ols = models.get(comparison.baseline)
            findings = [
                *_table_findings(study, all_rows(), ols, comparison.metric),
                *scores.findings(comparison, table.locate),
            ]
            notes = [
                *order_notes(table, config.split),
                *map(str, findings),
                *plan.notes,
                *table.notes,
                *_fit_notes(comparison, folds, refits),
            ]
            if resumed:
                notes.append(f"Resumed an interrupted run: {resumed:,} finished fits were reused.")
            summary = summarised(study, all_rows(), comparison, findings, notes)
            found_tables = tables(folds, comparison, summary["shown"])
    return ResultTables(summary, plan.config, models, **found_tables)


def _table_findings(
    study: Study, all_rows: Fold, ols: Model | None, metric: Metric
) -> Iterator[Finding]:
    if study.split.copies:
        yield Finding(
            Topic.COPIES,
            f"{counted(study.split.copies, 'row')} of {study.table.rows:,} repeat an earlier one, "
            "target included. Copies stay in one fold, so no model is scored on a row it has seen.",
        )
    split, table, sample = study.split, study.table, leaks.sample_of(study.table)
    yield from leaks.leak(table, sample)
    if ols:
        if split.dependence == "rows" and split.kind != "none" and not table.test_rows:
            yield from leaks.known_levels(table, sample, ols.predict_typed)

        def locate(position: int) -> str:
            return table.locate(all_rows.judged().table_rows[position])

        yield from baseline.findings(
            all_rows.train, ols.predictor, locate, metric, _untried_shapes(study)
        )
    yield from far_values(table)


def _untried_shapes(study: Study) -> list[str]:
    untried = []
    additive = all(each.spec.output_link == "identity" for each in study.plan.candidates)
    if additive and study.table.column(study.table.target).ge(0).all():
        untried.append("a log link")
    if study.options.polynomial == 1 and "number" in study.table.features.values():
        untried.append("data.polynomial")
    return untried


def _fit_notes(
    comparison: Comparison, folds: dict[str, list[FoldResult]], refits: dict[str, FoldResult]
) -> Iterator[str]:
    """What the solvers said of the best's fit, which is the one that users take away."""
    if comparison.best:
        for note in refits[comparison.best].notes:
            shared = note in refits[comparison.baseline].notes
            yield note if shared else f"For {comparison.best}, {note[0].lower()}{note[1:]}"
    if short := [label for label in folds if any(fold.fell_short for fold in folds[label])]:
        yield (
            f"Training stopped short of the optimum for {listing(short)}, so the exact solver's "
            "fit is ranked in its place. The curves show the training."
        )
    if diverged := [label for label, refit in refits.items() if refit.status == "diverged"]:
        yield (
            f"No model file is written for {listing(diverged)}, which diverged; lower "
            "learning_rate."
        )


def _entrant(candidate: Candidate, results: list[FoldResult]) -> Entrant:
    spec = candidate.spec
    return Entrant(
        [result.assessment for result in results if result.assessment],
        candidate.role,
        spec.loss,
        spec.target_transform,
        candidate.form.name,
        spec.output_link,
        penalised=bool(spec.l1 or spec.l2 or spec.is_tuned),
        statuses={result.status for result in results},
    )


def _model(study: Study, all_rows: Fold, candidate: Candidate, refit: FoldResult) -> Model:
    return Model(
        label=refit.label,
        target=study.table.target,
        form=candidate.form.name,
        status=refit.status,
        gap=refit.gap,
        parameters=refit.parameters,
        missing=study.options.missing,
        encoder=all_rows.encoder,
        predictor=restored(msgspec.json.decode(refit.predictor or b""), candidate.form.predictor),
    )
