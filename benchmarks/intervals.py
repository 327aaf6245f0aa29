"""Do the 95% intervals cover, and how often is a sole winner declared among equals?

python benchmarks/intervals.py [STUDIES]
"""

import sys
from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.signal import lfilter
from timing import header, row

import lossopt

FRESH_ROWS = 400_000
JUDGED_FOR_EACH_STUDY = 2  # judging is quick, so it can be tried more often
GROUP_ROWS = 10
PERSISTENCE = 0.8
METRICS = {
    "mae": lambda errors, y: np.abs(errors).mean(),
    "mape": lambda errors, y: np.abs(errors / y).mean(),
    "rmse": lambda errors, y: np.sqrt(np.mean(errors**2)),
}

Normal = Callable[[np.random.Generator, int], np.ndarray]


def independent(rng: np.random.Generator, rows: int) -> np.ndarray:
    return rng.normal(size=rows)


def grouped(rng: np.random.Generator, rows: int) -> np.ndarray:
    shared = np.repeat(rng.normal(size=rows // GROUP_ROWS), GROUP_ROWS)
    return (shared + rng.normal(size=rows)) / np.sqrt(2)


def autocorrelated(rng: np.random.Generator, rows: int) -> np.ndarray:
    shocks = rng.normal(size=rows + 100) * np.sqrt(1 - PERSISTENCE**2)
    return lfilter([1], [1, -PERSISTENCE], shocks)[100:]


DESIGNS: dict[str, tuple[Normal, int, dict]] = {
    "independent, 5 folds": (independent, 400, {"kind": "kfold"}),
    "independent, holdout": (independent, 1000, {"kind": "holdout"}),
    "grouped": (grouped, 600, {"kind": "group", "column": "group"}),
    "autocorrelated": (autocorrelated, 1500, {"kind": "time"}),
}


def table(normal: Normal, rng: np.random.Generator, rows: int, skewed: bool) -> pl.DataFrame:
    a, b, noise = (normal(rng, rows) for _ in range(3))
    line = 10 + 3 * np.tanh(a) - 2 * np.tanh(b)
    y = line * np.exp(0.6 * noise) if skewed else line + np.sinh(1.5 * noise)
    return pl.DataFrame({"a": a, "b": b, "y": y, "group": np.arange(rows) // GROUP_ROWS})


def study(rows: pl.DataFrame, split: dict, seed: int, **settings: object) -> lossopt.Results:
    return lossopt.compare(
        rows, "y", features=["a", "b"], split=split, solver="exact", seed=seed, **settings
    )


def fresh_scores(results: lossopt.Results, fresh: pl.DataFrame) -> dict[tuple[str, str], float]:
    """What each candidate's fitted models score on rows that no study has seen."""
    X, y = fresh.select(pl.lit(1.0), "a", "b").to_numpy(), fresh["y"].to_numpy()
    found = {}
    for (label,), own in results.coefficients.partition_by("candidate", as_dict=True).items():
        betas = own["value"].to_numpy().reshape(-1, 3)
        shares = np.array_split(X, len(betas))  # each model takes a share, as in the study
        errors = y - np.concatenate([part @ beta for part, beta in zip(shares, betas, strict=True)])
        found |= {(label, name): score(errors, y) for name, score in METRICS.items()}
    return found


def coverage(design: str, studies: int) -> pl.DataFrame:
    normal, rows, split = DESIGNS[design]
    rng, trials = np.random.default_rng(7), []
    for seed in range(studies):
        if seed % 20 == 0:
            fresh = table(normal, rng, FRESH_ROWS, skewed=True)
        sample = table(normal, rng, rows, skewed=True)
        results = study(sample, split, seed, losses=["mae", "mape"], metrics=list(METRICS))
        truth = fresh_scores(results, fresh)
        against_ols = results.comparisons.filter(reference="ols").drop("reference")
        for label, metric, difference, low, high in against_ols.iter_rows():
            true = truth[label, metric] - truth["ols", metric]
            trials.append((label, metric, low <= true <= high, high - low, abs(difference - true)))
    return (
        pl.DataFrame(trials, ["candidate", "metric", "covered", "width", "error"], orient="row")
        .group_by("candidate", "metric", maintain_order=True)
        .agg(
            pl.col("covered").mean(),
            # The ideal is the one fixed width that covers 95% of these very errors.
            width=pl.col("width").mean() / (2 * pl.col("error").quantile(0.95)),
        )
    )


def sole_winners(design: str, studies: int) -> float:
    """With symmetric noise, the quantiles 0.4 and 0.6 have the same MAE."""
    normal, rows, split = DESIGNS[design]
    rng, declared = np.random.default_rng(8), 0
    for seed in range(studies):
        pair = [{"name": "quantile", "level": [0.4, 0.6]}]
        sample = table(normal, rng, rows, skewed=False)
        summary = study(sample, split, seed, losses=pair, metrics=["mae"]).summary
        leaders = [summary["best"], *summary["tied"]]
        equals = sum(label.startswith("quantile") for label in leaders)
        declared += summary["best"].startswith("quantile") and equals == 1
    return declared / studies


def judge_coverage(design: str, studies: int) -> dict[str, float]:
    """For each metric: how often the interval between two fixed models holds their true gap."""
    normal, rows, split = DESIGNS[design]
    rng, covered = np.random.default_rng(9), dict.fromkeys(METRICS, 0)

    def predictions(sample: pl.DataFrame) -> dict[str, np.ndarray]:
        a, b = sample.select("a", "b").to_numpy().T
        return {"line": 12 + 2 * a - 1.4 * b, "curve": 8 + 2.4 * np.tanh(a) - 1.6 * np.tanh(b)}

    fresh = table(normal, rng, 10 * FRESH_ROWS, skewed=True)
    y = fresh["y"].to_numpy()
    line, curve = (y - each for each in predictions(fresh).values())
    truth = {name: score(curve, y) - score(line, y) for name, score in METRICS.items()}
    for seed in range(studies):
        sample = table(normal, rng, rows, skewed=True)
        dependence = {"group": {"groups": sample["group"]}, "time": {"time": np.arange(rows)}}
        results = lossopt.judge(
            targets=sample["y"],
            predictions=predictions(sample),
            metrics=list(METRICS),
            seed=seed,
            **dependence.get(split["kind"], {}),
        )
        found = results.comparisons.filter(candidate="curve", reference="line")
        for metric, low, high in found.select("metric", "low", "high").iter_rows():
            covered[metric] += low <= truth[metric] <= high
    return {metric: count / studies for metric, count in covered.items()}


def main(studies: int = 400) -> None:
    header("Rows", "Coverage", "Least of nine", "Width / ideal", "Most of nine", "Sole winner")
    for design in DESIGNS:
        found = coverage(design, studies)
        covered, width = found["covered"], found["width"]
        shares = [f"{share:.1%}" for share in (covered.mean(), covered.min())]
        ratios = [f"{ratio:.2f}" for ratio in (width.mean(), width.max())]
        row(design, *shares, *ratios, f"{sole_winners(design, studies):.1%}")
    header("Rows given to `judge`", *(f"Coverage, {name}" for name in METRICS))
    for design, (_, rows, _) in DESIGNS.items():
        shares = judge_coverage(design, JUDGED_FOR_EACH_STUDY * studies).values()
        row(f"{rows:,} {design.partition(',')[0]}", *(f"{share:.1%}" for share in shares))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
