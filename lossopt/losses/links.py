"""Links between a prediction and the linear predictor behind it, and the Box-Cox transform."""

from typing import NamedTuple, Protocol, TypeVar

from lossopt.losses.arrays import Array, Parameter, namespace, one_for_zero, with_slope

Values = TypeVar("Values", bound=Parameter)


class Elementwise(Protocol):
    def __call__(self, values: Values, /) -> Values: ...


class Link(NamedTuple):
    to_linear: Elementwise
    to_prediction: Elementwise
    domain: str


LINKS = {
    "identity": Link(lambda x: x, lambda x: x, "real"),
    "log": Link(lambda x: namespace(x).log(x), lambda x: namespace(x).exp(x), "positive"),
    "log1p": Link(lambda x: namespace(x).log1p(x), lambda x: namespace(x).expm1(x), "above -1"),
}

# Taylor coefficients of (x·exp(x) − expm1(x)) / x², from the highest order down.
_SERIES = (1 / 840, 1 / 144, 1 / 30, 1 / 8, 1 / 3, 1 / 2)


def slope_in_power(log_value: Array, power: Array) -> Array:
    x = power * log_value
    xp = namespace(x)
    # Below this the closed form cancels, and the series is exact but for rounding.
    small = abs(x) < float(xp.finfo(x.dtype).eps) ** (1 / len(_SERIES))
    near, far = xp.where(small, x, 0), xp.where(small, 1, x)
    series: Array | float = 0.0
    for coefficient in _SERIES:
        series = series * near + coefficient
    return log_value**2 * xp.where(small, series, (far * xp.exp(far) - xp.expm1(far)) / far**2)


def _slope_in_log_value(log_value: Array, power: Array) -> Array:
    return namespace(log_value).expm1(power * log_value) + 1  # reuses the value's exponential


@with_slope(_slope_in_log_value, slope_in_power)
def box_cox(log_value: Array, power: Array) -> Array:
    """(value^power - 1) / power, which tends to log(value) at power 0, as do its slopes."""
    xp = namespace(log_value)
    return xp.where(power == 0, log_value, xp.expm1(power * log_value) / one_for_zero(power))
