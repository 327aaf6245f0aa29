"""Gets every outcome of a job: from checkpoints, this machine's cores or a cluster."""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from lossopt.study.candidates import Candidate
from lossopt.study.checkpoints import Checkpoints
from lossopt.study.folds import Fold
from lossopt.study.job import Job
from lossopt.study.outcome import Outcome
from lossopt.study.runners import LocalRunner, Runner
from lossopt.threads import CORES, in_parallel

if TYPE_CHECKING:
    from lossopt.study.cluster import ClusterRunner

MOST_VALUES_SIDE_BY_SIDE = 20_000_000

Task = tuple[int | None, Sequence[Candidate]]


def execute(
    job: Job,
    whole: Callable[[], Fold],
    cluster: "ClusterRunner | None",
    checkpoints: Checkpoints | None,
    progress: Callable[[float], None],
) -> tuple[list[Outcome], int]:
    """All outcomes, and how many came from checkpoints. `whole` gives the fold of all rows."""
    outcomes = checkpoints.saved() if checkpoints else []
    done = {(outcome.fold, outcome.label) for outcome in outcomes}
    folds: list[int | None] = [*range(job.split.folds), *[None] * (job.split.kind != "none")]
    tasks: list[Task] = [
        (fold, left)
        for fold in folds
        if (left := [each for each in job.plan.candidates if (fold, each.label) not in done])
    ]
    share = 1 / (len(folds) * len(job.plan.candidates))
    progress(share * len(done))

    def finished(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if checkpoints:
            checkpoints.save(outcome)

    def work(task: Task) -> None:
        fold = whole() if task[0] == folds[-1] else job.fold(task[0], runner)
        job.work(fold, task[1], finished, lambda fits: progress(share * fits))

    runner: Runner = cluster or LocalRunner()
    streamed = len(job.table.parts) > 1
    if cluster and not streamed:
        spread = _spread(tasks, cluster.workers)
        for batch in cluster.as_done(functools.partial(_remotely, job), spread):
            for outcome in batch:
                finished(outcome)
                progress(share)
    else:
        # Large folds take turns, and share out their rows among the cores instead.
        small = (
            not streamed and job.table.rows * len(job.table.features) <= MOST_VALUES_SIDE_BY_SIDE
        )
        in_parallel(work, tasks, min(CORES, 8) if small else 1)
    return outcomes, len(done)


def _spread(tasks: Sequence[Task], workers: int) -> list[Task]:
    """Divide the candidates too where there are fewer folds than workers."""
    ways = -(-workers // max(len(tasks), 1))
    return [(fold, each[way::ways]) for fold, each in tasks for way in range(min(ways, len(each)))]


def _remotely(job: Job, task: Task) -> list[Outcome]:
    outcomes: list[Outcome] = []
    job.work(job.fold(task[0], LocalRunner()), task[1], outcomes.append)
    return outcomes
