"""Links between a prediction and the linear predictor behind it."""

from collections.abc import Callable
from typing import NamedTuple

from lossopt.losses.arrays import Array, namespace


class Link(NamedTuple):
    to_linear: Callable[[Array], Array]
    to_prediction: Callable[[Array], Array]
    domain: str


LINKS = {
    "identity": Link(lambda x: x, lambda x: x, "real"),
    "log": Link(lambda x: namespace(x).log(x), lambda x: namespace(x).exp(x), "positive"),
    "log1p": Link(lambda x: namespace(x).log1p(x), lambda x: namespace(x).expm1(x), "above -1"),
}
