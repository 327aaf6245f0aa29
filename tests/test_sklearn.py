import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import QuantileRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import lossopt
from lossopt import losses
from lossopt.sklearn import LossRegressor

random = np.random.default_rng(0)
X = random.normal(size=(120, 2))
y = X @ [1, 2] + random.normal(0, 0.1, 120) + 50 * (np.arange(120) % 10 == 0)


@pytest.mark.parametrize("loss", ["mse", "mae", "mape", "huber", "poisson"])
def test_passes_scikit_learns_checks(loss):
    check_estimator(LossRegressor(loss), on_skip=None)


@pytest.mark.parametrize("loss", ["huber", losses.Huber(delta=3.0)])
def test_grid_search_reaches_the_loss_in_a_pipeline(loss):
    pipeline = make_pipeline(StandardScaler(), LossRegressor(loss))
    grid = {"lossregressor__loss__delta": [100.0, 0.2]}
    search = GridSearchCV(pipeline, grid, scoring="neg_median_absolute_error").fit(X, y)
    assert search.best_estimator_[-1].loss_.delta == 0.2


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_weighted_frames_match_scikit_learn(frame):
    table, w = frame({"a": X[:, 0], "b": X[:, 1]}), np.linspace(1, 5, 120)
    ours = LossRegressor("mae").fit(table, y, sample_weight=w)
    assert list(ours.feature_names_in_) == ["a", "b"]
    assert ours.predict(table) == pytest.approx(QuantileRegressor(alpha=0).fit(X, y, w).predict(X))


def test_warns_when_unconverged():
    with pytest.warns(lossopt.ConvergenceWarning):
        LossRegressor("mae", steps=1).fit(X, y)


def test_missing_scikit_learn_names_the_extra():
    code = "import sys; sys.modules['sklearn'] = None; import lossopt.sklearn"
    assert (
        b"lossopt[sklearn]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True).stderr
    )
