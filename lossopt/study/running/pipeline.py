"""A study from its config to its ResultTables."""

import dataclasses
import functools
from collections.abc import Callable

from lossopt.data.loading import load_table
from lossopt.data.splits.order import order_notes
from lossopt.data.splits.split import make_split
from lossopt.data.table import Table
from lossopt.judging.comparison import Comparison
from lossopt.judging.entrant import Entrant
from lossopt.judging.result_tables import ResultTables, table_of
from lossopt.judging.verdicts.caveats import Shortfall, shortfalls
from lossopt.losses.arrays import double_precision
from lossopt.solvers.fitter import Fitter
from lossopt.study.config.candidates import Candidate
from lossopt.study.config.loading import Config
from lossopt.study.config.plan import make_plan
from lossopt.study.running import tables
from lossopt.study.running.conclusion import concluded
from lossopt.study.running.execution import Execution, execute
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold
from lossopt.study.running.held_out import predicted_again
from lossopt.study.running.notes import fold_notes
from lossopt.study.running.refits import Refitted, of_refits
from lossopt.study.running.study import Study


def table_for(config: Config, frame: object = None) -> Table:
    column = config.split.column
    return load_table(config.data, config.seed, frame, [column] if column else [])


def planned(config: Config, table: Table) -> Study:
    plan, split = make_plan(config, table), make_split(table, config.split, config.seed)
    notes = [*order_notes(table, config.split), *plan.notes, *table.notes]
    plan = dataclasses.replace(plan, notes=notes)
    return Study(table, config.data, split, plan, config.seed, config.split.column)


def completed(study: Study, execution: Execution, refits: bool = True) -> ResultTables:
    """Without `refits` on all rows it has no models to take away, nor findings that need them."""
    all_rows = functools.cache(lambda: study.fold(study.refit_fold, execution.runner))
    results, resumed = execute(study, all_rows if refits else None, execution)
    notes = list(study.plan.notes)
    if resumed:
        notes.append(f"Resumed an interrupted run: {resumed:,} finished fits were reused.")
    with double_precision():
        return _judged(study, all_rows, refits, execution, results, notes)


def _judged(
    study: Study,
    all_rows: Callable[[], Fold],
    has_refits: bool,
    execution: Execution,
    results: list[FoldResult],
    notes: list[str],
) -> ResultTables:
    plan, split = study.plan, study.split
    found = {(result.label, result.fold): result for result in results}
    candidates = {each.label: each for each in plan.candidates}
    folds = {label: [found[label, fold] for fold in range(split.folds)] for label in candidates}
    fitted = [result for own in folds.values() for result in own]
    fits = tables.fits(fitted)
    short = shortfalls(fits, [label for label in candidates if candidates[label].spec.solver.steps])
    entrants = {
        label: _entrant(each, folds[label], short.get(label)) for label, each in candidates.items()
    }
    comparison = Comparison(
        entrants, plan.metrics, split, study.seed, plan.has_total, plan.bias_limit
    )
    refitted = Refitted()
    if has_refits:
        refits = {label: found[label, study.refit_fold] for label in candidates}
        refitted = of_refits(study, all_rows(), refits, comparison)
    notes = [*notes, *refitted.notes, *fold_notes(folds)]
    held_out = predicted_again(study, folds, comparison, execution)
    if not held_out.labels:
        notes.append("There are too many held-out rows to keep their predictions.")
    record = concluded(
        comparison,
        held_out,
        lambda: study.metrics_for(Fitter(all_rows().train)),
        refitted.findings,
        notes,
        plan.config,
    )
    record.summary["term_spreads"] = refitted.term_spreads
    spans = held_out.windows(study.split_column) if split.kind == "time" else []
    return dataclasses.replace(
        record,
        models=refitted.models,
        candidates=tables.with_swept(record.candidates, plan.candidates),
        windows=table_of("windows", tables.windows(comparison, spans)),
        frontier=table_of("frontier", refitted.frontier),
        effects=table_of("effects", refitted.effects),
        fits=fits,
        curves=tables.curves(fitted),
        coefficients=tables.coefficients(fitted),
    )


def _entrant(
    candidate: Candidate, results: list[FoldResult], shortfall: Shortfall | None
) -> Entrant:
    spec = candidate.spec
    return Entrant(
        [result.assessment for result in results if result.assessment],
        candidate.role,
        spec.loss,
        spec.target_transform,
        candidate.form.name,
        spec.output_link,
        training=repr(dataclasses.replace(spec, link="identity")),
        steps=spec.solver.steps,
        sweep=candidate.sweep,
        shortfall=shortfall,
    )
