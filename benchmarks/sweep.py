"""64 runs in one study, beside a jitted float64 optax loop for each run. Both start cold.

python benchmarks/sweep.py [ROWS]
"""

import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import polars as pl
from timing import duration, header, in_new_process, row

import lossopt

STEPS = 300
RATES = np.geomspace(1e-3, 1, 16).tolist()
FORMULAS = {
    "mse": lambda p, y: (y - p) ** 2,
    "mae": lambda p, y: jnp.abs(y - p),
    "huber": optax.huber_loss,
    "mape": lambda p, y: jnp.abs((y - p) / y),
}


def problem(rows):
    random = np.random.default_rng(5)
    X = random.normal(size=(rows, 20))
    return X, (30 + X @ random.normal(size=20)) * random.lognormal(0, 0.3, rows)


def as_study(X, y):
    config = {
        "data": {"target": "y"},
        "split": "none",
        "losses": list(FORMULAS),
        "solver": {"name": "adam", "steps": STEPS, "learning_rate": RATES},
    }
    return lossopt.run(config, table=pl.DataFrame(X).with_columns(y=y))


def as_loops(X, y):
    """Each loss is compiled once, with the whole loop inside, and no curve is scored."""
    jax.config.update("jax_enable_x64", True)
    X, y = jnp.column_stack([np.ones(len(X)), X]), jnp.asarray(y)
    for formula in FORMULAS.values():

        @jax.jit
        def train(rate, X, y, formula=formula):
            optimizer, start = optax.adam(rate), jnp.zeros(X.shape[1])

            def step(_, position):
                beta, state = position
                gradient = jax.grad(lambda beta: formula(X @ beta, y).mean())(beta)
                updates, state = optimizer.update(gradient, state)
                return beta + updates, state

            return jax.lax.fori_loop(0, STEPS, step, (start, optimizer.init(start)))[0]

        for rate in RATES:
            train(rate, X, y).block_until_ready()


def main(rows=200_000):
    setup = f"from sweep import *; X, y = problem({rows})"
    ours = in_new_process(setup, "as_study(X, y)", repeats=2)
    theirs = in_new_process(setup, "as_loops(X, y)", repeats=1)
    header("Sweep", "lossopt", "optax loops", "Ratio")
    label = f"64 runs of {STEPS} steps, {rows:,} × 20"
    row(label, duration(ours), duration(theirs), f"{theirs / ours:.1f}×")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
