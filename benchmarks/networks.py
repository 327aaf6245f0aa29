"""Networks: how near the least possible MAPE, how fast beside plain optax, and on real tables.

python benchmarks/networks.py [accuracy] [speed] [real]
"""

import functools
import itertools
import sys
import time

import jax
import jax.numpy as jnp
import numpy as np
import optax
import polars as pl
from timing import best_of, duration, header, in_new_process, row

import lossopt
from lossopt.models.mlp import MLP

ROWS, FOLDS, STEPS, BATCH = 6000, 5, 2000, 256
SURFACES = {
    "wave and bowl": lambda a, b, c: np.exp(2 + np.sin(2 * a) + 0.3 * b**2 + 0.3 * a * c),
    "ridge": lambda a, b, c: 5 + 20 * np.exp(-((a - b) ** 2)) + 2 * np.abs(c),
    "ripples": lambda a, b, c: 100 * np.exp(np.sin(3 * a) * np.cos(b) + c / 2),
}
PEER_LOSSES = {
    "mse": lambda p, y: (p - y) ** 2,
    "mae": lambda p, y: jnp.abs(p - y),
    "huber": optax.huber_loss,
    "mape": lambda p, y: jnp.abs(p / y - 1),
}


class Tanh(lossopt.models.Network):
    name = "tanh"

    def init(self, key, features):
        first, second = jax.random.split(key)
        hidden = jax.random.normal(first, (features, 32)) / features**0.5
        return hidden, jnp.zeros(32), jax.random.normal(second, (32,)) / 32**0.5, 0.0

    def apply(self, params, X):
        hidden, bias, last, level = params
        return jnp.tanh(X @ hidden + bias) @ last + level


def surface(name, noise, rows, seed):
    """A table, and the predictions that have the least MAPE on it."""
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, 3))
    median = SURFACES[name](*X.T)
    table = pl.DataFrame(X).with_columns(y=median * random.lognormal(0, noise, rows))
    return table, median * np.exp(-(noise**2))


def accuracy():
    models, lists = ("mlp", Tanh()), (["mse", "mape"], None)
    header("Surface", "Noise", "Model", "Losses", "Best", "Its MAPE over the least")
    for name, noise, model, losses in itertools.product(SURFACES, (0.3, 0.6), models, lists):
        table, (fresh, ideal) = surface(name, noise, ROWS, 0)[0], surface(name, noise, 50_000, 1)
        results = lossopt.compare(table, "y", metric="mape", model=model, losses=losses)
        best, y = results.summary["best"], fresh["y"].to_numpy()
        found, least = (
            np.abs(p / y - 1).mean() for p in (results.models[best].predict(fresh), ideal)
        )
        listed = ", ".join(losses) if losses else "default"
        row(name, noise, getattr(model, "name", model), listed, best, f"{found / least - 1:+.1%}")


def study():
    """With a patience that never runs out, so that it takes every step."""
    table = surface("wave and bowl", 0.5, ROWS, 0)[0]
    settings = {"losses": list(PEER_LOSSES), "solver": {"steps": STEPS, "early_stopping": STEPS}}
    return lossopt.compare(table, "y", metric="mape", model="mlp", **settings)


@functools.cache
def compiled(name):
    """One step and a whole loop, on the same network in float32, with no scores or curves."""
    optimizer = optax.adam(optax.cosine_decay_schedule(0.01, STEPS))

    def step(carry, batch):
        (params, state), (X, y) = carry, batch
        slopes = jax.grad(lambda at: PEER_LOSSES[name](MLP().apply(at, X), y).mean())(params)
        updates, state = optimizer.update(slopes, state)
        return (optax.apply_updates(params, updates), state), None

    return optimizer, jax.jit(step), jax.jit(functools.partial(jax.lax.scan, step))


def plain(whole_loop=True, compile_each=False):
    values = surface("wave and bowl", 0.5, ROWS, 0)[0].to_numpy().astype(np.float32)
    params = [each.astype(np.float32) for each in MLP().init(jax.random.key(0), 3)]
    for fold, name in itertools.product(range(FOLDS), PEER_LOSSES):
        optimizer, step, scan = (compiled.__wrapped__ if compile_each else compiled)(name)
        kept = values[np.arange(ROWS) % FOLDS != fold]
        drawn = kept[np.random.default_rng(0).integers(len(kept), size=(STEPS, BATCH))]
        carry, batches = (params, optimizer.init(params)), (drawn[..., :3], drawn[..., 3])
        if whole_loop:
            carry, _ = scan(carry, batches)
        else:
            for batch in zip(*batches, strict=True):
                carry, _ = step(carry, batch)
        jax.block_until_ready(carry)


def speed():
    header(f"4 losses, {FOLDS} folds, {STEPS:,} steps", "Compiling counted", "Already compiled")
    calls = {
        "lossopt, with curves, scores, baselines and a refit": "study()",
        "A jitted loop, compiled for each loss and fold": "plain(compile_each=True)",
        "A jitted loop, compiled for each loss": "plain()",
        "A Python loop over a jitted step": "plain(whole_loop=False)",
    }
    for label, call in calls.items():
        cold = in_new_process("from networks import *; lossopt.compare", call, repeats=1)
        warm = "n/a"
        if "compile_each" not in call:
            eval(call)
            warm = duration(best_of(functools.partial(eval, call, globals()), most=3)[0])
        row(label, duration(cold), warm)


def real(count=20):
    """Each form's best default loss. A target that is a sum of other columns says nothing."""
    from real_tables import tables

    header("Table", "Rows", "MAE of mlp over linear's", "Worst mlp over the constant", "Time")
    for name, table, target in itertools.islice(tables(seed=11), count):
        try:
            linear = lossopt.compare(table, target, metric="mae", solver="auto")
        except lossopt.InputError:  # such as an infinite value
            continue
        least = linear.score(linear.summary["best"], "mae")
        if least < 0.01 * linear.score("constant", "mae") or table.shape[1] > 50:
            continue
        start = time.perf_counter()
        results = lossopt.compare(table, target, metric="mae", model="mlp")
        taken = duration(time.perf_counter() - start)
        scores = {each: results.score(each, "mae") for each in results.summary["ranking"]}
        constant, _ = scores.pop("constant"), scores.pop("ols")
        ratios = min(scores.values()) / least, max(scores.values()) / constant
        row(name, f"{len(table):,}", *(f"{each:.2f}" for each in ratios), taken)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "speed", "real"):
        globals()[part]()
        print()
