"""Giving each column its role: target, weight, feature, or none."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import polars as pl

from lossopt.data.columns.identifiers import holds_keys, why_left_out
from lossopt.data.columns.kinds import guess_kind, is_padded_code, sample_values
from lossopt.data.columns.spelling import ColumnKind
from lossopt.data.files.names import NAMELESS, find_column
from lossopt.data.files.source import POSITION, Source
from lossopt.data.options import DataOptions, setting
from lossopt.errors import InputError


@dataclass
class Roles:
    target: str
    weight: str | None
    exposure: str | None
    features: dict[str, ColumnKind] = field(default_factory=dict)
    kept: dict[str, ColumnKind] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    other_dates: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def leave_out(self, name: str, reason: str, advice: str = "") -> None:
        self.features.pop(name, None)
        self.left_out[name] = reason
        self.notes.append(f"Left out {name!r} as {reason}{advice}.")

    @property
    def kinds(self) -> dict[str, ColumnKind]:
        numbers = [name for name in (self.target, self.weight, self.exposure) if name is not None]
        return self.features | self.kept | dict.fromkeys(numbers, "number")


def assign_roles(
    source: Source, options: DataOptions, target: str, keep: Sequence[str], of_predictions: bool
) -> Roles:
    names = list(source.schema)
    features_key = "--predictions" if of_predictions else setting("features")

    def resolve(wanted: Iterable[str], key: str) -> list[str]:
        return [find_column(name, names, f"{source.name}, {key}") for name in wanted]

    weights = resolve([] if options.weight is None else [options.weight], setting("weight"))
    exposures = resolve([] if options.exposure is None else [options.exposure], setting("exposure"))
    asked = resolve(options.features or (), features_key)
    ignored = resolve(options.ignore, setting("ignore"))
    categorical = resolve(options.categorical, setting("categorical"))
    kept = resolve(keep, "split.column")
    amounts = {"weight": weights, "exposure": exposures}
    others_taken = {"ignore": ignored, "categorical": categorical, **amounts}
    taken = {features_key: asked} | {setting(key): each for key, each in others_taken.items()}
    for key, columns in taken.items():
        if target in columns:
            raise InputError(f"{target!r} is the target, so it cannot be in {key}")
    for key, columns in amounts.items():
        if columns and columns[0] in categorical:
            raise InputError(f"{columns[0]!r} is the {key}, so it cannot be a category")

    roles = Roles(target, next(iter(weights), None), next(iter(exposures), None))
    others = [name for name in names if name in asked or name not in (target, *weights, *exposures)]
    has_header = not all(NAMELESS.fullmatch(name) for name in names)
    for name in others:
        sample = sample_values(source, name)
        kind = "category" if name in categorical else guess_kind(name, sample)
        if of_predictions and name in asked:
            kind = "number"
        reason, advice = None, ""
        if name in ignored or (options.features is not None and name not in asked):
            reason = "ignored"
        elif sample.is_empty():
            reason = "empty"
        elif kind is None:
            reason = f"values of type {sample.dtype.base_type()}"
        elif name not in asked and (name in kept or name not in categorical):
            leading = name == names[0] and len(others) > 1
            reason = why_left_out(name, kind, sample, leading=leading, has_header=has_header)
            if name in kept and kind != "date":
                reason = "the split column"
            if reason:
                advice = f"; list it in {setting('features')} to use it"
            elif is_padded_code(sample) or (kind == "number" and holds_keys(name, sample)):
                kind = "category"
                roles.notes.append(f"Read {name!r} as a category, since its numbers are labels.")

        if reason is None and kind is not None:
            roles.features[name] = kind
        elif name in asked:
            raise InputError(
                f"{source.name}: column {name!r} cannot be in {features_key} ({reason})"
            )
        elif reason == "ignored":
            roles.left_out[name] = reason
        elif not (reason == "empty" and NAMELESS.fullmatch(name)):
            roles.leave_out(name, str(reason), advice)
        if name in kept:
            roles.kept[name] = kind or "category"
        elif reason == "ignored" and kind == "date":
            roles.other_dates.append(name)
    return roles


def check_weights(source: Source, name: str | None) -> None:
    if name is not None:
        _require(source, name, pl.col(name) >= 0, "a weight must be 0 or more")
        if not source.total((pl.col(name) > 0).sum()):
            raise InputError(f"{source.name}: every weight in column {name!r} is 0")


def check_exposure(source: Source, name: str | None, weight: str | None = None) -> None:
    if name is not None:
        unused = pl.lit(False) if weight is None else pl.col(weight) == 0
        _require(source, name, (pl.col(name) > 0) | unused, "an exposure must be above 0")


def _require(source: Source, name: str, holds: pl.Expr, rule: str) -> None:
    for frame in source.each(pl.col(POSITION, name).filter(~holds.fill_null(False))):
        if len(frame):
            position, value = frame.row(0)
            found = "missing" if value is None else f"{value:g}"
            raise InputError(f"{source.locate(position, name)}: {rule}, not {found}")
