"""A Dask distributed cluster as a Runner."""

import contextlib
import functools
import logging
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from lossopt import plugins
from lossopt.errors import InputError
from lossopt.rows import Block
from lossopt.threads import CORES

try:
    import cloudpickle
    import dask
    from distributed import Client, LocalCluster, as_completed
except ImportError:
    raise InputError("--cluster needs Dask: install lossopt with its `dask` extra") from None

T = TypeVar("T")

CONNECT_SECONDS = 4
WORKER_SECONDS = 30


class ClusterRunner:
    def __init__(self, client: Any) -> None:
        self.client = client

    @property
    def workers(self) -> int:
        return len(self.client.nthreads())

    def each(self, work: Callable[[Any], T], items: Sequence[Any]) -> Iterable[T]:
        sealed = functools.partial(_call, cloudpickle.dumps(work))
        return self.client.gather(self.client.map(sealed, items, pure=False))

    def keep(self, makers: Sequence[Callable[[], Block]], size: int) -> Sequence[Any]:
        """Each block stays on the worker that made it, and is made again if that worker dies."""
        return self.client.map(_held, makers, pure=False)

    def as_done(self, work: Callable[[Any], T], items: Sequence[Any]) -> Iterator[T]:
        shared = self.client.submit(bytes, cloudpickle.dumps(work), pure=False)
        futures = [
            self.client.submit(_call_sealed, shared, cloudpickle.dumps(item), pure=False)
            for item in items
        ]
        for future in as_completed(futures, loop=self.client.loop):
            yield future.result()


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
        return int(self.block.X.nbytes + self.block.y.nbytes)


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
        try:
            client = stack.enter_context(
                Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
        try:
            client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                f"the scheduler at {address} has no workers; start `dask worker {address}`"
            ) from None
        for module in plugins.LOADED:  # workers do not have these files
            cloudpickle.register_pickle_by_value(module)
        yield ClusterRunner(client)
