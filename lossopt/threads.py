"""Sharing the machine's cores between our own threads and those of BLAS."""

import contextlib
import functools
import os
import queue
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_here = threading.local()


def in_parallel(work: Callable[[Any], T], items: Sequence[Any], threads: int = CORES) -> list[T]:
    """`work` on each item, on a thread per core. Within such a thread it is a plain loop."""
    if min(threads, CORES) == 1 or len(items) <= 1 or getattr(_here, "busy", False):
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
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
    return results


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


class _Limit:
    """The limit is process-wide, so the first thread in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self.lock, self.holders = threading.Lock(), 0

    @functools.cached_property
    def libraries(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController().select(user_api="blas")

    def hold(self, change: int) -> None:
        with self.lock:
            if self.holders == 0:
                self.limit = self.libraries.limit(limits=1)
            self.holders += change
            if self.holders == 0:
                self.limit.restore_original_limits()


_limit = _Limit()


@contextlib.contextmanager
def single_threaded_blas(wanted: bool = True) -> Iterator[None]:
    """BLAS threads compete with ours, and are slower than none on narrow matrices."""
    if not wanted:
        yield
        return
    _limit.hold(1)
    try:
        yield
    finally:
        _limit.hold(-1)
