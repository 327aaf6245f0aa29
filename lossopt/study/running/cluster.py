"""A Dask distributed cluster as a Runner."""

import asyncio
import contextlib
import functools
import logging
import pickle
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, wait
from typing import Any, TypeVar, cast

from lossopt.design.rows import Block
from lossopt.errors import InputError
from lossopt.study import plugins
from lossopt.support.threads import CORES, in_background

try:
    import cloudpickle
    import dask
    from distributed import Client, KilledWorker, LocalCluster, as_completed
    from distributed.client import VersionsDict
    from distributed.comm import connect
    from distributed.security import Security
    from distributed.utils import silence_logging_cmgr
    from distributed.versions import VersionMismatchWarning
except ImportError:
    raise InputError("--cluster needs Dask: install lossopt with its `dask` extra") from None

T = TypeVar("T")

CONNECT_SECONDS = 4
WORKER_SECONDS = 30
# A scheduler that is passing on a large table can be busy for many seconds.
SILENT_SECONDS = 30
PING_SECONDS = 1


class ClusterRunner:
    def __init__(self, client: Client, address: str) -> None:
        self.client, self.address = client, address

    @property
    def workers(self) -> int:
        return len(self.watched(self.client.nthreads))

    def watched(self, call: Callable[[], T]) -> T:
        """The result of a call to the cluster, however long it takes while the scheduler lives."""
        pending = in_background(call)
        while not wait([pending], PING_SECONDS).done:
            self._require_scheduler()
        try:
            return pending.result()
        except KilledWorker:
            raise InputError(
                f"each worker of {self.address} that took on one of the fits died, perhaps for "
                "lack of memory; see the workers' logs"
            ) from None
        except CancelledError:  # as Dask does to all work when it loses the scheduler
            raise self._lost() from None
        except Exception:
            self._require_scheduler()
            raise

    def _require_scheduler(self) -> None:
        try:
            in_background(self.client.nthreads).result(SILENT_SECONDS)
        except Exception:  # Dask has many errors for a connection that is gone
            raise self._lost() from None

    def _lost(self) -> InputError:
        return InputError(
            f"the Dask scheduler at {self.address} stopped answering. Start it and run this "
            "again; a study with a results folder resumes"
        )

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> Iterable[T]:
        sealed = functools.partial(_call, cloudpickle.dumps(work))
        return self.watched(lambda: self.client.gather(self.client.map(sealed, items, pure=False)))

    def keep(self, makers: Sequence[Callable[[], Block]], size: int) -> Sequence[Any]:
        """Each block stays on the worker that made it, and is made again if that worker dies."""
        return self.watched(lambda: self.client.map(_held, makers, pure=False))

    def as_done(self, work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        sealed, sealed_items = cloudpickle.dumps(work), [cloudpickle.dumps(each) for each in items]

        def submit() -> as_completed:
            shared = self.client.submit(bytes, sealed, pure=False)
            futures = [
                self.client.submit(_call_sealed, shared, item, pure=False) for item in sealed_items
            ]
            return as_completed(futures, loop=self.client.loop)

        finished = self.watched(submit)
        for _ in items:
            yield self.watched(lambda: next(finished).result())


def _call(work: bytes, item: Any) -> Any:
    """Work travels sealed, since the scheduler could not pass on a user's own loss."""
    return pickle.loads(work)(item)


def _call_sealed(work: bytes, item: bytes) -> Any:
    return _call(work, pickle.loads(item))


class _Held:
    def __init__(self, block: Block) -> None:
        self.block = block

    def __call__(self) -> Block:
        return self.block

    def __sizeof__(self) -> int:
        """Dask moves work to large values, and spills them to disk when memory is short."""
        return int(self.block.y.nbytes * (1 + self.block.design.stored_width))


def _held(make: Callable[[], Block]) -> _Held:
    return _Held(make())


@contextlib.contextmanager
def connected(address: str) -> Iterator[ClusterRunner]:
    """Start workers on loopback for "local"; otherwise join the scheduler at `address`."""
    with contextlib.ExitStack() as stack:
        # A table that fits in memory is sent whole, on purpose.
        stack.enter_context(
            dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"})
        )
        target = address
        if address == "local":
            loopback = "127.0.0.1:0"
            target = stack.enter_context(
                LocalCluster(
                    n_workers=CORES,
                    threads_per_worker=1,
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard": False, "dashboard_address": loopback},
                    worker_dashboard_address=None,
                    silence_logs=logging.ERROR,
                )
            )
        # What Dask logs of a lost connection is tracebacks; our errors say it in a line.
        stack.enter_context(silence_logging_cmgr(logging.CRITICAL))
        client = _joined(target, address)
        stack.callback(lambda: wait([in_background(client.close)], CONNECT_SECONDS))
        runner = ClusterRunner(client, address)
        _require_same_versions(runner)
        try:
            runner.watched(lambda: client.wait_for_workers(1, timeout=WORKER_SECONDS))
        except TimeoutError:
            raise InputError(
                f"the scheduler at {address} has no workers; start `dask worker {address}`"
            ) from None
        _require_same_versions(runner)  # now with the workers that have just joined
        for module in plugins.LOADED:  # workers do not have these files
            cloudpickle.register_pickle_by_value(module)
        yield runner


def _joined(target: str | LocalCluster, address: str) -> Client:
    join = functools.partial(Client, target, timeout=CONNECT_SECONDS, set_as_default=False)
    try:
        if isinstance(target, str):  # on a thread, since a notebook runs an event loop of its own
            in_background(lambda: asyncio.run(_greet(target))).result()
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):
            return in_background(join).result(SILENT_SECONDS)
    except (OSError, ValueError) as error:
        reason = str(error) or "it timed out"
        raise InputError(f"no Dask scheduler answers at {address}: {reason}") from None
    except Exception as error:  # another version can fail in any way
        raise InputError(
            f"{address} does not answer as a scheduler of Dask {dask.__version__} would "
            f"({error!r}); use the same version on every machine"
        ) from None


async def _greet(address: str) -> None:
    """Dask's own time limit does not cover a server that accepts and then says nothing."""
    greeting = connect(address, CONNECT_SECONDS, **Security().get_connection_args("client"))
    (await asyncio.wait_for(greeting, CONNECT_SECONDS)).abort()


def _require_same_versions(runner: ClusterRunner) -> None:
    ask = functools.partial(runner.client.get_versions, packages=["lossopt"])
    found = cast(VersionsDict, runner.watched(ask))  # a coroutine only for an asynchronous client
    ours = _releases(found["client"]["packages"])
    # The scheduler only passes sealed work on, so it needs no lossopt.
    theirs = {"the scheduler": found["scheduler"]["packages"] | {"lossopt": ours["lossopt"]}}
    theirs |= {f"the worker {name}": each["packages"] for name, each in found["workers"].items()}
    for machine, packages in theirs.items():
        for name, release in _releases(packages).items():
            if release != ours[name]:
                raise InputError(
                    f"{name} is {ours[name]} here, but {release} on {machine}; use the same "
                    f"version on every machine of {runner.address}"
                )


def _releases(packages: Mapping[str, str | None]) -> dict[str, str]:
    """Pickled code runs on any Python with the same first two numbers."""
    python = ".".join(str(packages["python"]).split(".")[:2])
    names = ("dask", "distributed", "lossopt")
    return {"Python": python} | {name: packages.get(name) or "missing" for name in names}
