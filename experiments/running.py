"""Running an experiment's config, and reading what it found."""

from pathlib import Path

import numpy as np

import lossopt

ROOT = Path(__file__).parents[1]


def config_path(name: str) -> Path:
    return ROOT / "configs" / f"{name}.yaml"


def study(name: str, *changes: str) -> lossopt.Results:
    return lossopt.run(config_path(name), set=changes)


def columns(dataset: str, *names: str) -> list[np.ndarray]:
    table = lossopt.load_dataset(dataset)
    return [table[name].to_numpy().astype(float) for name in names]


def score(results: lossopt.Results, candidate: str, metric: str, part: str = "train") -> float:
    """The mean over the folds."""
    rows = results.scores.filter(candidate=candidate, metric=metric, part=part)
    return float(np.mean(rows["value"].to_numpy()))


def curve(results: lossopt.Results, candidate: str, metric: str, part: str = "train") -> np.ndarray:
    """Steps and values, as two rows, of a study with one fold."""
    rows = results.curves.filter(candidate=candidate, metric=metric, part=part)
    return rows.sort("step").select("step", "value").to_numpy().T


def beta(results: lossopt.Results, candidate: str) -> np.ndarray:
    """The intercept, then the slopes, fitted on all rows."""
    model = results.models[candidate]
    return np.array([model.intercept, *model.coef])
