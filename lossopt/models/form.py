"""What a model form is given, what it gives back, and the forms by name."""

from __future__ import annotations

import dataclasses
import importlib
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, dataclass_transform

from lossopt.errors import InputError, unknown

if TYPE_CHECKING:  # checking a config, or predicting, needs none of these
    from lossopt.data.encoding import Encoder
    from lossopt.design.predictor import Predictor
    from lossopt.design.rows import Rows
    from lossopt.losses.base import Loss
    from lossopt.metrics.metric import Metric
    from lossopt.solvers.fitter import Fitter
    from lossopt.solvers.spec import FitSpec
    from lossopt.support.arrays import Floats, Integers, Mask

BUILT_IN = ("linear", "splines", "mlp", "trees")
"""Each is defined in the module of that name."""
_NAMED: dict[str, type[ModelForm]] = {}
TOO_FEW_TO_STOP = "There are too few rows to set some aside, so training did not stop early."
NEVER_BETTER = "No step of training did better than the start, on the rows set aside."


@dataclasses.dataclass(frozen=True)
class Training:
    """One fold's training rows, with all that a form may use to fit them.

    Attributes:
        rows: The encoded rows, with their targets, weights and exposure.
        encoder: What made the terms, and knows their names and kinds.
        metric: The one that decides, for tuning.
        inner_folds: Gives pairs of masks, of rows to train on and rows to score, in folds of the
            study's own kind.
        fitter: Fits linear models to the rows, and remembers the work.
        seed: For anything that the form draws at random.
        clusters: Each row's group, where rows are not independent.
        progress: To be told of each fit, or share of one, as it is done.
        draws_curves: Whether anyone will look at a `History`.
        may_solve_directly: Whether training that was to run to the optimum may go straight there.
    """

    rows: Rows
    encoder: Encoder
    metric: Metric
    inner_folds: Callable[[], list[tuple[Mask, Mask]]]
    fitter: Fitter
    seed: int
    clusters: Integers | None = None
    progress: Callable[[float], None] = lambda _: None
    draws_curves: bool = True
    may_solve_directly: bool = False

    def set_aside(self) -> tuple[Mask, Mask] | None:
        """Rows to train on and rows to stop early by, the latest over time. None if too few."""
        try:
            sides = self.inner_folds()[-1]
        except InputError:
            return None
        return sides if all(side.any() for side in sides) else None


class History(NamedTuple):
    """A model at some steps of its training."""

    steps: list[int]
    predictors: list[Predictor]
    loss: Loss
    objectives: Floats | None = None
    """None for the mean loss on the training rows, which is then found along with the metrics."""
    gaps: Floats | None = None


@dataclasses.dataclass
class Fitted:
    """A trained model. A study scores its `predictor`, and reports the rest.

    Attributes:
        predictor: What makes its predictions.
        status: As in `lossopt.Fit`, or "trained": it ran as it was meant to, and claims no optimum.
        steps: The steps that training took.
        objective: The training loss that it reached, with any penalty.
        gap: How far that is above the optimum, as in `lossopt.Fit`. None if that is unknown.
        solver: The name of what trained it.
        parameters: Numbers for the table of fits, such as a scale that was set from the data.
        notes: Sentences for the reader of the report.
        history: The model at some steps of its training, from which curves are drawn.
        fell_short: Whether training stopped short, so that an exact solver's fit stands in for it.
    """

    predictor: Predictor
    status: str = "converged"
    steps: int = 0
    objective: float = math.nan
    gap: float | None = None
    solver: str = ""
    parameters: dict[str, float] = dataclasses.field(default_factory=dict)
    notes: list[str] = dataclasses.field(default_factory=list)
    history: History | None = None
    fell_short: bool = False

    def record_best_step(self, step: int) -> None:
        """Report that early stopping went back to this `step`, which the curves then mark."""
        self.parameters["best_step"] = float(step)
        if not step:
            self.notes.append(NEVER_BETTER)


def reported(settings: Mapping[str, object]) -> dict[str, float]:
    """Those of a fit's settings that belong in its `parameters`: the numbers other than 0."""
    return {key: value for key, value in settings.items() if isinstance(value, float) and value}


@dataclass_transform(frozen_default=True)
class ModelForm:
    """A kind of model that a study can train under each loss. Subclass it and write `fit`.

    Annotated attributes of a subclass are its settings, which a config can set and sweep.

    Attributes:
        name: What a config calls it. Giving one registers the form.
        predictor: The class of what `fit` makes, which a model file is read back into.
        streams: Whether it can train on a table that is not held in memory.
        takes_solver: Whether the config's `solver` means anything to it.
        takes_penalties: Whether it honours `l1` and `l2`. If not, `l2: shared` stands for none.
    """

    __dataclass_fields__: ClassVar[dict[str, dataclasses.Field[object]]]
    name: ClassVar[str] = ""
    predictor: ClassVar[type[Predictor]]
    streams: ClassVar[bool] = True
    takes_solver: ClassVar[bool] = True
    takes_penalties: ClassVar[bool] = True

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True)(cls)
        if name := vars(cls).get("name"):
            if name in BUILT_IN and cls.__module__ != f"lossopt.models.{name}":
                raise InputError(f"{name!r} is a built-in model; give {cls.__name__} another name")
            _NAMED[name] = cls

    def fit(self, training: Training, specs: Sequence[FitSpec]) -> list[Fitted]:
        """Train one model for each spec, in order.

        Args:
            training: The fold's training rows.
            specs: Each candidate's loss, link, penalties and solver. They come together so that
                they can share work.
        """
        raise NotImplementedError(f"{type(self).__name__} must define fit")

    def check(self, spec: FitSpec) -> None:
        """Raise InputError for a setting that the form cannot honour. This comes before any work.

        Args:
            spec: One candidate's loss, link, penalties and solver.
        """

    def with_defaults(self, spec: FitSpec) -> FitSpec:
        """The spec with this form's defaults, for whatever the user left out.

        Args:
            spec: One candidate's settings, as the user gave them.
        """
        return spec

    def settings(self) -> dict[str, object]:
        """The value of each annotated attribute, by name."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}


def names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *_NAMED]))


def lookup(name: str) -> type[ModelForm]:
    if name in BUILT_IN:
        importlib.import_module(f"lossopt.models.{name}")
    if name not in _NAMED:
        raise InputError(f"{unknown('model', name, names())} (one of your own needs --plugin FILE)")
    return _NAMED[name]
