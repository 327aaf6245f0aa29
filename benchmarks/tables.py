"""The tables that the benchmarks of whole studies run on."""

import numpy as np
import polars as pl

# rows, number columns, category columns
SHAPES = {
    "small": (500, 5, 0),
    "usual": (25_000, 24, 0),
    "tall": (250_000, 24, 0),
    "wide": (3_000, 300, 0),
    "categories": (25_000, 4, 8),
}


def table(rows, numbers, categories=0, seed=11):
    """Correlated features in unlike units, Zipf-like categories, and a skewed positive `y`."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, numbers)) + random.normal(size=(rows, 1)) / 2
    signal = X @ np.random.default_rng(0).normal(size=numbers) / np.sqrt(numbers)
    columns = {f"x{index}": 10.0 ** (index % 4) * (2 + X[:, index]) for index in range(numbers)}
    for index in range(categories):
        codes = (20 * random.random(rows) ** 2).astype(int)
        signal += random.normal(size=20)[codes] / 3
        columns[f"c{index}"] = pl.Series([f"level {code}" for code in range(20)]).gather(codes)
    y = np.exp(4 + 0.3 * signal + random.normal(0, 0.4, rows))
    return pl.DataFrame(columns | {"y": y}).with_columns(pl.col(pl.Float64).round(4))
