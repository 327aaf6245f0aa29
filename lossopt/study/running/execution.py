"""Gets every result of a study: from checkpoints, this machine's cores or a cluster."""

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lossopt.design.runners import LocalRunner, Runner
from lossopt.study.config.candidates import Candidate
from lossopt.study.running.checkpoints import Checkpoints
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.folds import Fold
from lossopt.study.running.study import Study
from lossopt.support.threads import CORES, in_parallel

if TYPE_CHECKING:
    from lossopt.study.running.cluster import ClusterRunner

MOST_VALUES_SIDE_BY_SIDE = 20_000_000

Task = tuple[int | None, Sequence[Candidate]]


@dataclasses.dataclass(frozen=True)
class Execution:
    """Where a study's fits run, where they are kept, and who is told of them."""

    out: Path | None
    cluster: "ClusterRunner | None"
    progress: Callable[[float], None] | None
    share: float = 1.0
    """Of the whole work, which in a grid is many studies."""

    @property
    def runner(self) -> Runner:
        return self.cluster or LocalRunner()

    def report(self, share: float) -> None:
        """Tell that this share of the study is done."""
        if self.progress:
            self.progress(self.share * share)


@contextlib.contextmanager
def executing(
    out: Path | None, address: str | None, progress: Callable[[float], None] | None
) -> Iterator[Execution]:
    if not address:
        yield Execution(out, None, progress)
        return
    from lossopt.study.running.cluster import connected  # Dask is optional

    with connected(address) as cluster:
        yield Execution(out, cluster, progress)


def execute(
    study: Study, all_rows: Callable[[], Fold] | None, execution: Execution
) -> tuple[list[FoldResult], int]:
    """All results, and how many came from checkpoints. `all_rows` gives the fold to refit on."""
    cluster, runner, progress = execution.cluster, execution.runner, execution.report
    checkpoints = Checkpoints(execution.out, study) if execution.out else None
    results = checkpoints.saved() if checkpoints else []
    done = {(result.fold, result.label) for result in results}
    folds: list[int | None] = [*range(study.split.folds)]
    if all_rows and study.refit_fold is None:
        folds.append(None)
    tasks: list[Task] = [
        (fold, left)
        for fold in folds
        if (left := [each for each in study.plan.candidates if (fold, each.label) not in done])
    ]
    share = 1 / (len(folds) * len(study.plan.candidates))
    progress(share * len(done))

    def finished(result: FoldResult) -> None:
        results.append(result)
        if checkpoints:
            checkpoints.save(result)

    def work(task: Task) -> None:
        fold = (
            all_rows() if all_rows and task[0] == study.refit_fold else study.fold(task[0], runner)
        )
        study.work(fold, task[1], finished, lambda fits: progress(share * fits))

    streamed = len(study.table.parts) > 1
    if cluster and not streamed:
        spread = _spread(tasks, cluster.workers)
        for batch in cluster.as_done(functools.partial(_remotely, study), spread):
            for result in batch:
                finished(result)
                progress(share)
    else:
        # Large folds take turns, and share out their rows among the cores instead.
        small = (
            not streamed
            and study.table.rows * len(study.table.features) <= MOST_VALUES_SIDE_BY_SIDE
        )
        in_parallel(work, tasks, min(CORES, 8) if small else 1)
    return results, len(done)


def _spread(tasks: Sequence[Task], workers: int) -> list[Task]:
    """Divide the candidates too where there are fewer folds than workers."""
    ways = -(-workers // max(len(tasks), 1))
    return [(fold, each[way::ways]) for fold, each in tasks for way in range(min(ways, len(each)))]


def _remotely(study: Study, task: Task) -> list[FoldResult]:
    results: list[FoldResult] = []
    study.work(study.fold(task[0], LocalRunner()), task[1], results.append)
    return results
