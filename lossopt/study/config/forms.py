"""The entries under `model:`: names, mappings and ModelForm objects, checked and swept."""

import dataclasses
import typing
from collections.abc import Hashable, Iterator, Sequence

import msgspec

from lossopt.design.predictor import Predictor
from lossopt.errors import InputError
from lossopt.models.form import ModelForm, lookup
from lossopt.study.config import portable
from lossopt.study.config.checking import converted, require_keys
from lossopt.study.config.document import Document, Place
from lossopt.study.config.entries import as_entry, combinations, is_list, listed, suffix


def forms_of(written: object, text: Document, place: Place) -> Iterator[ModelForm]:
    for index, each in enumerate(listed(written)):
        at = (*place, index) if is_list(written) else place
        with text.at(*at):
            settings = portable.runnable(as_entry(each), "model")
            base = _as_form(settings.pop("name", None))
        if isinstance(base, ModelForm) and not settings:
            with text.at(*at):
                _require_hashable(base)
            yield base
            continue
        kind = type(base) if isinstance(base, ModelForm) else base
        keys, kept = keys_of(kind), vars(base) if isinstance(base, ModelForm) else {}
        require_keys(settings, ["name", *keys.__struct_fields__], text, at)
        swept = [key for key in settings if is_list(settings[key]) and key not in sequences(keys)]
        for chosen in combinations(settings, swept):
            checked = converted({**kept, **chosen}, keys, text, at)
            with text.at(*at):
                form = kind(**msgspec.structs.asdict(checked))
                _require_hashable(form)
            yield form


def keys_of(kind: type[ModelForm]) -> type[msgspec.Struct]:
    """A form's settings as a struct, which checks them and gives their schema."""
    types = typing.get_type_hints(kind, localns={"Predictor": Predictor}, include_extras=True)
    fields: list[tuple[str, type] | tuple[str, type, object]] = []
    for field in dataclasses.fields(kind):
        default = field.default_factory() if callable(field.default_factory) else field.default
        if default is dataclasses.MISSING:
            default = msgspec.NODEFAULT
        fields.append((field.name, types[field.name], default))
    return msgspec.defstruct(kind.__name__, fields, kw_only=True)


def sequences(keys: type[msgspec.Struct]) -> list[str]:
    """The settings for which a list is one value, and no sweep."""
    fields = msgspec.structs.fields(keys)
    return [field.name for field in fields if typing.get_origin(field.type) is tuple]


def label_of(form: ModelForm) -> str:
    """Its name, and the settings that are not its defaults."""
    defaults = {field.name: field.default for field in dataclasses.fields(form)}
    changed = {key: value for key, value in form.settings().items() if value != defaults[key]}
    return form.name + suffix(changed)


def swept(form: ModelForm, among: Sequence[ModelForm]) -> dict[str, object]:
    """The settings that differ between the forms of its name."""
    namesakes = [each.settings() for each in among if each.name == form.name]
    return {
        key: value
        for key, value in form.settings().items()
        if any(other.get(key) != value for other in namesakes)
    }


def _require_hashable(form: ModelForm) -> None:
    """A study groups its candidates by their form."""
    for key, value in form.settings().items():
        if not isinstance(value, Hashable):
            raise InputError(f"{form.name}: {key} cannot be a {type(value).__name__}; use a tuple")


def _as_form(given: object) -> ModelForm | type[ModelForm]:
    if isinstance(given, str):
        return lookup(given)
    if isinstance(given, ModelForm) or (isinstance(given, type) and issubclass(given, ModelForm)):
        if not given.name:
            raise InputError("this ModelForm needs a `name`, by which its saved models are read")
        return given
    raise InputError("a model is a name, a mapping such as {name: linear}, or a ModelForm")
