"""A grid's studies joined into one set of tables, and one of them taken out again."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import polars as pl

from lossopt.errors import listing
from lossopt.judging import across_studies
from lossopt.judging.across_studies import dataset_of
from lossopt.judging.result_tables import (
    AXES,
    TABLES,
    GridStudy,
    ResultTables,
    Summary,
    fixed_steps,
    in_role,
)
from lossopt.judging.roles import Role
from lossopt.judging.verdicts import caveats, of_study
from lossopt.judging.verdicts.of_grid import GridVerdict
from lossopt.study.config import portable
from lossopt.study.config.grid import Grid

MOST_SHOWN = 8


class Member(NamedTuple):
    where: dict[str, str | int]
    """Its value on each of the grid's axes."""
    table: tuple[str, ...]
    """What tells its table from the grid's others. The keys of its models start with this."""
    training_rows: int
    record: ResultTables


def joined(grid: Grid, members: Sequence[Member]) -> ResultTables:
    tables = {
        name: pl.concat(
            (_placed(getattr(each.record, name), each.where) for each in members),
            how="diagonal_relaxed",
        )
        for name in TABLES
    }
    refitted = {each.table: each.record for each in members if each.record.models}
    studies = [_described(member, refitted[member.table]) for member in members]
    models = {
        study["models"][label]: model
        for study, member in zip(studies, members, strict=True)
        for label, model in member.record.models.items()
    }
    return ResultTables(_summary(grid, studies, tables), _config(grid, members), models, **tables)


def taken_out(record: ResultTables, study: GridStudy) -> ResultTables:
    """One of a grid's studies, as if it had been run alone."""
    where = study["where"]
    own_names = {_aside(axis): axis for axis in where}
    tables = {
        name: getattr(record, name).filter(**where).drop(*where).rename(own_names, strict=False)
        for name in TABLES
    }
    # The other tables' targets and kept columns are empty here.
    held_out = tables["held_out"]
    tables["held_out"] = held_out.select(
        each.name for each in held_out if each.count() or held_out.is_empty()
    )
    models = {label: record.models[key] for label, key in study["models"].items()}
    return ResultTables(study["summary"], study["config"], models, **tables)


def _aside(axis: str) -> str:
    """The name, within a grid, of a study's own column that is called like an axis."""
    return f"{axis} (own)"


def _placed(table: pl.DataFrame, where: dict[str, str | int]) -> pl.DataFrame:
    table = table.rename({axis: _aside(axis) for axis in where}, strict=False)
    constants = {axis: pl.lit(value, AXES[axis]) for axis, value in where.items()}
    return table.with_columns(**constants).select(*where, *map(pl.nth, range(table.width)))


def _described(member: Member, refitted: ResultTables) -> GridStudy:
    """`refitted` is the study that made the models of this one's table."""
    summary = member.record.summary.copy()
    summary["term_spreads"] = refitted.summary["term_spreads"]
    return {
        "where": member.where,
        "training_rows": member.training_rows,
        "refitted": bool(member.record.models),
        "summary": summary,
        "config": portable.plain(member.record.config),
        "models": {label: "/".join([*member.table, label]) for label in refitted.models},
    }


def _config(grid: Grid, members: Sequence[Member]) -> dict[str, object]:
    """With the defaults filled in, except those that differ from table to table."""
    by_table = list({each.where.get("dataset"): each.record.config for each in members}.values())
    config = dict(by_table[0])
    for key in ("losses", "metrics"):
        if any(repr(each[key]) != repr(config[key]) for each in by_table):
            config |= {key: getattr(grid.base, key), "metric": grid.base.metric}
    lists: dict[str, dict[str, object]] = {
        "seed": {"seed": grid.seeds},
        "dataset": {"data": [each["data"] for each in by_table]},
        "train_rows": {"split": msgspec.to_builtins(grid.base.split) | {"train_rows": grid.sizes}},
    }
    for axis in grid.axes:
        config |= lists[axis]
    return config


def _summary(grid: Grid, studies: list[GridStudy], tables: dict[str, pl.DataFrame]) -> Summary:
    first, judged = studies[0]["summary"], GridVerdict(studies, tables["comparisons"])
    candidates = {
        label: about for each in studies for label, about in each["summary"]["candidates"].items()
    }
    scores: dict[str, dict[str, float | None]] = {}
    if len(grid.tables) == 1:
        means = across_studies.at_largest(across_studies.means(studies)).fill_nan(None)
        for label, metric, mean in means.select("candidate", "metric", "mean").iter_rows():
            scores.setdefault(metric, {})[label] = mean
    topics = list(dict.fromkeys(topic for each in studies for topic in each["summary"]["findings"]))
    short = caveats.shortfalls(tables["fits"], fixed_steps(candidates))
    rivals = [label for label in judged.ranking if candidates[label]["role"] == Role.RIVAL]
    shown = [label for label in candidates if label in rivals[:MOST_SHOWN]]
    return {
        **first,
        "data": listing(dict.fromkeys(map(dataset_of, studies))),
        "best": judged.best,
        "tied": judged.tied,
        "unstable": [],
        "outside_domain": [],
        "over_bias_limit": [],
        "forms": {},
        "verdict": list(judged.sentences(short, of_study.cautions(topics))),
        "findings": topics,
        "notes": list(
            _notes(grid, studies, [each for each in candidates if each not in judged.ranking])
        ),
        "ranking": judged.ranking,
        "shown": [*shown, in_role(first, Role.BASELINE) or ""],
        "metrics": {
            name: about
            for name, about in first["metrics"].items()
            if all(name in each["summary"]["metrics"] for each in studies)
        },
        "scores": scores,
        "candidates": candidates,
        "studies": studies,
    }


def _notes(grid: Grid, studies: list[GridStudy], unranked: list[str]) -> Iterator[str]:
    real = [each for each in grid.tables.values() if not each.synthetic]
    if len(grid.seeds) > 1 and real:
        if grid.base.split.kind in ("time", "none") or all(each.test_path for each in real):
            what, luck = "is judged on the same rows", "training"
        else:
            what, luck = "splits the same rows anew", "the split and of training"
        yield (
            f"Each seed {what}. So the spread over seeds shows the luck of {luck}, but not how "
            "another sample of rows would score."
        )
    if unranked:
        yield f"The ranks leave out {listing(unranked)}, which not every table allows."
    by_table = {dataset_of(each): each for each in reversed(studies) if each["refitted"]}
    for name in dict.fromkeys(map(dataset_of, studies)):
        if not (study := by_table.get(name)):
            continue
        rows = study["training_rows"]
        if beyond := [f"{size:,}" for size in grid.sizes if size and size > rows]:
            yield f"{name} has only {rows:,} training rows, which stand in for {listing(beyond)}."
        about = f"{name}, seed {study['where']['seed']}" if "seed" in grid.axes else name
        yield from (f"{about}: {note}" for note in study["summary"]["notes"])
