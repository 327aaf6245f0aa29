"""What every loss must do, one function for each property."""

import dataclasses
import io
import math
import pickle
import types
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

from lossopt.losses import domains
from lossopt.losses.arrays import Array
from lossopt.losses.base import Loss
from lossopt.losses.contract import estimands
from lossopt.losses.contract.trial import Trial, compiled, nudged
from lossopt.losses.links import LINKS
from lossopt.support.arrays import Floats

# A central difference's relative step, and the error that its rounding may leave.
_STEP, _DIFFERENCE_TOLERANCE = 1e-6, 1e-4


class Breach(Exception):
    """A property does not hold."""


def _require(holds: ArrayLike, problem: str) -> None:
    if not np.all(holds):
        raise Breach(problem)


def _require_close(
    found: ArrayLike, expected: ArrayLike, problem: str, tolerance: float = 1e-9
) -> None:
    found, expected = np.ravel(found), np.ravel(expected)
    allowed = tolerance * (np.abs(expected) + 1e-2 * np.abs(expected).max())
    close = np.abs(found - expected) <= allowed
    first = np.argmin(close)
    _require(close, f"{problem}: got {found[first]:.9g}, expected {expected[first]:.9g}")


def _require_refusal(
    call: Callable[..., object], what: str, *given: object, **named: object
) -> None:
    try:
        call(*given, **named)
    except ValueError:
        return
    raise Breach(f"{what} must raise a ValueError, and did not")


def _differences(function: Callable[[Floats], Floats], at: Floats) -> Floats:
    return (function(at * (1 + _STEP)) - function(at * (1 - _STEP))) / (2 * _STEP * at)


def _values(trial: Trial) -> None:
    p, y, w = trial.predictions, trial.targets, trial.weights
    values = trial.per_row(p, y)
    _require(np.isfinite(values), "it is not finite on ordinary positive predictions and targets")
    _require_close(trial.loss(p, y), values.mean(), "calling it must give the mean of per_row")
    _require_close(
        trial.loss(p, y, w), np.average(values, weights=w), "weights must give a weighted mean"
    )
    others = np.arange(len(y)) > 0
    moved = trial.per_row(np.where(others, 2 * p, p), np.where(others, 3 * y, y))
    _require_close(moved[0], values[0], "a row's value must not depend on the other rows")


def _jit(trial: Trial) -> None:
    rows = trial.predictions, trial.targets, trial.weights
    _require_close(trial.traced(*rows)[0], trial.loss(*rows), "jit changes the value")


def _gradient(trial: Trial) -> None:
    p, y, w = trial.predictions, trial.targets, trial.weights
    slopes = _differences(lambda at: trial.per_row(at, y), p)
    problem = "jax.grad disagrees with finite differences"
    _require_close(trial.traced(p, y, w)[1], slopes * w / w.sum(), problem, _DIFFERENCE_TOLERANCE)


def _second_derivatives(trial: Trial) -> None:
    p, y, w = trial.predictions, trial.targets, trial.weights

    @compiled
    def curvatures(at: Array) -> Array:
        return jax.jvp(jax.grad(lambda at: trial.loss(at, y, w)), (at,), (jnp.ones_like(at),))[1]

    # Adding the slopes sets the scale of the comparison where the loss is straight.
    slopes = np.abs(trial.traced(p, y, w)[1]) / p
    expected = _differences(lambda at: trial.traced(at, y, w)[1], p)
    problem = "they disagree with finite differences of the gradient"
    _require_close(
        np.asarray(curvatures(p)) + slopes, expected + slopes, problem, _DIFFERENCE_TOLERANCE
    )
    _require(np.isfinite(curvatures(y)), "they are not finite where prediction equals target")


def _vmap(trial: Trial) -> None:
    p, y, pair = trial.predictions, trial.targets, (trial.loss, nudged(trial.loss))
    stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *pair)

    @compiled
    def mapped(stacked: Loss, ps: Array, ys: Array) -> tuple[Array, Array]:
        over_parameters = jax.vmap(lambda loss: loss(ps[0], ys[0]), axis_size=2)(stacked)
        return jax.vmap(trial.loss)(ps, ys), over_parameters

    over_data, over_parameters = mapped(stacked, np.stack([p, y]), np.stack([y, p]))
    expected = [trial.loss(p, y), trial.loss(y, p)]
    _require_close(over_data, expected, "vmap over data differs from a loop")
    expected = [loss(p, y) for loss in pair]
    _require_close(over_parameters, expected, "vmap over parameters differs from a loop")


