"""`MetricState`: the metrics of `evaluate`, gathered batch by batch inside `jit`."""

import operator
from collections.abc import Iterable, Mapping
from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from lossopt.errors import InputError
from lossopt.losses import domains, operands
from lossopt.losses.arrays import Array, is_traced, namespace
from lossopt.losses.registry import LossLike
from lossopt.metrics import request, running
from lossopt.metrics.metric import Metric, Term, one
from lossopt.support import inputs

# A loop's carry cannot change shape, so a state has room for columns before it sees any.
_DEFAULT_COLUMNS = 32


@jax.tree_util.register_pytree_with_keys_class
class MetricState:
    """Running metrics for your own JAX loop: `update` with each batch, then `compute`.

    It is an immutable pytree of fixed size, so it can pass through `jit` and `vmap` and be the
    carry of `scan` or `fori_loop`. It works in float32, or in float64 if JAX has that enabled.

    Args:
        metrics: What `lossopt.evaluate` takes, except median_ae and spearman_r, which need every
            row at once. A function of your own must be written with `jax.numpy`.
        zero_targets: What percentage metrics do with zeros: "error", "drop" or {"floor": value}.
        columns: The number of output columns to make room for. The state grows when it meets
            more, so this matters only for a loop's carry, which may not grow.
    """

    def __init__(
        self,
        metrics: LossLike | Iterable[LossLike] = request.DEFAULT_METRICS,
        *,
        zero_targets: str | Mapping[str, float] = "error",
        columns: int = _DEFAULT_COLUMNS,
    ) -> None:
        self._metrics = tuple(request.chosen_metrics(metrics, zero_targets))
        for metric in self._metrics:
            if metric.of_all_rows and not metric.largest_of:
                raise InputError(
                    f"{metric.name} needs every row at once, so MetricState cannot keep it; "
                    "collect the predictions and use lossopt.evaluate"
                )
        if not inputs.is_whole(columns) or columns < 1:
            raise InputError(f"columns must be a whole number from 1 up, not {columns!r}")
        levels = [each.checked_loss.level_count for each in self._metrics if each.checked_loss]
        self._totals = running.empty(self._metrics, max([columns, *levels]))

    def update(
        self, *, predictions: ArrayLike, targets: ArrayLike, weights: ArrayLike | None = None
    ) -> Self:
        """A new state that also counts this batch.

        Args:
            predictions: One value per row, or one column per output.
            targets: The actual values, in a shape that `lossopt.evaluate` takes. One that a
                metric cannot use raises InputError; under `jit`, `compute` reports it instead.
            weights: A weight for each row, or for each value. A row of weight 0 is left out
                whatever it holds, so batches can be padded with NaN.
        """
        p, y, w = operands.read(predictions, targets, weights)
        if not is_traced(p, y, w):
            _, known, known_weights = request.aligned(p, y, w, self._metrics)
            request.check_targets(known, known_weights, self._metrics)
        # Converted here, because `jit` would cut NumPy's whole numbers to 32 bits.
        dtype = self._totals.sums.dtype
        try:
            return self._updated(*jax.tree.map(lambda each: each.astype(dtype), (p, y, w)))
        except jax.errors.JAXTypeError as error:
            raise InputError(
                f"JAX cannot trace one of the metrics of {self!r}. Write it with jax.numpy in "
                "place of numpy, and with jnp.where in place of if."
            ) from error

    @jax.jit
    def _updated(self, p: Array, y: Array, w: Array | None) -> Self:
        p, y, w = request.aligned(p, y, w, self._metrics)
        if not y.size:
            return self
        p, y, w = operands.converted(jnp, p, y, w)
        batch = running.of_batch(self._metrics, p, y, w)  # type: ignore[arg-type]  # all JAX's
        return self._holding(running.merged(self._metrics, self._totals, batch))

    @jax.jit
    def merge(self, other: Self) -> Self:
        """A new state that counts the rows of both.

        Args:
            other: A state of the same metrics, in the same order.
        """
        if not isinstance(other, MetricState) or other._metrics != self._metrics:
            raise InputError(
                f"{self!r} merges only with a state of the same metrics and settings, not {other!r}"
            )
        self._require_single()
        other._require_single()
        return self._holding(running.merged(self._metrics, self._totals, other._totals))

    @jax.jit
    def merge_stacked(self) -> Self:
        """One state from a stack of them, such as `vmap`, `pmap` or `all_gather` gives."""
        stacked = self._totals.width.ndim
        flat = jax.tree.map(lambda each: jax.lax.collapse(each[None], 0, stacked + 1), self)
        first, rest = (jax.tree.map(operator.itemgetter(at), flat) for at in (0, slice(1, None)))
        return jax.lax.scan(lambda total, each: (total.merge(each), None), first, rest)[0]

    def compute(self) -> dict[str, float]:
        """Each metric's value over all rows so far, as `lossopt.evaluate` gives it.

        An undefined metric is NaN and warns, and the dict's `reasons` says why. Under `jit` or
        `vmap` the values are JAX scalars, and a NaN comes without its reason.
        """
        self._require_single()
        if is_traced(*self._totals):
            return self._values(self._totals)  # type: ignore[return-value]
        totals = jax.device_get(self._totals)
        sums = running.sums_by_term(self._metrics, totals)
        reasons = {metric.name: _reason(metric, totals, sums) for metric in self._metrics}
        return request.reported(self._values(totals), reasons)

    def _values(self, totals: running.Totals) -> dict[str, Array]:
        xp, peaks, values = namespace(*totals), iter(totals.peaks), {}
        sums = running.sums_by_term(self._metrics, totals)
        used = sums[one] != 0
        spoilt = totals.faults[: len(running.NOT_FINITE)].any()
        spoilt |= totals.width == running.MIXED_WIDTHS
        for metric in self._metrics:
            by_column = next(peaks) if metric.largest_of else metric.value(sums)  # type: ignore[arg-type]
            with np.errstate(all="ignore"):
                mean = xp.where(used, by_column, 0).sum() / used.sum(dtype=by_column.dtype)
            values[metric.name] = xp.where(spoilt, np.nan, mean)
        return values

    def _require_single(self) -> None:
        if self._totals.width.ndim:
            raise InputError(
                "this is a stack of states: pool them with merge_stacked(), or treat each by "
                "itself with jax.vmap"
            )

    def _holding(self, totals: running.Totals) -> Self:
        return self.tree_unflatten(self._metrics, totals)

    def tree_flatten_with_keys(self) -> tuple[list[tuple[object, jax.Array]], tuple[Metric, ...]]:
        """For JAX: the arrays with their names, and the metrics."""
        return list(zip(_KEYS, self._totals, strict=True)), self._metrics

    def tree_flatten(self) -> tuple[running.Totals, tuple[Metric, ...]]:
        """For JAX: the arrays, and the metrics."""
        return self._totals, self._metrics

    @classmethod
    def tree_unflatten(cls, metrics: tuple[Metric, ...], arrays: Iterable[jax.Array]) -> Self:
        """For JAX: the state of these `metrics` that holds these `arrays`."""
        state = object.__new__(cls)
        state._metrics, state._totals = metrics, running.Totals._make(arrays)
        return state

    def __repr__(self) -> str:
        return f"MetricState({[metric.name for metric in self._metrics]})"


_KEYS = [jax.tree_util.GetAttrKey(name) for name in running.Totals._fields]


def _reason(metric: Metric, totals: running.Totals, sums: Mapping[Term, Array]) -> str:
    """Why the metric is NaN, if it is."""
    seen = [fault for fault, found in zip(running.FAULTS, totals.faults, strict=True) if found]
    domain = metric.checked_loss.targets if metric.checked_loss else "real"
    if totals.width == running.MIXED_WIDTHS:
        return "the batches have different numbers of columns"
    if "weights" in seen:
        return "a weight is negative, NaN or infinite"
    if seen and seen[0] in running.NOT_FINITE:
        return f"the {seen[0]} include NaN or infinite values, in rows that have weight"
    if domain in seen:
        if domain == "non-zero":
            return f"it divides by the target, and a target is zero. {domains.ZERO_TARGET_CHOICES}"
        return f"it needs targets that are {domain}, and one is not"
    if any(np.isinf(sums[term]).any() for term in metric.terms):
        return f"its sums are too large for {totals.sums.dtype}"
    return metric.undefined if sums[one].any() else "no row with weight has been counted"
