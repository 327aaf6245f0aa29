"""The entries under `losses:`, `solver:` and `metrics:`, checked, with their sweeps expanded."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import cast

import msgspec

from lossopt.errors import InputError
from lossopt.judging.roles import Role
from lossopt.losses import registry
from lossopt.metrics import catalogue
from lossopt.metrics.metric import Metric
from lossopt.models.form import ModelForm, lookup
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.study.config import entries, forms, portable
from lossopt.study.config.checking import converted, require_keys
from lossopt.study.config.document import Document, Place
from lossopt.study.config.entries import Entry, as_entry, is_list, listed, suffix
from lossopt.study.config.structs import FitKeys, SolverKeys

MOST_CANDIDATES = 1_000
MOST_LABEL_LENGTH = 100
BASELINES = ("ols", "constant", "segment_constant")
FIT_DEFAULTS: Entry = msgspec.structs.asdict(FitKeys())


@dataclasses.dataclass(frozen=True)
class Candidate:
    label: str
    spec: FitSpec
    form: ModelForm = dataclasses.field(default_factory=lambda: lookup("linear")())
    role: Role = Role.RIVAL
    swept: Entry = dataclasses.field(default_factory=dict)

    @property
    def by_segment(self) -> bool:
        """Whether it sees the segment alone, in place of the features."""
        return self.role is Role.SEGMENT_CONSTANT


def of_config(
    losses: Sequence[object], solver: object, text: Document, model: object = "linear"
) -> list[Candidate]:
    shared = _solver_entry(solver, text, ("solver",))
    fits: list[list[tuple[str, FitSpec, Entry, Entry]]] = []
    for index, written in enumerate(losses):
        room = MOST_CANDIDATES - sum(map(len, fits))
        fits.append(list(_fits(written, shared, room, text, ("losses", index))))
    # Forms come last: one may take a while to import, and errors above should come at once.
    shared_forms = _forms(model, text, ("model",))
    found: list[tuple[Candidate, Entry, Place]] = []
    for index, written in enumerate(losses):
        place, own = ("losses", index), as_entry(written).get("model")
        chosen = shared_forms if own is None else _forms(own, text, (*place, "model"))
        _require_room(len(fits[index]) * len(chosen), MOST_CANDIDATES - len(found), text, place)
        for (label, spec, swept, details), form in itertools.product(fits[index], chosen):
            said = {"model": forms.label_of(form)}
            if len(chosen) > 1:
                label += suffix(said)
            elif own is not None and "label" not in as_entry(written):
                details = details | said
            found.append((Candidate(label, spec, form, swept=swept), details, place))
    # Entries that share a loss and have no label are told apart by what they set.
    counts, labelled = Counter(candidate.label for candidate, _, _ in found), {}
    for candidate, details, at in found:
        label = candidate.label
        if counts[label] > 1:
            label += suffix(dict(sorted(details.items())))
        if label in labelled or label in BASELINES:
            raise text.error(
                at, f"another candidate is called {label!r}; give this one its own label"
            )
        labelled[label] = dataclasses.replace(candidate, label=label)
    return list(labelled.values())


def metrics_of(written: Sequence[object], place: Place, text: Document) -> list[Metric]:
    metrics = []
    for index, each in enumerate(written):
        with text.at(*((*place, index) if place == ("metrics",) else place)):
            entry = entries.resolved(each)
            label, name = entry.pop("label", None), entry.get("name")
            if not (isinstance(name, str) or callable(name)):
                raise InputError("a metric is a name, or a mapping such as {name: quantile}")
            entries.require_single_values(entry)
            metric = catalogue.as_metric(entry if isinstance(name, str) else name)
            if (label := _label(label or metric.name)) in ("loss", "gap"):
                raise InputError(f"curves use the name {label!r}; give this metric another label")
            metrics.append(dataclasses.replace(metric, name=label))
    return metrics


def filled(written: object, solver: object) -> Entry:
    """A checked entry with every default spelt out, giving the same candidates."""
    entry = as_entry(written)
    if entry.get("solver") is not None:
        entry["solver"] = filled_solver(_over(as_entry(solver), as_entry(entry["solver"])))
    loss = entries.default_entry(entry["name"]) if "name" in entry else {"sum": entry["sum"]}
    return loss | FIT_DEFAULTS | entry


def filled_solver(solver: object) -> Entry:
    return {"name": "adam", **msgspec.structs.asdict(SolverKeys()), **as_entry(solver)}


def _fits(
    written: object, shared: Entry, room: int, text: Document, place: Place
) -> Iterator[tuple[str, FitSpec, Entry, Entry]]:
    """For each fit of one entry: its label, spec and swept values, and what else sets it apart."""
    with text.at(*place):
        entry = entries.resolved(written)
    entry.pop("model", None)
    solver = _over(shared, {})
    solver_place: Place = ("solver",)
    if (own_solver := entry.pop("solver", None)) is not None:
        solver_place = (*place, "solver")
        solver = _over(shared, _solver_entry(own_solver, text, solver_place))
    sizes = (len(listed(value)) for value in (*entry.values(), *solver.values()))
    _require_room(math.prod(sizes), room, text, place)
    for own, how, swept in _sweep(entry, solver):
        spec = _spec(own, _solver(how, text, solver_place), text, place)
        with text.at(*place):
            label = _label(own.get("label", spec.loss.label)) + suffix(swept)
        usual = entries.default_entry(own["name"]) | FIT_DEFAULTS
        details = {key: own[key] for key in own if own[key] != usual.get(key)}
        if own_solver is not None:
            details |= {key: how[key] for key in how if how[key] != filled_solver(shared)[key]}
        details = {key: details[key] for key in details if key not in swept}
        yield label, spec, swept, {} if "label" in own else details


def _forms(written: object, text: Document, place: Place) -> list[ModelForm]:
    found = list(itertools.islice(forms.forms_of(written, text, place), MOST_CANDIDATES + 1))
    _require_room(len(found), MOST_CANDIDATES, text, place)
    return found


def _require_room(count: int, room: int, text: Document, place: Place) -> None:
    if not 0 < count <= room:
        problem = f"over the limit of {MOST_CANDIDATES:,} candidates" if count else "an empty list"
        raise text.error(place, f"the sweep is {problem}")


def _sweep(entry: Entry, solver: Entry) -> Iterator[tuple[Entry, Entry, Entry]]:
    """Each combination of the lists: the loss's settings, the solver's, and the values swept."""
    loss_keys = [key for key in entry if is_list(entry[key])]
    solver_keys = [key for key in solver if is_list(solver[key])]
    for own in entries.combinations(entry, loss_keys):
        swept = {key: own[key] for key in loss_keys if key != "name" or "label" in entry}
        has_exact = False
        for how in entries.combinations(solver, solver_keys):
            if how.get("name") != "exact" or "name" not in solver_keys:
                said = {"solver" if key == "name" else key: how[key] for key in solver_keys}
                yield own, how, swept | said
            elif not has_exact:  # the other settings are for the optimizers
                has_exact = True
                yield own, {"name": "exact"}, swept | {"solver": "exact"}


def _solver_entry(written: object, text: Document, place: Place) -> Entry:
    with text.at(*place):
        entry = portable.runnable(as_entry(written))
    require_keys(entry, ["name", *SolverKeys.__struct_fields__], text, place)
    return entry


def _over(shared: Entry, own: Entry) -> Entry:
    """A loss's own solver takes over the shared settings, unless it names another solver."""
    shared = {"name": "adam", **shared}
    return shared | own if own.get("name", shared["name"]) == shared["name"] else own


