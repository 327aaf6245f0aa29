"""How near fits of losses that are not convex come to the best of 20 random starts.

python benchmarks/starts.py [PROBLEMS]
"""

import sys
import warnings

import numpy as np
from scipy.optimize import minimize

import lossopt

ROWS, COLUMNS, STARTS, STEP = 60, 4, 20, 1e-4
CASES = [
    *((loss, "identity") for loss in ("smape", "tukey", "cauchy", {"name": "barron", "alpha": -2})),
    *(
        (loss, "log")
        for loss in ("mse", "huber", "mae", "mape", {"name": "quantile", "level": 0.8})
    ),
]


def problem(seed):
    """A skewed positive target, with heavy tails or stray rows in features and target by turns."""
    random = np.random.default_rng(seed)
    X = random.standard_t(3 if seed % 2 else 30, (ROWS, COLUMNS))
    signal = np.clip(X @ random.normal(0, 0.5, COLUMNS), -4, 4)
    y = np.exp(2 + signal + random.normal(0, random.uniform(0.2, 1.2), ROWS))
    if seed % 3 == 0:
        y[:6] *= random.lognormal(0, 2, 6)
    return X, y


def best_of_random_starts(X, y, loss, link, seed):
    """By SciPy, from planes through five random rows."""
    random, design = np.random.default_rng([seed, 1]), np.column_stack([np.ones(ROWS), X])
    to_linear, to_prediction = (np.log, np.exp) if link == "log" else (np.asarray, np.asarray)

    def objective_and_gradient(beta):
        linear = design @ beta + np.array([[-STEP], [0], [STEP]])
        below, here, above = loss.formula(to_prediction(linear), y)
        return here.mean(), (above - below) @ design / (2 * STEP * ROWS)

    subsets = [random.choice(ROWS, COLUMNS + 1, replace=False) for _ in range(STARTS)]
    planes = [np.linalg.solve(design[rows], to_linear(y[rows])) for rows in subsets]
    ends = [minimize(objective_and_gradient, at, jac=True, method="L-BFGS-B") for at in planes]
    return np.nanmin([objective_and_gradient(end.x)[0] for end in ends])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    count = int(sys.argv[1]) if sys.argv[1:] else 10
    print(
        "| Loss | Link | Exact: within 1% | worst | Adam: within 1% | worst |\n" + "|---" * 6 + "|"
    )
    for loss, link in CASES:
        excesses = []
        for seed in range(count):
            X, y = problem(seed)
            fits = [lossopt.fit(X, y, loss, solver, link=link) for solver in ("exact", "adam")]
            least = best_of_random_starts(X, y, fits[0].loss, link, seed)
            excesses.append([fit.objective / least - 1 for fit in fits])
        cells = [f"{np.mean(e <= 0.01):.0%} | {e.max():+.1%}" for e in np.transpose(excesses)]
        print(f"| {fits[0].loss.label} | {link} | {' | '.join(cells)} |", flush=True)
