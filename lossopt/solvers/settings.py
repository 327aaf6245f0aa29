"""How to solve: a solver's name and settings. Importing this loads no JAX."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from lossopt.errors import InputError, unknown
from lossopt.support.arrays import Floats
from lossopt.support.inputs import is_finite, is_whole

if TYPE_CHECKING:
    import optax

FINAL_FRACTION = 1e-4

# Each gives the learning rate, as a fraction of its first value, at each step of `steps`.
SCHEDULES: dict[str, Callable[[int], Floats]] = {
    "exponential": lambda steps: FINAL_FRACTION ** (np.arange(steps) / max(steps - 1, 1)),
    "cosine": lambda steps: (1 + np.cos(np.pi * np.arange(steps) / steps)) / 2,
    "linear": lambda steps: 1 - np.arange(steps, dtype=float) / steps,
    "inverse_sqrt": lambda steps: np.arange(1.0, steps + 1, dtype=np.float64) ** -0.5,
    "constant": np.ones,
}

# After conditioning, the optimum is about 1 away and the curvature about 1.
DEFAULT_RATE = 0.1
RATES = {"sgd": 1.0, "momentum": 0.3, "adagrad": 1.0, "adadelta": 10.0}
LINE_SEARCH = "lbfgs"
SELF_PACED = (LINE_SEARCH, "rprop")
SET_ELSEWHERE = {"learning_rate": "learning_rate", "key": "seed", "seed": "seed"}
"""Arguments of optax's that are no options, each with the setting that does its job."""


@dataclasses.dataclass(frozen=True)
class SolverSettings:
    name: "str | optax.GradientTransformation" = "auto"
    """"auto", "exact", an optax optimizer's name, or an optax.GradientTransformation."""
    steps: int | None = None
    """None trains on until the gap is small."""
    learning_rate: "float | optax.Schedule | None" = None
    """A number, or an optax schedule."""
    schedule: str | None = None
    batch_size: int | None = None
    conditioning: bool = True
    options: Mapping[str, float | None] = dataclasses.field(default_factory=dict)
    """Further arguments of the optax optimizer."""

    def __post_init__(self) -> None:
        for key in ("steps", "batch_size"):
            value = getattr(self, key)
            if value is not None and not (is_whole(value) and value >= 1):
                raise InputError(f"{key} must be a whole number, at least 1, not {value!r}")
        rate = self.learning_rate
        if callable(rate) and self.schedule:
            raise InputError("learning_rate is a schedule already: leave schedule out")
        if rate is not None and not callable(rate) and not (is_finite(rate) and rate > 0):
            raise InputError(f"learning_rate must be a number above 0 or a schedule, not {rate!r}")
        if self.schedule is not None and self.schedule not in list(SCHEDULES):
            raise InputError(unknown("schedule", self.schedule, SCHEDULES))
        if not isinstance(self.conditioning, bool):
            raise InputError(f"conditioning must be true or false, not {self.conditioning!r}")
        if not isinstance(self.options, Mapping) or not all(map(_is_simple, self.options.values())):
            raise InputError("options must map an optimizer's arguments to numbers, true or false")
        if not isinstance(self.name, str):
            if not (hasattr(self.name, "init") and hasattr(self.name, "update")):
                raise InputError(f"a solver is a name or an optax optimizer, not {self.name!r}")
            if rate is not None or self.schedule or self.options:
                raise InputError("an optax optimizer object carries its own learning rate")
        elif self.name == "exact" and self._trains_by_request:
            raise InputError(
                "the exact solver takes no learning_rate, schedule, batch_size, conditioning or "
                "options; name an optimizer such as adam, or leave them out"
            )
        elif self.searches_line and self.batch_size:
            raise InputError("lbfgs needs the same rows at every step: leave batch_size out")
        elif self.name in SELF_PACED and (self.schedule or callable(rate)):
            raise InputError(f"{self.name} sizes its own steps, so it can follow no schedule")
        elif self.searches_line and rate is not None:
            raise InputError("lbfgs finds each step's length by a search: leave learning_rate out")
        elif self.name not in ("auto", "exact", "adam") or self.options:
            self._check_against_optax(str(self.optimizer))

    def _check_against_optax(self, name: str) -> None:
        if name not in optimizers():
            raise InputError(unknown("solver", self.name, ["auto", "exact", *optimizers()]))
        defaults = _defaults(name)
        for key, value in self.options.items():
            if key in defaults and key in SET_ELSEWHERE:
                raise InputError(f"{key} is not one of the options: set {SET_ELSEWHERE[key]}")
            if key not in defaults:
                accepted = sorted(defaults.keys() - SET_ELSEWHERE.keys())
                raise InputError(unknown(f"{name} option", key, accepted))
            if isinstance(defaults[key], bool) != isinstance(value, bool):
                kind = "true or false" if isinstance(defaults[key], bool) else "a number"
                raise InputError(f"the {name} option {key} is {kind}, not {value!r}")
        if self.options and (fault := _fault(name, **self.options)):
            raise InputError(f"{name} cannot use the options {self.options}: {fault}")

    def arguments(self, seed: int) -> dict[str, float | None]:
        """The options, and the seed for an optimizer that draws random numbers."""
        draws = isinstance(self.optimizer, str) and "key" in _defaults(self.optimizer)
        return {**self.options, "key": seed} if draws else dict(self.options)

    @property
    def searches_line(self) -> bool:
        """Whether it finds each step's length by evaluating the objective on all rows."""
        return self.name == LINE_SEARCH

    @property
    def is_default(self) -> bool:
        """Whether the user named an optimizer at most, and left its settings to us."""
        return isinstance(self.name, str) and self == SolverSettings(self.name)

    @property
    def _trains_by_request(self) -> bool:
        settings = self.learning_rate, self.schedule, self.batch_size
        return (
            any(value is not None for value in settings)
            or bool(self.options)
            or not self.conditioning
        )

    @property
    def trains(self) -> bool:
        """Whether optax does the work from the start."""
        return self.name != "exact" and (self.name != "auto" or self._trains_by_request)

    @property
    def optimizer(self) -> "str | optax.GradientTransformation":
        return "adam" if self.name == "auto" else self.name

    def rates(self, steps: int) -> Floats:
        """The learning rate at each step of a round."""
        if callable(self.learning_rate):
            try:
                rates = self.learning_rate(np.arange(steps))
            except (TypeError, ValueError):  # it takes one step at a time
                rates = [self.learning_rate(step) for step in range(steps)]
            return np.broadcast_to(np.asarray(rates, float), steps)
        if self.searches_line:
            return np.ones(steps)
        default = RATES.get(self.name, DEFAULT_RATE) if isinstance(self.name, str) else 1.0
        return (self.learning_rate or default) * SCHEDULES[self.schedule or "exponential"](steps)


