"""Where the parts of a streamed table are kept and worked on: here, or on a Dask cluster."""

import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from lossopt.design.rows import Block
from lossopt.support.threads import CORES, in_parallel

T = TypeVar("T")
Item = TypeVar("Item")

Loader = Callable[[], Block]

PARTS_AT_ONCE = min(CORES, 4)


class Runner(Protocol):
    def each(self, work: Callable[[Item], T], items: Sequence[Item]) -> Iterable[T]:
        """`work` on each item, in order."""

    def keep(self, makers: Sequence[Loader], size: int) -> Sequence[Loader]:
        """Items that `each` hands to its work as functions giving these blocks, of `size` bytes."""


class LocalRunner:
    def each(self, work: Callable[[Item], T], items: Sequence[Item]) -> Iterable[T]:
        for first in range(0, len(items), 4 * PARTS_AT_ONCE):
            yield from in_parallel(work, items[first : first + 4 * PARTS_AT_ONCE], PARTS_AT_ONCE)

    def keep(self, makers: Sequence[Loader], size: int) -> Sequence[Loader]:
        # Reading back plain numbers is several times faster than decoding and encoding again.
        if 4 * size > shutil.disk_usage(tempfile.gettempdir()).free:
            return makers
        spool = _Spool()
        return list(self.each(lambda make: spool.add(make()), makers))


class _Spool:
    """Blocks in a nameless temporary file, which vanishes however the process ends."""

    def __init__(self) -> None:
        self.file, self.lock = tempfile.TemporaryFile(), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self.file.close)

    def add(self, block: Block) -> Loader:
        buffers: list[pickle.PickleBuffer] = []
        outline, places = pickle.dumps(block, 5, buffer_callback=buffers.append), []
        with self.lock:
            for buffer in buffers:
                offset = self.file.seek(-self.file.seek(0, 2) % 64, 2)
                places.append((offset, self.file.write(buffer.raw())))
            self.file.flush()
        return lambda: pickle.loads(outline, buffers=[self._mapped(*place) for place in places])

    def _mapped(self, offset: int, size: int) -> memoryview:
        if not size:
            return memoryview(b"")
        with self.lock:
            return np.memmap(self.file, np.uint8, "r", offset, size).data
