"""The entries under `losses:`, `solver:` and `metrics:`, checked, with their sweeps expanded."""

import contextlib
import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from lossopt.errors import InputError, unknown
from lossopt.judging.roles import Role
from lossopt.losses import registry
from lossopt.metrics import catalogue
from lossopt.metrics.metric import Metric
from lossopt.models.form import ModelForm, lookup
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.study.config import portable
from lossopt.study.config.document import Document, Place
from lossopt.study.config.entries import as_entry, default_entry, require_single_values, resolved

MOST_CANDIDATES = 1_000
MOST_LABEL_LENGTH = 100
BASELINES = ("ols", "constant")
MODEL_DEFAULTS = {
    "link": "auto",
    "target_transform": "none",
    "l1": 0.0,
    "l2": 0.0,
    "intercept": True,
}
SOLVER_KEYS = [field.name for field in dataclasses.fields(SolverSettings)]


@dataclasses.dataclass(frozen=True)
class Candidate:
    label: str
    spec: FitSpec
    form: ModelForm = dataclasses.field(default_factory=lambda: lookup("linear")())
    role: Role = Role.RIVAL


def of_config(losses: Sequence[Any], solver: Any, text: Document) -> list[Candidate]:
    shared = _solver_settings(solver, ("solver",), text)
    found: list[tuple[Candidate, dict[str, Any], Place]] = []
    for index, written in enumerate(losses):
        place: Place = "losses", index
        with _placed(text, place):
            entry = resolved(written)
        settings = _own_solver(shared, entry.pop("solver", None), (*place, "solver"), text)
        for own, how, swept in _sweep(entry, settings, MOST_CANDIDATES - len(found), place, text):
            with _placed(
                text, (*place, "solver") if "solver" in as_entry(written) else ("solver",)
            ):
                trainer = SolverSettings(**how)
            with _placed(text, place):
                candidate = _candidate(own, trainer, swept)
                usual = default_entry(own["name"]) | MODEL_DEFAULTS
                details = {
                    key: own[key] for key in own.keys() - {*swept} if own[key] != usual.get(key)
                }
                if "solver" in as_entry(written):
                    details |= {
                        key: how[key]
                        for key in how
                        if how[key] != filled_solver(shared)[key] and key not in swept
                    }
                found.append((candidate, {} if "label" in own else details, place))
    # Entries that share a loss and have no label are told apart by what they set.
    counts, labelled = Counter(candidate.label for candidate, _, _ in found), {}
    for candidate, details, place in found:
        label = candidate.label + (
            _suffix(dict(sorted(details.items()))) if counts[candidate.label] > 1 else ""
        )
        if label in labelled or label in BASELINES:
            raise text.error(
                place, f"another candidate is called {label!r}; give this one its own label"
            )
        labelled[label] = dataclasses.replace(candidate, label=label)
    return list(labelled.values())


def metrics_of(entries: Sequence[Any], place: Place, text: Document) -> list[Metric]:
    metrics = []
    for index, written in enumerate(entries):
        with _placed(text, (*place, index) if place == ("metrics",) else place):
            entry = resolved(written)
            label, name = entry.pop("label", None), entry.get("name")
            if not (isinstance(name, str) or callable(name)):
                raise InputError("a metric is a name, or a mapping such as {name: quantile}")
            require_single_values(entry)
            metric = catalogue.as_metric(entry if isinstance(name, str) else name)
            metrics.append(dataclasses.replace(metric, name=_label(label or metric.name)))
            if metrics[-1].name in ("loss", "gap"):
                raise InputError(
                    f"curves use the name {metrics[-1].name!r}; give this metric another label"
                )
    return metrics


def filled(written: Any, solver: Any) -> dict[str, Any]:
    """A checked entry with every default spelt out, giving the same candidates."""
    entry = as_entry(written)
    if "solver" in entry:
        shared = _solver_settings(solver, (), Document(None))
        entry["solver"] = filled_solver(_own_solver(shared, entry["solver"], (), Document(None)))
    loss = default_entry(entry["name"]) if "name" in entry else {"sum": entry["sum"]}
    return loss | MODEL_DEFAULTS | entry


def filled_solver(solver: Any) -> dict[str, Any]:
    return vars(SolverSettings("adam")) | as_entry(solver)


