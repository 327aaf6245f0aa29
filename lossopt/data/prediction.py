"""Reading the rows that a saved model is asked to predict."""

from typing import Any

import polars as pl

from lossopt.data.columns import refuse_infinities
from lossopt.data.encoding import Encoder
from lossopt.data.matching import open_like, typed_like
from lossopt.data.options import ReadOptions
from lossopt.data.source import POSITION


def read_for_prediction(
    path_or_frame: Any, encoder: Encoder, read_options: ReadOptions | None = None
) -> pl.DataFrame:
    """The encoder's columns, typed as in training, with every row in its place."""
    options, trained = read_options or ReadOptions(), encoder.spellings
    source = typed_like(open_like(path_or_frame, trained, options), trained, options)
    refuse_infinities(source, trained)
    # Without features there is still one prediction a row, so some column must count them.
    return source.gather(*(map(pl.col, trained) if trained else [pl.col(POSITION).alias("row")]))
