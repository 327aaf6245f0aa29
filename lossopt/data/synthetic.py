"""Generated tables, for questions whose right answer has to be known."""

import numpy as np
import polars as pl

from lossopt.data.options import Synthetic
from lossopt.support.arrays import Floats


def step(x1: Floats) -> Floats:
    """What the kind stepped adds to the line on a fifth of the rows. No line can follow it."""
    return np.where(x1 > 0.6, 15.0, 0.0)


def generate(options: Synthetic, seed: int) -> tuple[pl.DataFrame, dict[str, float]]:
    """Return the table and its true coefficients by term: the median of y on clean rows."""
    rng = np.random.default_rng([seed, 1])
    rows, count = options.rows, options.features
    slopes = rng.uniform(1, 3, count) * rng.choice([-1, 1], count)
    x = rng.uniform(-1, 1, (count, rows))
    # The line stays above zero on the whole cube, which percentage losses need.
    intercept = float(np.abs(slopes).sum()) + (0 if options.kind == "near_zero" else 10)
    line = intercept + slopes @ x
    noise = rng.standard_t(2, rows) if options.kind == "heavy_tailed" else rng.normal(size=rows)
    noise *= options.noise

    match options.kind:
        case "skewed":
            y = line * np.exp(noise)
        case "heteroscedastic":
            y = line + noise * (0.1 + 1.5 * (x[0] + 1))
        case "near_zero":
            # The factor's median is 1 and its density is highest at 0, whatever the line.
            y = line * (2 * rng.uniform(1e-9, 1, rows)) ** (2 * options.noise)
        case "stepped":
            errors = rng.choice([-1, 1], rows) * rng.uniform(10, 20, rows)
            y = line + step(x[0]) + noise + errors * (rng.random(rows) < options.fraction)
        case _:
            y = line + noise

    if options.kind == "contaminated":
        outliers = rng.choice(rows, round(options.fraction * rows), replace=False)
        y[outliers] += rng.uniform(20, 40, len(outliers)) * max(options.noise, 1)
        if options.leverage:
            x[0, outliers] = -np.sign(slopes[0]) * rng.uniform(8, 10, len(outliers))

    names = [f"x{number}" for number in range(1, count + 1)]
    frame = pl.DataFrame({**dict(zip(names, x, strict=True)), "y": y})
    return frame, {"intercept": intercept, **dict(zip(names, slopes.tolist(), strict=True))}
