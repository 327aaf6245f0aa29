"""The loss × metric table and the account of the data, in words, for any medium."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from lossopt.errors import listing
from lossopt.judging.across_studies import dataset_of
from lossopt.judging.result_tables import MetricSummary, ResultTables, Summary, fixed_steps
from lossopt.judging.roles import Role
from lossopt.judging.verdicts.caveats import shortfalls
from lossopt.metrics.metric import badness
from lossopt.support.wording import counted, gap_text, number

BEST_FEW = 4
MOST_LINES = 20
NEGLIGIBLE_REGRET = 1e-6  # fits converge no closer than this

Scores = dict[str, dict[str, float]]
"""metric -> candidate -> value."""


class Cell(NamedTuple):
    value: str
    regret: str
    """How far behind the column's best."""
    shade: float
    """0 for the best, rising to 1."""
    is_best: bool
    spread: str = ""
    """Such as " ± 0.3", to follow the value."""


class Line(NamedTuple):
    label: str
    mark: str
    cells: list[Cell]
    gap: str = ""
    is_tied: bool = False


class Board(NamedTuple):
    caption: str
    columns: list[str]
    lines: list[Line]


def judged_part(record: ResultTables) -> str:
    return "train" if record.summary["split"]["kind"] == "none" else "test"


def overall(record: ResultTables) -> Scores:
    """The scores that the verdict rests on."""
    return {
        metric: {label: math.nan if value is None else value for label, value in values.items()}
        for metric, values in record.summary["scores"].items()
    }


def training_scores(record: ResultTables) -> Scores:
    """Means over the folds."""
    scores = record.scores.filter(part="train")
    found: Scores = {metric: {} for metric in record.summary["metrics"]}
    for metric, label, value in (
        scores.group_by("metric", "candidate").agg(pl.col("value").mean()).iter_rows()
    ):
        found[metric][label] = value
    return found


def marks(record: ResultTables) -> dict[str, str]:
    """A word for each candidate whose score cannot be taken at face value."""
    found = dict.fromkeys(record.summary["unstable"], "unstable")
    found |= dict.fromkeys(record.summary["outside_domain"], "outside domain")
    found |= dict.fromkeys(record.summary["over_bias_limit"], "over bias limit")
    for label, short in shortfalls(record.fits, fixed_steps(record.summary["candidates"])).items():
        if not short.as_asked:  # otherwise its gap says enough
            found[label] = "diverged" if short.diverged else "unfinished"
    return found


def lines(record: ResultTables, scores: Scores | None = None) -> list[Line]:
    summary = record.summary
    barred = {summary["metric"]: [*summary["outside_domain"], *summary["over_bias_limit"]]}
    columns = [
        column(values, record.summary["metrics"][metric], barred.get(metric, []))
        for metric, values in (scores or overall(record)).items()
    ]
    # One fold with no known gap leaves the largest unknown.
    largest = pl.when(~pl.col("gap").has_nulls()).then(pl.col("gap").max())
    claims_none = (pl.col("status") == "trained").any() & pl.col("gap").has_nulls()
    gaps = {
        label: "n/a" if unclaimed else gap_text(gap)
        for label, gap, unclaimed in record.fits.group_by("candidate")
        .agg(largest, claims_none)
        .iter_rows()
    }
    marked = marks(record)
    return [
        Line(
            label,
            marked.get(label, ""),
            [each[label] for each in columns],
            gaps.get(label, ""),
            label in summary["tied"],
        )
        for label in record.summary["ranking"]
    ]


def board(record: ResultTables, metrics: Sequence[str] = ()) -> Board:
    scores = overall(record)
    metrics = list(metrics or record.summary["metrics"])
    return Board(caption(record), metrics, lines(record, {name: scores[name] for name in metrics}))


def by_form(record: ResultTables) -> tuple[list[str], dict[str, list[Line | None]]]:
    """The forms, and for each loss its line in each of them."""
    rows, by_label = record.summary["forms"], {line.label: line for line in lines(record)}
    about = record.summary["candidates"]
    models = list(dict.fromkeys(each["model"] for each in about.values()))
    places = {
        form: (models.index(about[label]["model"]), about[label]["link"] != "identity")
        for cells in rows.values()
        for form, label in cells.items()
    }
    forms = sorted(places, key=places.__getitem__)
    return forms, {
        loss: [by_label[cells[form]] if form in cells else None for form in forms]
        for loss, cells in rows.items()
    }


