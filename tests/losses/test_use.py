import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import lossopt
from docs.make_losses import table
from lossopt import losses
from lossopt.losses.registry import BUILT_IN
from lossopt.sklearn import LossRegressor

random = np.random.default_rng(0)
X = random.uniform(size=(80, 2))
y = (5 + X @ [1, 2]) * random.lognormal(0, 0.1, 80)


@pytest.mark.parametrize("name", BUILT_IN)
def test_trains_by_name_in_any_units(name):
    expected = lossopt.fit(X, y, name, "exact").predict(X)
    # The 1 in log(1 + y) ties MSLE to the units.
    tolerance = 0.03 if name == "msle" else 2e-3
    for solver in ("exact", "adam"):
        for unit in (1e-6, 1e6):
            found = lossopt.fit(X, y * unit, name, solver)
            assert found.predict(X) / unit == pytest.approx(expected, rel=tolerance)


class Scaled(losses.Loss):
    factor: float = 1.0

    def per_row(self, predictions, targets):
        return self.factor * (targets - predictions) ** 2


@pytest.mark.parametrize(
    "loss", [lambda p, y: 2 * (y - p) ** 2, Scaled(2.0), 0.5 * losses.MSE() + Scaled(1.5)]
)
def test_a_users_loss_works_everywhere(loss):
    design = np.column_stack([np.ones(80), X])
    beta, [squares], *_ = np.linalg.lstsq(design, y)
    assert lossopt.fit(X, y, loss).beta == pytest.approx(beta, rel=1e-4)
    assert LossRegressor(loss).fit(X, y).coef_ == pytest.approx(beta[1:], rel=1e-4)
    [score] = lossopt.evaluate(predictions=design @ beta, targets=y, metrics=[loss]).values()
    assert score == pytest.approx(2 * squares / 80)


def test_an_entry_point_adds_a_loss_and_nothing_heavy_loads(tmp_path):
    (info := tmp_path / "mine-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[lossopt.losses]\nmine = mine\n")
    (tmp_path / "mine.py").write_text(
        "from lossopt import losses\nclass Mine(losses.MSE):\n    name = 'mine'\n"
    )
    code = """
import sys, jax
before = dict(jax.config.values)
from lossopt import losses
assert losses.get("mine")(1.0, 4.0) == 9
assert before.items() <= jax.config.values.items()
assert not {"matplotlib", "polars", "pandas", "sklearn"} & sys.modules.keys()
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


def test_the_documented_table_is_current():
    assert table() in (Path(__file__).parents[2] / "docs/losses.md").read_text("utf-8")
