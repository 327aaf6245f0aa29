"""The entries under `losses:`, crossed with their solvers and forms into labelled candidates."""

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
from lossopt.models.form import ModelForm, lookup
from lossopt.solvers.settings import SolverSettings
from lossopt.solvers.spec import FitSpec
from lossopt.study.config import entries, forms, portable, solvers
from lossopt.study.config.checking import converted, require_keys
from lossopt.study.config.document import Document, Place
from lossopt.study.config.entries import Entry, as_entry, is_list, listed, suffix
from lossopt.study.config.structs import Config, FitKeys

MOST_CANDIDATES = 1_000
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
    loss_swept: Entry
    solver_swept: Entry
    is_first_solver: bool
    details: Entry
    """What else sets it apart from the entries of the same loss."""


def of_config(config: Config, losses: Sequence[object], text: Document) -> list[Candidate]:
    """`losses` are the config's own, or the defaults."""
    shared = solvers.entry_of(config.solver, text, ("solver",))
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
            solvers.require_use(entry["solver"], chosen, text, (*place, "solver"))
        has_own_model = len(chosen) == 1 and own is not None and "label" not in entry
        # Beside labels that say their forms, one that did not would seem to be linear.
        among = [*shared_forms, *chosen] if has_own_model and len(shared_forms) > 1 else chosen
        for fit, form in itertools.product(fits[index], chosen):
            if form.takes_solver or fit.is_first_solver:
                with text.at(*place):
                    candidate = _candidate(fit, form, among, config.bias_limit)
                model = {"model": forms.label_of(form)} if has_own_model and len(among) == 1 else {}
                found.append((candidate, fit.details | model, place))
    solvers.require_use(shared, [candidate.form for candidate, _, _ in found], text, ("solver",))
    return _labelled(found, text)


def _fits(
    written: object, shared: Entry, room: int, text: Document, place: Place
) -> Iterator[_Fit]:
    """Each fit of one entry. Its label does not yet say the swept values."""
    with text.at(*place):
        entry = entries.resolved(written)
    entry.pop("model", None)
    own_solver = entry.pop("solver", None)
    at: Place = ("solver",) if own_solver is None else (*place, "solver")
    changes = {} if own_solver is None else solvers.entry_of(own_solver, text, at)
    solver, keys = solvers.merged(shared, changes), [key for key in entry if is_list(entry[key])]
    size = math.prod(len(listed(each)) for each in entry.values()) * solvers.sweep_size(solver)
    _require_room(size, room, text, place)
    for own in entries.combinations(entry, keys):
        swept = {key: own[key] for key in keys if key != "name" or "label" in entry}
        for index, (how, solver_swept) in enumerate(solvers.sweep(solver)):
            spec = _spec(own, solvers.settings_of(how, text, at), text, place)
            with text.at(*place):
                label = entries.checked_label(own.get("label", spec.loss.label))
            details = _changed(own, entries.default_entry(own["name"]) | FIT_DEFAULTS)
            if own_solver is not None:
                details |= _changed(how, solvers.filled(shared))
            details = {key: details[key] for key in details if key not in swept | solver_swept}
            yield _Fit(
                label, spec, swept, solver_swept, index == 0, {} if "label" in own else details
            )


def _changed(entry: Entry, usual: Entry) -> Entry:
    return {key: value for key, value in entry.items() if value != usual.get(key)}


def _candidate(
    fit: _Fit, form: ModelForm, among: list[ModelForm], bias_limit: float | None
) -> Candidate:
    """Its label says the swept values, and its form if that is one `among` several."""
    spec = dataclasses.replace(fit.spec, bias_limit=bias_limit)
    if not form.takes_penalties and (spec.l1 or spec.l2 or spec.tunes_l1 or spec.tunes_l2):
        raise InputError(f"the model {form.name} takes no l1 or l2 penalty")
    form.check(spec)
    swept = fit.loss_swept | fit.solver_swept if form.takes_solver else fit.loss_swept
    label, sweep = fit.label + suffix(swept), fit.label
    if len(among) > 1:
        label += suffix({"model": forms.label_of(form)})
        sweep += suffix({"model": form.name})
    swept = swept | forms.swept(form, among)
    return Candidate(label, spec, form, swept=swept, sweep=sweep if swept else "")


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


def filled(written: object, solver: object) -> Entry:
    """A checked entry with every default spelt out, giving the same candidates."""
    entry = as_entry(written)
    if entry.get("solver") is not None:
        entry["solver"] = solvers.filled(
            solvers.merged(as_entry(solver), as_entry(entry["solver"]))
        )
    loss = entries.default_entry(entry["name"]) if "name" in entry else {"sum": entry["sum"]}
    return loss | FIT_DEFAULTS | entry


def checked_forms(written: object, text: Document, place: Place) -> list[ModelForm]:
    found = list(itertools.islice(forms.forms_of(written, text, place), MOST_CANDIDATES + 1))
    _require_room(len(found), MOST_CANDIDATES, text, place)
    return found


def _require_room(count: int, room: int, text: Document, place: Place) -> None:
    if not 0 < count <= room:
        problem = f"over the limit of {MOST_CANDIDATES:,} candidates" if count else "an empty list"
        raise text.error(place, f"the sweep is {problem}")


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
