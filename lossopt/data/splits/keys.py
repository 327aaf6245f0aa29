"""Keys, which number each row's group, set of copies or time. None means a key for each row."""

import numpy as np
import polars as pl

from lossopt.data.table import Table
from lossopt.data.terms import level_key
from lossopt.errors import InputError
from lossopt.support.arrays import Integers


def keys_of(table: Table, name: str, kind: str) -> Integers:
    values = table.column(name)
    if values.has_nulls():
        raise InputError(
            f"{table.locate(values.is_null().arg_true()[0])}, column {values.name!r}: a missing "
            f"value, but every row needs its {kind}"
        )
    if values.dtype == pl.String and kind == "time":
        raise InputError(
            f"{table.name}: the times in {values.name!r} must be dates or numbers, not text such "
            f"as {values[0][:60]!r}. If the rows are in order, number them"
        )
    if values.dtype == pl.String:
        spelt = values.unique()
        ranks = pl.Series([level_key(level) for level in spelt]).rank("dense") - 1
        return values.replace_strict(spelt, ranks).to_numpy().astype(np.int32)
    return (values.rank("dense") - 1).to_numpy().astype(np.int32)


def distinct_count(keys: Integers | None, rows: int) -> int:
    return rows if keys is None else int(keys.max()) + 1


def renumbered(keys: Integers) -> Integers:
    """Close the gaps in the numbering, keeping its order."""
    present = np.zeros(int(keys.max()) + 1, bool)
    present[keys] = True
    return (np.cumsum(present, dtype=np.int32) - 1)[keys]


def shuffled_labels(
    count: int, kinds: int, dtype: type[np.integer], rng: np.random.Generator
) -> Integers:
    labels = np.tile(np.arange(kinds, dtype=dtype), count // kinds + 1)[:count]
    rng.shuffle(labels)
    return labels
