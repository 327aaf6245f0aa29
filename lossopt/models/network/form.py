"""The base class of networks, and the predictor that a trained one is saved as."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Self, TypeGuard

import msgspec
import numpy as np

from lossopt.design.matrix import Design
from lossopt.design.predictor import Predict, Predictor, blamed_on_file
from lossopt.design.rows import Block
from lossopt.errors import InputError
from lossopt.models.form import Fitted, ModelForm, Training
from lossopt.models.network.inputs import Inputs
from lossopt.models.output import Output
from lossopt.support.arrays import Floats

if TYPE_CHECKING:
    import jax
    import optax

    from lossopt.solvers.spec import FitSpec

Weights = list[np.ndarray]
"""The leaves of a network's parameters that are trained."""
Setting = bool | int | float | str | tuple | None

PROBE_ROWS = 4
PROBE_TOLERANCE = 0.01  # in values of about 1; a GPU's products keep only three digits


class NetworkPredictor(Predictor, frozen=True, eq=False):
    kind: ClassVar[type["Network"]]
    """Each class of network has its own subclass of this, which knows it."""

    settings: dict[str, Setting]
    seed: int
    """What is not trained comes from `init` again, so it needs the same key."""
    inputs: Inputs
    weights: Weights
    output: Output
    probe: list[float] | None = None
    """Its values on some fixed rows, by which a change to its code is noticed."""

    def __post_init__(self) -> None:
        if self.probe is None:
            return
        with blamed_on_file():
            if not np.allclose(self._probed(), self.probe, PROBE_TOLERANCE, PROBE_TOLERANCE):
                raise self.kind.changed("it gives other values with the same parameters")

    def with_probe(self) -> Self:
        return msgspec.structs.replace(self, probe=self._probed().tolist())

    def _probed(self) -> Floats:
        width = len(self.inputs.centre)
        return self.values(np.sin(np.arange(1, 1 + PROBE_ROWS * width)).reshape(PROBE_ROWS, width))

    def values(self, X: Floats) -> Floats:
        """What the network itself gives for rows of inputs."""
        return self._network().trained_values(self.weights, X, self.seed)

    def _network(self) -> "Network":
        if lost := self.settings.keys() - {each.name for each in dataclasses.fields(self.kind)}:
            raise self.kind.changed(f"it has no setting {min(lost)!r} now")
        return self.kind(**{key: _as_tuples(value) for key, value in self.settings.items()})

    def predict(self, design: Design) -> Floats:
        return self.together([self])(design)[0]

    @classmethod
    def together(cls, predictors: Sequence[Self]) -> Predict:
        """Neighbours that differ only in their weights, as a curve's steps do, share the rest."""
        alike = itertools.groupby(
            predictors, lambda each: (id(each.inputs), each.output, each.settings, each.seed)
        )
        groups = [list(group) for _, group in alike]

        def predict(design: Design) -> Floats:
            found, inputs = [], None
            for group in groups:
                first, network = group[0], group[0]._network()
                if first.inputs is not inputs:
                    inputs, X = first.inputs, first.inputs.of(design)
                values = [network.trained_values(each.weights, X, first.seed) for each in group]
                found.append(first.output.predictions(np.array(values)))
            return np.concatenate(found)

        return predict

    def upper_limit(self) -> float | None:
        return self.output.high


_PREDICTORS: dict[type, type[NetworkPredictor]] = {}


class _OwnPredictor:
    """Gives each class of network its predictor, made on first use, as on a cluster's worker."""

    def __get__(self, network: object, kind: type["Network"]) -> type[NetworkPredictor]:
        return _predictor_of(kind)


def _predictor_of(kind: type["Network"]) -> type[NetworkPredictor]:
    if kind not in _PREDICTORS:
        made = type(f"{kind.__name__}Predictor", (NetworkPredictor,), {"kind": kind})
        _PREDICTORS.setdefault(kind, made)  # another thread may have been first
    return _PREDICTORS[kind]


class Network(ModelForm):
    """Subclass this and write `init` and `apply`. Annotated attributes are settings.

    A `name` registers it. lossopt standardises its inputs, and scales its values and passes them
    through the link, so it works with numbers near 1 whatever the table's units.
    """

    predictor = _OwnPredictor()
    streams = False
    takes_penalties = False
    allows_padding: ClassVar[bool] = False
    """Whether columns of zeros may be added, so that folds with other levels compile only once."""

    def init(self, key: "jax.Array", features: int) -> "optax.Params":
        """A pytree of parameters, drawn with the JAX `key`, for this number of `features`."""
        raise NotImplementedError

    def apply(self, params: "optax.Params", X: "jax.Array") -> "jax.Array":
        """One value for each row of `X`, which is rows × features, given the `params`."""
        raise NotImplementedError

    def check(self, spec: "FitSpec") -> None:
        kind, solver = type(self), spec.solver
        for method in ("init", "apply"):
            if getattr(kind, method) is getattr(Network, method):
                raise InputError(f"the network {self.name} must define {method}")
        if "name" not in vars(kind):
            raise InputError(f"{kind.__name__} needs a `name` of its own, for its saved models")
        for field in dataclasses.fields(self):
            if not _is_plain(value := getattr(self, field.name)) and value is not field.default:
                raise InputError(
                    f"{self.name}: a model file cannot hold this {field.name}. Make it the "
                    "default, or choose it by a number or a word"
                )
        if solver.name == "exact" or solver.searches_line:
            raise InputError(
                f"{self.name} is a network, which {solver.name} cannot train; use an optimizer "
                "that takes mini-batches, such as adam"
            )
        for key, given in {
            "intercept": spec.intercept,
            "conditioning": solver.conditioning,
        }.items():
            if not given:
                raise InputError(f"{self.name} is a network, so it cannot have {key}: false")

    def fit(self, training: Training, specs: Sequence["FitSpec"]) -> list[Fitted]:
        from lossopt.models.network.training import train

        return train(self, training, specs)

    def first_weights(self, drawn: Weights, rows: Block) -> Weights:
        """Where training starts, given the weights `drawn` by `init` and the training `rows`.

        The rows hold the network's inputs, and the values that it would ideally give.
        """
        return drawn

    def with_weights(
        self, weights: Weights, seed: int, inputs: Inputs, output: Output
    ) -> NetworkPredictor:
        """Its predictor. A setting that a file cannot hold has its default, and is left out.

        Args:
            weights: The trained arrays.
            seed: The one that `init` was called with, which gives all the other leaves.
            inputs: How terms are standardised for the network.
            output: How its values become predictions.
        """
        settings = {key: value for key, value in self.settings().items() if _is_plain(value)}
        return _predictor_of(type(self))(settings, seed, inputs, weights, output)

    def trained_values(self, weights: Weights, X: Floats, seed: int) -> Floats:
        """`apply` for NumPy rows `X`, with these `weights` in what `init` gives for this `seed`."""
        from lossopt.models.network.traced import traced

        return traced(self, X.shape[1], seed).values(weights, X)

    @classmethod
    def changed(cls, how: str) -> InputError:
        """The error for a saved model that no longer fits this class; `how` says what differs."""
        return InputError(
            f"the network {cls.name} has changed since it was trained, or its saved model "
            f"is damaged: {how}"
        )


def _is_plain(value: object) -> TypeGuard[Setting]:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | None)


def _as_tuples(value: object) -> object:
    return tuple(map(_as_tuples, value)) if isinstance(value, list | tuple) else value
