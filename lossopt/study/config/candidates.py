"""The entries under `losses:`, `solver:` and `metrics:`, checked, with their sweeps expanded."""

import dataclasses
import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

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
from lossopt.study.config.structs import Config, FitKeys, SolverKeys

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
    sweep: str = ""
    """Its label without the swept values; empty if it has none."""

    @property
    def by_segment(self) -> bool:
        """Whether it sees the segment alone, in place of the features."""
        return self.role is Role.SEGMENT_CONSTANT


class _Fit(NamedTuple):
    label: str
    spec: FitSpec
    swept: Entry
    details: Entry
    """What else sets it apart from the entries of the same loss."""


def of_config(config: Config, losses: Sequence[object], text: Document) -> list[Candidate]:
    """`losses` are the config's own, or the defaults."""
    shared = _solver_entry(config.solver, text, ("solver",))
    fits: list[list[_Fit]] = []
    for index, written in enumerate(losses):
        room = MOST_CANDIDATES - sum(map(len, fits))
        fits.append(list(_fits(written, shared, room, text, ("losses", index))))
    # Forms come last: one may take a while to import, and errors above should come at once.
    shared_forms = checked_forms(config.model, text, ("model",))
    found: list[tuple[Candidate, Entry, Place]] = []
    for index, written in enumerate(losses):
        place, entry = ("losses", index), as_entry(written)
        own = entry.get("model")
        chosen = shared_forms if own is None else checked_forms(own, text, (*place, "model"))
        _require_room(len(fits[index]) * len(chosen), MOST_CANDIDATES - len(found), text, place)
        if entry.get("solver") is not None:
            _require_use(entry["solver"], chosen, text, (*place, "solver"))
        for fit, form in itertools.product(fits[index], chosen):
            if not (own_fit := fit if form.takes_solver else _apart_from_solver(fit, fits[index])):
                continue
            label, spec, swept, details = own_fit
            said = {"model": forms.label_of(form)}
            sweep = label + suffix({"model": form.name} if len(chosen) > 1 else {})
            label += suffix(swept | said if len(chosen) > 1 else swept)
            if len(chosen) == 1 and own is not None and "label" not in entry:
                details = details | said
            with text.at(*place):
                spec = _honoured(dataclasses.replace(spec, bias_limit=config.bias_limit), form)
            swept = swept | forms.swept(form, chosen)
            found.append(
                (
                    Candidate(label, spec, form, swept=swept, sweep=sweep if swept else ""),
                    details,
                    place,
                )
            )
    _require_use(shared, [candidate.form for candidate, _, _ in found], text, ("solver",))
    return _labelled(found, text)


def _labelled(found: list[tuple[Candidate, Entry, Place]], text: Document) -> list[Candidate]:
    """Entries that share a loss and have no label are told apart by what they set."""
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
) -> Iterator[_Fit]:
    """Each fit of one entry. Its label does not yet say the swept values."""
    with text.at(*place):
        entry = entries.resolved(written)
    entry.pop("model", None)
    solver = _over(shared, {})
    solver_place: Place = ("solver",)
    if (own_solver := entry.pop("solver", None)) is not None:
        solver_place = (*place, "solver")
        solver = _over(shared, _solver_entry(own_solver, text, solver_place))
    sizes = (
        len(listed(each))
        for each in (*entry.values(), *solver.values(), *_options(solver).values())
    )
    _require_room(math.prod(sizes), room, text, place)
    for own, how, swept in _sweep(entry, solver):
        spec = _spec(own, _solver(how, text, solver_place), text, place)
        with text.at(*place):
            label = _label(own.get("label", spec.loss.label))
        usual = entries.default_entry(own["name"]) | FIT_DEFAULTS
        details = {key: own[key] for key in own if own[key] != usual.get(key)}
        if own_solver is not None:
            details |= {key: how[key] for key in how if how[key] != filled_solver(shared)[key]}
        details = {key: details[key] for key in details if key not in swept}
        yield _Fit(label, spec, swept, {} if "label" in own else details)


def _apart_from_solver(fit: _Fit, siblings: list[_Fit]) -> _Fit | None:
    """For a form that takes no solver. None if an earlier fit differs only in the solver."""

    def of_loss(each: _Fit) -> tuple[str, Entry]:
        keys = ("solver", *SolverKeys.__struct_fields__, *each.spec.solver.options)
        return each.label, {key: value for key, value in each.swept.items() if key not in keys}

    first = next(each for each in siblings if of_loss(each) == of_loss(fit))
    return fit._replace(swept=of_loss(fit)[1]) if first is fit else None


def _require_use(solver: object, chosen: list[ModelForm], text: Document, place: Place) -> None:
    if filled_solver(solver) != filled_solver({}) and not any(each.takes_solver for each in chosen):
        raise text.error(
            place, f"the model {chosen[0].name} takes no solver; its settings go under `model`"
        )


def _honoured(spec: FitSpec, form: ModelForm) -> FitSpec:
    if not form.takes_penalties and (spec.l1 or spec.l2 or spec.tunes_l1 or spec.tunes_l2):
        raise InputError(f"the model {form.name} takes no l1 or l2 penalty")
    form.check(spec)
    return spec


def checked_forms(written: object, text: Document, place: Place) -> list[ModelForm]:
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
    options = _options(solver)
    option_keys = [key for key in options if is_list(options[key])]
    for own in entries.combinations(entry, loss_keys):
        swept = {key: own[key] for key in loss_keys if key != "name" or "label" in entry}
        has_exact = False
        for how in entries.combinations(solver, solver_keys):
            if how.get("name") != "exact" or "name" not in solver_keys:
                said = {"solver" if key == "name" else key: how[key] for key in solver_keys}
                for chosen in entries.combinations(options, option_keys):
                    picked = {key: chosen[key] for key in option_keys}
                    yield own, how | {"options": chosen} if picked else how, swept | said | picked
            elif not has_exact:  # the other settings are for the optimizers
                has_exact = True
                yield own, {"name": "exact"}, swept | {"solver": "exact"}


def _options(solver: Entry) -> Entry:
    return given if isinstance(given := solver.get("options"), dict) else {}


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
