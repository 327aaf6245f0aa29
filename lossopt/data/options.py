"""The `data:` and `split:` sections of a config. Quick to import, so that errors come at once."""

import codecs
import math
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import force_setattr

from lossopt.data.bundled import DATASETS
from lossopt.errors import InputError, unknown

Decimal = Literal[".", ","]
DateOrder = Literal["day-first", "month-first"]
Line = Annotated[int, Meta(ge=1, le=2**62)]
SyntheticKind = Literal[
    "gaussian", "heavy_tailed", "skewed", "heteroscedastic", "contaminated", "near_zero", "stepped"
]

MAX_SYNTHETIC_CELLS = 100_000_000


def setting(key: str) -> str:
    """Name a data option both ways, since a message cannot know which the reader uses."""
    return f"data.{key} (--{key.replace('_', '-')})"


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What every section shares: it is immutable, and a misspelt key is an error."""


class ReadOptions(Options, frozen=True, kw_only=True):
    """How to read a file. Each is found from the file itself unless that leaves a doubt."""

    sheet: Annotated[str | int | None, Meta(description="Worksheet name, or number from 1.")] = None
    encoding: Annotated[str | None, Meta(description="Text encoding, such as cp1250.")] = None
    separator: Annotated[
        Literal[",", ";", "|", "tab", "space"] | None, Meta(description="What divides the fields.")
    ] = None
    header: Annotated[bool | None, Meta(description="Whether a row names the columns.")] = None
    first_line: Annotated[
        Line | None, Meta(description="The line on which the table starts, header included.")
    ] = None
    skip_lines: Annotated[tuple[Line, ...], Meta(description="Lines to leave out, from 1.")] = ()
    names: Annotated[tuple[str, ...], Meta(description="A name for every column, in order.")] = ()
    decimal: Annotated[
        Decimal | None, Meta(description="The decimal mark, where 1.234 can be read two ways.")
    ] = None
    date_order: Annotated[
        DateOrder | None, Meta(description="How to read a date such as 01/02/2024.")
    ] = None
    missing: Annotated[
        tuple[str | float, ...], Meta(description="More values that mean missing, such as -200.")
    ] = ()

    def __post_init__(self) -> None:
        # JSON has no infinity, and the text "inf" marks the same cells.
        markers = (m if isinstance(m, str) or math.isfinite(m) else str(m) for m in self.missing)
        force_setattr(self, "missing", tuple(markers))
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise InputError(
                    f"{setting('encoding')}: {self.encoding!r} is not a text encoding"
                ) from None


class Synthetic(Options, frozen=True, kw_only=True):
    """A generated table whose true coefficients are known. The target is named y."""

    kind: Annotated[SyntheticKind, Meta(description="The shape of the noise.")] = "gaussian"
    rows: Annotated[int, Meta(ge=2, description="Number of rows.")] = 1000
    features: Annotated[int, Meta(ge=1, le=5000, description="Number of features.")] = 3
    noise: Annotated[float, Meta(ge=0, le=100, description="Scale of the noise.")] = 1.0
    fraction: Annotated[
        float, Meta(ge=0, le=1, description="Share of outliers, if contaminated or stepped.")
    ] = 0.1
    leverage: Annotated[
        bool, Meta(description="Put the outliers far out in x1, for the kind contaminated.")
    ] = False

    def __post_init__(self) -> None:
        if self.rows * (self.features + 1) > MAX_SYNTHETIC_CELLS:
            raise InputError(
                f"data.synthetic: {self.rows:,} rows of {self.features:,} features pass the "
                f"limit of {MAX_SYNTHETIC_CELLS:,} values"
            )
        if self.leverage and self.kind != "contaminated":
            raise InputError("data.synthetic.leverage applies only to the kind contaminated")


class Floor(Options, frozen=True, kw_only=True):
    """The smallest denominator of a percentage error."""

    floor: Annotated[float, Meta(gt=0, description="In the target's own units.")]

    def __post_init__(self) -> None:
        if not 0 < self.floor < math.inf:
            raise InputError("data.zero_targets.floor must be a finite number above 0")


class DataOptions(ReadOptions, frozen=True, kw_only=True):
    """Where the table comes from, and the role of each column."""

    path: Annotated[
        str | None, Meta(description="A table file, or a folder or glob of Parquet files.")
    ] = None
    dataset: Annotated[str | None, Meta(description="The name of a bundled table.")] = None
    synthetic: Annotated[Synthetic | None, Meta(description="A generated table.")] = None
    target: Annotated[str | None, Meta(description="The column to predict.")] = None
    features: Annotated[
        tuple[str, ...] | None, Meta(description="Columns to predict from; by default the rest.")
    ] = None
    ignore: Annotated[tuple[str, ...], Meta(description="Columns to leave out.")] = ()
    categorical: Annotated[
        tuple[str, ...], Meta(description="Columns to treat as categories.")
    ] = ()
    weight: Annotated[str | None, Meta(description="A column of row weights.")] = None
    exposure: Annotated[
        str | None, Meta(description="A column that each prediction is in proportion to.")
    ] = None
    keep: Annotated[
        tuple[str, ...], Meta(description="Columns to copy beside the held-out predictions.")
    ] = ()
    by: Annotated[str | None, Meta(description="A column of segments to score apart.")] = None
    test_path: Annotated[str | None, Meta(description="A separate file of held-out rows.")] = None
    totals: Annotated[
        Literal["error", "drop", "keep"],
        Meta(description="What to do with rows that look like totals."),
    ] = "error"
    polynomial: Annotated[
        int, Meta(ge=1, le=10, description="The highest power of each number feature.")
    ] = 1
    interactions: Annotated[
        bool | tuple[str, ...],
        Meta(description="Products of two features, each written a*b; true for every pair."),
    ] = ()
    stream: Annotated[
        bool | None, Meta(description="Read the table in parts; by default when it is large.")
    ] = None
    part_rows: Annotated[
        int, Meta(ge=1, le=100_000_000, description="Rows in each part of a streamed table.")
    ] = 250_000
    zero_targets: Annotated[
        Literal["error", "drop"] | Floor,
        Meta(description="What percentage losses and metrics do with a target of zero."),
    ] = "error"

    def __post_init__(self) -> None:
        super().__post_init__()
        given = [key for key in ("path", "dataset", "synthetic") if getattr(self, key) is not None]
        if len(given) > 1:
            raise InputError(f"data has both {given[0]} and {given[1]}; keep one")
        if self.dataset is not None and self.dataset not in DATASETS:
            raise InputError(unknown("dataset", self.dataset, DATASETS))
        if self.features is not None and self.ignore:
            raise InputError(f"give {setting('features')} or {setting('ignore')}, not both")


class SplitOptions(Options, frozen=True, kw_only=True):
    """Which rows are held out. Every candidate gets the same split."""

    kind: Annotated[
        Literal["none", "holdout", "kfold", "group", "time"],
        Meta(description="How rows are held out."),
    ] = "kfold"
    folds: Annotated[int, Meta(ge=1, le=100, description="Folds of kfold, group or time.")] = 5
    repeats: Annotated[int, Meta(ge=1, le=100, description="Times to shuffle and split.")] = 1
    test_fraction: Annotated[
        float, Meta(gt=0, lt=1, description="The share of rows that holdout tests on.")
    ] = 0.2
    column: Annotated[
        str | None, Meta(description="The groups, or the times (by default the file's order).")
    ] = None
    gap: Annotated[
        int, Meta(ge=0, le=2**62, description="Rows left out before each test window in time.")
    ] = 0
    train_rows: Annotated[
        Annotated[int, Meta(ge=2, le=2**62)] | None,
        Meta(description="Train on at most this many rows of each fold; a list makes a grid."),
    ] = None

    def __post_init__(self) -> None:
        if self.kind == "group" and self.column is None:
            raise InputError("a group split needs split.column, the column that names the groups")
        if self.column is not None and self.kind not in ("group", "time"):
            raise InputError(f"split.column is for the kinds group and time, not {self.kind}")
        if self.gap and self.kind != "time":
            raise InputError(f"split.gap is for the kind time, not {self.kind}")
        if self.repeats > 1 and self.kind in ("none", "time"):
            raise InputError(f"split.repeats needs a shuffled split, which {self.kind} is not")
        if self.folds < 2 and self.kind in ("kfold", "group"):
            raise InputError(f"split.folds must be at least 2 for the kind {self.kind}")