@contextlib.contextmanager
def _placed(text: Document, place: Place) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise text.error(place, error) from None


def _solver_settings(written: Any, place: Place, text: Document) -> dict[str, Any]:
    with _placed(text, place):
        settings = portable.runnable(as_entry(written))
    for key in settings:
        if key not in SOLVER_KEYS:
            raise text.error((*place, str(key)), unknown("key", key, SOLVER_KEYS))
    return settings


def _own_solver(shared: dict[str, Any], own: Any, place: Place, text: Document) -> dict[str, Any]:
    """A loss's own solver takes over the shared settings, unless it names another solver."""
    shared = {"name": "adam"} | shared
    settings = {} if own is None else _solver_settings(own, place, text)
    return shared | settings if settings.get("name", shared["name"]) == shared["name"] else settings


def _sweep(
    entry: dict[str, Any], solver: dict[str, Any], room: int, place: Place, text: Document
) -> Iterator[tuple[dict[str, Any], dict[str, Any], dict[str, Any]]]:
    """Each combination of the lists: the loss's settings, the solver's, and the values swept."""
    axes = {
        (side, key): values
        for side, settings in enumerate((entry, solver))
        for key, values in settings.items()
        if isinstance(values, list | tuple) and type(values) in (list, tuple)
    }
    count = math.prod(map(len, axes.values()))
    if not 0 < count <= room:
        problem = f"over the limit of {MOST_CANDIDATES:,} candidates" if count else "an empty list"
        raise text.error(place, f"the sweep is {problem}")
    seen = set()
    for values in itertools.product(*axes.values()):
        own, how, swept = dict(entry), dict(solver), {}
        for (side, key), value in zip(axes, values, strict=True):
            (how if side else own)[key] = value
            if side or key != "name" or "label" in entry:
                swept["solver" if side and key == "name" else key] = value
        if how.get("name") == "exact" and (1, "name") in axes:  # the rest is for the optimizers
            how, swept = {"name": "exact"}, {key: swept[key] for key in swept if key not in solver}
            if repr(own) in seen:
                continue
            seen.add(repr(own))
        yield own, how, swept


def _candidate(entry: dict[str, Any], solver: SolverSettings, swept: dict[str, Any]) -> Candidate:
    if not (isinstance(entry.get("name"), str) or callable(entry.get("name"))):
        raise InputError("a loss is a name, or a mapping such as {name: huber, delta: 2}")
    require_single_values(entry)
    name, reserved = entry["name"], ["name", "label", "solver", *MODEL_DEFAULTS]
    if isinstance(name, str) and name in (*BASELINES, *catalogue.METRICS):
        own = getattr(catalogue.METRICS.get(name), "loss", None)
        hint = f"; {own.name} trains for it" if own else ""
        raise InputError(
            f"{name} is in every study already"
            if name in BASELINES
            else f"{name} is a metric, not a loss{hint}"
        )
    portable.require_known(name)
    accepted = (
        [field.name for field in dataclasses.fields(registry.lookup(name))]
        if isinstance(name, str)
        else []
    )
    for key in entry:
        if key not in (*accepted, *reserved):
            raise InputError(unknown("key", key, [*accepted, *reserved]))
    parameters = {key: entry[key] for key in entry if key in accepted}
    loss = registry.get(name, **parameters) if isinstance(name, str) else registry.as_loss(name)
    model = {key: entry.get(key, default) for key, default in MODEL_DEFAULTS.items()}
    tunes_l2 = model["l2"] == "auto"
    if tunes_l2:
        model["l2"] = 0.0
    if model["target_transform"] in ("none", None):
        model["target_transform"] = "identity"
    label = _label(entry.get("label", loss.label)) + _suffix(swept)
    return Candidate(label, FitSpec(loss, solver, **model, tunes_l2=tunes_l2))


def _label(label: Any) -> str:
    if not isinstance(label, str) or not 0 < len(label.strip()) <= MOST_LABEL_LENGTH:
        raise InputError(f"a label is text of 1 to {MOST_LABEL_LENGTH} characters")
    return label


def _suffix(settings: Mapping[str, Any]) -> str:
    short = {"learning_rate": "lr", "name": "solver"}
    return "".join(
        f"_{short.get(key, key)}={f'{value:.6g}' if isinstance(value, float) else value}"
        for key, value in settings.items()
    )
