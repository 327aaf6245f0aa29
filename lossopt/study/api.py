"""`run`, `compare` and `judge`: a study from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from lossopt.data.given import given_columns
from lossopt.errors import InputError
from lossopt.judging.result_tables import ResultTables
from lossopt.study.config import loading as configs
from lossopt.study.config.entries import listed
from lossopt.study.config.grid import Grid
from lossopt.study.config.structs import Config
from lossopt.study.given import judge_table
from lossopt.study.results import folder, storage
from lossopt.study.results.results import Results
from lossopt.study.running import checkpoints
from lossopt.study.running.execution import executing
from lossopt.study.running.grid import run_grid
from lossopt.study.running.pipeline import completed, planned, table_for
from lossopt.support import forks

PathLike = str | os.PathLike[str]


def run(
    config: PathLike | Mapping[str, object] | Config | Grid,
    out: PathLike | None = None,
    *,
    table: object = None,
    set: Sequence[str] = (),
    cluster: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Results:
    """Run the study, or the grid of studies, that a config describes.

    Args:
        config: The path of a YAML file, or a mapping with the same keys.
        out: A folder to write the results and the report to. Without it nothing is written.
        table: A pandas, Polars or Arrow table to use in place of `data.path`.
        set: Changes to the config, such as "solver.steps=100".
        cluster: The address of a Dask scheduler, or "local" for a worker on each core.
        progress: Called with each share of the work as it is done.
    """
    checked = config if isinstance(config, Config | Grid) else configs.load(config, set)

    if table is not None and isinstance(checked, Grid) and len(checked.tables) > 1:
        raise InputError("`table` would stand in for each of the config's tables; give only one")

    def work(path: Path | None) -> ResultTables:
        with executing(path, cluster, progress) as execution:
            if isinstance(checked, Grid):
                return run_grid(checked, table, execution)
            return completed(planned(checked, table_for(checked, table)), execution)

    return _kept(work, out)


def compare(
    table: object,
    target: str,
    out: PathLike | None = None,
    *,
    cluster: str | None = None,
    **settings: object,
) -> Results:
    """Compare losses on a file or a data frame, with no YAML.

    Args:
        table: A file's path, or a pandas, Polars or Arrow table. A list of paths makes a grid.
        target: The column to predict.
        out: A folder to write the results and the report to. Without it nothing is written.
        cluster: The address of a Dask scheduler, or "local" for a worker on each core.
        **settings: A config's keys (`metric`, `metrics`, `losses`, `model`, `split`, `solver`,
            `bias_limit`, `seed`), those of its `data` section (`ignore`, `weight`, `exposure`,
            `keep`, `by`, ...), and `train_rows`.
    """
    is_path = all(isinstance(each, str | os.PathLike) for each in listed(table))
    outer = {key: settings.pop(key) for key in Config.__struct_fields__ if key in settings}
    if "train_rows" in settings:
        split = outer.get("split") or {}
        section = split if isinstance(split, Mapping) else {"kind": split}
        outer["split"] = {**section, "train_rows": settings.pop("train_rows")}
    data = {"target": target, **settings} | ({"path": table} if is_path else {})
    return run(outer | {"data": data}, out, table=None if is_path else table, cluster=cluster)


def judge(
    *,
    targets: ArrayLike,
    predictions: Mapping[str, ArrayLike] | ArrayLike,
    metric: object = None,
    metrics: Sequence[object] | None = None,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    time: ArrayLike | None = None,
    by: ArrayLike | None = None,
    zero_targets: str | Mapping[str, float] = "error",
    seed: int = 0,
    out: PathLike | None = None,
) -> Results:
    """Judge predictions that were made anywhere, as a study judges its own.

    Args:
        targets: The actual values, of rows that no model was trained on.
        predictions: Each model's name with its predictions, as a mapping or a data frame.
            Every model is compared with the best one and with the first one.
        metric: The metric that decides. By default the first of `metrics`.
        metrics: The metrics to report. By default those that suit the targets.
        weights: A weight for each row.
        groups: A label for each row. Intervals then resample whole groups.
        time: A date or number for each row. Intervals then resample blocks of time.
        by: A label for each row, to get scores for each segment.
        zero_targets: What percentage metrics do with zeros: "error", "drop" or {"floor": value}.
        seed: Fixes the resampling.
        out: A folder to write the results and the report to.
    """
    forks.require_polars()
    given = given_columns(targets, predictions, weights, groups, time, by)
    data = {"zero_targets": zero_targets, "totals": "keep", **given.roles}
    settings = {"metric": metric, "metrics": metrics, "seed": seed}
    config = configs.load({"data": data, "split": given.split, **settings})
    return judge_columns(config, given.predictions, out, given.table)


def judge_columns(
    config: Config | Grid, columns: Sequence[str], out: PathLike | None, table: object = None
) -> Results:
    """`judge`, for the predictions in these columns of the config's table."""
    if isinstance(config, Grid):
        raise InputError("judge takes one seed")
    return _kept(lambda _: judge_table(config, columns, table), out)


def _kept(work: Callable[[Path | None], ResultTables], out: PathLike | None) -> Results:
    """The work's results, saved in `out`, which is checked before the work starts."""
    forks.require_polars()
    path = None if out is None else Path(out)
    if path:
        folder.require_free(path, storage.NAMES)
    results = Results(**vars(work(path)))
    if path:
        results.save(path)
        checkpoints.discard(path)
    return results