def _solver(entry: Entry, text: Document, place: Place) -> SolverSettings:
    # SolverSettings itself checks the name, and any optax schedule.
    plain = {key: value for key, value in entry.items() if key != "name" and not callable(value)}
    values = msgspec.structs.asdict(converted(plain, SolverKeys, text, place))
    values.update({key: entry[key] for key in entry if key not in plain})
    with text.at(*place):
        return SolverSettings(**values)


def _spec(entry: Entry, solver: SolverSettings, text: Document, place: Place) -> FitSpec:
    name = entry.get("name")
    with text.at(*place):
        _require_loss(name)
        entries.require_single_values(entry)
    fields = dataclasses.fields(registry.lookup(name)) if isinstance(name, str) else ()
    accepted = [field.name for field in fields]
    require_keys(entry, [*accepted, "name", "label", "solver", "model", *FIT_DEFAULTS], text, place)
    given = {key: entry[key] for key in entry if key in FIT_DEFAULTS}
    keys = msgspec.structs.asdict(converted(given, FitKeys, text, place))
    for key in ("l1", "l2"):
        if isinstance(keys[key], str):
            keys |= {key: 0.0, "shares_l2" if keys[key] == "shared" else f"tunes_{key}": True}
    if keys["target_transform"] == "none":
        keys["target_transform"] = "identity"
    with text.at(*place):
        parameters = {key: entry[key] for key in entry if key in accepted}
        return FitSpec(
            registry.with_parameters(cast(registry.LossLike, name), parameters), solver, **keys
        )


def _require_loss(name: object) -> None:
    if not (isinstance(name, str) or callable(name)):
        raise InputError("a loss is a name, or a mapping such as {name: huber, delta: 2}")
    if name in BASELINES:
        raise InputError(f"{name} is in every study already")
    if isinstance(name, str) and (metric := catalogue.METRICS.get(name)):
        hint = f"; {metric.loss.name} trains for it" if metric.loss else ""
        raise InputError(f"{name} is a metric, not a loss{hint}")
    portable.require_known(name)


def _label(label: object) -> str:
    if not isinstance(label, str) or not 0 < len(label.strip()) <= MOST_LABEL_LENGTH:
        raise InputError(f"a label is text of 1 to {MOST_LABEL_LENGTH} characters")
    return label
