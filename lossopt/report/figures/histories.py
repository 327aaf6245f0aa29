"""The recorded curves of one table, as means and spreads over its folds or seeds."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from lossopt.report.selection import Selection
from lossopt.support.arrays import Floats

MOST_CANDIDATES = 64
MOST_FOLLOWED, BEST_FEW = 6, 3  # candidates with panels of their own


class Curve(NamedTuple):
    steps: Floats
    mean: Floats
    sd: Floats
    """0 if there is one run."""


class Histories:
    def __init__(self, chosen: Selection, table: str | None = None) -> None:
        self.chosen, self.table = chosen, table
        leading = chosen.leading(MOST_CANDIDATES)
        self.rows = chosen.rows_of("curves", table).filter(pl.col("candidate").is_in(leading))
        recorded = set(self.rows["candidate"].unique())
        self.labels = [label for label in leading if label in recorded]
        self.shown = [label for label in chosen.shown if label in recorded]
        self.unit = "seed" if chosen.seeds > 1 else "fold"
        self._run = list(dict.fromkeys([self.unit, "fold"]))
        self.runs = self.rows[self.unit].n_unique()
        self._found: dict[tuple[str, str], dict[str, Curve]] = {}

    @cached_property
    def followed(self) -> list[str]:
        """Of many, the best few and a contrast: least squares if it was trained, or the worst."""
        if self.chosen.asked_candidates or len(self.shown) <= MOST_FOLLOWED:
            return self.shown
        about, best = self.chosen.whole.summary["candidates"], self.shown[:BEST_FEW]
        ols = about[self.chosen.baseline]
        like_ols = [
            label
            for label in about
            if label in self.labels
            and label not in best
            and all(about[label][key] == ols[key] for key in ("loss", "link", "model"))
        ]
        return [*best, like_ols[0] if like_ols else self.shown[-1]]

    def of(self, metric: str, part: str) -> dict[str, Curve]:
        """By candidate. A run that ended before the others keeps its last value."""
        if (metric, part) not in self._found:
            rows = self.rows.filter(metric=metric, part=part)
            runs = rows.group_by("candidate", *self._run, maintain_order=True)
            by_candidate = runs.agg("step", "value").partition_by("candidate", as_dict=True)
            self._found[metric, part] = {
                str(label): self._averaged(own) for (label,), own in by_candidate.items()
            }
        return self._found[metric, part]

    def _averaged(self, runs: pl.DataFrame) -> Curve:
        steps = np.unique(np.concatenate(runs["step"].to_list())).astype(float)
        values = np.array([np.interp(steps, *run) for run in runs["step", "value"].iter_rows()])
        units = runs[self.unit].to_numpy()
        means = np.array([values[units == unit].mean(axis=0) for unit in np.unique(units)])
        return Curve(steps, means.mean(axis=0), means.std(axis=0, ddof=min(1, len(means) - 1)))

    @cached_property
    def _scores(self) -> pl.DataFrame:
        return self.chosen.rows_of("scores", self.table).filter(part=self.chosen.part)

    @cached_property
    def _recorded(self) -> pl.DataFrame:
        return self.rows.select(self._run).unique()

    def _with_curves(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(self._recorded, on=self._run, how="semi")

    @cached_property
    def _baseline_scores(self) -> dict[str, float]:
        own = self._with_curves(self._scores.filter(candidate=self.chosen.baseline))
        means = own.group_by("metric").agg(pl.col("value").fill_null(np.nan).mean())
        return dict(means.iter_rows())

    def baseline(self, metric: str) -> float:
        """Its score on the folds that have curves."""
        return self._baseline_scores.get(metric, np.nan)

    @cached_property
    def _final_scores(self) -> dict[str, Floats]:
        scores = self._scores.filter(metric=self.chosen.metric).group_by("candidate").agg("value")
        return {
            label: np.array(values, float)
            for label, values in scores.iter_rows()
            if len(values) > 1 and self.runs == 1
        }

    def final_scores(self, label: str) -> Floats:
        """In each fold, where only the first has a curve."""
        return self._final_scores.get(label, np.empty(0))

    def kept_steps(self, label: str) -> list[float]:
        """In each run with a curve, the step that early stopping went back to."""
        fits = self._with_curves(self.chosen.rows_of("fits", self.table).filter(candidate=label))
        steps = fits["parameters"].str.extract(r"\bbest_step=(\d+)")  # among other name=value pairs
        return steps.drop_nulls().cast(float).to_list()

    def step_name(self, labels: list[str]) -> str:
        about = self.chosen.whole.summary["candidates"]
        names = {"round" if about[label]["model"] == "trees" else "step" for label in labels}
        return " or ".join(sorted(names, reverse=True))
