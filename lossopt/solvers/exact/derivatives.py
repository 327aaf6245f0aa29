"""A loss's per-row derivatives with respect to the linear predictor."""

import numpy as np

from lossopt.losses.base import Loss
from lossopt.losses.links import LINKS
from lossopt.losses.registry import is_built_in
from lossopt.support.arrays import Floats

LEAST_DISTANCE = 1e-6  # from a target, as a fraction of a typical error
FLAT_DISTANCE = 100  # in typical errors: how far a step may go where the loss is flat


def derivatives(
    loss: Loss,
    link: str,
    linear: Floats,
    targets: Floats,
    damping: float | None,
    typical: float,
    exposure: Floats | None = None,
) -> list[Floats]:
    """Each row's loss and slope and, given a damping, its curvature. Call within x64.

    At damping 0 the curvature is the true one, as in Newton's method. At 1 it is at least that of
    reweighted least squares, which is safe where the loss is straight or bends down. `typical` is
    the size of an ordinary error on the linear predictor's scale.
    """
    if _has_closed_forms(loss):
        predictions, slope, curvature = _closed_forms(loss, link, linear, targets, exposure)
        value = np.asarray(loss.unchecked(predictions, targets))
    else:
        from lossopt.solvers.gradient import autodiff

        value, slope, curvature = autodiff.derivatives(loss, link, linear, targets, exposure)
    if damping is None:
        return [value, slope]
    if damping:
        aims = LINKS[link].to_linear(targets if exposure is None else targets / exposure)
        # Without the floor, a row that sits on a kink would freeze the fit and feign convergence.
        distance = np.maximum(np.abs(linear - aims), LEAST_DISTANCE * typical)
        steepness = np.abs(slope)
        secant = np.fmax(steepness / distance, 0)  # NaN where the link cannot reach the target
        secant += steepness.mean() / (FLAT_DISTANCE * typical)
        curvature = curvature + damping * np.maximum(secant - curvature, 0)
    return [value, slope, curvature]


def slopes(
    loss: Loss, link: str, linear: Floats, targets: Floats, exposure: Floats | None
) -> Floats:
    """The slopes alone, which say nothing of whether a prediction is in the loss's domain."""
    if _has_closed_forms(loss):
        return _closed_forms(loss, link, linear, targets, exposure)[1]
    return derivatives(loss, link, linear, targets, None, 1.0, exposure)[1]


def slopes_and_curvatures(
    loss: Loss, link: str, linear: Floats, targets: Floats, exposure: Floats | None
) -> list[Floats]:
    """As `slopes`, with the true curvatures."""
    if _has_closed_forms(loss):
        return _closed_forms(loss, link, linear, targets, exposure)[1:]
    return derivatives(loss, link, linear, targets, 0.0, 1.0, exposure)[1:]


def _has_closed_forms(loss: Loss) -> bool:
    """A user's subclass may inherit them and change the formula, so it is not trusted."""
    return is_built_in(loss) and type(loss)._derivatives is not Loss._derivatives


def _closed_forms(
    loss: Loss, link: str, linear: Floats, targets: Floats, exposure: Floats | None
) -> list[Floats]:
    """Predictions, slopes and curvatures. A logarithmic link's slope is also its curvature."""
    rates = LINKS[link].to_prediction(linear)
    predictions = rates if exposure is None else exposure * rates
    slope, curvature = loss._derivatives(predictions, targets)
    if link != loss.link or (exposure is not None and link != "log"):
        if loss.link != "identity":
            own = predictions if loss.link == "log" else 1 + predictions
            slope, curvature = slope / own, (curvature - slope) / own / own
        if exposure is not None:
            slope, curvature = slope * exposure, curvature * exposure**2
        if link != "identity":
            growth = rates if link == "log" else 1 + rates
            slope, curvature = slope * growth, (curvature * growth + slope) * growth
    parts = predictions, slope, curvature
    return [np.asarray(part) if np.ndim(part) else np.full(len(targets), part) for part in parts]
