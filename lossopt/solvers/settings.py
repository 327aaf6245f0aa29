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
MOST_RECORDS = 10_000  # of one run: each is a whole model, to be scored on every row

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
    clip_norm: float | None = None
    """A longer gradient is shortened to this length."""
    warmup: int | None = None
    """Steps over which the learning rate rises to its first value. They count among `steps`."""
    early_stopping: int | bool | None = None
    """A patience in steps. False is none; None is the model form's own choice."""
    record_every: int | None = None
    """Steps between the points of a curve. None spaces them evenly on a log axis."""

    def __post_init__(self) -> None:
        self._check_counts()
        if self.clip_norm is not None and not (is_finite(self.clip_norm) and self.clip_norm > 0):
            raise InputError(f"clip_norm must be a number above 0, not {self.clip_norm!r}")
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
            if rate is not None or self.schedule or self.options or self.warmup:
                raise InputError("an optax optimizer object carries its own learning rate")
        elif self.name == "exact" and (given := self._training_settings):
            raise InputError(
                f"the exact solver takes no {' or '.join(given)}, which only an optimizer such as "
                "adam can use"
            )
        elif self.searches_line and self.batch_size:
            raise InputError("lbfgs needs the same rows at every step: leave batch_size out")
        elif self.name in SELF_PACED and (self.schedule or callable(rate) or self.warmup):
            raise InputError(f"{self.name} sizes its own steps, so it takes no schedule or warmup")
        elif self.searches_line and self.clip_norm:
            raise InputError("lbfgs needs the true gradient for its search: leave clip_norm out")
        elif self.searches_line and rate is not None:
            raise InputError("lbfgs finds each step's length by a search: leave learning_rate out")
        elif self.name not in ("auto", "exact", "adam") or self.options:
            self._check_against_optax(str(self.optimizer))

    def _check_counts(self) -> None:
        fewest = {"steps": 1, "batch_size": 1, "warmup": 0, "record_every": 1}
        if self.early_stopping is not False:
            fewest["early_stopping"] = 1
        for key, least in fewest.items():
            value = getattr(self, key)
            if value is not None and not (is_whole(value) and value >= least):
                raise InputError(f"{key} must be a whole number, at least {least}, not {value!r}")
        if self.steps and self.warmup and self.warmup >= self.steps:
            raise InputError(f"a warmup of {self.warmup:,} leaves none of the {self.steps:,} steps")
        if self.steps and self.record_every and self.steps > MOST_RECORDS * self.record_every:
            raise InputError(f"record_every would keep over {MOST_RECORDS:,} steps; raise it")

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
        """Whether the user named an optimizer at most, and left the way it trains to us."""
        chosen = self.steps or set(self._training_settings) - {"record_every"}
        return isinstance(self.name, str) and not chosen

    @property
    def _training_settings(self) -> list[str]:
        """Those that were given, and that only an optimizer can use."""
        keys = ["learning_rate", "schedule", "batch_size", "options"]
        keys += ["clip_norm", "warmup", "early_stopping", "record_every"]
        given = [key for key in keys if getattr(self, key)]
        return given if self.conditioning else [*given, "conditioning"]

    @property
    def trains(self) -> bool:
        """Whether optax does the work from the start."""
        return self.name != "exact" and (self.name != "auto" or bool(self._training_settings))

    @property
    def optimizer(self) -> "str | optax.GradientTransformation":
        return "adam" if self.name == "auto" else self.name

    @property
    def optimizer_name(self) -> str:
        return self.optimizer if isinstance(self.optimizer, str) else "optax"

    @property
    def default_rate(self) -> float:
        return RATES.get(self.name, DEFAULT_RATE) if isinstance(self.name, str) else 1.0

    def rates(self, steps: int) -> Floats:
        """The learning rate at each step of a round. The schedule starts after the warm-up."""
        warmup = self.warmup or 0
        scheduled = self._scheduled(steps - warmup)
        return np.append(scheduled[0] * np.arange(1, warmup + 1) / (warmup + 1), scheduled)

    def _scheduled(self, steps: int) -> Floats:
        if callable(self.learning_rate):
            try:
                rates = self.learning_rate(np.arange(steps))
            except (TypeError, ValueError):  # it takes one step at a time
                rates = [self.learning_rate(step) for step in range(steps)]
            return np.broadcast_to(np.asarray(rates, float), steps)
        if self.searches_line:
            return np.ones(steps)
        first = self.learning_rate or self.default_rate
        return first * SCHEDULES[self.schedule or "exponential"](steps)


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
