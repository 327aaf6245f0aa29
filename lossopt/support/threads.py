"""Sharing the machine's cores between our own threads and those of BLAS."""

import contextlib
import functools
import os
import queue
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")
Item = TypeVar("Item")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_here, _limiting = threading.local(), threading.Lock()


def in_parallel(work: Callable[[Item], T], items: Sequence[Item], threads: int = CORES) -> list[T]:
    """`work` on each item, on a thread per core. Within such a thread it is a plain loop."""
    if min(threads, CORES) == 1 or len(items) <= 1 or getattr(_here, "busy", False):
        return [work(item) for item in items]
    results: dict[int, T] = {}
    failures: list[BaseException] = []
    waiting, ended = iter(range(len(items))), queue.SimpleQueue[int]()

    def serve() -> None:
        for index in waiting:
            _here.busy = True
            try:
                if not failures:
                    results[index] = work(items[index])
            except BaseException as error:
                failures.append(error)
            finally:
                _here.busy = False
                ended.put(index)

    # The caller works too, so Ctrl-C reaches it at once, and busy helpers delay nobody.
    with single_threaded_blas():
        for _ in range(min(threads, len(items)) - 1):
            _helpers().put(serve)
        try:
            serve()
            if not any(isinstance(failure, KeyboardInterrupt) for failure in failures):
                for _ in items:
                    ended.get()
        except KeyboardInterrupt as interrupt:
            failures.append(interrupt)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]


def free_cores() -> int:
    """How many threads a library may use here: one, where the cores are shared out already."""
    return 1 if getattr(_here, "busy", False) else CORES


def in_background(work: Callable[[], T]) -> Future[T]:
    """For a call that may never return: its thread is a daemon, and does not hold up the exit."""
    future = Future[T]()

    def serve() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=serve, daemon=True).start()
    return future


@functools.cache
def _helpers() -> queue.SimpleQueue[Callable[[], None]]:
    """The inbox of threads that stay, since starting one can cost more than its work.

    Unlike an executor's they are daemons, which do not hold up the exit after Ctrl-C.
    """
    inbox = queue.SimpleQueue[Callable[[], None]]()

    def attend() -> None:
        while True:
            inbox.get()()

    for _ in range(CORES - 1):
        threading.Thread(target=attend, daemon=True).start()
    return inbox


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


@functools.cache
def _blas(with_scipy: bool) -> "ThreadpoolController":
    """SciPy brings a BLAS of its own, which is only found once it is loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def single_threaded_blas(wanted: bool = True) -> Iterator[None]:
    """BLAS threads compete with ours, and are slower than none on narrow matrices."""
    with contextlib.ExitStack() as stack:
        # The limit is process-wide, so one thread at a time sets it, and that one lifts it.
        if wanted and _limiting.acquire(blocking=False):
            stack.callback(_limiting.release)
            stack.enter_context(_blas("scipy.linalg" in sys.modules).limit(limits=1))
        yield
