"""Predictions that were made elsewhere, put through the second half of a study."""

from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from lossopt.data.files.names import find_column
from lossopt.data.loading import load_table
from lossopt.data.splits.assignments import TEST
from lossopt.data.splits.split import given_split
from lossopt.data.table import Table
from lossopt.design.matrix import Dense
from lossopt.design.predictor import Given
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import InputError
from lossopt.judging.assessment import JudgedRows, assess
from lossopt.judging.comparison import Comparison
from lossopt.judging.entrant import Entrant
from lossopt.judging.result_tables import ResultTables
from lossopt.judging.roles import Role
from lossopt.losses.arrays import double_precision
from lossopt.models.constant import best_constant
from lossopt.solvers.fitter import Fitter
from lossopt.study.config.candidates import MOST_CANDIDATES
from lossopt.study.config.scoring import Scoring, Targets
from lossopt.study.config.structs import Config
from lossopt.study.running.conclusion import concluded
from lossopt.study.running.held_out import HeldOut
from lossopt.study.running.study import figure_rows, for_rows
from lossopt.support.arrays import Floats, Positions
from lossopt.support.wording import counted


def judge_table(config: Config, columns: Sequence[str], frame: object = None) -> ResultTables:
    """`columns` hold the predictions. Of the config, only what concerns no fit is used."""
    if not 0 < len(columns) <= MOST_CANDIDATES:
        raise InputError(f"give from 1 to {MOST_CANDIDATES:,} columns of predictions")
    options, kept = replace(config.data, features=tuple(columns)), config.split.column
    if kept and config.split.kind == "group":
        options = replace(options, categorical=(kept,))
    table = load_table(options, config.seed, frame, [kept] if kept else [], of_predictions=True)
    labels = [find_column(name, table.features, table.name) for name in columns]
    if len(set(labels)) < len(labels):
        raise InputError("a column of predictions is given twice")
    targets = Targets(table, options)
    scoring = Scoring(targets, config.metric, config.metrics)
    split = given_split(table, config.split, config.seed)
    judged = np.flatnonzero(split.roles(0) == TEST)

    values = np.array([_predictions(table, label, judged) for label in labels])
    weights = table.column(table.weight).to_numpy()[judged] if table.weight else None
    block = Block(Dense(values.T), targets.values[judged], weights, 0, split.units[judged])
    fitter = Fitter(MemoryRows(block).without_terms())
    with double_precision():
        metrics = [for_rows(metric, fitter) for metric in scoring.metrics]
        constant = "constant"
        while constant in labels:
            constant = f"best_{constant}"
        labels.append(constant)
        values = np.vstack([values, np.full(len(judged), best_constant(fitter, metrics[0]))])
        rows = MemoryRows(block._replace(design=Dense(values.T)))
        found = assess(
            JudgedRows({"test": rows}, split.unit_count, float(np.median(block.y)), judged),
            [Given(column) for column in range(len(labels))],
            metrics,
            figure_rows(len(labels), folds=1),
        )
        roles = {labels[0]: Role.BASELINE, constant: Role.CONSTANT}
        entrants = {
            label: Entrant([assessment], roles.get(label, Role.RIVAL))
            for label, assessment in zip(labels, found, strict=True)
        }
        comparison = Comparison(entrants, scoring.metrics, split, config.seed, targets.has_total)
        held_out = HeldOut(table, labels, judged, np.zeros(len(judged), int), values)
        notes = [
            "These scores hold for new rows only if no model was trained or tuned on these.",
            *targets.notes(config.metrics is None),
            *table.notes,
        ]
        stored = {
            "seed": config.seed,
            "data": msgspec.to_builtins(config.data),
            "predictions": labels[:-1],
            "resampling": {"by": split.dependence, "column": kept},
            "metrics": scoring.written,
        }
        return concluded(comparison, held_out, lambda: metrics, [], notes, stored)


def _predictions(table: Table, label: str, judged: Positions) -> Floats:
    values = table.column(label).gather(judged)
    if values.has_nulls():
        first = table.locate(judged[values.is_null().arg_true()[0]])
        raise InputError(
            f"{label!r} has no prediction in {counted(values.null_count(), 'row')}, the first at "
            f"{first}. All candidates are judged on the same rows, so fill or remove those"
        )
    return values.to_numpy()
