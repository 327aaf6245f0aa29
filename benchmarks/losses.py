"""Each loss's jitted value and gradient beside optax or the bare formula; MetricState beside plain
running sums and flax's; the estimator's overhead.

python benchmarks/losses.py [ROWS] [NAME ...]
"""

import importlib.util
import sys
from functools import partial, reduce

import jax
import jax.numpy as jnp
import numpy as np
import optax
from solvers import problem
from timing import best_of, duration, header, row

import lossopt
from lossopt import losses
from lossopt.sklearn import LossRegressor

PARAMETERS = {"quantile": {"level": 0.9}, "expectile": {"level": 0.9}}

OPTAX = {"mse": optax.squared_error, "huber": optax.huber_loss, "log_cosh": optax.log_cosh}

# What one would type in a hurry, at the same parameters: no guards and no care for rounding.
BARE = {
    "mae": lambda p, y: jnp.abs(y - p),
    "mape": lambda p, y: jnp.abs((y - p) / y),
    "mspe": lambda p, y: ((y - p) / y) ** 2,
    "smape": lambda p, y: 2 * jnp.abs(y - p) / (jnp.abs(y) + jnp.abs(p)),
    "msle": lambda p, y: (jnp.log1p(y) - jnp.log1p(p)) ** 2,
    "pseudo_huber": lambda p, y: jnp.sqrt(1 + (y - p) ** 2) - 1,
    "epsilon_insensitive": lambda p, y: jnp.maximum(jnp.abs(y - p) - 0.1, 0),
    "cauchy": lambda p, y: jnp.log1p((y - p) ** 2) / 2,
    "tukey": lambda p, y: jnp.where(jnp.abs(y - p) < 1, 1 - (1 - (y - p) ** 2) ** 3, 1) / 6,
    "barron": lambda p, y: ((y - p) ** 2 + 1) ** 0.5 - 1,
    "quantile": lambda p, y: jnp.maximum(0.9 * (y - p), -0.1 * (y - p)),
    "expectile": lambda p, y: jnp.where(y > p, 0.9, 0.1) * (y - p) ** 2,
    "linex": lambda p, y: jnp.exp(p - y) - (p - y) - 1,
    "poisson": lambda p, y: 2 * (jax.scipy.special.xlogy(y, y / p) - y + p),
    "gamma": lambda p, y: 2 * (y / p - jnp.log(y / p) - 1),
    "tweedie": lambda p, y: 2 * (-4 * y**0.5 + 2 * y * p**-0.5 + 2 * p**0.5),
}


def alternating(*calls, turns=60):
    """The median time of each call. They take turns, so that a busy moment hits all alike."""
    return np.median([[best_of(call, most=1)[0] for call in calls] for _ in range(turns)], axis=0)


def compare(name, p, y):
    loss, formula = losses.get(name, **PARAMETERS.get(name, {})), (OPTAX | BARE)[name]
    ours, theirs = (
        jax.jit(jax.value_and_grad(mean)).lower(p, y).compile()
        for mean in (loss, lambda p, y: formula(p, y).mean())
    )
    np.testing.assert_allclose(ours(p, y)[0], theirs(p, y)[0], rtol=1e-3)
    times = alternating(
        lambda: jax.block_until_ready(ours(p, y)), lambda: jax.block_until_ready(theirs(p, y))
    )
    traffic = [each.cost_analysis()["bytes accessed"] / p.nbytes for each in (ours, theirs)]
    row(
        name,
        duration(times[0]),
        f"{'optax' if name in OPTAX else 'bare'} {duration(times[1])}",
        f"{times[0] / times[1]:.2f}×",
        "{:.0f} against {:.0f}".format(*traffic),
    )


def plain_sums(sums, p, y):
    """MAPE, RMSE and R² as one would write them by hand. In float32 the R² loses its digits."""
    r = y - p
    return sums + jnp.array([y.size, abs(r / y).sum(), (r * r).sum(), y.sum(), (y * y).sum()])


def flax_sums():
    """The same from flax's metrics, which have no R²: it takes the targets' variance."""
    from flax import nnx

    metrics = nnx.MultiMetric(
        mape=nnx.metrics.Average("ratios"),
        mse=nnx.metrics.Average("squares"),
        spread=nnx.metrics.Welford("targets"),
    )
    graph, start = nnx.split(metrics)

    def update(state, p, y):
        metrics = nnx.merge(graph, state, copy=True)
        metrics.update(ratios=abs((y - p) / y), squares=(y - p) ** 2, targets=y)
        return nnx.state(metrics)

    return start, update


def in_a_scan(start, update, p, y):
    epoch = jax.jit(partial(jax.lax.scan, lambda state, batch: (update(state, *batch), None)))
    return lambda: jax.block_until_ready(epoch(start, (p, y)))


def step_by_step(start, update, p, y):
    step, batches = jax.jit(update), list(zip(p, y, strict=True))
    return lambda: jax.block_until_ready(reduce(lambda s, batch: step(s, *batch), batches, start))


def metric_state(p, y):
    state = lossopt.MetricState(["mape", "rmse", "r2"])
    ways = {
        "MetricState": (state, lambda state, p, y: state.update(predictions=p, targets=y)),
        "By hand": (jnp.zeros(5), plain_sums),
    }
    if importlib.util.find_spec("flax"):
        ways["flax"] = flax_sums()
    header("One update of mape, rmse and r2", "Rows", *ways)
    for loop in (in_a_scan, step_by_step):
        for size in (size for size in (256, 8192, 1_000_000) if size <= len(y)):
            steps = min(len(y) // size, 200)
            batches = [each[: steps * size].reshape(steps, size) for each in (p, y)]
            times = alternating(*(loop(*way, *batches) for way in ways.values()), turns=9)
            cells = (f"{time / steps * 1e6:,.1f} µs" for time in times)
            row(loop.__name__.replace("_", " "), f"{size:,}", *cells)


def estimator(rows, width=20):
    header(f"Fit, {rows:,} × {width}", "LossRegressor", "lossopt.fit", "Overhead")
    for name in ("mse", "mae", "huber"):
        X, y = problem(name, rows, width, seed=1)
        wrapped, plain = alternating(
            partial(LossRegressor(name).fit, X, y), partial(lossopt.fit, X, y, name)
        )
        row(name, duration(wrapped), duration(plain), f"{wrapped / plain - 1:+.1%}")


def main(rows="10000000", *names):
    rows = int(rows)
    p, y = map(jnp.asarray, np.random.default_rng(1).lognormal(0, 0.5, (2, rows)))
    header(f"Loss, {rows:,} rows", "lossopt", "Peer", "Time / peer's", "Arrays read or written")
    for name in names or losses.names():
        compare(name, p, y)
    print()
    metric_state(p, y)
    print()
    estimator(min(rows, 100_000))


if __name__ == "__main__":
    main(*sys.argv[1:])
