"""One whole Adam fit, with its checks and its gap, beside a jitted float64 loop. Both are warm.

python benchmarks/training.py [CASES]
"""

import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
import optax
from timing import best_of, duration, header, row

import lossopt

CASES = [
    ("mae", 500, 5, 3000),
    ("mae", 25_000, 24, 300),
    ("mae", 250_000, 24, 300),
    ("mse", 250_000, 24, 300),
]
FORMULAS = {"mae": jnp.abs, "mse": jnp.square}


def plain_loop(formula, steps):
    optimizer = optax.adam(optax.exponential_decay(1.0, steps, 1e-4), b2=0.95)

    @jax.jit
    def train(X, y):
        def objective(beta):
            return formula(y - X @ beta).mean()

        def step(_, position):
            beta, state = position
            updates, state = optimizer.update(jax.grad(objective)(beta), state)
            return beta + updates, state

        start = jnp.zeros(X.shape[1])
        return objective(jax.lax.fori_loop(0, steps, step, (start, optimizer.init(start)))[0])

    return train


def compare(loss, rows, columns, steps):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    y = 3 + X @ random.normal(size=columns) + random.standard_t(4, rows)
    loop = plain_loop(FORMULAS[loss], steps)
    on_device = jnp.column_stack([np.ones(rows), X]), jnp.asarray(y)
    compiled = loop.lower(*on_device).compile()
    lossopt.fit(X, y, loss, "adam", steps=1)
    ours, found = best_of(lambda: lossopt.fit(X, y, loss, "adam", steps=steps), seconds=1)
    theirs, objective = best_of(lambda: float(compiled(*on_device)), seconds=1)
    their_gap = objective / (found.objective / (1 + found.gap)) - 1
    times = duration(ours), duration(theirs), f"{theirs / ours:.1f}×"
    row(f"{loss}, {rows:,} × {columns}", steps, *times, f"{found.gap:.0e}", f"{their_gap:.0e}")


def main(cases=None):
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore", lossopt.ConvergenceWarning)
    header("Adam fit", "Steps", "lossopt", "Jitted loop", "Ratio", "Our gap", "Its gap")
    for case in CASES[:cases]:
        compare(*case)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
