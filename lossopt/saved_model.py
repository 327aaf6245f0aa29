"""A model to take away: coefficients and their encoding, as plain JSON. Nothing here loads JAX."""

import itertools
import os
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from lossopt.data.encoding import Encoder
from lossopt.data.options import ReadOptions
from lossopt.data.prediction import read_for_prediction
from lossopt.data.terms import Levels
from lossopt.errors import InputError, UnfamiliarDataWarning
from lossopt.losses.links import LINKS
from lossopt.predictor import Models, Safeguards
from lossopt.wording import counted, number

FORMAT = 2
ROWS_AT_ONCE = 20_000


class Model(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    label: str
    target: str
    link: str
    intercept: float
    coef: list[float]
    """One for each of `encoder.terms`, in the data's own units."""
    standard_errors: list[float | None] | None
    """For OLS: of the intercept, then of each coefficient."""
    status: str
    gap: float | None
    parameters: dict[str, float]
    missing: tuple[str | float, ...]
    encoder: Encoder
    limits: tuple[float, float] | None = None
    """The least and largest prediction of a multiplicative model. Format 1 has none."""

    def __post_init__(self) -> None:
        if self.link not in LINKS or len(self.coef) != len(self.encoder.terms):
            raise ValueError("its link or coefficients do not fit its encoder")

    def predict(self, table: Any, **reading: Any) -> np.ndarray:
        """A prediction for each row of a file or data frame. Warns of values unlike training's.

        `reading` takes the options that say how to read a file, such as `decimal` or `sheet`.
        """
        predictions, findings = self.predict_and_audit(table, **reading)
        for finding in findings:
            warnings.warn(finding, UnfamiliarDataWarning, stacklevel=2)
        return predictions

    def predict_and_audit(self, table: Any, **reading: Any) -> tuple[np.ndarray, list[str]]:
        """The predictions, and sentences that count unseen categories and far-out values."""
        options = ReadOptions()
        if reading:
            from lossopt.study.config import read_options  # slow to import, and seldom needed

            options = read_options(reading)
        options = replace(options, missing=(*self.missing, *options.missing))
        frame = read_for_prediction(table, self.encoder, options)
        beta = np.array([[self.intercept, *self.coef]])
        model = Models(beta, [self.link], safeguards(self.limits, self.encoder))
        with np.errstate(over="ignore"):
            parts = [
                model.predict(self.encoder.encode(part))[0]
                for part in frame.iter_slices(ROWS_AT_ONCE)
            ]
        predictions, findings = np.concatenate([[], *parts]), self.encoder.audit(frame)
        if self.limits and (capped := int(np.sum(predictions == self.limits[1]))):
            findings.append(
                f"In {counted(capped, 'row')} the prediction ran far past the training targets, "
                f"and was held at {number(self.limits[1])}."
            )
        if self.status != "converged":
            findings.append(f"The model {self.label!r} was not trained to its optimum.")
        return predictions, findings


def safeguards(limits: tuple[float, float] | None, encoder: Encoder) -> Safeguards | None:
    if limits is None:
        return None
    firsts = itertools.accumulate((len(block.labels()) for block in encoder.blocks), initial=0)
    categories = [
        (first, block.shares)
        for first, block in zip(firsts, encoder.blocks, strict=False)
        if isinstance(block, Levels) and block.labels()
    ]
    return Safeguards(*limits, categories)


def load_model(path: str | os.PathLike[str]) -> Model:
    """A model from the `models` folder of a study's results."""
    values = read_versioned(Path(path), FORMAT, "model")
    try:
        return msgspec.convert(values, Model)
    except msgspec.ValidationError as error:
        raise InputError(f"{path} is not a lossopt model: {error}") from None


def read_versioned(path: Path, newest: int, what: str) -> dict[str, Any]:
    """A JSON file of ours, unless a later lossopt wrote it."""
    try:
        values = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a lossopt {what}: {error}") from None
    if type(version := values.get("format")) is not int or version < 1:
        raise InputError(f"{path} is not a lossopt {what}: it has no format number")
    if version > newest:
        raise InputError(
            f"{path} has format {version}, newer than this lossopt reads ({newest}); upgrade "
            "lossopt"
        )
    return values
