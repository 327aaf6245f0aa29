"""A fitted linear model."""

import dataclasses

import numpy as np
from msgspec.structs import replace

from lossopt.design.features import Categories, Features, placed
from lossopt.design.linear_predictor import LinearPredictor, Safeguards
from lossopt.errors import InputError, listing
from lossopt.losses.base import Loss
from lossopt.solvers.standard_errors import Deferred, DeferredClassical
from lossopt.support.arrays import Floats
from lossopt.support.inputs import as_exposure, require_same_order


@dataclasses.dataclass(frozen=True, eq=False)
class Fit:
    coef: Floats
    intercept: float
    objective: float
    """Weighted mean loss + l1·Σ|coef| + l2/2·Σcoef²."""
    gap: float | None
    """Relative distance from the optimum; None where none can be established."""
    status: str
    """"converged", "step_limit" or "diverged". In a study, "trained" after early stopping."""
    steps: int
    loss: Loss
    """The loss as trained, with any scale that was set from the data."""
    link: str
    solver: str
    notes: tuple[str, ...] = ()
    at_bias_limit: bool = False
    """Whether the best fit without the bias limit breaks it."""
    _errors: Floats | Deferred | DeferredClassical | None = dataclasses.field(
        default=None, repr=False
    )
    path: dict[int, Floats] = dataclasses.field(default_factory=dict, repr=False)
    """For optax fits, [intercept, *coef] every `record_every` steps, or evenly on a log axis."""

    features: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    """The columns' names, if X was a data frame."""
    terms: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    """The name of each coefficient, if X was a data frame: a column, or `column=level`."""
    _categories: Categories = dataclasses.field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        # The caller gets a loss with the pytree structure of the one that they gave.
        vars(self)["loss"] = self.loss.with_digest("")

    @property
    def standard_errors(self) -> Floats | None:
        """Of `beta`, for a converged, unpenalised, convex fit; NaN where not determined."""
        return (
            self._errors.get()
            if isinstance(self._errors, Deferred | DeferredClassical)
            else self._errors
        )

    @property
    def beta(self) -> Floats:
        return self.predictor.beta

    @property
    def predictor(self) -> LinearPredictor:
        at_hand = self._errors if isinstance(self._errors, np.ndarray) else None
        return LinearPredictor(self.link, self.intercept, self.coef, at_hand)

    def predict(self, X: object, exposure: object = None) -> Floats:
        """In the target's units; without `exposure`, per unit of it."""
        require_same_order(X=X, exposure=exposure)
        given = Features(X, list(self._categories))
        if given.names and self.features and given.names != self.features:
            raise InputError(
                f"X has the columns {listing(given.names)}; the fit has {listing(self.features)}, "
                "in that order"
            )
        if given.width != (width := len(self.features or self.coef)):
            raise InputError(f"X has {given.width} columns; the fit has {width}")
        predictor = self.predictor
        if self._categories and self.link != "identity":
            # No cap, but a new level gets the mean factor: a level of zeros has no finite log.
            predictor = replace(
                predictor, safeguards=Safeguards(0, np.inf, placed(self._categories))
            )
        rates = predictor.predict(given.design(self._categories))
        return rates if exposure is None else rates * as_exposure(exposure, len(rates), "X")
