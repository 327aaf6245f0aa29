"""What a study returns: its tables, which can show, save and reload themselves."""

import importlib
import os
import sys
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Self

import numpy as np
import polars as pl

from lossopt.errors import InputError, listing, unknown
from lossopt.judging import across_studies
from lossopt.judging.result_tables import AXES, GridStudy, ResultTables
from lossopt.report import stand_ins, table_export, terminal
from lossopt.report.backend import load_matplotlib
from lossopt.report.selection import Selection
from lossopt.study.results import folder, storage
from lossopt.support import forks

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Results(ResultTables):
    """What a study, a grid or `judge` found. Every table is a Polars data frame.

    In a grid, each table starts with those of `dataset`, `seed` and `train_rows` that vary.

    Attributes:
        summary: The verdict, the notes and the overall scores, as in summary.json.
        config: The config with every default filled in.
        models: Each candidate's `Model`, refitted on all rows, by its label.
        candidates: Each candidate's loss, model form, link and swept settings.
        scores: Each metric in each fold, on the training rows and on the held-out rows.
        comparisons: Held-out differences from the baseline and the best, with 95% intervals.
        held_out: A row for each held-out row, with a column of predictions for each candidate.
        segments: The scores in each segment of `data.by`.
        windows: The scores in each window of a time split.
        fits: Each fit's status, steps, objective and gap.
        curves: The loss, the gap and the metrics during training.
        coefficients: Each fold's coefficients in the data's units, with standard errors.
        predictions: A sample of predicted and actual values, for the figures.
        trends: The line that the figures draw through those points.
        murphy: The points of the Murphy diagram: a score at each decision threshold.
        effects: How the prediction changes with one feature at a time.
        frontier: The scores that other limits on bias would give.
    """

    @property
    def best(self) -> str | None:
        """The label of the candidate that won, or None if no candidate could be ranked."""
        return self.summary["best"]

    @property
    def verdict(self) -> str:
        """The conclusion, in a few sentences."""
        return " ".join(self.summary["verdict"])

    @property
    def means(self) -> pl.DataFrame:
        """A grid's mean score and its standard deviation over the seeds."""
        return across_studies.means(self._studies())

    @property
    def ranks(self) -> pl.DataFrame:
        """A grid's rank of each candidate on each table and at each size, 1 being the best."""
        return across_studies.ranks(self._studies())

    def study(self, **where: str | int) -> Self:
        """One of a grid's studies, as if it had been run alone.

        Args:
            **where: Its `dataset`, `seed` and `train_rows`. Left out, they are the first table,
                the first seed and the largest size.
        """
        from lossopt.study.results import joining  # which loads SciPy

        return type(self)(**vars(joining.taken_out(self, self._chosen(where)[0])))

    def score(self, candidate: str, metric: str | None = None, **where: str | int) -> float:
        """A score over all held-out rows, or over the training rows if none were held out.

        Args:
            candidate: Its label.
            metric: By default the one that decides.
            **where: In a grid, the `dataset`, `seed` or `train_rows`. Left out, the score is the
                mean over the seeds, at the largest size. Several tables need a `dataset`.
        """
        summaries, metric = [self.summary], metric or self.summary["metric"]
        if where or self.summary["studies"]:
            chosen = self._chosen(where)
            if len(tables := dict.fromkeys(map(across_studies.dataset_of, chosen))) > 1:
                raise InputError(f"say which table with dataset=, one of {listing(tables)}")
            summaries = [each["summary"] for each in chosen]
        scores = summaries[0]["scores"]
        if metric not in scores:
            raise InputError(unknown("metric", metric, scores))
        if candidate not in scores[metric]:
            raise InputError(unknown("candidate", candidate, scores[metric]))
        return float(
            np.array([each["scores"][metric][candidate] for each in summaries], float).mean()
        )

    def _studies(self) -> list[GridStudy]:
        if not self.summary["studies"]:
            raise InputError("this is one study; a list of seeds, tables or sizes makes a grid")
        return self.summary["studies"]

    def _chosen(self, where: dict[str, str | int]) -> list[GridStudy]:
        """The studies with these values, at the largest size that is left."""
        studies = self._studies()
        for axis, value in where.items():
            if axis not in studies[0]["where"]:
                raise InputError(unknown("axis of this grid", axis, studies[0]["where"]))
            if value not in (known := [*dict.fromkeys(each["where"][axis] for each in studies)]):
                raise InputError(
                    f"this grid has no {axis} {value!r}, only {listing(map(repr, known))}"
                )
            studies = [each for each in studies if each["where"][axis] == value]
        largest = max(int(each["where"].get("train_rows", 0)) for each in studies)
        return [each for each in studies if each["where"].get("train_rows", 0) == largest]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Open a results folder of this or any earlier version.

        Args:
            path: The folder.
        """
        forks.require_polars()
        return cls(**vars(storage.read(Path(path))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a results folder. If its report cannot be drawn, write the rest and warn.

        Args:
            path: The folder. Earlier results in it are replaced, and other files are left alone.
        """
        files = storage.files(self)
        try:
            report = self.report_files()
        except Exception as error:  # the tables and models took far longer, and do not need it
            folder.write(Path(path), files)
            warnings.warn(
                f"The tables and models are in {path}, but the report could not be drawn: "
                f"{error!r}. `lossopt report` on that folder tries again.",
                RuntimeWarning,
                stacklevel=2,
            )
        else:
            folder.write(Path(path), files | report)

    @property
    def figures(self) -> list[str]:
        """The names of the figures that these results have."""
        return _drawing("figures.catalogue").available(self._selection())

    def plot(
        self,
        name: str,
        ax: "Axes | Iterable[Axes] | None" = None,
        *,
        metric: str | None = None,
        candidate: str | Sequence[str] = (),
        setting: str | None = None,
        feature: str | None = None,
        **where: str | int,
    ) -> "Figure":
        """Draw one of the report's figures in your matplotlib style, and return its Figure.

        Args:
            name: One of `figures`, such as "curves".
            ax: One Axes gets the main panel, and a sequence gets all the panels, row by row.
                Left out, the whole figure is drawn in a new Figure.
            metric: By default the one that decides. For "curves" it may also be "loss".
            candidate: A label or a list of labels, to show only those and the baseline.
            setting: For "sweep", the swept setting to put on the horizontal axis.
            feature: For "effects", the feature to show.
            **where: In a grid, the `dataset`, `seed` or `train_rows` to show. Left out, a figure
                of one study takes the first table, the first seed and the largest size.
        """
        options = {"setting": setting, "feature": feature}
        given = {key: value for key, value in options.items() if value is not None}
        chosen = self._selection(metric, candidate, where)
        return _drawing("figures.catalogue").plot(chosen, name, ax, given)

    def table(
        self,
        format: str = "markdown",
        *,
        metric: str | Sequence[str] | None = None,
        candidate: str | Sequence[str] = (),
        **where: str | int,
    ) -> str:
        """The table of scores as text, with the best in bold. A grid gives mean ± sd over seeds.

        Args:
            format: "markdown", or "latex" for a tabular that needs the package booktabs.
            metric: A name or a list of names, to show only those. With several tables or sizes,
                one metric is shown, and by default it is the one that decides.
            candidate: A label or a list of labels, to show only those and the baseline.
            **where: In a grid, the `dataset`, `seed` or `train_rows` to show.
        """
        return table_export.table(self._selection(metric, candidate, where), format)

    def report_files(self) -> dict[str, bytes]:
        """report.html, and each figure."""
        return _drawing("page").files(self._selection())

    def _selection(
        self,
        metric: str | Sequence[str] | None = None,
        candidate: str | Sequence[str] = (),
        where: dict[str, str | int] | None = None,
    ) -> Selection:
        where = where or {}
        for keyword in where:
            if keyword not in AXES:
                raise InputError(unknown("keyword", keyword, ["metric", "candidate", *AXES]))
        study = self.study(**where) if where or self.summary["studies"] else self
        return Selection(self, study, where, _names(metric), _names(candidate))

    def __repr__(self) -> str:
        return stand_ins.encodable(terminal.as_text(self), getattr(sys.stdout, "encoding", None))

    def _repr_html_(self) -> str:
        return _drawing("page").fragment(self._selection())


def _names(given: str | Sequence[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(dict.fromkeys(given or ()))


def _drawing(module: str) -> ModuleType:
    """On first use, since matplotlib takes long to import."""
    load_matplotlib()
    return importlib.import_module(f"lossopt.report.{module}")
