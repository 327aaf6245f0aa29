"""Smooth losses and the lasso beside their fastest peers, and a first fit in a new process.

python benchmarks/smooth.py [SHAPE ...] [LOSS ...]

A cell is the peer's time over ours. † marks a peer that stopped over 1e-6 above our objective,
and ‡ one that ended that far below it.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import peers
from tables import SHAPES, table
from timing import best_of, duration, header, in_new_process, row

import lossopt

LOSSES = "lasso pseudo_huber log_cosh expectile barron linex huber poisson gamma tweedie".split()  # noqa: SIM905
ROWS = "import numpy as np\nX = np.random.default_rng(0).normal(size=(2000, 10))\n"
ROWS += "y = np.random.default_rng(1).poisson(np.exp(1 + X[:, 0] / 2))"


def standardised(shape):
    frame = table(*SHAPES[shape])
    X = pd.get_dummies(frame.drop("y").to_pandas(), drop_first=True).to_numpy(float)
    return np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0)), frame["y"].to_numpy()


def lead(name, X, y):
    if name == "lasso":
        loss, rivals, l1 = "mse", peers.penalised("mse", X, y, l1=1.0), 1.0
    else:
        (loss, rivals), l1 = peers.contest(name, X, y), 0.0
    ours, fit = best_of(partial(lossopt.fit, X, y, loss, l1=l1), 0.3, 5)
    assert fit.gap < 1e-6
    theirs, beta = min((best_of(call, 1.0, 4) for call in rivals.values()), key=lambda run: run[0])
    above = peers.excess(beta, fit, X, y, l1)
    return f"{theirs / ours:.1f}×" + ("‡" if above < -1e-6 else "" if above <= 1e-6 else "†")


def first_fits():
    header("First fit, with imports", "lossopt", "scikit-learn", "Lead")
    for name in ("huber", "poisson"):
        peer = f"{name.title()}Regressor"
        ours = in_new_process(ROWS, f"import lossopt\nlossopt.fit(X, y, {name!r})")
        theirs = in_new_process(ROWS, f"from sklearn.linear_model import *\n{peer}().fit(X, y)")
        row(name, duration(ours), duration(theirs), f"{theirs / ours:.1f}×")


def main(*words):
    warnings.simplefilter("ignore")
    shapes = [word for word in words if word in SHAPES] or ["usual", "wide", "categories"]
    tables = [standardised(shape) for shape in shapes]
    header("Fit", *shapes)
    for name in [word for word in words if word in LOSSES] or LOSSES:
        row(name, *(lead(name, X, y) for X, y in tables))
    if not words:
        print()
        first_fits()


if __name__ == "__main__":
    main(*sys.argv[1:])
