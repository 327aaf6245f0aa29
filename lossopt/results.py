"""What a study returns: its tables, which can show, save and reload themselves."""

import os
from pathlib import Path
from typing import Self

from lossopt import folder, storage
from lossopt.report import terminal
from lossopt.study.record import Record


class Results(Record):
    """`scores`, `fits`, `curves`, `coefficients` and `comparisons` are Polars data frames."""

    @property
    def best(self) -> str | None:
        return self.summary["best"]

    @property
    def verdict(self) -> str:
        return " ".join(self.summary["verdict"])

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
