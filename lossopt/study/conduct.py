"""A study from its config to its Record."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lossopt.data.order import order_notes
from lossopt.data.splits import TRAIN, make_split
from lossopt.data.table import load_table
from lossopt.errors import listing
from lossopt.losses.arrays import double_precision
from lossopt.saved_model import Model
from lossopt.study import assessment, pictures, score_findings, table_findings
from lossopt.study.checkpoints import Checkpoints
from lossopt.study.comparison import Comparison
from lossopt.study.config import Config
from lossopt.study.execution import execute
from lossopt.study.folds import Fold
from lossopt.study.job import Job
from lossopt.study.outcome import Outcome
from lossopt.study.plan import make_plan
from lossopt.study.record import Record
from lossopt.study.runners import LocalRunner
from lossopt.study.summary import summarised
from lossopt.study.tables import tables
from lossopt.workshop import Workshop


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
            notes = [
                *order_notes(table, config.split),
                *_findings(job, whole(), comparison, refits),
                *plan.notes,
                *table.notes,
                *_fit_notes(refits),
            ]
            if resumed:
                notes.append(f"Resumed an interrupted run: {resumed:,} finished fits were reused.")
            summary = summarised(job, whole(), comparison, notes)
            found_tables = tables(comparison, summary["shown"])
    models = {
        label: _model(job, whole(), refit)
        for label, refit in refits.items()
        if refit.status != "diverged"
    }
    return Record(summary, plan.config, models, **found_tables)


def _findings(
    job: Job, whole: Fold, comparison: Comparison, refits: dict[str, Outcome]
) -> Iterator[str]:
    def locate(position: int) -> str:
        return job.table.locate(
            int(np.flatnonzero(whole.roles == TRAIN)[position]) if job.table.weight else position
        )

    yield from table_findings.findings(whole.train, whole.encoder.sources, locate)
    if best := comparison.best:
        metric = assessment.for_fold(comparison.metric, Workshop(whole.train))
        # A fit by percentage error hides tiny targets by passing through them; OLS does not.
        suspects = [refits[best], *[refits["ols"]] * (metric.percent and best != "ols")]
        found = (
            note
            for refit in suspects
            for note in score_findings.few_rows_dominate(whole.train, metric, refit, locate)
        )
        yield from itertools.islice(found, 1)
        if best != "constant":
            yield from score_findings.bias_by_range(best, pictures.pooled(comparison.folds[best]))
    yield from score_findings.folds_disagree(comparison)
    yield from score_findings.undefined_scores(comparison)


def _fit_notes(refits: dict[str, Outcome]) -> Iterator[str]:
    concerned: dict[str, list[str]] = {}
    for label, refit in refits.items():
        for note in refit.notes:
            concerned.setdefault(note, []).append(label)
    for note, labels in concerned.items():
        yield note if "ols" in labels else f"For {listing(labels)}, {note[0].lower()}{note[1:]}"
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
