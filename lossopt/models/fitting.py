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

    X is an array, a SciPy sparse matrix or a data frame, whose categorical and text columns get a
    term for each level but the commonest.

    `loss` is a name, a Loss, or a function (predictions, targets) -> per-row values. `solver` is
    "auto" (the fastest route to the optimum), "exact", an optax optimizer's name, or an optax
    optimizer. `link` is "identity" unless the loss needs positive predictions. Without `steps`,
    training goes on until the gap is small. A fit that has not converged warns. `clip_norm` is the
    greatest length of a gradient, `warmup` the steps over which the learning rate first rises, and
    `record_every` the steps between the entries of the fit's `path`.

    A prediction is `exposure` times the model's value. With `bias_limit=0.05` the fit is the best
    whose weighted total is within 5% of the targets' total.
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
    """Ordinary (or weighted) least squares, solved analytically."""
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
