"""Why a ranking may be about more than the losses: fits short of their optimum, and sweeps."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import polars as pl

from lossopt.errors import listing
from lossopt.support.wording import gap_text

MOST_NAMED = 5
MANY_VALUES = 3  # from this many, the luck in picking the best of them is worth a sentence
SMALL_GAP = 1e-4  # it moves a score by far less than held-out rows can tell


class Shortfall(NamedTuple):
    """How a candidate's worst fit fell short of its optimum."""

    diverged: bool
    as_asked: bool
    """Whether it ran for a number of steps that the user set."""
    gap: float | None


def shortfalls(fits: pl.DataFrame, fixed_steps: Collection[str]) -> dict[str, Shortfall]:
    short = fits.filter(pl.col("status").is_in(["step_limit", "diverged"]))
    found = short.group_by("candidate", maintain_order=True).agg(
        (pl.col("status") == "diverged").any(), pl.col("gap").max()
    )
    return {
        label: Shortfall(diverged, label in fixed_steps and not diverged, gap)
        for label, diverged, gap in found.iter_rows()
    }


def of_training(found: Mapping[str, Shortfall]) -> Iterator[str]:
    mixed = "so the ranking partly compares optimizers, not losses"
    if diverged := [label for label, each in found.items() if each.diverged]:
        yield f"Caution: {listing(diverged)} diverged, {mixed}."
    if unasked := [label for label, each in found.items() if not (each.as_asked or each.diverged)]:
        yield f"Caution: {listing(unasked)} stopped short of the optimum, {mixed}."
    if asked := {label: each.gap for label, each in found.items() if each.as_asked}:
        subject = f"After the steps that were asked for, {listing(asked, MOST_NAMED)}"
        gaps = [gap for gap in asked.values() if gap is not None]
        if not gaps:
            yield f"{subject} had not come to rest, {mixed}."
            return
        said = f"{subject} ended with a gap to the optimum of up to {gap_text(max(gaps))}"
        yield f"{said}, {mixed}." if max(gaps) > SMALL_GAP else f"{said}."


def of_sweep(best: str, values: int) -> Iterator[str]:
    """`values` is the number of settings among which the best candidate was picked."""
    if values >= MANY_VALUES:
        yield (
            f"{best} is the best of {values:,} swept settings, picked on the held-out rows, so it "
            "will tend to score a little worse on new rows."
        )
