"""Writing a file or folder so that it appears whole or not at all."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write, which one rename turns into `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".lossopt-writing-", dir=path.parent) as aside:
        draft = Path(aside, "draft")
        yield draft
        draft.replace(path)
