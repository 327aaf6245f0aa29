"""Finding rows that are copies of one another, which must not lie on both sides of a split."""

import numpy as np
import polars as pl

from lossopt.data.table import Table
from lossopt.support.arrays import Integers

# Beyond this a linear model cannot remember single rows, and the search would cost memory.
MOST_ROWS = 1_000_000
# How many times as many repeats as chance gives it takes to call them copies.
BEYOND_CHANCE = 2
# A target that follows the features repeats more often than a shuffled one, so it must do more.
BEYOND_RELATION = 4
# Or this share of the rows that share their features also share their target, chance aside.
NEARLY_ALL = 0.8
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd, so multiplying by it loses nothing


def find_copies(table: Table) -> Integers | None:
    """A number for each row that its copies share; None if rows repeat only by chance."""
    if table.rows > MOST_ROWS or not table.features:
        return None
    features = pl.concat(part.load(list(table.features)).hash_rows() for part in table.parts)
    if not (shared_features := table.rows - features.n_unique()):
        return None
    mixed, target = features.to_numpy() * _MIXER, table.column(table.target).hash().to_numpy()
    if not (repeats := _repeats(mixed + target)):
        return None

    # Shuffling shows what chance gives: first the target alone, then every column.
    random = np.random.default_rng(0)
    shuffled = random.permutation(target)
    by_chance = _repeats(mixed + shuffled)
    targets_agree = repeats > BEYOND_RELATION * by_chance or (
        repeats - by_chance > NEARLY_ALL * (shared_features - by_chance)
    )
    if not targets_agree:
        return None
    for name in table.features:
        shuffled = shuffled * _MIXER + random.permutation(table.column(name).hash().to_numpy())
    if repeats <= BEYOND_CHANCE * _repeats(shuffled):
        return None
    # Numbered in the table's order, since hashes differ between versions of Polars.
    _, firsts, keys = np.unique(mixed + target, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[keys]


def _repeats(hashes: Integers) -> int:
    return len(hashes) - pl.Series(hashes).n_unique()
