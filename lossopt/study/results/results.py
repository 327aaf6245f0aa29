"""What a study returns: its tables, which can show, save and reload themselves."""

import os
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Self

from lossopt.errors import InputError, unknown
from lossopt.judging.result_tables import ResultTables
from lossopt.report import scoreboard, stand_ins, terminal
from lossopt.report.backend import load_matplotlib
from lossopt.study.results import folder, storage
from lossopt.support import forks


class Results(ResultTables):
    """`scores`, `fits`, `curves`, `held_out` and the other tables are Polars data frames."""

    @property
    def best(self) -> str | None:
        return self.summary["best"]

    @property
    def verdict(self) -> str:
        return " ".join(self.summary["verdict"])

    def score(self, candidate: str, metric: str | None = None) -> float:
        """Over all held-out rows, or the training rows if none were held out."""
        scores, metric = scoreboard.overall(self), metric or self.summary["metric"]
        if metric not in scores:
            raise InputError(unknown("metric", metric, scores))
        if candidate not in scores[metric]:
            raise InputError(unknown("candidate", candidate, scores[metric]))
        return scores[metric][candidate]

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The results in a folder."""
        forks.require_polars()
        return cls(**vars(storage.read(Path(path))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a results folder. If its report cannot be drawn, write the rest and warn."""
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

    def report_files(self) -> dict[str, bytes]:
        """report.html, and each figure."""
        return _page().files(self)

    def __repr__(self) -> str:
        return stand_ins.encodable(terminal.as_text(self), getattr(sys.stdout, "encoding", None))

    def _repr_html_(self) -> str:
        return _page().fragment(self)


def _page() -> ModuleType:
    """On first use, since matplotlib takes long to import."""
    load_matplotlib()
    from lossopt.report import page

    return page
