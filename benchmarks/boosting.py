"""Boosting on lossopt's losses: beside the boosters' own objectives, and on known surfaces.

python benchmarks/boosting.py [tables | random_tables | surfaces | units | speed] ...
"""

import itertools
import sys

import lightgbm
import numpy as np
import pandas as pd
import xgboost
from forms import FRESH_SHARE, MOST_ROWS, TABLES, halves
from real_tables import tables as drawn_tables
from timing import best_of, duration, header, row

import lossopt
from lossopt.losses import MAE, MAPE, MSE, Poisson, Quantile
from lossopt.losses.registry import BUILT_IN

ROUNDS, RANDOM_TABLES, MOST_LEVELS = 100, 40, 50


def quantile(level):
    lightgbms = {"objective": "quantile", "alpha": level}
    return Quantile(level), lightgbms, {"objective": "reg:quantileerror", "quantile_alpha": level}


# Each loss, with LightGBM's and XGBoost's own settings for it.
COMPARED = {
    "mape": (MAPE(), {"objective": "mape"}, None),
    "mae": (MAE(), {"objective": "l1"}, {"objective": "reg:absoluteerror"}),
    "quantile 0.1": quantile(0.1),
    "quantile 0.9": quantile(0.9),
}
TIMED = COMPARED | {
    "mse": (MSE(), {"objective": "l2"}, {"objective": "reg:squarederror"}),
    "poisson": (Poisson(), {"objective": "poisson"}, {"objective": "count:poisson"}),
}
SURFACES = {
    "wave": lambda a, b, c, d: np.exp(np.sin(3 * a) + b**2 + a * c / 2),
    "ridge": lambda a, b, c, d: 12 + 10 * np.sin(2 * a * b) + 5 * c**2 + d,
    "bowl": lambda a, b, c, d: 1 + 8 * (a**2 + b**2),
}


def by_lightgbm(own, X, y, fresh, threads=1):
    """`own` is the booster's settings for a loss, or a Loss."""
    ours = None if isinstance(own, dict) else lossopt.boosting.objective(own, y)
    settings = {"verbose": -1, "num_threads": threads} | ({"objective": ours} if ours else own)
    raw = lightgbm.train(settings, lightgbm.Dataset(X, y), ROUNDS).predict(fresh, num_threads=1)
    return ours.predictions(raw) if ours else raw


def by_xgboost(own, X, y, fresh, threads=1):
    ours = None if isinstance(own, dict) else lossopt.boosting.objective(own, y)
    settings = {"nthread": threads} | ({"base_score": 0} if ours else own)
    booster = xgboost.train(settings, xgboost.DMatrix(X, y, nthread=threads), ROUNDS, obj=ours)
    raw = booster.inplace_predict(fresh)
    return ours.predictions(raw) if ours else raw


BOOSTERS = {"LightGBM": by_lightgbm, "XGBoost": by_xgboost}


def pairs(losses):
    for name, (loss, *settings) in losses.items():
        for (booster, boost), own in zip(BOOSTERS.items(), settings, strict=True):
            if own:
                yield name, booster, boost, loss, own


def as_arrays(known, fresh, target):
    X = pd.concat([known, fresh]).drop(columns=target)
    texts = X.select_dtypes(exclude=["number", "bool"])
    X = pd.get_dummies(X.drop(columns=texts.columns[texts.nunique() > MOST_LEVELS]))
    X = np.column_stack([X.to_numpy(float), np.zeros(len(X))])  # never without columns
    X[np.isinf(X)] = np.nan
    targets = (each[target].to_numpy(float) for each in (known, fresh))
    return X[: len(known)], X[len(known) :], *targets


def error_ratios(arrays):
    header("Loss", "Booster", "Tables", "Error over its own: geometric mean", "Median", "Worst")
    for name, booster, boost, loss, own in pairs(COMPARED):
        ratios = [
            loss(boost(loss, X, y, fresh), truth) / loss(boost(own, X, y, fresh), truth)
            for X, fresh, y, truth in arrays
        ]
        figures = np.exp(np.mean(np.log(ratios))), np.median(ratios), max(ratios)
        row(name, booster, len(ratios), *(f"{each:.3f}" for each in figures))


def tables():
    error_ratios([as_arrays(*halves(name)) for name in TABLES])


def random_tables():
    """Nothing was tuned on these. Unlike the others, many have targets below 1."""
    found = []
    for name, table, target in drawn_tables(seed=0):
        table = table[table[target].between(0, np.inf, "neither")]
        table = table.sample(frac=1, random_state=0).head(MOST_ROWS)
        fresh = round(FRESH_SHARE * len(table))
        if name not in TABLES and len(table) >= 200 and table.shape[1] > 2:
            found.append(as_arrays(table[fresh:], table[:fresh], target))
        if len(found) == RANDOM_TABLES:
            return error_ratios(found)


def surfaces(lists=(["mse", "mape"], None), noises=(0.25, 0.6)):
    header("Surface", "Noise", "Losses", "Named", "MAPE over the least possible")
    for (name, surface), noise, losses in itertools.product(SURFACES.items(), noises, lists):
        rng = np.random.default_rng(0)
        table = pd.DataFrame(rng.uniform(-1, 1, (26_000, 4)), columns=list("abcd"))
        median = surface(*table.to_numpy().T)
        table["y"] = median * rng.lognormal(0, noise, len(table))
        known, fresh = table[:6000], table[6000:]
        results = lossopt.compare(known, "y", metric="mape", losses=losses, model="trees")
        error = MAPE()(results.models[results.best].predict(fresh), fresh["y"])
        least = MAPE()(median[6000:] * np.exp(-(noise**2)), fresh["y"])
        row(name, noise, ", ".join(losses or ["default"]), results.best, f"{error / least:.3f}")


def synthetic(rows, columns):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (rows, columns))
    return X, 10 * SURFACES["wave"](*X.T[:4]) * rng.lognormal(0, 0.3, rows)


def units():
    X, y = synthetic(2000, 4)
    header("Booster", "Targets scaled by", "Worst loss", "Its MAE over the median's")
    for (booster, boost), scale in itertools.product(BOOSTERS.items(), (1e-6, 1, 1e9)):
        found = {
            name: MAE()(boost(name, X[:1000], scale * y[:1000], X[1000:]) / scale, y[1000:])
            for name in BUILT_IN
        }
        worst, flat = max(found, key=found.get), np.abs(y[1000:] - np.median(y)).mean()
        row(booster, f"{scale:g}", worst, f"{found[worst] / flat:.2f}")


def speed(losses=TIMED):
    X, y = synthetic(200_000, 20)
    header("Loss", "Booster", "Its own objective", "Ours", "Ratio")
    for name, booster, boost, loss, own in pairs(losses):
        theirs, ours = (
            best_of(lambda each=each, boost=boost: boost(each, X, y, X[:1], threads=0))[0]
            for each in (own, loss)
        )
        row(name, booster, duration(theirs), duration(ours), f"{ours / theirs:.2f}")


if __name__ == "__main__":
    for part in sys.argv[1:] or ("tables", "random_tables", "surfaces", "units", "speed"):
        globals()[part]()
        print()
