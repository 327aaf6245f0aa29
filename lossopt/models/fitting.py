"""`fit` and `ols`: arrays in, a Fit out."""

import dataclasses
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from lossopt.design.features import Categories, Features
from lossopt.design.rows import Block, MemoryRows
from lossopt.errors import ConvergenceWarning, InputError
from lossopt.losses.registry import LossLike, as_loss
from lossopt.solvers.fit import Fit
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.support import inputs
from lossopt.support.wording import counted

if TYPE_CHECKING:
    import optax


def fit(
    X: ArrayLike,
    y: ArrayLike,
    loss: LossLike = "mse",
    solver: "str | optax.GradientTransformation" = "auto",
    *,
    weights: ArrayLike | None = None,
    exposure: ArrayLike | None = None,
    bias_limit: float | None = None,
    intercept: bool = True,
    link: str = "auto",
    l1: float = 0.0,
    l2: float = 0.0,
    steps: int | None = None,
    learning_rate: "float | optax.Schedule | None" = None,
    schedule: str | None = None,
    batch_size: int | None = None,
    conditioning: bool = True,
    options: Mapping[str, float | bool] | None = None,
    clip_norm: float | None = None,
    warmup: int | None = None,
    record_every: int | None = None,
    seed: int = 0,
) -> Fit:
    """Fit a linear model by minimising weighted mean loss + l1·Σ|coef| + l2/2·Σcoef².

    Args:
        X: The features: an array, a SciPy sparse matrix or a data frame. A frame's categorical
            and text columns get a term for each level but the commonest.
        y: The targets, one for each row.
        loss: A name, a Loss, or a function (predictions, targets) that gives a value per row.
        solver: "auto" for the fastest route to the optimum, "exact", the name of an optax
            optimizer, or such an optimizer itself.
        weights: A weight for each row. Weight 0 removes the row.
        exposure: A positive amount for each row. A prediction is this times the model's value.
        bias_limit: With 0.05, the fit is the best whose weighted total is within 5% of the
            targets' total.
        intercept: Whether to fit one. It is never penalised.
        link: "identity", "log" or "log1p". "auto" takes the loss's own.
        l1: The lasso penalty, on coefficients in the data's units.
        l2: The ridge penalty, on the same.
        steps: The most steps. By default training goes on until the gap is small.
        learning_rate: The optimizer's first rate, or an optax schedule.
        schedule: How the rate falls: "exponential" (the default), "cosine", "linear",
            "inverse_sqrt" or "constant".
        batch_size: The rows in a mini-batch. By default each step uses all rows.
        conditioning: Whether the optimizer works in coordinates that are shaped by the exact
            optimum, so that one rate suits any data. False trains the raw coefficients from zero.
        options: More arguments for the optimizer, such as {"b1": 0.8}.
        clip_norm: A longer gradient is shortened to this length.
        warmup: The steps over which the learning rate first rises.
        record_every: The steps between the entries of the fit's `path`.
        seed: Fixes the order of the mini-batches, and any noise that the optimizer adds.

    Raises:
        InputError: If the data or a setting cannot be used.

    Warns:
        ConvergenceWarning: If the fit stopped short of its optimum, or diverged.
    """
    settings = SolverSettings(
        solver,
        steps,
        learning_rate,
        schedule,
        batch_size,
        conditioning,
        options or {},
        clip_norm,
        warmup,
        record_every=record_every,
    )
    intercept = intercept.item() if isinstance(intercept, np.generic) else intercept
    spec = FitSpec(as_loss(loss), settings, link, l1, l2, intercept, bias_limit=bias_limit)
    if not (inputs.is_whole(seed) and seed >= 0):
        raise InputError(f"seed must be a whole number, at least 0, not {seed!r}")
    inputs.require_same_order(X=X, y=y, weights=weights, exposure=exposure)
    given = Features(X)
    block, categories = _checked_rows(given, y, weights, exposure, spec)
    terms = given.terms(categories)
    [result] = Fitter(MemoryRows(block), terms).fit([spec], seed)
    if result.status != "converged":
        warnings.warn(_unfinished(result, settings), ConvergenceWarning, stacklevel=2)
    return dataclasses.replace(result, features=given.names, terms=terms, _categories=categories)


def ols(
    X: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None, intercept: bool = True
) -> Fit:
    """Ordinary (or weighted) least squares: the exact fit of the loss "mse".

    Args:
        X: The features, as for `fit`.
        y: The targets, one for each row.
        weights: A weight for each row. Weight 0 removes the row.
        intercept: Whether to fit one.
    """
    return fit(X, y, "mse", "exact", weights=weights, intercept=intercept)


def _checked_rows(
    X: Features, y: ArrayLike, weights: ArrayLike | None, exposure: ArrayLike | None, spec: FitSpec
) -> tuple[Block, Categories]:
    if not X.height:
        raise InputError("X is empty: there are no rows to fit")
    if not X.width and not spec.intercept:
        raise InputError("X has no columns and intercept is False: there is nothing to fit")
    y = inputs.as_vector(y, "y", X.height, "X")
    weights = None if weights is None else inputs.as_weights(weights, X.height, "X")
    X.require_finite(weights)
    inputs.require_finite(y, "y", weights)
    spec.loss.check_targets(y, weights)
    exposure = None if exposure is None else inputs.as_exposure(exposure, len(y), "X", weights)
    categories = X.categories(weights, spec.intercept)
    block = Block(X.design(categories), y, weights, exposure=exposure)
    if weights is not None and not weights.all():
        block = block.select(np.flatnonzero(weights))
    return block, categories


def _unfinished(result: Fit, settings: SolverSettings) -> str:
    name = f"{result.loss.label} by {result.solver}"
    if result.status == "diverged" and settings.trains:
        return f"{name} diverged. Lower learning_rate, or use solver='auto'."
    if result.status == "diverged":
        return (
            f"{name} diverged. Check that the loss has a minimum and does not overflow; "
            "one that needs positive predictions may need link='log'."
        )
    gap = "" if result.gap is None else f", up to {result.gap:.2g} above its optimum (relative)"
    advice = "The loss may have no minimum on these rows, or too flat a one."
    if settings.steps:
        advice = "Allow more steps."
    elif settings.name != "auto" or settings.trains:
        advice = "Try solver='auto' with no training settings."
    return f"{name} did not converge in {counted(result.steps, 'step')}{gap}. {advice}"
