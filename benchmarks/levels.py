"""A million rows with 8 numbers and categories of 10,000 and 300 levels, beside pyfixest."""

import resource
import sys
import warnings

import numpy as np
import pandas as pd
from scipy import optimize, sparse
from timing import best_of, duration, header, row

import lossopt

NUMBERS = [f"x{index}" for index in range(8)]


def table(rows, levels):
    """The features, positive targets and counts. Levels are Zipf-like."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(rows, 8)), columns=NUMBERS)
    linear = 1 + X.to_numpy() @ random.normal(0, 0.1, 8)
    for name, count in zip("ab", levels, strict=True):
        odds = 1 / np.arange(1, count + 1)
        codes = random.choice(count, rows, p=odds / odds.sum())
        X[name] = pd.Categorical(codes)
        linear += random.normal(0, 0.4, count)[codes]
    return X, np.exp(linear + random.normal(0, 0.3, rows)), random.poisson(np.exp(linear)) * 1.0


def above_highs(loss):
    """How far the objective lies from that of the linear program, on a smaller table."""
    X, y, _ = table(40_000, (400, 12))
    weights = (1 / y if loss == "mape" else np.ones(len(y))) / len(y)
    columns = sparse.csr_array(pd.get_dummies(X).to_numpy(float).T)
    bounds = np.outer(weights * len(y), [-1, 1])
    zeros = np.zeros(columns.shape[0])
    least = -optimize.linprog(-y, A_eq=columns, b_eq=zeros, bounds=bounds, method="highs-ipm").fun
    return lossopt.fit(X, y, loss).objective * len(y) / least - 1


def main():
    warnings.simplefilter("ignore")
    X, y, counts = table(1_000_000, (10_000, 300))
    work = {"mse": y, "poisson": counts, "mae": y, "mape": y}
    ours = {loss: best_of(lambda: lossopt.fit(X, work[loss], loss), 2.5) for loss in work}  # noqa: B023
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )

    import pyfixest  # only now, so that its memory is not counted

    data, formula = X.assign(y=y, counts=counts), " + ".join(NUMBERS) + " | a + b"
    peers = {}
    for loss, fit, target in (("mse", pyfixest.feols, "y"), ("poisson", pyfixest.fepois, "counts")):
        fit(f"{target} ~ {formula}", data[:20_000], vcov="iid")  # compiles it
        peers[loss] = best_of(lambda: fit(f"{target} ~ {formula}", data, vcov="iid"), 4)  # noqa: B023

    header(
        "Loss", "lossopt", "Gap", "Peer", "Peer's time", "Ratio", "Checked against", "Difference"
    )
    for loss, (seconds, found) in ours.items():
        theirs, model = peers.get(loss, peers["poisson"])
        if loss in peers:
            check = "its coefficients", np.abs(model.coef().to_numpy() - found.coef[:8]).max()
        else:
            check = "HiGHS's objective, 40,000 rows", above_highs(loss)
        peer = "pyfixest OLS" if loss == "mse" else "pyfixest Poisson"
        times = duration(seconds), f"{found.gap:.0e}", peer, duration(theirs)
        row(loss, *times, f"{theirs / seconds:.2g}×", check[0], f"{check[1]:.0e}")
    print(f"\nPeak memory of lossopt's fits, with the table: {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    main()
