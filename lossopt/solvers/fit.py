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
    """A linear model that `fit` or `ols` has fitted.

    Attributes:
        coef: The coefficients, in the data's units.
        intercept: The intercept, or 0 if none was fitted.
        objective: The weighted mean loss + l1·Σ|coef| + l2/2·Σcoef².
        gap: How far `objective` is above the optimum, relative to the optimum. It is a proved
            bound where the exact solver has a linear program, as for mae, mape and quantile under
            the identity link, and is exact for least squares. For other convex losses it is an
            estimate from one more Newton step. An optimizer's gap is measured from the exact
            solver's fit. It is None if the problem is not known to be convex.
        status: "converged", "step_limit" or "diverged". In a study, "trained" after early stopping.
        steps: The steps that the solver took.
        loss: The loss as trained, with any scale that was set from the data.
        link: The link that was used.
        solver: "exact", or the optimizer's name.
        notes: Sentences about collinear columns, tied optima and coefficients with no optimum.
        at_bias_limit: Whether the best fit without the bias limit would break it.
        path: For an optimizer, `beta` at each recorded step.
        features: The names of the columns, if X was a data frame.
        terms: Then also the name of each coefficient: a column, or `column=level`.
        best_step: In a study, the step that early stopping went back to. Otherwise None.
    """

    coef: Floats
    intercept: float
    objective: float
    gap: float | None
    status: str
    steps: int
    loss: Loss
    link: str
    solver: str
    notes: tuple[str, ...] = ()
    at_bias_limit: bool = False
    _errors: Floats | Deferred | DeferredClassical | None = dataclasses.field(
        default=None, repr=False
    )
    path: dict[int, Floats] = dataclasses.field(default_factory=dict, repr=False)

    features: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    terms: tuple[str, ...] = dataclasses.field(default=(), repr=False)
    best_step: int | None = dataclasses.field(default=None, repr=False)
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
        """The intercept followed by the coefficients."""
        return self.predictor.beta

    @property
    def predictor(self) -> LinearPredictor:
        """The fit as a `lossopt.models.Predictor`, for a model form to return."""
        at_hand = self._errors if isinstance(self._errors, np.ndarray) else None
        return LinearPredictor(self.link, self.intercept, self.coef, at_hand)

    def predict(self, X: object, exposure: object = None) -> Floats:
        """A prediction for each row, in the target's units.

        Args:
            X: The features. A data frame must have the fitted columns, in their order.
            exposure: Each row's exposure. Without it, predictions are for one unit.
        """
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
