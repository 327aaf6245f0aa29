"""Which rows each fold trains and tests on, and which rows stand or fall together."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from lossopt.data.copies import find_copies
from lossopt.data.options import SplitOptions
from lossopt.data.order import require_oldest_first
from lossopt.data.table import Table
from lossopt.data.terms import level_key
from lossopt.errors import InputError
from lossopt.support.arrays import Floats, Integers, Mask

TRAIN, TEST, UNUSED = 0, 1, 2
MAX_UNITS = 1_000
INNER_FOLDS = 5
MIN_TRAINING_ROWS = 2
_OUTSIDE = 255

Dependence = Literal["rows", "groups", "time"]
# Every row has a one-byte label, shared by the folds of a repeat; a fold gives each label a role.
Assignment = tuple[Integers, Integers]


@dataclass(frozen=True)
class Split:
    """`keys` number each row's group, set of copies or time; None if each row is its own."""

    kind: str
    dependence: Dependence
    units: Integers
    unit_count: int
    assignments: list[Assignment]
    keys: Integers | None
    gap: int
    seed: int

    @property
    def folds(self) -> int:
        return len(self.assignments)

    def most_training_rows(self, counted: Mask) -> int:
        return max(int(np.sum(counted & (self.roles(at) == TRAIN))) for at in range(self.folds))

    @property
    def copies(self) -> int:
        """How many rows repeat an earlier one, and are kept in its fold."""
        if self.dependence != "rows" or self.keys is None:
            return 0
        return len(self.keys) - int(self.keys.max()) - 1

    def seen_in_training(self, copies: Integers, counted: Mask) -> int:
        """How many `counted` rows are held out while one of their copies is trained on."""
        seen = np.zeros(len(copies), bool)
        for roles in map(self.roles, range(self.folds)):
            seen |= (roles == TEST) & np.isin(copies, copies[counted & (roles == TRAIN)])
        return int(np.sum(seen & counted))

    def roles(self, fold: int) -> Integers:
        """TRAIN, TEST or UNUSED for every row of the table."""
        labels, roles = self.assignments[fold]
        return roles[labels]

    def inner(self, fold: int | None) -> "Split":
        """A split of the same nature within a fold's training rows, or all rows, for tuning."""
        inside = np.ones(len(self.units), bool) if fold is None else self.roles(fold) == TRAIN
        keys = None if self.keys is None else _renumber(self.keys[inside])
        rows = int(inside.sum())
        distinct = _distinct(keys, rows)
        kind = {"rows": "kfold", "groups": "group", "time": "time"}[self.dependence]
        folds = min(INNER_FOLDS, distinct // 2 if kind == "time" else distinct)
        rng = np.random.default_rng([self.seed, 3, 0 if fold is None else fold + 1])
        try:
            if kind == "time":
                assignments = _windows(keys, rows, max(folds, 1), self.gap, kind)
            else:
                assignments = _shuffled_folds(keys, rows, max(folds, 2), rng, kind)
        except InputError:
            raise InputError(
                f"too few training rows ({rows:,}) for the inner {kind} split that tuning needs; "
                "give the tuned setting a fixed value"
            ) from None
        labels = np.full(len(inside), _OUTSIDE, np.uint8)
        labels[inside] = assignments[0][0]
        return replace(self, kind=kind, assignments=[(labels, roles) for _, roles in assignments])


def make_split(table: Table, options: SplitOptions, seed: int) -> Split:
    rows, kind = table.rows, options.kind
    keys = None if options.column is None else _keys(table, options.column, kind)
    rng = np.random.default_rng([seed, 2])
    what = f"a {kind} split of {table.name}"
    assignments: list[Assignment] = []
    if table.test_rows or kind == "none":
        labels = np.zeros(rows, np.uint8)
        labels[rows - table.test_rows :] = 1
        assignments = [(labels, _roles(train=[0], test=[1]))]
    elif kind == "time":
        if keys is None:
            require_oldest_first(table)
        assignments = _windows(keys, rows, options.folds, options.gap, what)
    else:
        keys = find_copies(table) if keys is None else keys
        for _ in range(options.repeats):
            if kind == "holdout":
                assignments.append(_holdout(keys, rows, options.test_fraction, rng, what))
            else:
                assignments += _shuffled_folds(keys, rows, options.folds, rng, what)
    if table.weight and (table.test_rows or kind != "none"):
        assignments = _weighty_folds(assignments, table.counted, what)

    dependence: Dependence
    if kind == "time":
        tested = np.any([roles == TEST for _, roles in assignments], axis=0)[assignments[0][0]]
        dependence, units = "time", _stretches(keys, tested)
    else:
        dependence = "groups" if kind == "group" else "rows"
        units = _buckets(keys, rows, seed)
        if table.test_rows or (kind == "holdout" and options.repeats == 1):
            # As `judge` would resample them, which sees the held-out rows alone.
            [(sides, roles)] = assignments
            units = _tested_buckets(keys, (roles[sides] == TEST) & table.counted, seed)
    if options.train_rows:
        order = np.random.default_rng([seed, 6]).permutation(rows)
        if kind == "time":  # the latest rows
            order = (np.arange(rows) if keys is None else np.argsort(keys, kind="stable"))[::-1]
        assignments = _thinned(assignments, order[table.counted[order]], options.train_rows)
    name, count = "holdout" if table.test_rows else kind, int(units.max()) + 1
    return Split(name, dependence, units, count, assignments, keys, options.gap, seed)


def given_split(table: Table, options: SplitOptions, seed: int) -> Split:
    """For predictions made elsewhere: every row is held out, and `options` say how they depend."""
    tested, kind = table.counted, options.kind
    keys = None if options.column is None else _keys(table, options.column, kind)
    if keys is None and not _predicts_classes(table):
        keys = find_copies(table)
    dependence: Dependence = "time" if kind == "time" else "groups" if kind == "group" else "rows"
    units = _stretches(keys, tested) if kind == "time" else _tested_buckets(keys, tested, seed)
    if not units.any():
        things = {"time": "times", "groups": "groups", "rows": "distinct rows"}[dependence]
        raise InputError(f"too few {things} for an interval: it takes at least two")
    everything = tested.astype(np.uint8), _roles(train=[], test=[1])
    return Split("given", dependence, units, int(units.max()) + 1, [everything], keys, 0, seed)


def _predicts_classes(table: Table) -> bool:
    """Rounded predictions agree in unrelated rows, so they are no sign that rows are copies."""
    targets = table.column(table.target).unique().implode()
    hits = (table.column(name).is_in(targets).sum() for name in table.features)
    return all(count > table.rows / 2 for count in hits)


def _thinned(assignments: list[Assignment], order: Integers, most: int) -> list[Assignment]:
    """Each fold with only its first training rows in this order, so that smaller sets nest."""
    thinned: list[Assignment] = []
    for labels, roles in assignments:
        own = roles[labels]
        kept = order[own[order] == TRAIN][:most]
        own[own == TRAIN] = UNUSED
        own[kept] = TRAIN
        thinned.append((own, _roles(train=[TRAIN], test=[TEST])))
    return thinned


def _keys(table: Table, name: str, kind: str) -> Integers:
    values = table.column(name)
    if values.has_nulls():
        raise InputError(
            f"{table.locate(values.is_null().arg_true()[0])}, column {values.name!r}: a missing "
            f"value, but every row needs its {kind}"
        )
    if values.dtype == pl.String and kind == "time":
        raise InputError(
            f"{table.name}: the times in {values.name!r} must be dates or numbers, not text such "
            f"as {values[0][:60]!r}. If the rows are in order, number them"
        )
    if values.dtype == pl.String:
        spelt = values.unique()
        ranks = pl.Series([level_key(level) for level in spelt]).rank("dense") - 1
        return values.replace_strict(spelt, ranks).to_numpy().astype(np.int32)
    return (values.rank("dense") - 1).to_numpy().astype(np.int32)


def _distinct(keys: Integers | None, rows: int) -> int:
    return rows if keys is None else int(keys.max()) + 1


def _renumber(keys: Integers) -> Integers:
    """Close the gaps in the numbering, keeping its order."""
    present = np.zeros(int(keys.max()) + 1, bool)
    present[keys] = True
    return (np.cumsum(present, dtype=np.int32) - 1)[keys]


def _roles(train: list[int] | range, test: list[int] | range) -> Integers:
    roles = np.full(_OUTSIDE + 1, UNUSED, np.int8)
    roles[list(train)] = TRAIN
    roles[list(test)] = TEST
    return roles


def _too_few(what: str, have: int, things: str, advice: str) -> InputError:
    return InputError(f"too few {things} for {what}: there are {have:,}. {advice}")


def _weighty_folds(assignments: list[Assignment], counted: Mask, what: str) -> list[Assignment]:
    """Without the folds that have nothing to train on or nothing to score."""
    kept = [
        (labels, roles)
        for labels, roles in assignments
        if np.bincount(roles[labels[counted]], minlength=UNUSED)[[TRAIN, TEST]].all()
    ]
    if not kept:
        raise InputError(f"in {what}, all training rows or all held-out rows have weight 0")
    return kept


def _holdout(
    keys: Integers | None, rows: int, fraction: float, rng: np.random.Generator, what: str
) -> Assignment:
    count = _distinct(keys, rows)
    tested = max(1, round(count * fraction))
    if count - tested < MIN_TRAINING_ROWS:
        advice = "Lower split.test_fraction, or set split.kind to none"
        raise _too_few(what, count, "rows" if keys is None else "distinct rows", advice)
    labels = np.zeros(count, np.uint8)
    labels[:tested] = 1
    rng.shuffle(labels)
    return labels if keys is None else labels[keys], _roles(train=[0], test=[1])


def _shuffled_folds(
    keys: Integers | None, rows: int, folds: int, rng: np.random.Generator, what: str
) -> list[Assignment]:
    advice = f"That cannot fill {folds} folds; lower split.folds, or set split.kind to none"
    if keys is None:
        if rows < folds or rows - math.ceil(rows / folds) < MIN_TRAINING_ROWS:
            raise _too_few(what, rows, "rows", advice)
        labels = _dealt(rows, folds, np.uint8, rng)
    else:
        sizes = np.bincount(keys)
        if len(sizes) < folds:
            raise _too_few(what, len(sizes), "groups or distinct rows", advice)
        order = rng.permutation(len(sizes))
        cuts = _cuts(np.cumsum(sizes[order]), np.arange(1, folds) * rows / folds)
        by_group = np.empty(len(sizes), np.uint8)
        by_group[order] = _runs(cuts, len(sizes))
        labels = by_group[keys]
    return [(labels, _roles(train=range(folds), test=[fold])) for fold in range(folds)]


def _windows(keys: Integers | None, rows: int, folds: int, gap: int, what: str) -> list[Assignment]:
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
        _roles(train=range(labels[stop]), test=range(tests[fold], tests[fold + 1]))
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


def _dealt(count: int, hands: int, dtype: type[np.integer], rng: np.random.Generator) -> Integers:
    labels = np.tile(np.arange(hands, dtype=dtype), count // hands + 1)[:count]
    rng.shuffle(labels)
    return labels


def _buckets(keys: Integers | None, rows: int, seed: int) -> Integers:
    count = _distinct(keys, rows)
    if count <= MAX_UNITS:
        units: Integers = np.arange(count, dtype=np.int16)
    else:
        units = _dealt(count, MAX_UNITS, np.int16, np.random.default_rng([seed, 4]))
    return units if keys is None else units[keys]


def _tested_buckets(keys: Integers | None, tested: Mask, seed: int) -> Integers:
    units, own = np.zeros(len(tested), np.int16), None if keys is None else _renumber(keys[tested])
    units[tested] = _buckets(own, int(tested.sum()), seed)
    return units


def _stretches(keys: Integers | None, tested: Mask) -> Integers:
    rows = int(tested.sum())
    if keys is None:
        count = min(rows, MAX_UNITS)
        sizes = np.diff(np.arange(count + 1) * rows // count)
        times: Integers = np.repeat(np.arange(count, dtype=np.int16), sizes)
    else:
        times = _renumber(keys[tested])
        sizes = np.bincount(times)
        if len(sizes) > MAX_UNITS:
            times = _renumber((np.cumsum(sizes) - sizes) * MAX_UNITS // rows)[times]
    units = np.zeros(len(tested), np.int16)
    units[tested] = times
    return units
