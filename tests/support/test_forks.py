"""A forked worker either works or fails at once with the reason."""

import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")

SCRIPT = """
import multiprocessing
import numpy as np
import lossopt.study.api
from lossopt.support import forks

forks.PROBE_SECONDS = 1

def study():
    settings = {"losses": ["mse"], "solver": "exact", "split": "none"}
    return lossopt.run({"data": {"dataset": "cars"}} | settings).best

def own(predictions, targets):
    return (predictions - targets) ** 2

def fit(loss):
    return lossopt.fit(np.arange(9.0), np.arange(9.0) ** 2, loss).status

def in_a_fork(work, *arguments):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            print(pool.apply_async(work, arguments).get(30))
        except lossopt.InputError as error:
            print(error)
"""


def printed(code):
    done = subprocess.run([sys.executable, "-c", SCRIPT + code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_study_in_a_fork_is_refused_only_once_polars_has_started():
    before, after = printed("in_a_fork(study); study(); in_a_fork(study)")
    assert before == "mse"
    assert "forked after Polars" in after


def test_a_fit_in_a_fork_is_refused_only_if_it_needs_the_parents_jax():
    before, needless, needed = printed(
        'in_a_fork(fit, own); fit(own); in_a_fork(fit, "huber"); in_a_fork(fit, own)'
    )
    assert before == needless == "converged"
    assert "forked after JAX" in needed
