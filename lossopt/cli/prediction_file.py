"""The file that `lossopt predict` writes."""

import sys
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from lossopt.errors import InputError
from lossopt.models.saved import PREDICTION
from lossopt.support.atomic import staged
from lossopt.support.spreadsheets import inert


def require_free(out: Path, source: Path, keep: Sequence[str]) -> None:
    """Only an earlier file of predictions may be replaced."""
    if out.suffix.lower() in (".xlsx", ".xls", ".gz"):
        raise InputError(f"--out {out}: predictions are written as CSV or Parquet")
    if (
        not out.exists()
        or out.is_char_device()
        or out.is_fifo()
        or (out.is_file() and not out.stat().st_size)
    ):
        return
    try:
        columns = (pl.scan_parquet if _is_parquet(out) else pl.scan_csv)(
            out, glob=False
        ).collect_schema()
    except (OSError, pl.exceptions.PolarsError):
        columns = pl.Schema()
    if columns.names() not in ([PREDICTION], [*keep, PREDICTION]) or (
        source.exists() and out.samefile(source)
    ):
        raise InputError(
            f"{out} exists with other contents than these predictions; choose another --out"
        )


def write(table: pl.DataFrame, out: Path | None) -> None:
    if out is None:
        sys.stdout.write(inert(table).write_csv())
    elif out.exists() and not out.is_file():  # a pipe or a device
        out.write_text(inert(table).write_csv())
    else:
        with staged(out) as draft:
            (table.write_parquet if _is_parquet(out) else inert(table).write_csv)(draft)


def _is_parquet(path: Path) -> bool:
    return path.suffix.lower() == ".parquet"