def leading_lines(record: ResultTables, found: list[Line]) -> list[Line]:
    """In a crowd: the best few, the best of each form or sweep, and the baselines."""
    summary = record.summary
    kinds = {label: form for cells in summary["forms"].values() for form, label in cells.items()}
    few, most = (BEST_FEW, 2 * BEST_FEW) if kinds else (MOST_LINES // 2, MOST_LINES)
    if len(found) <= most:
        return found
    kinds = kinds or {
        label: about["sweep"] or label for label, about in summary["candidates"].items()
    }
    ranked = [line.label for line in found if line.label in kinds]
    leaders = {kinds[label]: label for label in reversed(ranked)}.values()
    chosen = {*ranked[:few], *sorted(leaders, key=ranked.index)[:most], *baselines(record)}
    return [line for line in found if line.label in chosen]


def baselines(record: ResultTables) -> list[str]:
    candidates = record.summary["candidates"]
    return [label for label, about in candidates.items() if about["role"] != Role.RIVAL]


def column(values: dict[str, float], metric: MetricSummary, barred: list[str]) -> dict[str, Cell]:
    better, percent = metric["better"], metric["percent"]
    best = min(
        (
            badness(better, value)
            for label, value in values.items()
            if math.isfinite(value) and label not in barred
        ),
        default=math.nan,
    )
    cells = {}
    for label, value in values.items():
        behind = math.nan if label in barred else badness(better, value) - best
        if better == "lower" and best > 0:
            behind /= best
            regret = f"+{behind:.1%}" if behind < 10 else f"×{1 + behind:.3g}"
        elif better == "zero":
            regret = f"+{100 * behind:.1f} pt" if behind < 10 else f"+{100 * behind:.3g} pt"
        else:
            regret = f"{badness(better, behind):+.3{'g' if behind > 10 else 'f'}}"
        if not regret.strip("+-0.% pt"):
            regret = {"%": "<0.1%", "t": "<0.1 pt"}.get(regret[-1], "<0.001")
        shade = min(1.0, (2 * behind) ** 0.5)
        if math.isnan(behind):
            regret, shade = "", 0.0
        if is_best := behind <= NEGLIGIBLE_REGRET:
            regret = "best"
        cells[label] = Cell(number(value, percent, signed=better == "zero"), regret, shade, is_best)
    return cells


def caption(record: ResultTables) -> str:
    split = record.summary["split"]
    if split["kind"] == "none":
        return "Scores on the training rows"
    if split["kind"] == "given":
        return "Scores of the given predictions"
    kinds = {
        "kfold": "fold",
        "holdout": "holdout split",
        "group": "group fold",
        "time": "time window",
    }
    return f"Held-out scores over {counted(split['folds'], kinds[split['kind']])}"


def reading(record: ResultTables) -> list[str]:
    """How the table was read, or in a grid a sentence on each table."""
    tables = {dataset_of(each): each["summary"] for each in record.summary["studies"]}
    if len(tables) > 1:
        return [_reading({**summary, "data": name})[0] for name, summary in tables.items()]
    return _reading(record.summary)


def _reading(summary: Summary) -> list[str]:
    dropped = ", ".join(f"{count:,} {reason}" for reason, count in summary["dropped"].items())
    how = ", ".join(
        key if value is True else f"{key.replace('_', ' ')} {value!r}"
        for key, value in summary["reading"].items()
        if value and key != "format"
    )
    said = [
        f"{summary['data']}{f' ({how})' if how else ''}: {counted(summary['rows'], 'row')} used, "
        f"{f'dropped {dropped}' if dropped else 'none dropped'}; target {summary['target']!r}."
    ]
    if summary["split"]["kind"] == "given":
        return said
    for kind, count in Counter(summary["features"].values()).items():
        names = (name for name, own in summary["features"].items() if own == kind)
        said.append(f"{counted(count, f'{kind} column')}: {listing(names, most=20)}.")
    return said