def _no_retrace(trial: Trial) -> None:
    rows, changed = (trial.predictions, trial.targets, trial.weights), nudged(trial.loss)
    trial.traced(*rows)
    before = trial.traces
    value, _ = trial.traced(*rows, loss=changed)
    _require(trial.traces == before, "changing a number compiles it again; do not make it static")
    _require_close(value, changed(*rows), "the compiled loss ignores a changed parameter")


def _pickling(trial: Trial) -> None:
    # Classes and functions pass by reference: where the code was typed is no fault of the loss.
    code: list[object] = []

    class Writer(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, type | types.FunctionType):
                return None
            code.append(value)
            return len(code) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, index: int) -> object:
            return code[index]

    Writer(stream := io.BytesIO()).dump(trial.loss)
    copy = Reader(io.BytesIO(stream.getvalue())).load()
    hash(trial.loss)
    rows = trial.predictions, trial.targets
    _require_close(copy(*rows), trial.loss(*rows), "an unpickled copy gives another value")


def _shapes(trial: Trial) -> None:
    p, y = trial.predictions, trial.targets
    values = trial.per_row(p, y)
    for shape in ((), (8, 1), (2, 2, 2)):
        found = trial.per_row(np.resize(p, shape), np.resize(y, shape))
        _require_close(found, np.resize(values, shape), f"shape {shape} changes the values")
    for call in (trial.loss, trial.loss.per_row):
        _require_refusal(call, "shapes (8, 1) and (8,)", p[:, None], y)
    _require_refusal(trial.loss, "7 weights for 8 rows", p, y, trial.weights[1:])


def _precision(trial: Trial) -> None:
    # bfloat16 cannot hold 1001, and 300² overflows float16.
    p, y = np.array([1000, 4, 304, 2]), np.array([1001, 304, 4, 7])
    kinds = [("float16", "float16"), ("bfloat16", "int32"), ("float32", "float32")]
    pairs = [(p.astype(jnp.dtype(ours)), y.astype(theirs)) for ours, theirs in kinds]
    with jax.enable_x64(False):
        per_row = compiled(lambda pairs: [trial.loss.per_row(*pair) for pair in pairs])
        results = jax.device_get(per_row(pairs))
    expected = trial.per_row(p.astype(float), y.astype(float))
    for (ours, theirs), found in zip(kinds, results, strict=True):
        problem = f"{ours} predictions with {theirs} targets differ from float64"
        _require_close(found, expected, problem, 1e-3)
        _require(found[0] or not expected[0], f"{problem}: 1000 against 1001 costs nothing")


def _extremes(trial: Trial) -> None:
    y, w = trial.targets, trial.weights
    cases = {"where prediction equals target": (y, y)}
    if trial.loss.targets in ("real", "non-negative"):
        cases["where the target is 0"] = (y, 0 * y)
    for factor in (1e3, 1e7):
        cases[f"where the prediction is {factor:g} times the target"] = (factor * y, y)
        cases[f"where the target is {factor:g} times the prediction"] = (y, factor * y)
    for where, rows in cases.items():
        with jax.enable_x64(False):
            value, gradient = trial.traced(*rows, w)
        _require(np.isfinite(value), f"in float32 the value is not finite {where}")
        _require(np.isfinite(gradient), f"in float32 the gradient is not finite {where}")


def _masking(trial: Trial) -> None:
    p, y, w = trial.predictions, trial.targets.copy(), trial.weights.copy()
    w[:3] = 0
    expected = trial.loss(p[3:], y[3:], w[3:]), trial.traced(p, y, w)[1]
    y[:3] = np.nan, 0, -np.inf
    value, gradient = trial.traced(p, y, w)
    problem = "rows of weight 0 with NaN, zero or infinite targets change the"
    _require_close([value, trial.loss(p, y, w)], [expected[0]] * 2, f"{problem} value")
    _require_close(gradient, expected[1] * (w > 0), f"{problem} gradient")
    _require(np.append(*trial.traced(p, y, 0 * w)) == 0, "a batch with every weight 0 must give 0")


