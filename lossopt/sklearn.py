"""`lossopt.fit` as a scikit-learn estimator."""

import contextlib
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from lossopt.design.features import Features
from lossopt.errors import InputError
from lossopt.losses.base import Loss
from lossopt.losses.registry import LossLike, as_loss, with_parameters
from lossopt.models import fitting
from lossopt.support import inputs
from lossopt.support.arrays import Floats

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import (
        check_array,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
except ImportError as error:
    raise ImportError(
        "lossopt.sklearn needs scikit-learn 1.6 or later: pip install 'lossopt[sklearn]'"
    ) from error

if TYPE_CHECKING:
    import optax
    from sklearn.utils import Tags

_NESTED = "loss__"


class LossRegressor(RegressorMixin, BaseEstimator):
    """A linear model trained with any loss. `lossopt.fit` says more of each argument.

    Args:
        loss: A name, a Loss or a function. Its own parameters can be set and searched as
            `loss__delta` and so on, also when it is given by name.
        solver: "auto", "exact", or an optax optimizer or its name.
        intercept: Whether to fit one.
        link: "identity", "log" or "log1p". "auto" takes the loss's own.
        l1: The lasso penalty.
        l2: The ridge penalty.
        bias_limit: How far the predicted total may lie from the actual one, as a fraction.
        steps: The most steps.
        learning_rate: The optimizer's first rate, or an optax schedule.
        schedule: How the rate falls.
        batch_size: The rows in a mini-batch.
        conditioning: False trains the raw coefficients from zero.
        options: More arguments for the optimizer.
        clip_norm: The greatest length of a gradient.
        warmup: The steps over which the learning rate first rises.
        record_every: The steps between the entries of `result_.path`.
        seed: Fixes the order of the mini-batches.

    Attributes:
        coef_: The coefficients, in the data's units.
        intercept_: The intercept.
        loss_: The loss, with any scale that was set from the data.
        n_iter_: The steps that the solver took.
        result_: The whole `lossopt.Fit`.
    """

    def __init__(
        self,
        loss: LossLike = "mse",
        solver: "str | optax.GradientTransformation" = "auto",
        *,
        intercept: bool = True,
        link: str = "auto",
        l1: float = 0.0,
        l2: float = 0.0,
        bias_limit: float | None = None,
        steps: int | None = None,
        learning_rate: "float | optax.Schedule | None" = None,
        schedule: str | None = None,
        batch_size: int | None = None,
        conditioning: bool = True,
        options: dict[str, float | bool] | None = None,
        clip_norm: float | None = None,
        warmup: int | None = None,
        record_every: int | None = None,
        seed: int = 0,
    ) -> None:
        self.loss = loss
        self.solver = solver
        self.intercept = intercept
        self.link = link
        self.l1 = l1
        self.l2 = l2
        self.bias_limit = bias_limit
        self.steps = steps
        self.learning_rate = learning_rate
        self.schedule = schedule
        self.batch_size = batch_size
        self.conditioning = conditioning
        self.options = options
        self.clip_norm = clip_norm
        self.warmup = warmup
        self.record_every = record_every
        self.seed = seed

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model, and return this estimator.

        Args:
            X: The features: an array, a SciPy sparse matrix or a data frame.
            y: The targets, paired with the rows by position.
            sample_weight: A weight for each row.
        """
        features = self._features(X)
        validate_data(self, X, y, skip_check_array=True)
        targets = _numbers(y, "y")
        if targets.ndim != 1:
            targets = column_or_1d(targets, warn=True)
        options = super().get_params(deep=False)
        self.result_ = fitting.fit(features, targets, weights=sample_weight, **options)
        self.coef_, self.intercept_ = self.result_.coef, self.result_.intercept
        self.loss_, self.n_iter_ = self.result_.loss, self.result_.steps
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """A prediction for each row, in the target's units.

        Args:
            X: The features, with the columns that it was fitted on.
        """
        check_is_fitted(self, "result_")
        features = self._features(X, fitted=True)
        validate_data(self, X, reset=False, skip_check_array=True)
        return self.result_.predict(features)

    def _features(self, X: ArrayLike, fitted: bool = False) -> ArrayLike:
        """`fitting.fit` looks for NaN itself, and allows it in rows of weight 0."""
        if inputs.is_sparse(X):
            return check_array(X, accept_sparse="csr", ensure_all_finite=fitted, estimator=self)
        if self.result_.terms != self.result_.features if fitted else inputs.label_columns(X):
            if fitted:
                Features(X, list(self.result_._categories)).require_finite()
            return X
        features = _numbers(X, "X")
        # Arrays that scikit-learn could not object to skip its checks, which slow a quick fit.
        if fitted or features.ndim != 2 or not features.size:
            check_array(features, ensure_all_finite=fitted, input_name="X", estimator=self)
        return features

    def get_params(self, deep: bool = True) -> dict[str, object]:
        """The estimator's arguments, by name.

        Args:
            deep: Whether to add the parameters of a Loss object, as `loss__delta` and so on.
        """
        own = super().get_params(deep)
        if deep and isinstance(self.loss, Loss):
            own |= {_NESTED + name: value for name, value in self.loss.settings().items()}
        return own

    def set_params(self, **params: object) -> Self:
        """Change some arguments, and return this estimator.

        Args:
            **params: The new values. Losses are frozen, so `loss__delta` replaces `loss` with a
                changed copy.
        """
        nested = {
            key.removeprefix(_NESTED): params.pop(key)
            for key in list(params)
            if key.startswith(_NESTED)
        }
        super().set_params(**params)
        if nested:
            self.loss = with_parameters(self.loss, nested)
        return self

    def __sklearn_tags__(self) -> "Tags":
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        with contextlib.suppress(InputError):  # a bad loss is for `fit` to report
            loss = as_loss(self.loss)
            tags.target_tags.positive_only = loss.targets != "real" or loss.relative
            # `score` is R², which rewards only a loss that aims at the middle of the targets.
            tags.regressor_tags.poor_score = loss.estimates not in ("mean", "median")
        return tags


def _numbers(values: object, name: str) -> Floats:
    try:
        return inputs.as_numbers(values, name)
    except InputError:
        if type(values) is np.ndarray and values.dtype.kind in "cO":
            check_array(values, ensure_2d=False)  # scikit-learn prescribes the errors for these
        raise
