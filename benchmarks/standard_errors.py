"""The standard errors against the truth and statsmodels, and fits under a bias limit."""

import numpy as np
import polars as pl
import statsmodels.api as sm
from scipy import sparse
from scipy.optimize import linprog
from scipy.stats import norm
from timing import header, row

import lossopt
from lossopt.design.matrix import Dense
from lossopt.design.rows import Block, MemoryRows
from lossopt.losses import MAE, Huber, Poisson, Quantile
from lossopt.solvers.fitter import Fitter
from lossopt.solvers.spec import FitSpec

BETA = np.array([1.0, 0.5, -0.3, 0.4])
REPEATS, LIMIT = 1000, 0.05
NOISES = {
    "mae": (MAE(), lambda random, rows: random.normal(size=rows)),
    "quantile 0.9": (Quantile(0.9), lambda random, rows: random.normal(-norm.ppf(0.9), 1, rows)),
    "huber": (Huber(), lambda random, rows: random.standard_t(3, rows)),
    "poisson": (Poisson(), None),
}


def table(random, rows, noise):
    """The noise's size varies sixfold with the first feature. Without one, overdispersed counts."""
    X = np.column_stack([random.uniform(0, 2, rows), random.normal(size=rows)])
    X = np.column_stack([X, random.random(rows) < 0.3])
    linear, size = BETA[0] + X @ BETA[1:], 0.4 + X[:, 0]
    if noise:
        return X, linear + size * noise(random, rows)
    return X, random.poisson(np.exp(linear) * random.gamma(4 / size, size / 4))


def coverage():
    header("Loss", "Rows", "Least coverage of a coefficient", "Most")
    for name, (loss, noise) in NOISES.items():
        for rows in 300, 1500:
            random, hits = np.random.default_rng(0), []
            for _ in range(REPEATS):
                fit = lossopt.fit(*table(random, rows, noise), loss)
                hits.append(np.abs(fit.beta - BETA) <= 1.96 * fit.standard_errors)
            shares = np.mean(hits, axis=0)
            row(name, rows, f"{shares.min():.1%}", f"{shares.max():.1%}")


def against_statsmodels():
    random = np.random.default_rng(0)
    X, rates = table(random, 5000, None)
    exposure, groups = random.uniform(0.1, 2, 5000), random.integers(0, 80, 5000)
    y = random.poisson(rates * exposure).astype(float)
    model = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), exposure=exposure)
    fitter, spec = Fitter(MemoryRows(Block(Dense(X), y, exposure=exposure))), FitSpec(Poisson())
    [fit] = fitter.fit([spec], 0)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    header("Poisson with exposure", "Largest relative difference from statsmodels")
    for name, ours, theirs in (
        ("Coefficients", fit.beta, clustered.params),
        ("Robust errors", fit.standard_errors, model.fit(cov_type="HC0").bse),
        ("Clustered errors", fitter.standard_errors(spec, fit, groups), clustered.bse),
    ):
        row(name, f"{np.abs(ours / theirs - 1).max():.1g}")


def least_mape(X, y):
    """The limited optimum, from the dual of its linear program."""
    design = np.column_stack([np.ones(len(y)), X])
    centre = design.mean(axis=0)
    constraints = sparse.csr_array(np.vstack([design, centre, -centre]).T)
    gains = np.append(y, [(1 - LIMIT) * y.mean(), -(1 + LIMIT) * y.mean()])
    bounds = [*zip(-1 / y, 1 / y, strict=True), (0, None), (0, None)]
    found = linprog(-gains, A_eq=constraints, b_eq=0 * centre, bounds=bounds, method="highs-ipm")
    return -found.fun / len(y)


def bias_limits():
    wages = pl.DataFrame(lossopt.load_dataset("cps1988"))
    text = [name for name, kind in wages.schema.items() if not kind.is_numeric()]
    X = wages.drop("wage").to_dummies(text, drop_first=True).to_numpy().astype(float)
    y = wages["wage"].to_numpy()
    header("cps1988, total within 5%", "Training MAPE", "Bias")
    row("Linear program (HiGHS)", f"{least_mape(X, y):.4%}", "")
    for link in "identity", "log":
        free = lossopt.fit(X, y, "mape", link=link).predict(X)
        limited = lossopt.fit(X, y, "mape", link=link, bias_limit=LIMIT).predict(X)
        rescaled = free * (1 - LIMIT) * y.sum() / free.sum()
        for name, values in ("no limit", free), ("rescaled", rescaled), ("limited", limited):
            mape, bias = np.mean(np.abs(values / y - 1)), values.sum() / y.sum() - 1
            row(f"{link} link, {name}", f"{mape:.4%}", f"{bias:.2%}")


if __name__ == "__main__":
    for part in bias_limits, against_statsmodels, coverage:
        part()
        print()
