"""Any loss as an objective for LightGBM and XGBoost. Neither is imported here."""

import functools
import zlib
from typing import Protocol, Self, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lossopt.design.predictor import as_given
from lossopt.design.rows import Block
from lossopt.errors import InputError
from lossopt.losses.base import Loss
from lossopt.losses.registry import LossLike, as_loss
from lossopt.metrics.catalogue import of_loss
from lossopt.metrics.scoring import score
from lossopt.models.trees.boosted_loss import BoostedLoss
from lossopt.models.trees.derivatives import Derivatives
from lossopt.solvers.spec import FitSpec
from lossopt.support import inputs
from lossopt.support.arrays import Floats

__all__ = ["Objective", "objective"]

XGBOOST_START = 0.5  # its base_score, unless one is given
WEIGHT_ROUNDING = 1e-5  # boosters keep weights in float32
COARSEST_LABELS = 0.01  # of the start's errors: what float32 labels may lose of their targets
MOST_REMEMBERED = 32  # sets of rows, such as the folds of a cross-validation


@runtime_checkable
class _Dataset(Protocol):
    """LightGBM's Dataset and XGBoost's DMatrix."""

    def get_label(self) -> ArrayLike: ...
    def get_weight(self) -> ArrayLike | None: ...


_Weights = ArrayLike | None


def objective(
    loss: LossLike,
    targets: ArrayLike,
    weights: ArrayLike | None = None,
    link: str = "auto",
    *,
    exposure: ArrayLike | None = None,
) -> "Objective":
    """A loss as an objective for LightGBM, or for XGBoost with `base_score` 0.

    `loss` is a name, a Loss, or a function (predictions, targets) -> per-row values. `targets`
    are the labels of the booster's training rows. `weights` may be given here or to the booster.
    `link` is "identity", "log" or "log1p"; "auto" takes the loss's own, or "log" for a percentage
    loss of positive targets. A prediction is `exposure` times the model's value.

    The booster then predicts raw values, which `Objective.predictions` puts in the target's units.
    """
    spec = FitSpec(as_loss(loss), link=link)
    inputs.require_same_order(targets=targets, weights=weights, exposure=exposure)
    y = inputs.as_numbers(targets, "targets")
    if not y.size or y.shape[1:] not in ((), (1,)) or not y.ndim:
        raise InputError(f"targets must have one value for each row, not the shape {y.shape}")
    y = y.flatten()
    w = None if weights is None else inputs.as_weights(weights, len(y), "targets")
    inputs.require_finite(y, "targets", w)
    spec.loss.check_targets(y, w)
    exposure = None if exposure is None else inputs.as_exposure(exposure, len(y), "targets", w)
    rows = Block.of_targets(y, w, exposure)
    is_multiplicative = spec.loss.relative and np.all((y > 0) | (rows.weights == 0))
    if link == "auto" and spec.link == "identity" and is_multiplicative:
        return Objective(spec.loss, "log", rows)
    return Objective(spec.loss, spec.link, rows)


