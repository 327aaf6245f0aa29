"""A model to take away: a predictor and its encoding, as plain JSON. Nothing here loads JAX."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np
import polars as pl
from msgspec.structs import replace

from lossopt.data.columns.spelling import Spelling
from lossopt.data.encoding import Encoder
from lossopt.data.files.source import as_written
from lossopt.data.options import ReadOptions
from lossopt.data.prediction import read_for_prediction
from lossopt.design.linear_predictor import LinearPredictor
from lossopt.design.matrix import Dense
from lossopt.design.predictor import MISMATCHED, Predictor, blamed_on_file
from lossopt.errors import InputError, UnfamiliarDataWarning
from lossopt.models import form
from lossopt.models.network.form import NetworkPredictor
from lossopt.support import forks
from lossopt.support.arrays import Floats
from lossopt.support.wording import counted, number

FORMAT = 2
ROWS_AT_ONCE = 20_000
PREDICTION = "prediction"


class Model(msgspec.Struct, frozen=True, kw_only=True, eq=False):
    """A study's fitted model, which reads and encodes new rows as its training rows were.

    The predictor's fields are attributes too, such as a linear model's `coef` and `intercept`.

    Attributes:
        format: The version of the model file.
        label: The candidate's label.
        target: The column that it predicts.
        form: The name of its model form.
        status: How its training ended, as in `Fit`.
        gap: How near its optimum it came, as in `Fit`.
        parameters: The numbers that it was trained with, such as a loss's scale and a penalty.
        missing: The values that the study was told to read as missing.
        encoder: Turns columns into terms, which `encoder.terms` names.
        exposure: The column that predictions are in proportion to, and how it was written.
        predictor: Turns terms into predictions. In the file, its fields stand beside the others.
    """

    format: int = FORMAT
    label: str
    target: str
    form: str = "linear"
    status: str
    gap: float | None
    parameters: dict[str, float]
    missing: tuple[str | float, ...]
    encoder: Encoder
    exposure: tuple[str, Spelling] | None = None
    predictor: Predictor

    def __post_init__(self) -> None:
        if taken := set(self.predictor.__struct_fields__) & set(self.__struct_fields__):
            raise InputError(f"a predictor's field cannot be named {min(taken)!r}, as a model's is")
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
        """The model as JSON, which `load_model` reads from a file."""
        values = msgspec.structs.asdict(self)
        values |= msgspec.structs.asdict(values.pop("predictor"))
        return as_json(values)

    def predict(self, table: object, **reading: object) -> Floats:
        """A prediction for each row, in order.

        Args:
            table: A file or a data frame that has the model's columns, in any order.
            **reading: Options that say how to read a file, such as `decimal` or `sheet`.

        Warns:
            UnfamiliarDataWarning: For values unlike those that it was trained on.
        """
        predicted, findings = self.predict_and_audit(table, (), **reading)
        for finding in findings:
            warnings.warn(finding, UnfamiliarDataWarning, stacklevel=2)
        return predicted[PREDICTION].to_numpy(writable=True)

    def predict_typed(self, frame: pl.DataFrame) -> Floats:
        """`predict`, with no reading, checks or warnings.

        Args:
            frame: Rows whose columns already have the training table's names and types.
        """
        slices = frame.iter_slices(ROWS_AT_ONCE)
        with np.errstate(over="ignore"):
            found = [self.predictor.predict(self.encoder.encode(each)) for each in slices]
        values = np.concatenate([[], *found])
        return values * frame[self.exposure[0]].to_numpy() if self.exposure else values

    def predict_and_audit(
        self, table: object, keep: Sequence[str] = (), **reading: object
    ) -> tuple[pl.DataFrame, list[str]]:
        """A frame with the column `prediction`, and the sentences that `predict` would warn with.

        Args:
            table: As for `predict`.
            keep: Columns of the table to copy before the predictions.
            **reading: As for `predict`.
        """
        if PREDICTION in keep:
            raise InputError(f"{PREDICTION!r} is the name of the new column, so it cannot be kept")
        forks.require_polars()
        options = ReadOptions()
        if reading:
            from lossopt.study.config.loading import read_options  # slow, and seldom needed

            options = read_options(reading)
        options = replace(options, missing=(*self.missing, *options.missing))
        frame = read_for_prediction(table, self.encoder, options, self.exposure, keep)
        predictions, findings = self.predict_typed(frame), self.encoder.audit(frame)
        limit = self.predictor.upper_limit()
        exposure = frame[self.exposure[0]].to_numpy() if self.exposure else 1.0
        if limit and (capped := int(np.sum(predictions == limit * exposure))):
            findings.append(
                f"In {counted(capped, 'row')} the prediction ran far past the training targets, "
                f"and was held at {number(limit)}."
            )
        if self.status not in ("converged", "trained"):
            findings.append(f"The model {self.label!r} was not trained to its optimum.")
        kept = {name: frame[as_written(name)] for name in keep}
        return pl.DataFrame(kept | {PREDICTION: predictions}), findings


def as_json(value: object) -> bytes:
    return msgspec.json.encode(value, enc_hook=lambda array: array.tolist())


def restored(values: object, kind: type[Predictor]) -> Predictor:
    """A predictor from its plain values. JSON has null where an array had NaN."""
    return msgspec.convert(values, kind, dec_hook=_as_array)


def _as_array(_: type, items: object) -> Floats:
    with blamed_on_file():
        return np.array(items, float)


def load_model(path: str | os.PathLike[str]) -> Model:
    """Read a model that a study saved. A form of your own must have been defined first.

    Args:
        path: A JSON file from the `models` folder of the results.
    """
    if Path(path).is_dir():
        example = Path(path, "models", "ols.json")
        raise InputError(f"{path} is a folder; give one model's file, such as {example}")
    values = read_versioned(Path(path), FORMAT, "model")
    name = str(values.get("form", "linear"))
    if name not in form.names():
        raise InputError(
            f"{path} needs the code of the model {name!r}: define its class first, or give its "
            "file to --plugin"
        )
    # The linear form's module brings the solvers, which predicting does not need.
    kind = LinearPredictor if name == "linear" else form.lookup(name).predictor
    try:
        model = msgspec.convert(values | {"predictor": {}}, Model)
        predictor = restored(values, kind)
        model = replace(model, predictor=predictor)
        if name in form.BUILT_IN or isinstance(predictor, NetworkPredictor):
            _try_shapes(predictor, len(model.encoder.terms))
    except ValueError as error:
        is_explained = isinstance(error.__cause__, InputError)  # such as a changed network's
        problem = "cannot be used" if is_explained else "is not a lossopt model, or is damaged"
        raise InputError(f"{path} {problem}: {error}") from None
    return model


def _try_shapes(predictor: Predictor, terms: int) -> None:
    """A design without rows meets every array, and needs no LightGBM."""
    with blamed_on_file():
        if predictor.predict(Dense(np.empty((0, terms)))).ndim != 1:
            raise ValueError(MISMATCHED)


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
