"""Feature values so far from the rest of their column that a fit must pass near their rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from lossopt.data.table import Part, Table
from lossopt.errors import listing
from lossopt.judging.findings.finding import Finding, Topic
from lossopt.support.arrays import Floats

# A value is far if the gap to the rest is this many times the rest's own range.
FAR_IN_RANGES = 3
MOST_FAR_ROWS = 3
ROWS_FOR_EACH = 10


def far_values(table: Table) -> Iterator[Finding]:
    """One finding, which describes the farthest value and names the other such columns."""
    numbers = [name for name, kind in table.features.items() if kind == "number"]
    most = min(MOST_FAR_ROWS, table.rows // ROWS_FOR_EACH)
    if not numbers or not most:
        return
    # The ends of each column are enough, however large the table. They are copied, since a view
    # would keep the whole part in memory.
    extremes = pl.all().top_k(most + 1).append(pl.all().bottom_k(most + 1))
    ends = [
        rows.select(extremes).rechunk() if rows.height > 2 * (most + 1) else rows
        for rows in (_fitted_rows(table, part, numbers) for part in table.parts)
    ]
    found = {}
    for values in pl.concat(ends):
        if far := _farthest(np.sort(values.drop_nulls().to_numpy()), most):
            found[values.name] = far
    if not found:
        return
    name = max(found, key=lambda name: found[name][0])
    _, value, low, high = found.pop(name)
    is_fitted = table.column(table.weight) > 0 if table.weight else True
    place = table.locate(((table.column(name) == value) & is_fitted).arg_true()[0])
    usual = f"is {low:g}" if low == high else f"lies between {low:g} and {high:g}"
    others = f" Far values are also in {listing(map(repr, found))}." if found else ""
    yield Finding(
        Topic.LEVERAGE,
        f"{name!r} is {value:g} at {place}, though nearly every other value {usual}. Every fit "
        f"bends towards that row, so check it.{others}",
    )


def _fitted_rows(table: Table, part: Part, columns: list[str]) -> pl.DataFrame:
    rows = part.load(columns)
    return rows.filter(part.load([table.weight]).to_series() > 0) if table.weight else rows


def _farthest(ends: Floats, most: int) -> tuple[float, float, float, float] | None:
    """From sorted values: how far the farthest is, its value, and the range of the rest."""
    if len(ends) < 2 * (most + 1) or set(ends) <= {0, 1}:
        return None
    for count in range(1, most + 1):
        for value, nearest, rest in (
            (ends[-1], ends[-count], ends[:-count]),
            (ends[0], ends[count - 1], ends[count:]),
        ):
            gap = max(nearest - rest[-1], rest[0] - nearest)
            if gap > FAR_IN_RANGES * (rest[-1] - rest[0]):
                return gap / (rest[-1] - rest[0] or gap), value, rest[0], rest[-1]
    return None
