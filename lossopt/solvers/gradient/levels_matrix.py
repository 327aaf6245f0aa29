"""A preconditioner's matrix for a wide design, which is diagonal but for a few columns."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from lossopt.support.arrays import Floats, Positions

if TYPE_CHECKING:
    from lossopt.solvers.wide.basis import WideBasis


@dataclasses.dataclass(frozen=True)
class LevelsMatrix:
    """Times theta, it is diagonal · theta + columns @ theta[places]."""

    diagonal: Floats
    columns: Floats
    places: Positions

    def __rmul__(self, factor: float) -> "LevelsMatrix":
        return LevelsMatrix(factor * self.diagonal, factor * self.columns, self.places)

    @classmethod
    def whitening(cls, basis: "WideBasis") -> "LevelsMatrix":
        """What `Basis.matrix` is to a dense design."""
        normal, layout = basis.factorised, basis.layout
        diagonal, columns = np.zeros(layout.length), np.zeros((layout.length, len(normal.kept)))
        diagonal[layout.levels], columns[layout.rest] = np.sqrt(normal.inverse), normal.root()
        columns[layout.levels] = -normal.inverse[:, None] * (
            normal.gram.cross @ columns[layout.rest]
        )
        to_mean = float(np.sqrt(normal.gram.corner[0, 0]))
        return to_mean * cls(diagonal, columns, layout.rest[normal.kept])

    @classmethod
    def raw(cls, first_row: Floats) -> "LevelsMatrix":
        """The identity, but for its first row."""
        places = np.union1d(0, np.flatnonzero(first_row))
        columns = np.zeros((len(first_row), len(places)))
        columns[0] = first_row[places]
        return cls(np.append(0, np.ones(len(first_row) - 1)), columns, places)
