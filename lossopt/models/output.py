"""From the raw values of a network or of trees to predictions in the target's units."""

from collections.abc import Callable

import msgspec
import numpy as np
from msgspec.structs import replace

from lossopt.design.linear_predictor import safeguards
from lossopt.design.rows import Block, Rows
from lossopt.errors import InputError
from lossopt.losses.arrays import Array, namespace
from lossopt.losses.links import LINKS
from lossopt.support.arrays import Floats

# In values of about 1. The first reaches any safeguard; a total may rest on far larger outliers.
REACHES = (1e3, 1e9, 1e30)


class Output(msgspec.Struct, frozen=True):
    """link(start + scale × values), kept between `low` and `high` where those are given."""

    link: str
    start: float
    scale: float
    low: float | None = None
    high: float | None = None
    knee: float = 0.0
    """Below about this size the line bends, to near 0 as an exponential does. 0 for no bend."""

    def __post_init__(self) -> None:
        if self.link not in LINKS:
            raise ValueError(f"unknown link {self.link!r}")

    def linear(self, values: Floats) -> Floats:
        """The linear predictor."""
        straight = self.start + self.scale * np.asarray(values, float)
        return np.asarray(bent(straight, self.knee)) if self.knee else straight

    def predictions(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.clip(LINKS[self.link].to_prediction(self.linear(values)), self.low, self.high)

    def guarded(self, rows: Rows) -> "Output":
        """With the safeguards that a multiplicative linear model of these rows would have."""
        if self.link == "identity" or not (guards := safeguards(rows, [])):
            return self
        return replace(self, low=guards.floor(self.link), high=guards.high)

    def within_limit(self, values: Floats, rows: Block, limit: float) -> "Output":
        """With the nearest start at which the rows' total is within the limit on bias."""

        def bias(shift: float) -> float:
            predictions = rows.exposed(self.predictions(values + shift))
            return float(rows.total(predictions) / rows.total(rows.y) - 1)

        return replace(self, start=self.start + self.scale * shift_into_limit(bias, limit))


def bent(straight: Array, knee: Array | float) -> Array:
    """A softplus. Written out, since NumPy's `logaddexp` takes several times as long."""
    xp = namespace(straight)
    return xp.maximum(straight, 0) + knee * xp.log1p(xp.exp(-xp.abs(straight) / knee))


def straightened(linear: Floats, knee: float) -> Floats:
    """The inverse of `bent`."""
    return linear + knee * np.log(-np.expm1(-linear / knee)) if knee else linear


def shift_into_limit(bias: Callable[[float], float], limit: float) -> float:
    """The least shift of a model's level that brings its bias within the limit."""
    unshifted = bias(0.0)
    if abs(unshifted) <= limit:
        return 0.0
    from scipy.optimize import brentq  # slow to load, and seldom needed

    nearest = np.copysign(limit, unshifted)
    for reach in REACHES:
        if (bias(-reach) < nearest) != (bias(reach) < nearest):
            return float(brentq(lambda shift: bias(shift) - nearest, -reach, reach, maxiter=500))
    raise InputError("no level of this model keeps within bias_limit; try the identity link")
