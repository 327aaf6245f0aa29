"""Other tools' ways to fit each loss. Each peer is a function that gives [intercept, *coef]."""

from functools import partial

import numpy as np

import lossopt
from lossopt.losses.links import LINKS


def contest(name, X, y):
    """The loss to fit, and its peers by name."""
    if name in ("mae", "mape"):
        return name, kinked(name, X, y, 0.5)
    if name == "quantile":
        return {"name": name, "level": 0.9}, kinked(name, X, y, 0.9)
    if name in ("mse", "mspe", "msle"):
        return name, squared(name, X, y)
    if name in ("poisson", "gamma", "tweedie"):
        return name, deviance(name, X, y)
    if name == "huber":
        from sklearn.linear_model import HuberRegressor

        peer = HuberRegressor(alpha=0).fit(X, y)
        loss = {"name": name, "delta": peer.epsilon * peer.scale_}
        return loss, {"HuberRegressor": lambda: stacked(peer.fit(X, y))}
    fit = lossopt.fit(X, y, {"name": name, "level": 0.9} if name == "expectile" else name)
    return fit.loss, general(fit, X, y)


def excess(beta, fit, X, y, l1=0.0, l2=0.0):
    """How far the objective of a peer's coefficients lies above that of our fit."""
    beta = np.ravel(beta)
    penalty = l1 * np.abs(beta[1:]).sum() + l2 / 2 * beta[1:] @ beta[1:]
    predictions = LINKS[fit.link].to_prediction(beta[0] + X @ beta[1:])
    return (fit.loss(predictions, y) + penalty) / fit.objective - 1


def with_ones(X):
    return np.column_stack([np.ones(len(X)), X])


def stacked(model):
    return np.concatenate([np.ravel(model.intercept_), np.ravel(model.coef_)])


def kinked(name, X, y, level):
    """MAPE is a median regression on rows divided by their target, as these peers need it."""
    import pinball
    import pyqreg
    import statsmodels.api as sm

    A, b = (with_ones(X) / y[:, None], np.ones(len(y))) if name == "mape" else (with_ones(X), y)
    if len(y) <= 1000:
        return {"statsmodels": lambda: sm.QuantReg(b, A).fit(level).params}
    return {
        "pinball-qr": lambda: pinball.QuantileRegressor(level, "pfn", False).fit(A, b).coef_,
        "pyqreg2": lambda: pyqreg.QuantReg(b, A).fit_preproc_ipm(level, np.random.default_rng(0)),
    }


def squared(name, X, y):
    from sklearn.linear_model import LinearRegression

    b, unit = np.log1p(y) if name == "msle" else y, y if name == "mspe" else np.ones(len(y))
    A, scaled, weights = with_ones(X) / unit[:, None], b / unit, y**-2 if name == "mspe" else None
    return {
        "LinearRegression": lambda: stacked(LinearRegression().fit(X, b, weights)),
        "lstsq": lambda: np.linalg.lstsq(A, scaled)[0],
    }


def deviance(name, X, y):
    from glum import GeneralizedLinearRegressor
    from sklearn import linear_model

    kind = f"{name.title()}Regressor"
    power = {"power": 1.5} if name == "tweedie" else {}
    peer = getattr(linear_model, kind)(alpha=0, solver="newton-cholesky", **power)
    return {
        "glum": lambda: stacked(GeneralizedLinearRegressor(family=name, alpha=0).fit(X, y)),
        kind: lambda: stacked(peer.fit(X, y)),
    }


def general(fit, X, y):
    """No library fits the rest, so SciPy's L-BFGS minimises the same jitted loss.

    It gets the loosest tolerance that comes within 1e-6 of our fit, or else its default.
    """
    import jax
    from scipy.optimize import minimize

    with jax.enable_x64(True):
        A, b = jax.numpy.asarray(with_ones(X)), jax.numpy.asarray(y)
    gradient = jax.jit(jax.value_and_grad(lambda beta, A, b: fit.loss(A @ beta, b)))

    def solve(tolerance):
        start = np.append(np.median(y), np.zeros(X.shape[1]))
        with jax.enable_x64(True):
            return minimize(gradient, start, (A, b), "L-BFGS-B", jac=True, tol=tolerance).x

    tried = (None, 1e-9, 1e-10, 1e-11, 1e-12) if fit.gap is not None else ()
    enough = (each for each in tried if excess(solve(each), fit, X, y) <= 1e-6)
    return {"SciPy L-BFGS": partial(solve, next(enough, None))}


def penalised(name, X, y, l1=0.0, l2=0.0):
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import Lasso, Ridge

    # These minimise half of our loss.
    alpha, family = (l1 + l2) / 2, "normal" if name == "mse" else name
    peers = {
        "glum": GeneralizedLinearRegressor(family=family, alpha=alpha, l1_ratio=bool(l1) * 1.0)
    }
    if name == "mse":
        peers |= {"Lasso": Lasso(alpha)} if l1 else {"Ridge": Ridge(alpha * len(y))}
    return {key: lambda peer=peer: stacked(peer.fit(X, y)) for key, peer in peers.items()}


def optax_loop(loss, optimizer, steps, X, y):
    """A whole float64 training loop under one jit."""
    import jax
    import optax

    @jax.jit
    def train(A, b):
        def objective(beta):
            return loss(A @ beta, b).mean()

        def step(_, position):
            beta, state = position
            value, gradient = jax.value_and_grad(objective)(beta)
            extras = {"value": value, "grad": gradient, "value_fn": objective}
            updates, state = optimizer.update(gradient, state, beta, **extras)
            return optax.apply_updates(beta, updates), state

        start = jax.numpy.zeros(A.shape[1]).at[0].set(b.mean())
        return jax.lax.fori_loop(0, steps, step, (start, optimizer.init(start)))[0]

    def solve():
        with jax.enable_x64(True):
            return np.asarray(train(with_ones(X), y))

    return {"optax loop": solve}
