"""The entries under `solver:`, checked, with their sweeps expanded."""

import math
from collections.abc import Iterator, Sequence

import msgspec

from lossopt.models.form import ModelForm
from lossopt.solvers.settings import SolverSettings
from lossopt.study.config import portable
from lossopt.study.config.checking import converted, require_keys
from lossopt.study.config.document import Document, Place
from lossopt.study.config.entries import Entry, as_entry, combinations, is_list, listed
from lossopt.study.config.structs import SolverKeys


def entry_of(written: object, text: Document, place: Place) -> Entry:
    with text.at(*place):
        entry = portable.runnable(as_entry(written))
    require_keys(entry, ["name", *SolverKeys.__struct_fields__], text, place)
    return entry


def filled(solver: object) -> Entry:
    return {"name": "adam", **msgspec.structs.asdict(SolverKeys()), **as_entry(solver)}


def merged(shared: Entry, own: Entry) -> Entry:
    """A loss's own solver takes over the shared settings, unless it names another solver."""
    shared = {"name": "adam", **shared}
    return shared | own if own.get("name", shared["name"]) == shared["name"] else own


def sweep_size(solver: Entry) -> int:
    """At most, since `exact` takes no part in the optimizers' sweeps."""
    return math.prod(len(listed(each)) for each in (*solver.values(), *_options(solver).values()))


def sweep(solver: Entry) -> Iterator[tuple[Entry, Entry]]:
    """Each combination of the lists, and the values that it takes from them."""
    options, has_exact = _options(solver), False
    keys = [key for key in solver if is_list(solver[key])]
    option_keys = [key for key in options if is_list(options[key])]
    for how in combinations(solver, keys):
        if how.get("name") != "exact" or "name" not in keys:
            said = {"solver" if key == "name" else key: how[key] for key in keys}
            for chosen in combinations(options, option_keys):
                picked = {key: chosen[key] for key in option_keys}
                yield how | {"options": chosen} if picked else how, said | picked
        elif not has_exact:  # the other settings are for the optimizers
            has_exact = True
            yield {"name": "exact"}, {"solver": "exact"}


def settings_of(entry: Entry, text: Document, place: Place) -> SolverSettings:
    # SolverSettings itself checks the name, and any optax schedule.
    plain = {key: value for key, value in entry.items() if key != "name" and not callable(value)}
    values = msgspec.structs.asdict(converted(plain, SolverKeys, text, place))
    values.update({key: entry[key] for key in entry if key not in plain})
    with text.at(*place):
        return SolverSettings(**values)


def require_use(solver: object, forms: Sequence[ModelForm], text: Document, place: Place) -> None:
    if filled(solver) != filled({}) and not any(each.takes_solver for each in forms):
        raise text.error(
            place, f"the model {forms[0].name} takes no solver; its settings go under `model`"
        )


def _options(solver: Entry) -> Entry:
    return given if isinstance(given := solver.get("options"), dict) else {}
