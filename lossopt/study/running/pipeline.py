"""A study from its config to its ResultTables."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from lossopt.data.order import order_notes
from lossopt.data.splits import make_split
from lossopt.data.table import Table, load_table
from lossopt.design.rows import MemoryRows
from lossopt.design.runners import LocalRunner, Runner
from lossopt.judging.comparison import Comparison
from lossopt.judging.effects import effects
from lossopt.judging.entrant import Entrant
from lossopt.judging.findings import leaks
from lossopt.judging.result_tables import ResultTables, Row, table_of
from lossopt.losses.arrays import double_precision
from lossopt.models.saved import Model
from lossopt.solvers.basis import spreads
from lossopt.solvers.fitter import Fitter
from lossopt.study.config.candidates import Candidate
from lossopt.study.config.loading import Config
from lossopt.study.config.plan import make_plan
from lossopt.study.running import tables
from lossopt.study.running.checkpoints import Checkpoints
from lossopt.study.running.conclusion import concluded
from lossopt.study.running.execution import execute
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold
from lossopt.study.running.frontier import frontier
from lossopt.study.running.held_out import predicted_again
from lossopt.study.running.notes import fit_notes, table_findings
from lossopt.study.running.study import Study

ROWS_FOR_SPREADS = 20_000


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
        column = config.split.column
        table = load_table(config.data, config.seed, frame, [column] if column else [])
        plan, split = make_plan(config, table), make_split(table, config.split, config.seed)
        study, runner = (
            Study(table, config.data, split, plan, config.seed, column),
            workers or LocalRunner(),
        )
        all_rows = functools.cache(lambda: study.fold(0 if split.kind == "none" else None, runner))
        checkpoints = Checkpoints(out, study) if out else None
        results, resumed = execute(study, all_rows, workers, checkpoints, progress)

        notes = [*order_notes(table, config.split), *plan.notes, *table.notes]
        if resumed:
            notes.append(f"Resumed an interrupted run: {resumed:,} finished fits were reused.")
        with double_precision():
            return _judged(study, all_rows(), runner, results, notes)


def _judged(
    study: Study, all_rows: Fold, runner: Runner, results: list[FoldResult], notes: list[str]
) -> ResultTables:
    plan, table, split = study.plan, study.table, study.split
    found = {(result.label, result.fold): result for result in results}
    candidates = {each.label: each for each in plan.candidates}
    folds = {label: [found[label, fold] for fold in range(split.folds)] for label in candidates}
    refits = {label: found[label, all_rows.index] for label in candidates}
    models = {
        label: _model(study, all_rows, candidates[label], refit)
        for label, refit in refits.items()
        if refit.status != "diverged"
    }
    entrants = {label: _entrant(each, folds[label]) for label, each in candidates.items()}
    comparison = Comparison(
        entrants, plan.metrics, split, study.seed, plan.has_total, plan.bias_limit
    )
    findings = list(table_findings(study, all_rows, models, comparison))
    notes = [*notes, *fit_notes(comparison, folds, refits)]
    held_out = predicted_again(study, folds, comparison, runner)
    if not held_out.labels:
        notes.append("There are too many held-out rows to keep their predictions.")
    record = concluded(
        comparison,
        held_out,
        lambda: study.metrics_for(Fitter(all_rows.train)),
        findings,
        notes,
        plan.config,
    )
    sizes = spreads(MemoryRows(all_rows.train.sample(ROWS_FOR_SPREADS))).tolist()
    record.summary["term_spreads"] = dict(zip(all_rows.encoder.terms, sizes, strict=True))
    traded, best = [], comparison.best
    if best in models and plan.has_total:
        traded = frontier(candidates[best], refits[best], all_rows, comparison)
    spans = held_out.windows(study.split_column) if split.kind == "time" else []
    fitted = [result for own in folds.values() for result in own]
    return dataclasses.replace(
        record,
        models=models,
        candidates=tables.with_swept(record.candidates, plan.candidates),
        windows=table_of("windows", tables.windows(comparison, spans)),
        frontier=table_of("frontier", traded),
        effects=table_of("effects", _effects(table, models, comparison)),
        fits=tables.fits(fitted),
        curves=tables.curves(fitted),
        coefficients=tables.coefficients(fitted),
    )


def _effects(table: Table, models: dict[str, Model], comparison: Comparison) -> Iterator[Row]:
    """The best model that has no coefficients to read is drawn instead, beside the baseline."""
    for label in comparison.ranked:
        if label in models and not models[label].predictor.coefficients():
            for each in (label, comparison.baseline):
                yield from ((each, *row) for row in effects(leaks.sample_of(table), models[each]))
            return


def _entrant(candidate: Candidate, results: list[FoldResult]) -> Entrant:
    spec = candidate.spec
    return Entrant(
        [result.assessment for result in results if result.assessment],
        candidate.role,
        spec.loss,
        spec.target_transform,
        candidate.form.name,
        spec.output_link,
        training=repr(dataclasses.replace(spec, link="identity")),
        statuses=frozenset(result.status for result in results),
    )


def _model(study: Study, all_rows: Fold, candidate: Candidate, refit: FoldResult) -> Model:
    table = study.table
    fold = study.fold(all_rows.index, all_rows.runner, True) if candidate.by_segment else all_rows
    return Model(
        label=refit.label,
        target=table.target,
        form=candidate.form.name,
        status=refit.status,
        gap=refit.gap,
        parameters=refit.parameters,
        missing=study.options.missing,
        encoder=fold.encoder,
        exposure=(table.exposure, table.spellings[table.exposure]) if table.exposure else None,
        predictor=refit.restored(candidate.form),
    )
