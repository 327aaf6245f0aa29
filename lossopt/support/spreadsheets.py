"""Keeping users' text from being run by a spreadsheet."""

import polars as pl


def inert(table: pl.DataFrame) -> pl.DataFrame:
    """A spreadsheet runs a cell that starts like a formula, unless a quote comes first."""
    texts = pl.col(pl.String, pl.Categorical).cast(pl.String)
    return table.with_columns(texts.str.replace(r"^(\s*[=+\-@']|[\t\r])", "'$1"))


def as_before(table: pl.DataFrame) -> pl.DataFrame:
    return table.with_columns(pl.col(pl.String).str.strip_prefix("'"))
