"""Reading the rows that a saved model is asked to predict."""

import os
from collections.abc import Sequence

import polars as pl

from lossopt.data.columns.conversion import refuse_infinities
from lossopt.data.columns.matching import open_like, typed_like
from lossopt.data.columns.roles import check_exposure
from lossopt.data.columns.spelling import Spelling
from lossopt.data.encoding import Encoder
from lossopt.data.files.source import POSITION, Source, as_written
from lossopt.data.options import ReadOptions


def read_for_prediction(
    path_or_frame: object,
    encoder: Encoder,
    read_options: ReadOptions | None = None,
    exposure: tuple[str, Spelling] | None = None,
    keep: Sequence[str] = (),
) -> pl.DataFrame:
    """The encoder's columns, typed as in training, with every row in its place."""
    options, trained = (
        read_options or ReadOptions(),
        encoder.spellings | dict([exposure] if exposure else []),
    )
    source = open_like(path_or_frame, trained, options, encoder.reading, keep)
    if isinstance(path_or_frame, str | os.PathLike) and len(source.schema) > 1:
        source = _without_padding(source)
    source = typed_like(source, trained, options)
    refuse_infinities(source, trained)
    check_exposure(source, exposure[0] if exposure else None)
    # Without features there is still one prediction a row, so some column must count them.
    return source.gather(*map(pl.col, (*trained, *map(as_written, dict.fromkeys(keep)), POSITION)))


def _without_padding(source: Source) -> Source:
    """Spreadsheets leave rows of bare separators after the last real one."""
    filled = pl.any_horizontal(pl.col(name).is_not_null() for name in source.schema)
    last = source.gather(pl.col(POSITION).filter(filled).max()).to_series().max()
    return source if last is None else source.then(pl.col(POSITION) <= last)
