import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public reference tables, which are not ours to redistribute."""
    folder = os.environ.get("LOSSOPT_TEST_DATA")
    if not folder:
        pytest.skip("LOSSOPT_TEST_DATA is not set")
    return Path(folder)
