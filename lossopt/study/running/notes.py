"""What a study has to say about its table and its fits."""

from collections.abc import Iterator

from lossopt.data.splits.copies import find_copies
from lossopt.data.splits.split import Split
from lossopt.data.table import Table
from lossopt.errors import listing
from lossopt.judging.comparison import Comparison
from lossopt.judging.findings import leaks, outliers, shape
from lossopt.judging.findings.far_values import far_values
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.judging.roles import Role
from lossopt.models.linear import EXACT_FOR_ADAM
from lossopt.models.saved import Model
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold
from lossopt.study.running.study import Study
from lossopt.support.arrays import Integers
from lossopt.support.wording import counted


def table_findings(
    study: Study, all_rows: Fold, models: dict[str, Model], comparison: Comparison
) -> Iterator[Finding]:
    split, table, sample = study.split, study.table, leaks.sample_of(study.table)
    if table.weight:
        sample = sample.filter(sample[table.weight] > 0)
    distinct_rows, copies = table.rows, split.keys if split.copies else find_copies(table)
    if copies is not None:
        yield from _copies(table, split, copies)
        # A row's own copy would confirm any pattern, so each counts once as evidence.
        sample = sample.unique([*table.features, table.target], keep="first", maintain_order=True)
        distinct_rows = int(copies.max()) + 1
    yield from leaks.leak(table, sample)
    entrants = comparison.entrants
    leaders = [
        each for each in comparison.ranked if entrants[each].role in (Role.RIVAL, Role.BASELINE)
    ]
    if leaders and (model := models.get(leaders[0])) and len(sample):
        yield from shape.findings(
            model.label,
            sample.select(name for name, kind in table.features.items() if kind == "number"),
            sample[table.target].to_numpy(),
            model.predict_typed(sample),
            multiplies=entrants[model.label].link != "identity",
            curved=any(entrant.form != "linear" for entrant in entrants.values()),
        )
    if ols := models.get(comparison.baseline):
        if split.dependence == "rows" and split.kind != "none" and not table.test_rows:
            yield from leaks.known_levels(table, distinct_rows, sample, ols.predict_typed)

        def locate(position: int) -> str:
            return table.locate(all_rows.judged_positions[position])

        yield from outliers.findings(all_rows.train, ols.predictor, locate, comparison.metric)
    yield from far_values(table)


def _copies(table: Table, split: Split, copies: Integers) -> Iterator[Finding]:
    if split.copies:
        verb = "repeats" if split.copies == 1 else "repeat"
        yield Finding(
            Topic.COPIES,
            f"{counted(split.copies, 'row')} of {table.rows:,} {verb} an earlier one, target "
            "included. Copies stay in one fold, so no model is scored on a row it has seen.",
        )
        return
    if seen := split.seen_in_training(copies, table.counted):
        yield Finding(
            Topic.TRAINED_ON,
            f"the models were trained on copies of {counted(seen, 'held-out row')}, target "
            "included. The scores flatter a model that remembers rows, so remove the copies.",
        )


def refit_notes(comparison: Comparison, refits: dict[str, FoldResult]) -> Iterator[str]:
    """What the solvers said of the best's fit, which is the one that users take away."""
    if comparison.best:
        for note in refits[comparison.best].notes:
            if note == EXACT_FOR_ADAM:
                continue
            shared = note in refits[comparison.baseline].notes
            yield note if shared else f"For {comparison.best}, {note[0].lower()}{note[1:]}"
    if diverged := [label for label, refit in refits.items() if refit.status == "diverged"]:
        yield (
            f"No model file is written for {listing(diverged)}, which diverged; lower "
            "learning_rate."
        )


def fold_notes(folds: dict[str, list[FoldResult]]) -> Iterator[str]:
    if any(EXACT_FOR_ADAM in fold.notes for each in folds.values() for fold in each):
        yield EXACT_FOR_ADAM
    if short := [label for label in folds if any(fold.fell_short for fold in folds[label])]:
        yield (
            f"Training stopped short of the optimum for {listing(short)}, so the exact solver's "
            "fit is ranked in its place. The curves show the training."
        )
