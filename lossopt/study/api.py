"""`run` and `compare`: a study from Python."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from lossopt.study.config import loading as configs
from lossopt.study.results import folder, storage
from lossopt.study.results.results import Results
from lossopt.study.running import checkpoints
from lossopt.study.running.pipeline import run_study
from lossopt.support import forks

PathLike = str | os.PathLike[str]


def run(
    config: PathLike | Mapping[str, object] | configs.Config,
    out: PathLike | None = None,
    *,
    table: object = None,
    set: Sequence[str] = (),
    cluster: str | None = None,
    progress: Callable[[float], None] | None = None,
) -> Results:
    """Run the study in a YAML file or a mapping, and write a results folder if given `out`.

    `table` is a pandas, Polars or Arrow table to use in place of `data.path`. `set` has
    assignments such as "solver.steps=100". `progress` is told each share of the work as it is done.
    """
    checked = config if isinstance(config, configs.Config) else configs.load(config, set)
    forks.require_polars()
    path = None if out is None else Path(out)
    if path:
        folder.require_free(path, storage.NAMES)
    results = Results(
        **vars(run_study(checked, table, path, cluster, progress or (lambda _: None)))
    )
    if path:
        results.save(path)
        checkpoints.discard(path)
    return results


def compare(
    table: object,
    target: str,
    out: PathLike | None = None,
    *,
    cluster: str | None = None,
    **settings: object,
) -> Results:
    """Compare losses on a file or a data frame, with no YAML.

    `settings` are a config's keys (`metric`, `metrics`, `losses`, `model`, `split`, `solver`,
    `bias_limit`, `seed`) and those of its `data` section (`ignore`, `weight`, `exposure`, ...).
    """
    is_path = isinstance(table, str | os.PathLike)
    outer = {key: settings.pop(key) for key in configs.Config.__struct_fields__ if key in settings}
    data = {"target": target, **settings} | ({"path": table} if is_path else {})
    return run(outer | {"data": data}, out, table=None if is_path else table, cluster=cluster)
