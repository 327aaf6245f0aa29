"""Sharing the machine's cores between our own threads and those of BLAS."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

T = TypeVar("T")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_here = threading.local()


def in_parallel(work: Callable[[Any], T], items: Sequence[Any], threads: int = CORES) -> list[T]:
    """`work` on each item, on a thread per core. Within such a thread it is a plain loop."""
    if threads == 1 or len(items) <= 1 or getattr(_here, "busy", False):
        return [work(item) for item in items]
    results: list[Any] = [None] * len(items)
    failures: list[BaseException] = []
    queue = iter(range(len(items)))

    def serve() -> None:
        _here.busy = True
        try:
            for index in queue:
                if not failures:
                    results[index] = work(items[index])
        except BaseException as error:
            failures.append(error)
        finally:
            _here.busy = False

    # The caller works too, so Ctrl-C reaches it at once; daemons do not hold up the exit.
    helpers = [
        threading.Thread(target=serve, daemon=True) for _ in range(min(threads, len(items)) - 1)
    ]
    with single_threaded_blas():
        for helper in helpers:
            helper.start()
        serve()
        if not any(isinstance(failure, KeyboardInterrupt) for failure in failures):
            for helper in helpers:
                helper.join()
    if failures:
        raise failures[0]
    return results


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
