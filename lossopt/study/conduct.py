"""A study from its config to its Record."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lossopt.data.order import order_notes
from lossopt.data.splits import make_split
from lossopt.data.table import load_table
from lossopt.errors import listing
from lossopt.losses.arrays import double_precision
from lossopt.saved_model import Model
from lossopt.study import pictures, score_findings, table_findings
from lossopt.study.checkpoints import Checkpoints
from lossopt.study.comparison import Comparison
from lossopt.study.config import Config
from lossopt.study.execution import execute
from lossopt.study.far_values import far_values
from lossopt.study.finding import Finding, Topic
from lossopt.study.folds import Fold
from lossopt.study.job import Job
from lossopt.study.outcome import Outcome
from lossopt.study.plan import make_plan
from lossopt.study.record import Record
from lossopt.study.runners import LocalRunner
from lossopt.study.summary import summarised
from lossopt.study.tables import tables
from lossopt.wording import counted


def conduct(
    config: Config,
    frame: Any = None,
    out: Path | None = None,
    address: str | None = None,
    progress: Callable[[float], None] = lambda _: None,
) -> Record:
    """`out` keeps checkpoints; `progress` is told each share of the work as it is done."""
    with contextlib.ExitStack() as stack:
        workers = None
        if address:
            from lossopt.study.cluster import connected  # Dask is optional

            workers = stack.enter_context(connected(address))
        keep = [config.split.column] if config.split.column else []
        table = load_table(config.data, config.seed, frame, keep)
        plan = make_plan(config, table)
        job = Job(
            table, config.data, make_split(table, config.split, config.seed), plan, config.seed
        )
        last = 0 if job.split.kind == "none" else None
        whole = functools.cache(lambda: job.fold(last, workers or LocalRunner()))
        checkpoints = Checkpoints(out, job) if out else None
        outcomes, resumed = execute(job, whole, workers, checkpoints, progress)

        found = {(outcome.label, outcome.fold): outcome for outcome in outcomes}
        labels = [candidate.label for candidate in plan.candidates]
        folds = {label: [found[label, fold] for fold in range(job.split.folds)] for label in labels}
        refits = {label: found[label, last] for label in labels}
        with double_precision():
            comparison = Comparison(folds, plan.metrics, job.split, config.seed)
            findings = list(_findings(job, whole(), comparison))
            notes = [
                *order_notes(table, config.split),
                *map(str, findings),
                *plan.notes,
                *table.notes,
                *_fit_notes(comparison, refits),
            ]
            if resumed:
                notes.append(f"Resumed an interrupted run: {resumed:,} finished fits were reused.")
            summary = summarised(job, whole(), comparison, findings, notes)
            found_tables = tables(comparison, summary["shown"])
    models = {
        label: _model(job, whole(), refit)
        for label, refit in refits.items()
        if refit.status != "diverged"
    }
    return Record(summary, plan.config, models, **found_tables)


def _findings(job: Job, whole: Fold, comparison: Comparison) -> Iterator[Finding]:
    if job.split.copies:
        yield Finding(
            Topic.COPIES,
            f"{counted(job.split.copies, 'row')} of {job.table.rows:,} repeat an earlier one, "
            "target included. Copies stay in one fold, so no model is scored on a row it has seen.",
        )
    yield from table_findings.findings(whole, comparison.metric, _untried_shapes(job))
    yield from far_values(job.table)
    yield from score_findings.few_rows_dominate(comparison, job.table.locate)
    yield from score_findings.unstable(comparison, job.table.locate)
    yield from score_findings.capped(comparison)
    if (best := comparison.best) and best != "constant":
        yield from score_findings.bias_by_range(best, pictures.pooled(comparison.folds[best]))
    yield from score_findings.folds_disagree(comparison)
    yield from score_findings.outside_domains(comparison)
    yield from score_findings.undefined_scores(comparison)


def _untried_shapes(job: Job) -> list[str]:
    untried = []
    additive = all(each.recipe.output_link == "identity" for each in job.plan.candidates)
    if additive and job.table.column(job.table.target).ge(0).all():
        untried.append("a log link")
    if job.options.polynomial == 1 and "number" in job.table.features.values():
        untried.append("data.polynomial")
    return untried


def _fit_notes(comparison: Comparison, refits: dict[str, Outcome]) -> Iterator[str]:
    """What the solvers said of the best's fit, which is the one that users take away."""
    if comparison.best:
        for note in refits[comparison.best].notes:
            shared = note in refits["ols"].notes
            yield note if shared else f"For {comparison.best}, {note[0].lower()}{note[1:]}"
    folds = comparison.folds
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


def _model(job: Job, whole: Fold, refit: Outcome) -> Model:
    errors = refit.standard_errors
    return Model(
        label=refit.label,
        target=job.table.target,
        link=refit.link,
        intercept=float(refit.beta[0]),
        coef=refit.beta[1:].tolist(),
        standard_errors=None
        if errors is None
        else [each if np.isfinite(each) else None for each in errors.tolist()],
        status=refit.status,
        gap=refit.gap,
        parameters=refit.parameters,
        missing=job.options.missing,
        encoder=whole.encoder,
        limits=None if refit.link == "identity" else whole.limits,
    )