def _is_simple(value: object) -> bool:
    return value is None or isinstance(value, bool) or is_finite(value)


@functools.cache
def _defaults(name: str) -> dict[str, object]:
    parameters = inspect.signature(optimizers()[name]).parameters
    return {key: parameter.default for key, parameter in parameters.items()}


def built(
    name: str, rate: "optax.ScalarOrSchedule", arguments: Mapping[str, float | None]
) -> "optax.GradientTransformation":
    return optimizers()[name](learning_rate=rate, **arguments)


@functools.lru_cache(typed=True)
def _fault(name: str, /, **options: float | None) -> str | None:
    """What is wrong with these options. optax checks few itself, so this tries a step."""
    import jax.numpy as jnp

    if name == "sgd" and options.get("nesterov") and not options.get("momentum"):
        return "nesterov needs momentum"
    if "linesearch" in options:
        return "its line search cannot be changed"
    theta = jnp.ones(2)
    search = {"value": theta @ theta, "grad": 2 * theta, "value_fn": lambda at: at @ at}
    try:
        optimizer = built(name, 0.1, options)
        extra = search if name == LINE_SEARCH else {}
        step, _ = optimizer.update(2 * theta, optimizer.init(theta), theta, **extra)
    except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
        return str(error)
    return None if np.isfinite(step).all() else "its first step is not finite"


@functools.cache
def optimizers() -> dict[str, Callable[..., "optax.GradientTransformation"]]:
    """Every optax optimizer that takes a learning rate, and `momentum` for SGD with momentum."""
    import optax

    found: dict[str, Callable[..., optax.GradientTransformation]] = {
        "momentum": functools.partial(optax.sgd, momentum=0.9)
    }
    for name, make in inspect.getmembers(optax, inspect.isfunction):
        parameters = inspect.signature(make).parameters
        if make.__module__ == optax.adam.__module__ and "learning_rate" in parameters:
            # Weight decay would pull towards the start and so change the optimum; `l2` is the way.
            unwanted = {"weight_decay": 0.0} if "weight_decay" in parameters else {}
            found[name] = functools.partial(
                make, **unwanted, **({"key": 0} if "key" in parameters else {})
            )
    # With optax's 0.999, Adam remembers the first large gradients and stalls as its rate decays.
    found["adam"] = functools.partial(optax.adam, b2=0.95)
    # These two size their steps by the parameters' norm, and the trained parameters start at 0.
    found["adafactor"] = functools.partial(optax.adafactor, multiply_by_parameter_scale=False)
    found["fromage"] = functools.partial(optax.fromage, min_norm=1.0)
    if "optimistic_adam_v2" in found:  # optax has deprecated the first version
        found["optimistic_adam"] = found["optimistic_adam_v2"]
    return dict(sorted(found.items()))
