"""The Split of a table: its folds, and the units that intervals resample."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from lossopt.data.options import SplitOptions
from lossopt.data.splits.assignments import (
    OUTSIDE,
    TEST,
    TRAIN,
    Assignment,
    holdout,
    label_roles,
    shuffled_folds,
    thinned,
    time_windows,
    weighty_folds,
)
from lossopt.data.splits.copies import find_copies
from lossopt.data.splits.keys import distinct_count, keys_of, renumbered
from lossopt.data.splits.order import require_oldest_first
from lossopt.data.splits.units import buckets, stretches, tested_buckets
from lossopt.data.table import Table
from lossopt.errors import InputError
from lossopt.support.arrays import Integers, Mask

INNER_FOLDS = 5

Dependence = Literal["rows", "groups", "time"]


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
        keys = None if self.keys is None else renumbered(self.keys[inside])
        rows = int(inside.sum())
        distinct = distinct_count(keys, rows)
        kind = {"rows": "kfold", "groups": "group", "time": "time"}[self.dependence]
        folds = min(INNER_FOLDS, distinct // 2 if kind == "time" else distinct)
        rng = np.random.default_rng([self.seed, 3, 0 if fold is None else fold + 1])
        try:
            if kind == "time":
                assignments = time_windows(keys, rows, max(folds, 1), self.gap, kind)
            else:
                assignments = shuffled_folds(keys, rows, max(folds, 2), rng, kind)
        except InputError:
            raise InputError(
                f"too few training rows ({rows:,}) for the inner {kind} split that tuning needs; "
                "give the tuned setting a fixed value"
            ) from None
        labels = np.full(len(inside), OUTSIDE, np.uint8)
        labels[inside] = assignments[0][0]
        return replace(self, kind=kind, assignments=[(labels, roles) for _, roles in assignments])


def make_split(table: Table, options: SplitOptions, seed: int) -> Split:
    rows, kind = table.rows, options.kind
    keys = None if options.column is None else keys_of(table, options.column, kind)
    rng = np.random.default_rng([seed, 2])
    what = f"a {kind} split of {table.name}"
    assignments: list[Assignment] = []
    if table.test_rows or kind == "none":
        labels = np.zeros(rows, np.uint8)
        labels[rows - table.test_rows :] = 1
        assignments = [(labels, label_roles(train=[0], test=[1]))]
    elif kind == "time":
        if keys is None:
            require_oldest_first(table)
        assignments = time_windows(keys, rows, options.folds, options.gap, what)
    else:
        keys = find_copies(table) if keys is None else keys
        for _ in range(options.repeats):
            if kind == "holdout":
                assignments.append(holdout(keys, rows, options.test_fraction, rng, what))
            else:
                assignments += shuffled_folds(keys, rows, options.folds, rng, what)
    if table.weight and (table.test_rows or kind != "none"):
        assignments = weighty_folds(assignments, table.counted, what)

    dependence: Dependence
    if kind == "time":
        tested = np.any([roles == TEST for _, roles in assignments], axis=0)[assignments[0][0]]
        dependence, units = "time", stretches(keys, tested)
    else:
        dependence = "groups" if kind == "group" else "rows"
        units = buckets(keys, rows, seed)
        if table.test_rows or (kind == "holdout" and options.repeats == 1):
            # As `judge` would resample them, which sees the held-out rows alone.
            [(sides, roles)] = assignments
            units = tested_buckets(keys, (roles[sides] == TEST) & table.counted, seed)
    if options.train_rows:
        order = np.random.default_rng([seed, 6]).permutation(rows)
        if kind == "time":  # the latest rows
            order = (np.arange(rows) if keys is None else np.argsort(keys, kind="stable"))[::-1]
        assignments = thinned(assignments, order[table.counted[order]], options.train_rows)
    name, count = "holdout" if table.test_rows else kind, int(units.max()) + 1
    return Split(name, dependence, units, count, assignments, keys, options.gap, seed)


def given_split(table: Table, options: SplitOptions, seed: int) -> Split:
    """For predictions made elsewhere: every row is held out, and `options` say how they depend."""
    tested, kind = table.counted, options.kind
    keys = None if options.column is None else keys_of(table, options.column, kind)
    if keys is None and not _predicts_classes(table):
        keys = find_copies(table)
    dependence: Dependence = "time" if kind == "time" else "groups" if kind == "group" else "rows"
    units = stretches(keys, tested) if kind == "time" else tested_buckets(keys, tested, seed)
    if not units.any():
        things = {"time": "times", "groups": "groups", "rows": "distinct rows"}[dependence]
        raise InputError(f"too few {things} for an interval: it takes at least two")
    everything = tested.astype(np.uint8), label_roles(train=[], test=[1])
    return Split("given", dependence, units, int(units.max()) + 1, [everything], keys, 0, seed)


def _predicts_classes(table: Table) -> bool:
    """Rounded predictions agree in unrelated rows, so they are no sign that rows are copies."""
    targets = table.column(table.target).unique().implode()
    hits = (table.column(name).is_in(targets).sum() for name in table.features)
    return all(count > table.rows / 2 for count in hits)
