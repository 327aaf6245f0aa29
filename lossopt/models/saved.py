"""A model to take away: a predictor and its encoding, as plain JSON. Nothing here loads JAX."""

import os
import warnings
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from lossopt.data.encoding import Encoder
from lossopt.data.options import ReadOptions
from lossopt.data.prediction import read_for_prediction
from lossopt.design.linear_predictor import LinearPredictor
from lossopt.design.predictor import Predictor
from lossopt.errors import InputError, UnfamiliarDataWarning
from lossopt.models import form
from lossopt.support import forks
from lossopt.support.arrays import Floats
from lossopt.support.wording import counted, number

FORMAT = 2
ROWS_AT_ONCE = 20_000


class Model(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """A fitted model that reads and encodes new rows as its training rows were."""

    format: int = FORMAT
    label: str
    target: str
    form: str = "linear"
    status: str
    gap: float | None
    parameters: dict[str, float]
    missing: tuple[str | float, ...]
    encoder: Encoder
    predictor: Predictor
    """In the file its fields stand beside the others."""

    def __post_init__(self) -> None:
        found = self.predictor.coefficients()
        if found and len(found.values) != 1 + len(self.encoder.terms):
            raise ValueError("its coefficients do not fit its encoder")

    def __getattr__(self, name: str) -> object:
        """The predictor's fields, such as a linear model's `coef`, `intercept` and `link`."""
        if name == "predictor" or name not in self.predictor.__struct_fields__:
            raise AttributeError(f"this model has no {name!r}")
        value = getattr(self.predictor, name)
        return value.tolist() if isinstance(value, np.ndarray) else value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self.stored() == other.stored()

    def stored(self) -> bytes:
        values = msgspec.structs.asdict(self)
        values |= msgspec.structs.asdict(values.pop("predictor"))
        return as_json(values)

    def predict(self, table: object, **reading: object) -> Floats:
        """A prediction for each row of a file or data frame. Warns of values unlike training's.

        `reading` takes the options that say how to read a file, such as `decimal` or `sheet`.
        """
        predictions, findings = self.predict_and_audit(table, **reading)
        for finding in findings:
            warnings.warn(finding, UnfamiliarDataWarning, stacklevel=2)
        return predictions

    def predict_typed(self, frame: pl.DataFrame) -> Floats:
        """For rows whose columns have the training table's names and types."""
        slices = frame.iter_slices(ROWS_AT_ONCE)
        with np.errstate(over="ignore"):
            found = [self.predictor.predict(self.encoder.encode(each)) for each in slices]
        return np.concatenate([[], *found])

    def predict_and_audit(self, table: object, **reading: object) -> tuple[Floats, list[str]]:
        """The predictions, and sentences that count unseen categories and far-out values."""
        forks.require_polars()
        options = ReadOptions()
        if reading:
            from lossopt.study.config.loading import read_options  # slow, and seldom needed

            options = read_options(reading)
        options = replace(options, missing=(*self.missing, *options.missing))
        frame = read_for_prediction(table, self.encoder, options)
        predictions, findings = self.predict_typed(frame), self.encoder.audit(frame)
        limit = self.predictor.upper_limit()
        if limit and (capped := int(np.sum(predictions == limit))):
            findings.append(
                f"In {counted(capped, 'row')} the prediction ran far past the training targets, "
                f"and was held at {number(limit)}."
            )
        if self.status != "converged":
            findings.append(f"The model {self.label!r} was not trained to its optimum.")
        return predictions, findings


def as_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def restored(values: object, kind: type[Predictor]) -> Predictor:
    """A predictor from its plain values. JSON has null where an array had NaN."""
    return msgspec.convert(values, kind, dec_hook=lambda _, items: np.array(items, float))


def load_model(path: str | os.PathLike[str]) -> Model:
    """A model from the `models` folder of a study's results."""
    values = read_versioned(Path(path), FORMAT, "model")
    name = str(values.get("form", "linear"))
    # The linear form's module brings the solvers, which predicting does not need.
    kind = LinearPredictor if name == "linear" else form.lookup(name).predictor
    try:
        model = msgspec.convert(values | {"predictor": {}}, Model)
        return replace(model, predictor=restored(values, kind))
    except ValueError as error:
        raise InputError(f"{path} is not a lossopt model: {error}") from None


def read_versioned(path: Path, newest: int, what: str) -> dict[str, object]:
    """A JSON file of ours, unless a later lossopt wrote it."""
    try:
        values = msgspec.json.decode(path.read_text("utf-8-sig"), type=dict[str, object])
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
