"""NIST's Statistical Reference Datasets for linear least squares, which are not bundled."""

import os
import re
from pathlib import Path

import numpy as np

import lossopt

CERTIFIED_DIGITS = 15
LINES_BEFORE_DATA = 60


def files() -> list[Path]:
    folder = os.environ.get("LOSSOPT_TEST_DATA")
    return sorted(Path(folder, "nist").glob("*.dat")) if folder else []


def correct_digits(path: Path) -> float:
    """How many digits of the least accurate OLS coefficient agree with the certified one."""
    certified = dict(re.findall(r"(?m)^ +B(\d+) +(\S+)", path.read_text()))
    rows = np.loadtxt(path, skiprows=LINES_BEFORE_DATA)
    y, X, intercept = rows[:, 0], rows[:, 1:], "0" in certified
    if X.shape[1] == 1:  # a polynomial's file holds only x
        X = X ** np.arange(1, len(certified) - intercept + 1)
    fit = lossopt.ols(X, y, intercept=intercept)
    theirs = np.array(list(certified.values()), float)
    error = np.abs((fit.beta if intercept else fit.coef) / theirs - 1).max()
    return float(-np.log10(max(error, 10.0**-CERTIFIED_DIGITS)))
