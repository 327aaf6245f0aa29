"""What a study learns by refitting on all rows: models to take away, and what those show."""

import dataclasses
from collections.abc import Iterator, Sequence

from lossopt.data.table import Table
from lossopt.design.rows import MemoryRows
from lossopt.judging.comparison import Comparison
from lossopt.judging.effects import effects
from lossopt.judging.findings import leaks
from lossopt.judging.findings.finding import Finding
from lossopt.judging.result_tables import Row
from lossopt.models.saved import Model
from lossopt.solvers.basis import spreads
from lossopt.study.config.candidates import Candidate
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold
from lossopt.study.running.frontier import frontier
from lossopt.study.running.notes import refit_notes, table_findings
from lossopt.study.running.study import Study

ROWS_FOR_SPREADS = 20_000


@dataclasses.dataclass(frozen=True)
class Refitted:
    models: dict[str, Model] = dataclasses.field(default_factory=dict)
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    term_spreads: dict[str, float] = dataclasses.field(default_factory=dict)
    frontier: Sequence[Row] = ()
    effects: Sequence[Row] = ()


def of_refits(
    study: Study, all_rows: Fold, refits: dict[str, FoldResult], comparison: Comparison
) -> Refitted:
    candidates = {each.label: each for each in study.plan.candidates}
    models = {
        label: _model(study, all_rows, candidates[label], refit)
        for label, refit in refits.items()
        if refit.status != "diverged"
    }
    sizes = spreads(MemoryRows(all_rows.train.sample(ROWS_FOR_SPREADS))).tolist()
    traded, best = [], comparison.best
    if best in models and study.plan.has_total:
        traded = frontier(candidates[best], refits[best], all_rows, comparison)
    return Refitted(
        models,
        list(table_findings(study, all_rows, models, comparison)),
        list(refit_notes(comparison, refits)),
        dict(zip(all_rows.encoder.terms, sizes, strict=True)),
        traded,
        list(_effects(study.table, models, comparison)),
    )


def _effects(table: Table, models: dict[str, Model], comparison: Comparison) -> Iterator[Row]:
    """The best model that has no coefficients to read is drawn instead, beside the baseline."""
    for label in comparison.ranked:
        if label in models and not models[label].predictor.coefficients():
            for each in (label, comparison.baseline):
                yield from ((each, *row) for row in effects(leaks.sample_of(table), models[each]))
            return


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
