"""`lossopt.fit` beside the fastest peers, from NumPy arrays, with each one's objective.

python benchmarks/solvers.py [SEED] [NAME ...]
"""

import sys
import tracemalloc
import warnings

import numpy as np
from peers import contest, excess
from timing import best_of, duration, header, in_new_process, row

import lossopt


def problem(name, rows, width, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, width)) * random.uniform(0.5, 5, width) + random.normal(
        size=width
    )
    signal = (X - X.mean(axis=0)) @ random.normal(size=width)
    signal /= signal.std()
    if name == "poisson":
        return X, random.poisson(np.exp(1 + signal / 2)).astype(float)
    if name == "mape":
        return X, np.exp(3 + signal / 2 + random.normal(0, 0.4, rows))
    return X, 10 + 3 * signal + random.standard_t(3, rows)


def compare(name, rows, width, seed):
    X, y = problem(name, rows, width, seed)
    loss, peers = contest(name, X, y)
    times = {peer: best_of(call) for peer, call in peers.items()}
    peer = min(times, key=lambda peer: times[peer][0])
    ours, fit = best_of(lambda: lossopt.fit(X, y, loss))
    tracemalloc.start()
    lossopt.fit(X, y, loss)
    memory = tracemalloc.get_traced_memory()[1] / X.nbytes
    tracemalloc.stop()
    setup = f"from solvers import *; X, y = problem{name, rows, width, seed}"
    plain = loss if name != "huber" else {**loss, "delta": float(loss["delta"])}
    first = in_new_process(setup, f"lossopt.fit(X, y, {plain!r})", repeats=1)
    row(
        name,
        f"{rows:,} × {width}",
        duration(ours),
        duration(first),
        f"{peer} {duration(times[peer][0])}",
        f"{times[peer][0] / ours:.1f}×",
        f"{excess(times[peer][1], fit, X, y):+.0e}",
        f"{memory:.2f}",
    )


def first_calls():
    """Both with and without the imports, since lossopt loads its modules on first use."""
    data = "import numpy as np; r = np.random.default_rng(0); X = r.normal(size=(1000, 10))\n"
    data += "y = X.sum(axis=1) + r.standard_t(3, 1000); A = np.column_stack([np.ones(1000), X])\n"
    ours = "from lossopt import fit\n", "fit(X, y, 'mae')"
    theirs = (
        "from statsmodels.regression.quantile_regression import QuantReg\n",
        "QuantReg(y, A).fit()",
    )
    header("First MAE fit, 1,000 × 10", "lossopt", "statsmodels", "Ratio")
    for label, times in {
        "after imports": [in_new_process(data + load, call) for load, call in (ours, theirs)],
        "with imports": [in_new_process(data, load + call) for load, call in (ours, theirs)],
    }.items():
        row(label, *map(duration, times), f"{times[1] / times[0]:.1f}×")
    data += "y = r.poisson(np.exp(1 + X[:, 0] / 2))"
    print()
    header("First fit, with imports", "lossopt", "scikit-learn", "Ratio")
    for name in ("huber", "poisson"):
        peer = f"{name.title()}Regressor"
        ours = in_new_process(data, f"import lossopt\nlossopt.fit(X, y, {name!r})")
        theirs = in_new_process(
            data, f"from sklearn.linear_model import {peer}\n{peer}().fit(X, y)"
        )
        row(name, duration(ours), duration(theirs), f"{theirs / ours:.1f}×")


def main(seed="1", *names):
    warnings.simplefilter("ignore")
    sizes = (1_000, 10), (100_000, 20), (1_000_000, 20), (20_000, 200)
    cases = [(name, *size) for size in sizes for name in ("mae", "mape", "quantile")]
    cases += [(name, *size) for name in ("mse", "huber", "poisson") for size in sizes]
    header(
        "Loss", "Size", "Warm", "First call", "Fastest peer", "Ratio", "Peer's excess", "Memory / X"
    )
    for case in cases:
        if not names or case[0] in names:
            compare(*case, int(seed))
    print()
    first_calls()


if __name__ == "__main__":
    main(*sys.argv[1:])
