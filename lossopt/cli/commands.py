"""What each command does. Imports wait until they are needed, so that errors come at once."""

import contextlib
import itertools
import json
import os
import re
import sys
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from lossopt.cli.arguments import JUDGE_FLAGS, READ_FLAGS, SPLIT_FLAGS, STUDY_FLAGS, data_flags
from lossopt.errors import InputError
from lossopt.report.backend import load_matplotlib
from lossopt.study import plugins
from lossopt.support.wording import printable

if TYPE_CHECKING:
    from lossopt.study.results.results import Results

QUIET_SECONDS = 1.0


def run_command(given: Namespace) -> None:
    _study(given, given.config, Path(given.config).stem)


def compare_command(given: Namespace) -> None:
    data = _data(given, STUDY_FLAGS)
    if data.get("interactions") == ["true"]:
        data["interactions"] = True
    for flag in ("seed", "train_rows"):  # one value makes no grid
        if (values := getattr(given, flag)) and len(values) == 1:
            setattr(given, flag, values[0])
    split = _split(given, {key: getattr(given, flag) for flag, key in SPLIT_FLAGS.items()})
    outer = {key: getattr(given, key) for key in ("metric", "losses", "solver", "seed")}
    _study(given, {"data": data, "split": split, **outer}, Path(given.file).stem)


def judge_command(given: Namespace) -> None:
    from lossopt.study.config import loading

    _load_plugins(given)
    outer = {key: getattr(given, key) for key in ("metric", "metrics", "seed")}
    config = loading.load({"data": _data(given, JUDGE_FLAGS), "split": _split(given, {}), **outer})
    out = Path(given.out) if given.out else _new_folder(Path(given.file).stem)
    from lossopt.study.api import judge_columns

    _show(judge_columns(config, given.predictions, out), out)


def report_command(given: Namespace) -> None:
    from lossopt.study.results import folder
    from lossopt.study.results.results import Results

    _load_plugins(given)
    results = Results.load(given.folder)
    folder.write(Path(given.folder), results.report_files(), replacing=("report.html", "figures/"))
    _show(results, Path(given.folder))


def predict_command(given: Namespace) -> None:
    from lossopt.cli import prediction_file
    from lossopt.models.saved import load_model

    _load_plugins(given)
    model = load_model(given.model)
    if given.out:
        prediction_file.require_free(Path(given.out), Path(given.file), given.keep)
    predictions, findings = model.predict_and_audit(
        given.file, given.keep, **data_flags(given, READ_FLAGS)
    )
    prediction_file.write(predictions, Path(given.out) if given.out else None)
    done = [f"Wrote {len(predictions):,} predictions to {given.out}"] if given.out else []
    for line in (*findings, *done):
        print(printable(line), file=sys.stderr)


def list_command(given: Namespace) -> None:
    from rich.console import Console

    from lossopt.cli.catalogue import listings

    _load_plugins(given)
    console = Console(width=None if sys.stdout.isatty() else 160)
    for listing in listings():
        console.print(listing, "")


def schema_command(given: Namespace) -> None:
    from lossopt.study.config.schema import json_schema

    _load_plugins(given)
    print(json.dumps(json_schema(), indent=2))


def examples_command(given: Namespace) -> None:
    from lossopt.cli import examples

    examples.write(folder := Path(given.folder))
    print(*map(printable, examples.next_steps(folder)), sep="\n")


def play_command(given: Namespace) -> None:
    _use_compilation_cache()
    load_matplotlib()
    from lossopt.play import play

    play()


def _data(given: Namespace, flags: Sequence[str]) -> dict[str, object]:
    data = {"path": given.file, "target": given.target, **data_flags(given, flags)}
    if rule := given.zero_targets:
        data["zero_targets"] = rule
        with contextlib.suppress(ValueError):
            data["zero_targets"] = {
                "floor": float(rule.strip("{}").removeprefix("floor").lstrip("=: "))
            }
    return data


def _split(given: Namespace, split: dict[str, object]) -> dict[str, object]:
    for kind in ("group", "time"):
        if (column := getattr(given, kind)) is not None:
            if split.get("kind") not in (None, kind):
                raise InputError(f"--{kind} cannot be combined with a {split['kind']} split")
            split = split | {"kind": kind, "column": column}
    return split


def _study(given: Namespace, source: str | dict[str, object], name: str) -> None:
    from lossopt.study.config import loading as config

    _use_compilation_cache()
    _load_plugins(given)
    models = [f"model={json.dumps(given.model)}"] if given.model else []
    if given.bias_limit is not None:
        given.set.append(f"bias_limit={given.bias_limit:.17f}")
    checked = config.load(source, [*models, *given.set])
    out = Path(given.out) if given.out else _new_folder(name)
    from lossopt.study.api import run

    with _progress_bar() as progress:
        results = run(checked, out, cluster=given.cluster, progress=progress)
    _show(results, out)


def _new_folder(name: str) -> Path:
    """The first that holds no results. An interrupted run's folder does not, so it resumes."""
    name = re.sub(r"[^\w-]+", "_", name).strip("_") or "study"
    folders = (
        Path("results", f"{name}-{number}" if number > 1 else name) for number in itertools.count(1)
    )
    return next(each for each in folders if not each.is_file() and not any(each.glob("[!.]*")))


def _show(results: "Results", folder: Path) -> None:
    from lossopt.report import terminal

    print(terminal.as_text(results, sys.stdout.isatty()))
    if not (folder / "report.html").exists():
        raise OSError(f"{folder} has its tables and models, but no report")
    print(f"Report: {printable(str(folder / 'report.html'))}")


def _load_plugins(given: Namespace) -> None:
    if given.plugin:
        sys.path.append(str(Path.cwd()))
    for name in given.plugin:
        plugins.load(name)


def _use_compilation_cache() -> None:
    """The cache holds executable code, so it lives in a folder that only this user can write."""
    from platformdirs import user_cache_path

    with contextlib.suppress(OSError):
        cache = user_cache_path("lossopt") / "jax"
        cache.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[float], None] | None]:
    """A bar on the terminal, once the work has taken long enough to need one."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    bar, began = (
        Progress(console=Console(stderr=True), transient=True, refresh_per_second=4),
        time.monotonic(),
    )
    task = bar.add_task("Fitting", total=1.02)  # the report comes after the last fit

    def advance(share: float) -> None:
        bar.advance(task, share)
        if not bar.live.is_started and time.monotonic() - began > QUIET_SECONDS:
            bar.start()

    try:
        yield advance
    finally:
        bar.stop()
