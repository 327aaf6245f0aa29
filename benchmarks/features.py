"""Every feature from Python, on every shape of table, beside its fastest peer.

python benchmarks/features.py [SHAPE ...] [PART OF A FEATURE'S NAME ...]

It prints three tables: the peer's warm time over ours, our warm time, and our first call. † marks
a peer that stopped over 1e-6 above our objective, and ‡ one that ended that far below it.
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import optax
import pandas as pd
import peers
import reading
from scipy import stats
from sklearn import metrics, model_selection
from tables import SHAPES, table
from timing import best_of, duration, header, row

import lossopt
from lossopt.data.loading import load_table
from lossopt.data.options import DataOptions, SplitOptions
from lossopt.data.splits.split import make_split
from lossopt.sklearn import LossRegressor
from lossopt.study.running import pipeline

STUDY = {"losses": ["mse", "mae", "mape"], "metrics": ["mae"], "solver": "exact"}

# Each of these yields (name, setup); a setup gives our call, the peers' and, for fits, a judge.


def fits(frame, folder):
    """Features are standardised, which most peers need and lossopt does not."""
    X = pd.get_dummies(frame.drop("y").to_pandas(), drop_first=True).to_numpy(float)
    X, y = np.ascontiguousarray((X - X.mean(axis=0)) / X.std(axis=0)), frame["y"].to_numpy()

    def exact(name):
        loss, rivals = peers.contest(name, X, y)
        return partial(lossopt.fit, X, y, loss), rivals, partial(peers.excess, X=X, y=y)

    def penalised(name, **penalty):
        rivals, judge = peers.penalised(name, X, y, **penalty), partial(peers.excess, X=X, y=y)
        return partial(lossopt.fit, X, y, name, **penalty), rivals, partial(judge, **penalty)

    def trained(name, solver, optimizer, steps):
        rivals = peers.optax_loop(lossopt.losses.get(name), optimizer, steps, X, y)
        ours = partial(lossopt.fit, X, y, name, solver, steps=steps)
        return ours, rivals, partial(peers.excess, X=X, y=y)

    def estimator(name):
        loss, rivals = peers.contest(name, X, y)
        return partial(LossRegressor(loss).fit, X, y), rivals

    for name in lossopt.losses.names():
        yield f"fit {name}", partial(exact, name)
    yield "fit mse, l2", partial(penalised, "mse", l2=0.1)
    yield "fit mse, l1", partial(penalised, "mse", l1=1.0)
    yield "fit poisson, l1", partial(penalised, "poisson", l1=1.0)
    rate = optax.exponential_decay(1.0, 300, 1e-4)
    yield "fit mae, 300 Adam steps", partial(trained, "mae", "adam", optax.adam(rate), 300)
    yield "fit mse, 300 SGD steps", partial(trained, "mse", "sgd", optax.sgd(0.01), 300)
    yield "fit mse, 30 L-BFGS steps", partial(trained, "mse", "lbfgs", optax.lbfgs(), 30)
    yield "LossRegressor mae", partial(estimator, "mae")


def scores(frame, folder):
    y = frame["y"].to_numpy()
    p = y * np.random.default_rng(0).lognormal(0, 0.3, len(y))
    functions = {
        "mae": metrics.mean_absolute_error,
        "rmse": metrics.root_mean_squared_error,
        "mape": metrics.mean_absolute_percentage_error,
        "rmsle": metrics.root_mean_squared_log_error,
        "median_ae": metrics.median_absolute_error,
        "r2": metrics.r2_score,
        "pearson_r": stats.pearsonr,
        "spearman_r": stats.spearmanr,
    }

    def scored(*names):
        ours = partial(lossopt.evaluate, predictions=p, targets=y, metrics=names)
        return ours, {"scikit-learn, SciPy": lambda: [functions[name](y, p) for name in names]}

    yield "evaluate mae", partial(scored, "mae")
    yield "evaluate eight metrics", partial(scored, *functions)


def data(frame, folder):
    def read(suffix):
        getattr(frame, f"write_{suffix}")(path := folder / f"table.{suffix}")
        theirs = partial(reading.with_pandas, path, getattr(pd, f"read_{suffix}"))
        return partial(reading.with_lossopt, path), {"pandas": theirs}

    def split(kind, splitter):
        groups = np.arange(len(frame)) // 7
        options = SplitOptions(kind=kind, column="g" if kind == "group" else None)
        rows = frame.with_columns(g=groups)
        loaded = load_table(DataOptions(target="y"), 0, rows, ["g"])

        def ours():
            made = make_split(loaded, options, 0)
            return [made.roles(fold) for fold in range(5)]

        return ours, {"scikit-learn": lambda: list(splitter.split(groups, None, groups))}

    for suffix in ("csv", "parquet"):
        yield f"read and encode {suffix}", partial(read, suffix)
    yield "split kfold", partial(split, "kfold", model_selection.KFold(shuffle=True))
    yield "split group", partial(split, "group", model_selection.GroupKFold())
    yield "split time", partial(split, "time", model_selection.TimeSeriesSplit())


def studies(frame, folder):
    study = partial(lossopt.compare, frame, "y", **STUDY)

    def intervals():
        with mock.patch.object(pipeline, "Comparison", wraps=pipeline.Comparison) as spy:
            study()
        differences = np.random.default_rng(0).normal(size=(4, len(frame)))
        options = {"n_resamples": 1000, "batch": 20, "method": "percentile", "axis": -1}
        theirs = partial(stats.bootstrap, (differences,), np.mean, **options)
        return partial(pipeline.Comparison, *spy.call_args.args), {"SciPy bootstrap": theirs}

    yield "compare, three losses, exact", lambda: (study, {})
    yield "intervals", intervals
    yield "figures and report", lambda: (lossopt.compare(frame, "y").report_files, {})
    yield "Model.predict", lambda: (partial(study().models["mae"].predict, frame), {})


def measure(ours, rivals, judge=None):
    first = best_of(ours, most=1)[0]
    warm, result = best_of(ours, 0.3, 5)
    if not rivals:
        return "", duration(warm), duration(first), None
    # A peer's first call may compile; it is left out unless it is slow for other reasons.
    times = {name: best_of(call, 1.0, 4) for name, call in rivals.items()}
    peer = min(times, key=lambda name: times[name][0])
    above = judge(times[peer][1], result) if judge else 0
    mark = "‡" if above < -1e-6 else "" if above <= 1e-6 else "†"
    return f"{times[peer][0] / warm:.1f}×{mark}", duration(warm), duration(first), peer


def main(*words):
    warnings.simplefilter("ignore")
    shapes = [word for word in words if word in SHAPES] or [s for s in SHAPES if s != "tall"]
    wanted = [word for word in words if word not in SHAPES] or [""]
    frames = [table(*SHAPES[shape]) for shape in shapes]
    times = {"Warm": [], "First call": []}
    header("Feature", *shapes, "Peers")
    with tempfile.TemporaryDirectory() as folder:
        for group in (fits, scores, data, studies):
            for cases in zip(*(group(frame, Path(folder)) for frame in frames), strict=True):
                if any(word in cases[0][0] for word in wanted):
                    name, found = cases[0][0], [measure(*setup()) for _, setup in cases]
                    ratios, warm, first, rivals = zip(*found, strict=True)
                    times["Warm"].append((name, *warm))
                    times["First call"].append((name, *first))
                    if any(rivals):
                        row(name, *ratios, ", ".join(dict.fromkeys(rivals)))
    for title, lines in times.items():
        print()
        header(title, *shapes)
        for line in lines:
            row(*line)


if __name__ == "__main__":
    main(*sys.argv[1:])
