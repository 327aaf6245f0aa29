"""A forked process has none of its parent's threads, so JAX and Polars would wait for ever."""

import functools
import os
import sys

from lossopt.errors import InputError
from lossopt.support.threads import in_background

# A sum of two numbers takes milliseconds, even on a busy machine.
PROBE_SECONDS = 3

_inherited: set[str] = set()


def require_jax() -> None:
    """Call before JAX compiles or runs anything."""
    if "jax" in _inherited:
        raise _forked_after("JAX")


def require_polars() -> None:
    if "polars" in _inherited and not _polars_answers():
        raise _forked_after("Polars")


def _forked_after(library: str) -> InputError:
    return InputError(
        f"this process was forked after {library} had started its threads, and would hang. Start "
        'workers with multiprocessing.get_context("spawn") or "forkserver"'
    )


@functools.cache
def _polars_answers() -> bool:
    """Polars does not say whether its threads had started; a mere import does no harm."""
    import polars as pl

    query = pl.LazyFrame({"key": [0, 1]}).group_by("key").len()
    try:
        in_background(query.collect).result(PROBE_SECONDS)
    except TimeoutError:
        return False
    return True


def _note_inherited() -> None:
    _polars_answers.cache_clear()
    if "polars" in sys.modules:
        _inherited.add("polars")
    # JAX has no public way to ask this without starting its backends.
    if getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", None):
        _inherited.add("jax")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_inherited)