class Objective:
    """What `objective` gives. Pickle it with the booster, whose predictions need it.

    Args:
        loss: The loss to train with.
        link: The link's name, with "auto" already settled.
        rows: The training rows' targets, weights and exposure.
    """

    def __init__(self, loss: Loss, link: str, rows: Block) -> None:
        self._boosted, self._rows = BoostedLoss(loss, link, rows), rows
        self._known: dict[tuple[int, ...], Derivatives] = {}
        self.link = link

    def __call__(
        self, first: ArrayLike, second: _Dataset | ArrayLike, sample_weight: _Weights = None
    ) -> tuple[NDArray, NDArray]:
        """Slopes and curvatures, from (raw, dataset) or scikit-learn's (labels, raw, weights)."""
        raw, labels, weights = _arguments(first, second, sample_weight)
        if abs(raw[0]) >= XGBOOST_START and raw[0] == raw[-1] and not np.ptp(raw):
            raise InputError(
                f"the booster starts from {raw[0]:g}, but the objective sets the start itself. "
                "Give XGBoost base_score=0, and leave out a constant init_score or base_margin."
            )
        key = (len(raw), *(zlib.crc32(each.data) for each in (labels, weights) if each is not None))
        if (derivatives := self._known.get(key)) is None:
            if len(self._known) >= MOST_REMEMBERED:
                self._known.clear()
            rows = self._training_rows(len(raw), labels, weights)
            derivatives = self._known[key] = Derivatives(self._boosted, rows)
        return derivatives(raw)

    def predictions(self, raw: ArrayLike, exposure: ArrayLike | None = None) -> Floats:
        """The booster's `raw` values in the target's units. Without `exposure`, per unit of it."""
        rates = self._boosted.output.predictions(inputs.as_numbers(raw, "raw"))
        if exposure is None:
            return rates
        return rates * inputs.as_exposure(exposure, len(rates), "raw")

    def xgboost_metric(self, raw: ArrayLike, dataset: _Dataset) -> tuple[str, float]:
        """For `custom_metric`: the mean loss of `dataset` at its `raw` values, in real units."""
        return self._boosted.loss.label, self._mean_loss(*_arguments(raw, dataset, None))

    def lightgbm_metric(
        self, first: ArrayLike, second: _Dataset | ArrayLike, sample_weight: _Weights = None
    ) -> tuple[str, float, bool]:
        """For `feval`, or the scikit-learn wrapper's `eval_metric`: the mean loss in real units.

        Args:
            first: The raw values for `feval`, and the labels for `eval_metric`.
            second: The dataset for `feval`, and the raw values for `eval_metric`.
            sample_weight: The rows' weights, which only `eval_metric` is given.
        """
        value = self._mean_loss(*_arguments(first, second, sample_weight))
        return self._boosted.loss.label, value, False

    def sklearn_metric(
        self, labels: ArrayLike, raw: ArrayLike, sample_weight: _Weights = None
    ) -> float:
        """For XGBRegressor's `eval_metric`, or `make_scorer`: the mean loss in real units.

        Args:
            labels: The targets.
            raw: What the booster predicts.
            sample_weight: A weight for each row.
        """
        return self._mean_loss(*_arguments(labels, raw, sample_weight))

    def _mean_loss(self, raw: NDArray, labels: NDArray, weights: NDArray | None) -> float:
        if self._are_all_rows(len(raw), labels):
            rows = self._all_rows(weights)
        elif self._rows.exposure is not None:
            raise InputError(
                "the exposure of these rows is not known. Score objective.predictions(raw, "
                "exposure) with lossopt.evaluate."
            )
        else:
            rows = self._as_given(len(raw), labels, weights)
        given, models = as_given(rows, self.predictions(raw))
        counted = given.where(lambda block: block.weights > 0)
        metric = of_loss(self._boosted.scaled_loss, "loss")
        return float(score(counted, models, [metric])["loss"][0])

    def _training_rows(self, count: int, labels: NDArray, weights: NDArray | None) -> Block:
        if self._are_all_rows(count, labels):
            return self._all_rows(weights)
        if count > self._rows.size or not np.isin(labels, self._labels).all():
            raise InputError(
                f"the booster's {count:,} labels are not the objective's {self._rows.size:,} "
                "targets, nor some of them. Give both the same values, in the target's own units."
            )
        if self._rows.exposure is not None or (self._rows.w is not None and weights is None):
            raise InputError(
                f"the booster's {count:,} rows are not the objective's {self._rows.size:,} in "
                "their order, so their weights or exposure are not known. Give the weights to "
                "the booster; with an exposure, make an objective for each set of rows."
            )
        rounding = np.nanmedian(np.abs(self._labels - self._rows.y))
        if self.link == "identity" and rounding > COARSEST_LABELS * self._boosted.first_error:
            raise InputError(
                "the booster keeps labels to seven digits, too few for these targets. Subtract a "
                "constant from them, or make an objective for each set of rows."
            )
        return self._as_given(count, labels, weights)

    @functools.cached_property
    def _labels(self) -> NDArray[np.float32]:
        """The targets as a booster keeps them."""
        with np.errstate(over="ignore"):
            return self._rows.y.astype(np.float32)

    def _are_all_rows(self, count: int, labels: NDArray) -> bool:
        # A dataset that was given no labels has none, or zeros. LightGBM makes 0 of NaN too.
        return count == self._rows.size and bool(
            not labels.any() or np.all((labels == self._labels) | np.isnan(self._labels))
        )

    def _all_rows(self, weights: NDArray | None) -> Block:
        if weights is None:
            return self._rows
        theirs, ours = inputs.as_weights(weights, self._rows.size, "targets"), self._rows.w
        if ours is not None and not np.allclose(theirs, ours, WEIGHT_ROUNDING):
            raise InputError(
                "the booster and the objective were given different weights. Give them to one "
                "of the two, or the same to both."
            )
        return self._rows._replace(w=theirs if ours is None else ours)

    def _as_given(self, count: int, labels: NDArray, weights: NDArray | None) -> Block:
        y = inputs.as_vector(labels, "the booster's labels", count, "its data")
        w = None if weights is None else inputs.as_weights(weights, count, "the booster's data")
        self._boosted.loss.check_targets(y, w)
        return Block.of_targets(y, w)

    def __deepcopy__(self, memo: object) -> Self:
        """LightGBM and scikit-learn copy their settings, and a plain function has no copy."""
        return self

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_known": {}}

    def __repr__(self) -> str:
        return f"objective({self._boosted.loss!r}, link={self.link!r})"


def _arguments(
    first: ArrayLike, second: _Dataset | ArrayLike, weights: _Weights
) -> tuple[NDArray, NDArray, NDArray | None]:
    """The raw values, labels and weights, in whichever way a booster passes them."""
    if isinstance(second, _Dataset):
        raw, labels, weights = np.asarray(first), second.get_label(), second.get_weight()
    else:
        raw, labels = np.asarray(second), first
    if raw.shape[1:] not in ((), (1,)):
        raise InputError(f"an objective takes one value for each row, not the shape {raw.shape}")
    labels = np.ascontiguousarray(labels, np.float32).ravel()
    if weights is None or not np.size(weights):
        return raw.ravel(), labels, None
    return raw.ravel(), labels, np.ascontiguousarray(weights, np.float32)
