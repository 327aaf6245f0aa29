"""One loss of a network: how its values become predictions, and what the optax loop descends."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from lossopt.losses.arrays import Array
from lossopt.models.network.traced import Traced
from lossopt.models.output import bent
from lossopt.solvers.gradient.device_rows import DeviceRows
from lossopt.solvers.gradient.objectives import LossSignature, MeanLoss


class Scaling(NamedTuple):
    """An `Output` on the linear predictor's scale, with what makes the loss's slopes about 1."""

    start: float
    scale: float
    knee: float
    low: float
    high: float
    gain: float
    steepest: float
    """The most that one row may pull. Near the edge of a loss's domain its slope has no bound."""


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class NetworkLoss:
    """For a single run. The network works in float32, and the loss in float64.

    The loss is chosen as the program runs, so one compilation serves all those of a study.
    """

    network: Traced = dataclasses.field(metadata={"static": True})
    loss: MeanLoss
    """Its `widths` have a row for each step."""
    scaling: Array
    """The fields of a `Scaling`."""
    batches: DeviceRows
    """Each step's mini-batch, whose X is rows × features."""

    def values(self, runs: list[jax.Array], step: jax.Array) -> jax.Array:
        scaling, linear = Scaling(*self.scaling), self._linear(runs, step)
        losses, _ = self._losses_and_slopes(jnp.clip(linear, scaling.low, scaling.high), step)
        return scaling.gain * jnp.mean(losses * self.batches.w[step])[None]

    def gradients(self, runs: list[jax.Array], step: jax.Array) -> list[jax.Array]:
        scaling = Scaling(*self.scaling)
        linear, backward = jax.vjp(functools.partial(self._linear, step=step), runs)
        held = jnp.clip(linear, scaling.low, scaling.high)
        _, slopes = self._losses_and_slopes(held, step)
        # A prediction that is held at a bound may be pulled back, but not pushed farther out.
        slopes = jnp.where(jnp.isnan(slopes) | (slopes * (linear - held) < 0), 0, slopes)
        slopes = jnp.clip(slopes, -scaling.steepest, scaling.steepest)
        return backward(slopes * self.batches.w[step] * (scaling.gain / len(slopes)))[0]

    def _linear(self, runs: list[jax.Array], step: jax.Array) -> jax.Array:
        scaling = Scaling(*self.scaling)
        weights = self.network.unpacked([leaf[0] for leaf in runs])
        values = self.network.apply(weights, self.batches.X[step])
        straight = scaling.start + scaling.scale * values.astype(float)
        bends = scaling.knee > 0
        return jnp.where(bends, bent(straight, jnp.where(bends, scaling.knee, 1)), straight)

    def _losses_and_slopes(self, linear: jax.Array, step: jax.Array) -> tuple[jax.Array, jax.Array]:
        batch = jax.tree.map(lambda part: part[step], self.batches)

        def branch(signature: LossSignature) -> tuple[jax.Array, jax.Array]:
            losses = functools.partial(signature.row_losses, settings, widths, batch)
            values, backward = jax.vjp(losses, linear)
            return values.astype(float), backward(jnp.ones_like(values))[0]

        settings, widths = self.loss.settings[0], self.loss.widths[step]
        branches = [functools.partial(branch, each) for each in self.loss.signatures]
        return jax.lax.switch(self.loss.chosen, branches)