def _domain(trial: Trial) -> None:
    p, y, w = trial.predictions, trial.targets, trial.weights

    def first_is(value: float, values: Floats) -> Floats:
        return np.append(value, values[1:])

    for value in (np.nan, 0.0, -0.5, -1.0, -3.0):
        for side, rows in (
            ("targets", (p, first_is(value, y))),
            ("predictions", (first_is(value, p), y)),
        ):
            domain = getattr(trial.loss, side)
            outside = domain != "real" and domains.OUTSIDE[domain](np.asarray(value))
            found, gradient = trial.traced(*rows, w)
            given = f"{value:g} among the {side}"
            if outside or math.isnan(value):
                _require(not np.isfinite(found), f"{given} gives {found:.6g} under jit, not NaN")
            else:
                _require(
                    np.isfinite(np.append(found, gradient)),
                    f"{given} gives no finite value and gradient, yet {side} is {domain!r}; "
                    f"declare one of {', '.join(map(repr, domains.OUTSIDE))}",
                )
            if outside and side == "targets":
                _require_refusal(trial.loss, given, *rows)


def _parameters(trial: Trial) -> None:
    loss = trial.loss
    numbers = [name for name, value in loss.settings().items() if isinstance(value, float)]
    bad = [(name, value) for name in numbers for value in (math.nan, math.inf)]
    for name, _, rule in loss.declared():
        bad += [(name, value) for value in (rule.above, rule.at_least - 1, rule.below)]
    for name, value in bad:
        _require_refusal(dataclasses.replace, f"{name}={value}", loss, **{name: value})


def _convexity(trial: Trial) -> None:
    for link in dict.fromkeys(["identity", trial.loss.link]):
        if not trial.loss.is_convex(link):
            continue
        to_linear, to_prediction, _ = LINKS[link]
        lowest = -30 if link == "identity" and trial.loss.predictions == "real" else 0.01
        linear = np.linspace(to_linear(trial.unit * lowest), to_linear(trial.unit * 30), 1001)
        values = trial.per_row(to_prediction(linear), trial.targets[:, None])
        bent = np.diff(values, 2) < -1e-10 * np.abs(values).max(axis=1, keepdims=True)
        row, at = np.unravel_index(np.argmax(bent), bent.shape)
        _require(
            ~bent,
            f"it is declared convex with the {link} link, but bends down at prediction "
            f"{to_prediction(linear[at + 1]):.4g} for target {trial.targets[row]:.4g}",
        )


def _best_constant(trial: Trial) -> None:
    # Smoothing moves the optimum on purpose; the declaration is about the sharp loss.
    smoothed = "smoothing" in trial.loss.settings()
    sharp = Trial(dataclasses.replace(trial.loss, smoothing=0.0)) if smoothed else trial
    near = trial.unit * np.geomspace(1e-4, 0.1, 30)
    for y, low, high in estimands.promises(sharp.loss, trial.unit):
        spread = [low - near, high + near, y, np.geomspace(y.min(), y.max(), 400)]
        constants = np.concatenate([[low, high], *spread])
        values = sharp.per_row(constants[:, None], y).mean(axis=1)
        promised = values[(constants >= low) & (constants <= high)].min()
        where = f"{low:.5g}" if low == high else f"between {low:.5g} and {high:.5g}"
        _require(
            promised <= np.nanmin(values) + 1e-10 * abs(promised),
            f"it declares the {sharp.loss.estimates}, which on a sample is {where}, "
            f"but {constants[np.nanargmin(values)]:.5g} has a lower loss",
        )


PROPERTIES: dict[str, Callable[[Trial], None]] = {
    "values": _values,
    "jit": _jit,
    "gradient": _gradient,
    "second derivatives": _second_derivatives,
    "vmap": _vmap,
    "no retrace": _no_retrace,
    "pickling": _pickling,
    "shapes": _shapes,
    "precision": _precision,
    "extremes": _extremes,
    "masking": _masking,
    "domain": _domain,
    "parameters": _parameters,
    "convexity": _convexity,
    "best constant": _best_constant,
}
