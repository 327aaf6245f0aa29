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


def studies(grid: lossopt.Results) -> list[lossopt.Results]:
    """Each of a grid's studies, in the order of the config's lists."""
    return [grid.study(**each["where"]) for each in grid.summary["studies"]]


def curve(results: lossopt.Results, candidate: str, metric: str, part: str = "train") -> np.ndarray:
    """Steps and values, as two rows, of a study with one fold."""
    rows = results.curves.filter(candidate=candidate, metric=metric, part=part)
    return rows.sort("step").select("step", "value").to_numpy().T


def beta(results: lossopt.Results, candidate: str) -> np.ndarray:
    """The intercept, then the slopes, fitted on all rows."""
    model = results.models[candidate]
    return np.array([model.intercept, *model.coef])
