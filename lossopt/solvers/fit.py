"""A fitted linear model."""

import dataclasses

from lossopt.design.linear_predictor import LinearPredictor
from lossopt.design.matrix import Dense
from lossopt.errors import InputError, listing
from lossopt.losses.base import Loss
from lossopt.solvers.standard_errors import Deferred
from lossopt.support.arrays import Floats
from lossopt.support.inputs import as_exposure, as_matrix, column_names, require_same_order


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    coef: Floats
    intercept: float
    objective: float
    """Weighted mean loss + l1·Σ|coef| + l2/2·Σcoef²."""
    gap: float | None
    """Relative distance from the optimum; None where none can be established."""
    status: str
    """"converged", "step_limit" or "diverged"."""
    steps: int
    loss: Loss
    """The loss as trained, with any scale that was set from the data."""
    link: str
    solver: str
    notes: tuple[str, ...] = ()
    at_bias_limit: bool = False
    """Whether the best fit without the bias limit breaks it."""
    _errors: Floats | Deferred | None = dataclasses.field(default=None, repr=False)
    path: dict[int, Floats] = dataclasses.field(default_factory=dict, repr=False)
    """For optax fits, [intercept, *coef] at steps evenly spaced on a log axis."""

    features: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    """The columns' names, if X was a data frame."""

    def __post_init__(self) -> None:
        # The caller gets a loss with the pytree structure of the one that they gave.
        vars(self)["loss"] = self.loss.with_digest("")

    @property
    def standard_errors(self) -> Floats | None:
        """Of `beta`, for a converged, unpenalised, convex fit; NaN where not determined."""
        return self._errors.get() if isinstance(self._errors, Deferred) else self._errors

    @property
    def beta(self) -> Floats:
        return self.predictor.beta

    @property
    def predictor(self) -> LinearPredictor:
        at_hand = None if isinstance(self._errors, Deferred) else self._errors
        return LinearPredictor(self.link, self.intercept, self.coef, at_hand)

    def predict(self, X: object, exposure: object = None) -> Floats:
        """In the target's units; without `exposure`, per unit of it."""
        require_same_order(X=X, exposure=exposure)
        values, names = as_matrix(X), column_names(X)
        if names and self.features and names != self.features:
            raise InputError(
                f"X has the columns {listing(names)}; the fit has {listing(self.features)}, "
                "in that order"
            )
        if values.shape[1] != len(self.coef):
            raise InputError(f"X has {values.shape[1]} columns; the fit has {len(self.coef)}")
        rates = self.predictor.predict(Dense(values))
        return rates if exposure is None else rates * as_exposure(exposure, len(rates), "X")
