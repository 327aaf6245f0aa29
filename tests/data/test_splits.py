import numpy as np
import pytest
from sklearn.model_selection import TimeSeriesSplit

from lossopt.data.options import SplitOptions
from lossopt.data.splits.assignments import TEST, TRAIN, UNUSED
from lossopt.data.splits.order import order_notes
from lossopt.data.splits.split import make_split
from lossopt.errors import InputError


@pytest.fixture
def split(load):
    def split(rows, keys=None, seed=0, **options):
        frame = {"y": np.arange(rows) % 3} | ({} if keys is None else {"k": keys})
        table = load(frame, keep=list(frame)[1:], totals="keep")
        return make_split(
            table, SplitOptions(column=None if keys is None else "k", **options), seed
        )

    return split


def all_parts(split):
    return np.array([split.roles(fold) for fold in range(split.folds)])


def test_each_repeat_tests_every_row_once(split):
    parts = all_parts(split(23, repeats=2))
    assert parts.dtype == np.int8
    assert (parts[:5].sum(0) == 1).all() and (parts[5:].sum(0) == 1).all()
    assert set(parts.sum(1)) == {4, 5}
    assert (parts[:5] != parts[5:]).any()
    assert (parts == all_parts(split(23, repeats=2))).all()
    assert (parts != all_parts(split(23, repeats=2, seed=1))).any()


def test_none_holdout_and_a_test_file(split, load, write):
    assert all_parts(split(4, kind="none")).tolist() == [[TRAIN] * 4]
    assert all_parts(split(50, kind="holdout", test_fraction=0.3)).sum(1).tolist() == [15]
    table = load("x,y\n1,1\n2,3\n", test_path=write("x,y\n5,5\n", "test.csv"))
    assert all_parts(make_split(table, SplitOptions(), 0)).tolist() == [[TRAIN, TRAIN, TEST]]


@pytest.mark.parametrize(("rows", "folds", "gap"), [(50, 5, 0), (103, 3, 7), (64, 4, 12)])
def test_time_agrees_with_scikit_learn(split, rows, folds, gap):
    ours = all_parts(split(rows, kind="time", folds=folds, gap=gap))
    theirs = TimeSeriesSplit(folds, gap=gap).split(np.zeros(rows))
    for parts, (train, test) in zip(ours, theirs, strict=True):
        assert np.flatnonzero(parts == TRAIN).tolist() == train.tolist()
        assert np.flatnonzero(parts == TEST).tolist() == test.tolist()


@pytest.mark.parametrize("kind", ["group", "time"])
@pytest.mark.parametrize("seed", range(8))
def test_keys_are_never_divided_outside_or_inside(split, kind, seed):
    rng = np.random.default_rng(seed)
    keys = (rng.random(6000) ** 2 * rng.choice([40, 200, 3000])).astype(int)
    gap = int(rng.integers(20)) if kind == "time" else 0
    outer = split(len(keys), keys, kind=kind, gap=gap)
    inner = outer.inner(outer.folds - 1)
    assert 3 <= inner.folds <= 5
    assert (all_parts(inner)[:, outer.roles(outer.folds - 1) != TRAIN] == UNUSED).all()
    for parts in (*all_parts(outer), *all_parts(inner), *all_parts(outer.inner(None))):
        train, test = keys[parts == TRAIN], keys[parts == TEST]
        assert len(train) and len(test)
        assert len(set(zip(keys, parts, strict=True))) == len(set(keys))
        if kind == "time":
            assert train.max() < test.min()
            assert ((keys > train.max()) & (keys < test.min())).sum() >= gap
    assert len(set(zip(keys, outer.units, strict=True))) == len(set(keys))
    assert len(set(outer.units)) == outer.unit_count <= 1000
    if kind == "time":
        assert (np.diff(outer.units[np.argsort(keys)]) >= 0).all()


def test_units_of_plain_rows(split):
    assert split(30).units.tolist() == list(range(30))
    assert set(np.bincount(split(2500).units)) == {2, 3}
    timed = split(6000, kind="time")
    assert timed.units.tolist() == [0] * 1000 + np.repeat(range(1000), 5).tolist()


def test_spellings_of_a_group_stay_together(split):
    assert split(4, ["a", "B", "A", "b"], kind="group", folds=2).units.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("rows", "keys", "options", "message"),
    [
        (4, None, {}, "too few rows"),
        (2, None, {"kind": "holdout"}, "too few rows"),
        (30, None, {"kind": "time", "gap": 5}, "too few rows"),
        (6, [1, 2] * 3, {"kind": "group"}, "too few groups"),
        (6, [1, 2] * 3, {"kind": "time"}, "too few distinct times"),
        (6, [*"ababab"], {"kind": "time"}, "dates or numbers"),
        (3, [1, None, 2], {"kind": "group"}, "row 2, column 'k'"),
    ],
)
def test_impossible_splits(split, rows, keys, options, message):
    with pytest.raises(InputError, match=message):
        split(rows, keys, **options)


def time_note(table):
    return "".join(order_notes(table, SplitOptions()))


def test_time_order_is_noticed(load):
    noise = np.random.default_rng(0).normal(size=(2, 200))
    days = [f"{day}/{month}/2020" for month in range(1, 11) for day in range(1, 21)]
    assert "'d'" in time_note(load({"d": days, "y": noise[0]}, ignore=("d",)))
    assert "autocorrelation" in time_note(load({"y": noise[0].cumsum()}))
    assert not time_note(load({"y": noise[0]}))
    assert not time_note(load({"y": np.sort(noise[0])}))
    speed = np.sort(noise[0])
    assert not time_note(load({"speed": speed, "y": 5 * speed + noise[1]}))
