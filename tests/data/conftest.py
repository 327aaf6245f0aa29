import pytest

from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions


@pytest.fixture
def write(tmp_path):
    def write(content, name="t.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    return write


@pytest.fixture
def load(write):
    """Load the content of a file, or a frame, with the target y."""

    def load(content, keep=(), **options):
        options.setdefault("target", "y")
        if isinstance(content, str | bytes):
            return load_table(DataOptions(path=write(content), **options), 0, keep=keep)
        return load_table(DataOptions(**options), 0, content, keep)

    return load
