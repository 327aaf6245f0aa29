"""What a large table spares its later folds."""

import numpy as np
import polars as pl
import pytest

import lossopt
from lossopt.study.running import study


@pytest.fixture
def compare():
    rng = np.random.default_rng(0)
    table = pl.DataFrame({"x": (x := rng.normal(size=200)), "y": x + rng.standard_t(3, 200)})
    return lambda **settings: lossopt.compare(table, "y", losses=["huber"], **settings)


def test_only_the_first_fold_is_trained_and_the_scores_stay(compare, monkeypatch):
    every_fold = compare()
    monkeypatch.setattr(study, "LARGE_FOLD", 100)
    first_fold = compare()
    assert set(every_fold.curves["fold"]) == set(range(5))
    assert set(first_fold.curves["fold"]) == {0}
    assert first_fold.scores["value"].to_numpy() == pytest.approx(
        every_fold.scores["value"].to_numpy(), rel=1e-2, abs=1e-3, nan_ok=True
    )


def test_settings_of_the_users_train_every_fold(compare, monkeypatch):
    monkeypatch.setattr(study, "LARGE_FOLD", 100)
    assert set(compare(solver={"name": "adam", "steps": 5}).curves["fold"]) == set(range(5))
