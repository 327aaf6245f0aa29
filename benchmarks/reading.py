"""Reading and encoding a clean CSV, beside pandas.read_csv with get_dummies.

python benchmarks/reading.py [--rows 1000000] [--repeats 3]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from lossopt.data.encoding import learn_encoder, summarise
from lossopt.data.options import DataOptions
from lossopt.data.table import load_table


def write_table(path: Path, rows: int) -> None:
    """Twenty columns: 14 decimals, 3 counts, 2 categories and the target."""
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(0, 10 ** (i % 4), rows).round(4) for i in range(14)}
    columns |= {f"n{i}": rng.integers(1000, size=rows) for i in range(3)}
    for name, levels in (("region", 4), ("product", 8)):
        names = pl.Series([f"{name} {letter}" for letter in "abcdefgh"[:levels]])
        columns[name] = names.gather(rng.integers(levels, size=rows))
    pl.DataFrame(columns | {"y": rng.lognormal(size=rows).round(4)}).write_csv(path)


def with_lossopt(path: Path) -> tuple[int, int]:
    options = DataOptions(path=str(path), target="y")
    table = load_table(options, seed=0)
    summaries = (summarise(part.load(), table.features) for part in table.parts)
    encoder = learn_encoder(summaries, table.features, options)
    return sum(len(encoder.encode(part.load())) for part in table.parts), len(encoder.terms)


def with_pandas(path: Path) -> tuple[int, int]:
    features = pd.read_csv(path).drop(columns="y")
    return pd.get_dummies(features, drop_first=True).to_numpy(np.float64).shape


def best_time(
    read: Callable[[Path], tuple[int, int]], path: Path, repeats: int
) -> tuple[float, tuple[int, int]]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        shape = read(path)
        times.append(time.perf_counter() - start)
    return min(times), shape


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_table(path, arguments.rows)
        ours, shape = best_time(with_lossopt, path, arguments.repeats)
        theirs, their_shape = best_time(with_pandas, path, arguments.repeats)
        if shape != their_shape:
            raise SystemExit(f"the designs differ in shape: {shape} and {their_shape}")
        print(f"{arguments.rows:,} rows: lossopt {ours:.2f} s, pandas {theirs:.2f} s")
        print(f"pandas takes {theirs / ours:.1f} times as long")

        write_table(path, 10 * arguments.rows)
        tenfold, _ = best_time(with_lossopt, path, 1)
        print(f"ten times the rows: {tenfold:.2f} s, {tenfold / ours:.1f} times as long")


if __name__ == "__main__":
    main()
