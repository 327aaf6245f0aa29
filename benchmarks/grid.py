"""A grid in one run, against its studies run one by one. Each way gets a new process.

python benchmarks/grid.py
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import jax.numpy as jnp
from timing import header, row

import lossopt
from lossopt.losses import Loss

TABLES, SEEDS, SIZES = ["engel", "galton", "cps1988"], [0, 1, 2, 3, 4], [25, 50, 150]
SHARED = {"losses": ["fair_own"], "solver": {"name": ["adam", "sgd", "lbfgs"]}, "metric": "mae"}


class Fair(Loss):
    name = "fair_own"
    convex = True
    width: float = 10.0

    def per_row(self, predictions, targets):
        size = jnp.abs(predictions - targets) / self.width
        return self.width**2 * (size - jnp.log1p(size))


def config(dataset: object, seed: object, size: object) -> dict:
    return SHARED | {"seed": seed, "data": {"dataset": dataset}, "split": {"train_rows": size}}


def timed(way: str, saves: bool) -> float:
    cells = [(TABLES, SEEDS, SIZES)] if way == "grid" else itertools.product(TABLES, SEEDS, SIZES)
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        for index, cell in enumerate(cells):
            lossopt.run(config(*cell), out=Path(folder, str(index)) if saves else None)
        return time.perf_counter() - began


def main() -> None:
    ways = {}
    for way in ("grid", "one by one"):
        said = subprocess.run([sys.executable, __file__, way], capture_output=True, check=True)
        ways[way] = list(map(float, said.stdout.split()))
    header("45 studies", "Grid, s", "One by one, s", "Share")
    cases = "First run, compiling included", "Again", "Again, with results folders and reports"
    for case, ours, theirs in zip(cases, *ways.values(), strict=True):
        row(case, f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(*(timed(sys.argv[1], saves) for saves in (False, False, True)))
    else:
        main()
