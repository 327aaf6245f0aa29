"""The units that intervals resample: buckets of whole groups, or stretches of time."""

import numpy as np

from lossopt.data.splits.keys import distinct_count, renumbered, shuffled_labels
from lossopt.support.arrays import Integers, Mask

MAX_UNITS = 1_000


def buckets(keys: Integers | None, rows: int, seed: int) -> Integers:
    count = distinct_count(keys, rows)
    if count <= MAX_UNITS:
        units: Integers = np.arange(count, dtype=np.int16)
    else:
        units = shuffled_labels(count, MAX_UNITS, np.int16, np.random.default_rng([seed, 4]))
    return units if keys is None else units[keys]


def tested_buckets(keys: Integers | None, tested: Mask, seed: int) -> Integers:
    units, own = np.zeros(len(tested), np.int16), None if keys is None else renumbered(keys[tested])
    units[tested] = buckets(own, int(tested.sum()), seed)
    return units


def stretches(keys: Integers | None, tested: Mask) -> Integers:
    rows = int(tested.sum())
    if keys is None:
        count = min(rows, MAX_UNITS)
        sizes = np.diff(np.arange(count + 1) * rows // count)
        times: Integers = np.repeat(np.arange(count, dtype=np.int16), sizes)
    else:
        times = renumbered(keys[tested])
        sizes = np.bincount(times)
        if len(sizes) > MAX_UNITS:
            times = renumbered((np.cumsum(sizes) - sizes) * MAX_UNITS // rows)[times]
    units = np.zeros(len(tested), np.int16)
    units[tested] = times
    return units
