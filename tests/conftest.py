import gc
import os
from importlib.metadata import version
from pathlib import Path

# Set before NumPy loads. The workers fill the cores, so more threads would only wait for them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import polars as pl
import pytest

from lossopt.cli import main

# Tests compile many programs and run each briefly. XLA aborts on a flag that it does not know.
if version("jaxlib").startswith("0.10."):
    os.environ.setdefault(
        "XLA_FLAGS",
        "--xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1 "
        "--xla_backend_optimization_level=0 --xla_llvm_disable_expensive_passes=true",
    )


def pytest_collection_finish():
    """The imported libraries stay, so the garbage collector need not visit them again."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def reference_data():
    """The folder of public reference tables, which are not ours to redistribute."""
    folder = os.environ.get("LOSSOPT_TEST_DATA")
    if not folder:
        pytest.skip("LOSSOPT_TEST_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """The command keeps compiled code in the user's cache folder; tests keep theirs apart."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Runs `lossopt ...` in an empty folder; gives its exit status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([str(each) for each in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.fixture
def no_figures(monkeypatch):
    """Reports are written without their figures, which cost more than a small study."""
    monkeypatch.setattr("lossopt.report.figures.catalogue.images", lambda *_: {})


@pytest.fixture(scope="session")
def shop():
    """Skewed sales, with a category, gaps, groups, times and weights."""
    rng, rows = np.random.default_rng(0), 300
    price, size = rng.uniform(1, 3, rows), rng.normal(size=rows)
    kind = rng.choice(["fruit", "bread", "milk"], rows)
    sales = np.exp(4 - price / 2 + size / 4 + (kind == "milk") / 2 + rng.normal(0, 0.5, rows))
    return pl.DataFrame(
        {
            "price": price,
            "size": pl.Series(np.where(rng.random(rows) < 0.1, np.nan, size), nan_to_null=True),
            "kind": kind,
            "store": rng.integers(12, size=rows),
            "week": np.arange(rows) // 5,
            "visits": rng.integers(0, 4, rows),
            "sales": sales,
        }
    )
