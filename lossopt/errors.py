"""The errors and warnings that lossopt raises on purpose, and the wording that they share."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """The data, config or arguments cannot be used. The message says where and what to do."""


class ConvergenceWarning(UserWarning):
    """A fit stopped short of its optimum, or diverged. Its `status` says which."""


class UndefinedMetricWarning(UserWarning):
    """A metric has no value on these rows, and is NaN. The result's `reasons` says why."""


class UnfamiliarDataWarning(UserWarning):
    """Predictions may be poor, as for unseen levels or values far outside the training range."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest name or else the choices."""
    folded = {choice.casefold(): choice for choice in known}
    typed = str(name)[:200].casefold()
    swapped = [choice for choice in folded if sorted(choice) == sorted(typed)]
    nearest = difflib.get_close_matches(typed, swapped or folded, n=1, cutoff=0.5)
    if nearest:
        return f"unknown {kind} {name!r}; did you mean {folded[nearest[0]]!r}?"
    return f"unknown {kind} {name!r}; choose from {listing(folded.values(), most=30)}"


def listing(names: Iterable[str], most: int = 8) -> str:
    """Join names with commas, cutting a long list short."""
    names = list(names)
    if len(names) <= most + 2:  # counting the last two would take as much room as naming them
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"
