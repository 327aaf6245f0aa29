"""What a study returns: its tables, which can show, save and reload themselves."""

import os
from pathlib import Path
from typing import Self

from lossopt import folder, storage
from lossopt.errors import InputError, unknown
from lossopt.report import scoreboard, terminal
from lossopt.study.record import Record


class Results(Record):
    """`scores`, `fits`, `curves`, `coefficients` and `comparisons` are Polars data frames."""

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
        return cls(**storage.read(Path(path)))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a results folder, with its report."""
        folder.write(Path(path), storage.files(self) | self.report_files())

    def report_files(self) -> dict[str, bytes]:
        """report.html, and each figure."""
        from lossopt.report import page  # matplotlib takes long to import

        return page.files(self)

    def __repr__(self) -> str:
        return terminal.as_text(self)

    def _repr_html_(self) -> str:
        from lossopt.report import page

        return page.fragment(self)
