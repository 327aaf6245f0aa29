"""The studies of a grid, with what they have in common done once."""

import dataclasses
from collections.abc import Iterator

from lossopt.data.table import Table
from lossopt.judging.result_tables import ResultTables
from lossopt.study.config.grid import Grid
from lossopt.study.results.joining import Member, joined
from lossopt.study.running.execution import Execution
from lossopt.study.running.pipeline import completed, planned, table_for


def run_grid(grid: Grid, frame: object, execution: Execution) -> ResultTables:
    tables = {}
    for name in grid.tables:  # so that a mistake in the last table costs no fits
        config = grid.config(name, grid.seeds[0], grid.sizes[0])
        tables[name] = table_for(config, frame)
        planned(config, tables[name])
    studies = len(grid.tables) * len(grid.seeds) * len(grid.sizes)
    execution = dataclasses.replace(execution, share=1 / studies)
    members = [
        member
        for name in grid.tables
        for seed in grid.seeds
        for member in _of_seed(grid, name, seed, tables[name], execution)
    ]
    return joined(grid, members)


def _of_seed(
    grid: Grid, name: str, seed: int, table: Table, execution: Execution
) -> Iterator[Member]:
    """A study for each training size. The refit on all rows is made once for each table."""
    is_new_table = seed == grid.seeds[0]
    identity = [name] if "dataset" in grid.axes else []
    if grid.tables[name].synthetic and "seed" in grid.axes:  # each seed draws another table
        identity.append(f"seed={seed}")
        if not is_new_table:
            table, is_new_table = table_for(grid.config(name, seed, None), None), True
    studies = [planned(grid.config(name, seed, size), table) for size in grid.sizes]
    if len(grid.seeds) > 1:
        studies = [dataclasses.replace(study, draws_every_fold=False) for study in studies]
    counts = [study.split.most_training_rows(table.counted) for study in studies]
    by_rows: dict[int, ResultTables] = {}
    for size, study, rows in zip(grid.sizes, studies, counts, strict=True):
        if rows in by_rows:  # both sizes take all that the table has
            execution.report(1)
        else:
            by_rows[rows] = completed(study, execution, is_new_table and rows == max(counts))
        place: dict[str, str | int] = {"dataset": name, "seed": seed, "train_rows": size or 0}
        record = dataclasses.replace(by_rows[rows], config=study.plan.config)
        yield Member({axis: place[axis] for axis in grid.axes}, tuple(identity), rows, record)
