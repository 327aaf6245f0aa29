"""Reading and encoding a clean CSV, beside pandas.read_csv with get_dummies.

python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from timing import duration, header, in_new_process, row

from lossopt.data.encoding import learn_encoder, summarise
from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions
from lossopt.design.runners import LocalRunner


def write_table(path, rows):
    """Twenty columns: 14 decimals, 3 counts, 2 categories and the target."""
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(0, 10 ** (i % 4), rows).round(4) for i in range(14)}
    columns |= {f"n{i}": rng.integers(1000, size=rows) for i in range(3)}
    for name, levels in (("region", 4), ("product", 8)):
        names = pl.Series([f"{name} {letter}" for letter in "abcdefgh"[:levels]])
        columns[name] = names.gather(rng.integers(levels, size=rows))
    pl.DataFrame(columns | {"y": rng.lognormal(size=rows).round(4)}).write_csv(path)


def with_lossopt(path):
    options, each = DataOptions(path=str(path), target="y"), LocalRunner().each
    table = load_table(options, seed=0)
    summaries = each(lambda part: summarise(part.load(), table.features), table.parts)
    encoder = learn_encoder(summaries, table.features, options)
    rows = each(lambda part: encoder.encode(part.load()).height, table.parts)
    return sum(rows), len(encoder.terms)


def with_pandas(path, read=pd.read_csv):
    features = read(path).drop(columns="y")
    return pd.get_dummies(features, drop_first=True).to_numpy(np.float64).shape


def main(rows=1_000_000):
    peers = f"pandas {pd.__version__}", "Ratio", "Polars, unchecked", "lossopt over Polars"
    header("CSV × 20, first call", "lossopt", *peers)
    for count in (rows, 10 * rows):
        with tempfile.TemporaryDirectory() as folder:
            write_table(path := Path(folder, "table.csv"), count)
            assert count > rows or with_lossopt(path) == with_pandas(path)
            ours, theirs, parsing = (
                in_new_process("from reading import *", f"{read}({str(path)!r})")
                for read in ("with_lossopt", "with_pandas", "pl.read_csv")
            )
        beside_pandas = duration(theirs), f"{theirs / ours:.1f}×"
        beside_polars = duration(parsing), f"{ours / parsing:.1f}×"
        row(f"{count:,} rows", duration(ours), *beside_pandas, *beside_polars)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
