"""Streaming, resuming and clusters give the numbers of a plain run."""

import contextlib
import signal
import socket
import subprocess
import sys

import pytest
from distributed import Client
from distributed.versions import get_package_info
from polars.testing import assert_frame_equal

import lossopt
from lossopt.solvers.fitter import Fitter
from lossopt.study.running import checkpoints, cluster, folds

LOSSES = [
    "mae",
    "huber",
    {"name": "mse", "target_transform": "log", "l2": "auto"},
    {"name": "mape", "solver": {"name": "adam", "steps": 10}},
]


@pytest.fixture(scope="module")
def parts(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    for index, part in enumerate(shop.iter_slices(110)):
        part.write_parquet(folder / f"{index}.parquet")
    return folder


def config(parts, **data):
    return {
        "data": {"path": parts, "target": "sales", "weight": "visits", **data},
        "split": {"kind": "kfold", "folds": 2},
        "losses": LOSSES,
        "solver": "exact",
        "metrics": ["mape", "rmse", "r2", "median_ae"],
    }


@pytest.fixture(scope="module")
def in_memory(parts):
    return lossopt.run(config(parts))


def assert_same(results, expected):
    for name in ("scores", "coefficients", "comparisons", "curves"):
        tables = getattr(results, name), getattr(expected, name)
        assert_frame_equal(*tables, rel_tol=1e-8, abs_tol=1e-8)
    assert results.verdict == expected.verdict


def test_streaming_equals_memory(parts, in_memory):
    streamed = lossopt.run(config(parts / "*.parquet", part_rows=100))
    assert streamed.summary["reading"]["streamed"]
    assert not in_memory.summary["reading"]["streamed"]
    assert_same(streamed, in_memory)


def test_a_table_that_is_too_wide_once_encoded_streams_too(parts, in_memory, monkeypatch):
    monkeypatch.setattr(folds, "MOST_VALUES_IN_MEMORY", 100)
    assert_same(lossopt.run(config(parts)), in_memory)


@pytest.mark.usefixtures("no_figures")
def test_an_interrupted_study_resumes_without_refitting(parts, in_memory, tmp_path, monkeypatch):
    saved, save = [], checkpoints.Checkpoints.save

    def save_a_few(self, outcome):
        if len(saved) >= 8:
            raise KeyboardInterrupt
        saved.append(outcome)
        save(self, outcome)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Checkpoints, "save", save_a_few)
        patch.setattr("lossopt.study.running.execution.CORES", 1)
        lossopt.run(config(parts), tmp_path)
    assert not (tmp_path / "summary.json").exists()

    fitted, fit = [], Fitter.fit

    def counting(self, specs, seed, *progress):
        fitted.extend(specs if progress else [])  # tuning's inner fits report no progress
        return fit(self, specs, seed, *progress)

    monkeypatch.setattr(Fitter, "fit", counting)
    monkeypatch.setattr("lossopt.study.running.refits.frontier", lambda *_: [])
    assert_same(lossopt.run(config(parts), tmp_path), in_memory)
    assert len(fitted) == 3 * 6 - 8  # two folds and the refit, of six candidates
    assert not (tmp_path / checkpoints.FOLDER).exists()


def test_checkpoints_of_other_rows_are_not_reused(shop, tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "discard", lambda _: None)
    monkeypatch.setattr(lossopt.Results, "save", lambda *_: None)
    settings = {"losses": ["mae"], "solver": "exact", "out": tmp_path}
    notes = [
        " ".join(lossopt.compare(table, "sales", **settings).summary["notes"])
        for table in (shop, shop, shop.with_columns(shop["sales"].clone().scatter(150, 1.0)))
    ]
    assert ["Resumed" in each for each in notes] == [False, True, False]


FORMS = {
    "seed": [0, 1],
    "data": {"dataset": "engel"},
    "split": "holdout",
    "model": ["mlp", {"name": "trees", "rounds": 15}],
    "losses": ["mae"],
    "solver": {"steps": 40},
}


def test_a_grid_of_networks_and_trees_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr("lossopt.study.running.checkpoints.discard", lambda _: None)
    monkeypatch.setattr(lossopt.Results, "save", lambda *_: None)
    first = lossopt.run(FORMS, tmp_path)
    monkeypatch.setattr("lossopt.study.running.study.Study.work", None)  # no fit may be made again
    again = lossopt.run(FORMS, tmp_path)
    assert again.held_out.equals(first.held_out) and again.models == first.models


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def dask(*arguments):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen([sys.executable, "-m", "dask", *arguments, *common], **quiet) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_cluster_gives_the_same_numbers_even_when_a_worker_dies(parts, in_memory):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    worker = "worker", address, "--no-nanny", "--nthreads", "1"
    with dask("scheduler", "--port", str(port)), dask(*worker) as doomed, dask(*worker):
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            assert_same(lossopt.run(config(parts), cluster=address), in_memory)
            done = client.run(lambda dask_worker: dask_worker.state.executed_count)
            assert min(done.values()) > 0
        assert lossopt.run(FORMS, cluster=address).held_out.equals(lossopt.run(FORMS).held_out)

        def kill_midway(share):
            if share:
                doomed.kill()

        streamed = config(parts, part_rows=100)
        assert_same(lossopt.run(streamed, cluster=address, progress=kill_midway), in_memory)
        assert doomed.wait(10) != 0


def test_an_unreachable_scheduler_is_an_input_error(parts, monkeypatch):
    monkeypatch.setattr("lossopt.study.running.cluster.CONNECT_SECONDS", 0.5)
    with pytest.raises(lossopt.InputError, match="no Dask scheduler answers"):
        lossopt.run(config(parts), cluster=f"127.0.0.1:{free_port()}")


def test_a_server_that_accepts_and_never_answers_is_an_input_error(parts, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(lossopt.InputError, match="no Dask scheduler answers"),
    ):
        lossopt.run(config(parts), cluster=f"127.0.0.1:{silent.getsockname()[1]}")


@pytest.mark.parametrize("how", ["SIGKILL", "SIGSTOP"])
def test_a_scheduler_that_dies_or_freezes_ends_the_study_in_one_line(how, tmp_path):
    """No worker is needed: the study is waiting for one."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with dask("scheduler", "--port", str(port)) as scheduler:
        Client(address, timeout=60, set_as_default=False).close()
        code = f"""
import os, sys
from distributed import Client
from lossopt.cli import main
from lossopt.study.running import cluster
wait = Client.wait_for_workers
def wait_in_vain(*arguments, **options):
    cluster.SILENT_SECONDS = cluster.CONNECT_SECONDS = 1
    os.kill({scheduler.pid}, {int(getattr(signal, how))})
    wait(*arguments, **options)
Client.wait_for_workers = wait_in_vain
sys.exit(main("compare a.csv --target y --cluster {address}".split()))
"""
        done = subprocess.run(
            [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, timeout=60
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "stopped answering" in done.stderr


def test_another_version_of_dask_is_named(parts, monkeypatch):
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    with dask("scheduler", "--port", str(port)):
        Client(address, timeout=60, set_as_default=False).close()
        ours = get_package_info(["dask", "distributed", "lossopt"]) | {"distributed": "2001.1.0"}
        monkeypatch.setattr("distributed.versions.get_package_info", lambda _: ours)
        with pytest.raises(lossopt.InputError, match=r"distributed is 2001.1.0 here, but 20"):
            lossopt.run(config(parts), cluster=address)
