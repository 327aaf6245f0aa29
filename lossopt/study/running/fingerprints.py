"""Digests that are equal only if two runs are sure to give the same result.

The user's own losses, metrics, networks, optimizers and schedules are known by the program that JAX
traces from them. Unlike their source, that holds every constant that they read, wherever it lies.
"""

import functools
import hashlib
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path

import numpy as np

from lossopt.data.table import SEGMENT
from lossopt.design.runners import LocalRunner
from lossopt.losses.arrays import Array
from lossopt.losses.base import Loss
from lossopt.losses.combined import WeightedSum
from lossopt.losses.registry import is_built_in
from lossopt.models import ModelForm, Network
from lossopt.solvers.spec import FitSpec
from lossopt.study.config import portable
from lossopt.study.running.study import Study

LIBRARIES = ("jax", "numpy", "optax", "polars", "scipy")
_DECLARATIONS = ("estimates", "targets", "predictions", "link", "convex", "convex_with_link")


class _Unknowable(Exception):
    """The code may have changed unseen."""


def of_candidates(study: Study) -> dict[str, str]:
    """label -> digest, for each candidate whose work can be recognised."""
    try:
        metrics = [_loss(loss) for metric in study.plan.metrics if (loss := metric.checked_loss)]
    except _Unknowable:  # every result holds its scores
        return {}
    shared = _digest(
        [
            _lossopt(),
            portable.plain(study.plan.config),
            study.draws_every_fold,
            _rows(study),
            *metrics,
        ]
    )
    found = {}
    of_form = functools.cache(functools.partial(_form, study))
    for candidate in study.plan.candidates:
        try:
            own = [candidate.label, _spec(candidate.spec), of_form(candidate.form)]
            found[candidate.label] = _digest([shared, *own])
        except _Unknowable:
            continue
    return found


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part if isinstance(part, bytes) else repr(part).encode())
    return digest.hexdigest()


@functools.cache
def _lossopt() -> str:
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return _digest([*map(version, LIBRARIES), *map(Path.read_bytes, sources)])


def _rows(study: Study) -> str:
    table = study.table
    hashes = (part.load().hash_rows().to_numpy().tobytes() for part in table.parts)
    segments = table.stored(SEGMENT).hash().to_numpy().tobytes() if table.by else b""
    return _digest([table.features, table.test_rows, _digest(hashes), segments])


def _form(study: Study, form: ModelForm) -> str:
    if type(form).__module__ == f"lossopt.models.{form.name}":
        return f"lightgbm {version('lightgbm')}" if form.name == "trees" else form.name
    if not isinstance(form, Network):  # plain Python, whose program cannot be traced
        raise _Unknowable
    from lossopt.models.network.traced import Traced

    features = len(study.fold(None, LocalRunner()).encoder.terms)
    if (traced := Traced(form, features, study.seed)).calls_python:
        raise _Unknowable
    return _digest([traced.digest, *(leaf.tobytes() for leaf in traced.start)])


def _spec(spec: FitSpec) -> str:
    parts, solver = [_loss(spec.loss)], spec.solver
    if callable(schedule := solver.learning_rate):
        parts.append(_program(lambda step: schedule(step), np.array(0)))
    if not isinstance(solver.name, str):
        parts.append(_program(functools.partial(_optimizer_step, spec), *np.ones((2, 3))))
    return _digest(parts)


def _loss(loss: Loss) -> str:
    if is_built_in(loss):
        return repr(loss)
    parts = [_loss(part) for part in loss.losses] if isinstance(loss, WeightedSum) else []
    declared = [getattr(loss, name) for name in _DECLARATIONS]
    rules = [(name, repr(value), rule) for name, value, rule in loss.declared()]
    program = _program(functools.partial(_loss_values, loss), *np.ones((2, 7)))
    return _digest([*parts, declared, loss.relative, rules, program])


def _loss_values(loss: Loss, predictions: Array, targets: Array) -> list[object]:
    """The loss as written and as a fit may adapt it, with slopes, which may be written by hand."""
    import jax

    found: list[object] = [loss.row_weights(targets, None)]
    for form in (loss, loss.scaled(2.0), loss.softened(0.5, 0.25)):
        values = functools.partial(form.unchecked, targets=targets)
        found.append(jax.jvp(values, (predictions,), (predictions,)))
    return found


def _optimizer_step(spec: FitSpec, parameters: Array, gradient: Array) -> object:
    import jax
    import optax

    optimizer = optax.with_extra_args_support(spec.solver.name)

    def objective(at: Array) -> Array:
        return at @ at

    def step(state: optax.OptState) -> tuple[Array, optax.OptState]:
        line_search = {"value": objective(parameters), "grad": gradient, "value_fn": objective}
        return optimizer.update(gradient, state, parameters, **line_search)

    first = optimizer.init(parameters)
    # Under `jit` the state is unknown, so a branch that only later steps take is traced too.
    return first, jax.jit(step)(first)


def _program(function: Callable[..., object], *arguments: Array) -> str:
    import jax

    try:
        with jax.enable_x64(True):
            program = jax.jit(function).lower(*arguments).as_text()
    except Exception as error:  # whatever the user's code raises when it is traced
        raise _Unknowable from error
    if "callback" in program:  # it calls back into Python, where JAX sees nothing
        raise _Unknowable
    return program
