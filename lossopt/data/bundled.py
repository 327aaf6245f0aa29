"""The small real tables that ship with lossopt. sets/NOTICE gives their sources and licences."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from lossopt.errors import InputError, unknown

if TYPE_CHECKING:
    from polars import DataFrame


class Dataset(NamedTuple):
    description: str
    target: str
    credit: str


DATASETS = {
    "engel": Dataset(
        "Food spending and income of 235 Belgian households",
        "foodexp",
        "Engel (1857); Koenker and Bassett (1982)",
    ),
    "stackloss": Dataset(
        "Ammonia lost by a chemical plant on 21 days", "STACKLOSS", "Brownlee (1965)"
    ),
    "cars": Dataset("Stopping distance and speed of 50 cars", "dist", "Ezekiel (1930)"),
    "galton": Dataset("Heights of 928 children and their parents", "child", "Galton (1886)"),
    "anscombe1": Dataset("Anscombe's quartet: a line with noise", "y", "Anscombe (1973)"),
    "anscombe2": Dataset("Anscombe's quartet: a curve", "y", "Anscombe (1973)"),
    "anscombe3": Dataset("Anscombe's quartet: an outlier", "y", "Anscombe (1973)"),
    "anscombe4": Dataset("Anscombe's quartet: a leverage point", "y", "Anscombe (1973)"),
    "cps1988": Dataset(
        "Weekly wages of 28,155 men in the United States, March 1988",
        "wage",
        "US Census Bureau; Bierens and Ginther (2001)",
    ),
}


def load_dataset(name: str) -> "DataFrame":
    """A bundled table, as a Polars data frame.

    Args:
        name: "cps1988", "galton", "engel", "cars", "stackloss", or "anscombe1" to "anscombe4".
    """
    from polars import read_parquet  # checking a config needs only the names

    if name not in DATASETS:
        raise InputError(unknown("dataset", name, DATASETS))
    return read_parquet(Path(__file__).parent / "sets" / f"{name}.parquet", glob=False)
