"""The plug-in of paper.yaml: a loss that lossopt does not have."""

import jax.numpy as jnp

from lossopt import losses


class Fair(losses.Loss):
    """Squared near zero and straight far from it, with a slow change between the two."""

    name = "fair"
    convex = True  # so each fit reports its gap to the optimum
    # Left out of a config, the width is 1.4 standard deviations of the errors on each table.
    width: float = losses.parameter(above=0, sigmas=1.4)

    def per_row(self, predictions, targets):
        size = jnp.abs(predictions - targets) / self.width
        return self.width**2 * (size - jnp.log1p(size))
