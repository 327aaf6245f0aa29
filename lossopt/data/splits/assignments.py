"""Which rows each fold trains on and which it holds out, for each kind of split."""

import math

import numpy as np

from lossopt.data.splits.keys import distinct_count, shuffled_labels
from lossopt.errors import InputError
from lossopt.support.arrays import Floats, Integers, Mask

TRAIN, TEST, UNUSED = 0, 1, 2
MIN_TRAINING_ROWS = 2
OUTSIDE = 255
"""The label of rows that no fold uses."""

# Every row has a one-byte label, shared by the folds of a repeat; a fold gives each label a role.
Assignment = tuple[Integers, Integers]


def label_roles(train: list[int] | range, test: list[int] | range) -> Integers:
    roles = np.full(OUTSIDE + 1, UNUSED, np.int8)
    roles[list(train)] = TRAIN
    roles[list(test)] = TEST
    return roles


def _too_few(what: str, have: int, things: str, advice: str) -> InputError:
    return InputError(f"too few {things} for {what}: there are {have:,}. {advice}")


def weighty_folds(assignments: list[Assignment], counted: Mask, what: str) -> list[Assignment]:
    """Without the folds that have nothing to train on or nothing to score."""
    kept = [
        (labels, roles)
        for labels, roles in assignments
        if np.bincount(roles[labels[counted]], minlength=UNUSED)[[TRAIN, TEST]].all()
    ]
    if not kept:
        raise InputError(f"in {what}, all training rows or all held-out rows have weight 0")
    return kept


def holdout(
    keys: Integers | None, rows: int, fraction: float, rng: np.random.Generator, what: str
) -> Assignment:
    count = distinct_count(keys, rows)
    tested = max(1, round(count * fraction))
    if count - tested < MIN_TRAINING_ROWS:
        advice = "Lower split.test_fraction, or set split.kind to none"
        raise _too_few(what, count, "rows" if keys is None else "distinct rows", advice)
    labels = np.zeros(count, np.uint8)
    labels[:tested] = 1
    rng.shuffle(labels)
    return labels if keys is None else labels[keys], label_roles(train=[0], test=[1])


def shuffled_folds(
    keys: Integers | None, rows: int, folds: int, rng: np.random.Generator, what: str
) -> list[Assignment]:
    advice = f"That cannot fill {folds} folds; lower split.folds, or set split.kind to none"
    if keys is None:
        if rows < folds or rows - math.ceil(rows / folds) < MIN_TRAINING_ROWS:
            raise _too_few(what, rows, "rows", advice)
        labels = shuffled_labels(rows, folds, np.uint8, rng)
    else:
        sizes = np.bincount(keys)
        if len(sizes) < folds:
            raise _too_few(what, len(sizes), "groups or distinct rows", advice)
        order = rng.permutation(len(sizes))
        cuts = _cuts(np.cumsum(sizes[order]), np.arange(1, folds) * rows / folds)
        by_group = np.empty(len(sizes), np.uint8)
        by_group[order] = _runs(cuts, len(sizes))
        labels = by_group[keys]
    return [(labels, label_roles(train=range(folds), test=[fold])) for fold in range(folds)]


def time_windows(
    keys: Integers | None, rows: int, folds: int, gap: int, what: str
) -> list[Assignment]:
    """Equal test windows at the end of time, each trained on all that came `gap` rows before."""
    ends = np.arange(1, rows + 1, dtype=np.int32) if keys is None else np.cumsum(np.bincount(keys))
    advice = f"That cannot fill {folds} windows; lower split.folds or split.gap"
    if len(ends) <= folds:
        raise _too_few(what, len(ends), "rows" if keys is None else "distinct times", advice)
    window = rows // (folds + 1)
    # The gap must not swallow a first time that has most of the first window's rows.
    earliest = int(np.searchsorted(ends, int(ends[0]) + gap)) + 1 if gap < window else 1
    starts = _cuts(ends, rows - window * np.arange(folds, 0, -1), earliest)
    stops = np.searchsorted(ends, ends[starts - 1] - gap, side="right")
    if not stops[0] or ends[stops[0] - 1] < MIN_TRAINING_ROWS:
        raise _too_few(what, rows, "rows", advice)
    cuts = np.union1d(starts, stops)
    labels = _runs(cuts, len(ends))
    tests = [*labels[starts], len(cuts) + 1]
    roles = [
        label_roles(train=range(labels[stop]), test=range(tests[fold], tests[fold + 1]))
        for fold, stop in enumerate(stops)
    ]
    labels = labels if keys is None else labels[keys]
    return [(labels, role) for role in roles]


def _cuts(ends: Integers, wanted: Floats | Integers, least: int = 1) -> Integers:
    """How many whole runs come nearest to each wanted row count, with no stretch left empty."""
    cuts = np.searchsorted(ends, np.ceil(wanted).astype(ends.dtype)) + 1
    cuts -= (cuts > 1) & (wanted - ends[cuts - 2] < ends[cuts - 1] - wanted)
    cuts[0] = max(cuts[0], least)
    steps = np.arange(len(cuts))
    return np.minimum(np.maximum.accumulate(cuts - steps), len(ends) - len(cuts)) + steps


def _runs(cuts: Integers, length: int) -> Integers:
    """0 up to the first cut, 1 up to the second, and so on."""
    return np.repeat(np.arange(len(cuts) + 1, dtype=np.uint8), np.diff([0, *cuts, length]))


def thinned(assignments: list[Assignment], order: Integers, most: int) -> list[Assignment]:
    """Each fold with only its first training rows in this order, so that smaller sets nest."""
    kept_folds: list[Assignment] = []
    for labels, roles in assignments:
        own = roles[labels]
        kept = order[own[order] == TRAIN][:most]
        own[own == TRAIN] = UNUSED
        own[kept] = TRAIN
        kept_folds.append((own, label_roles(train=[TRAIN], test=[TEST])))
    return kept_folds
