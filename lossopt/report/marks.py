"""The marks and line styles. Each means one thing in the report, the terminal and the gallery."""

from typing import Literal, TypedDict

INK, GREY, FAINT = "#222222", "#777777", "#cccccc"

TIED = "≈"
TIED_MEANING = f"{TIED} marks a candidate that cannot be told from the best."
TIED_IN_A_GRID = f"{TIED_MEANING} In a grid, that holds in at least half of the studies."


class LineStyle(TypedDict, total=False):
    color: str
    alpha: float
    linewidth: float
    linestyle: Literal["", "-", "--", ":", "-."]
    marker: str
    markersize: float
    markeredgewidth: float
    markerfacecolor: str
    zorder: float


HELD_OUT = LineStyle(linestyle="-")
"""A candidate on held-out rows, or its predictions."""
TRAINING = LineStyle(linestyle=":")
"""A candidate on its training rows."""
PARTS = {"test": HELD_OUT, "train": TRAINING}
BASELINE = LineStyle(linestyle="--", color=INK, zorder=5)
"""OLS, which lies above everything else."""
NO_DIFFERENCE = LineStyle(linestyle="-.", color=GREY, linewidth=1, zorder=2.5)
"""Zero, or the line on which two things are equal, such as predicted and actual."""


class Shading(TypedDict):
    alpha: float
    linewidth: float


SPREAD = Shading(alpha=0.12, linewidth=0)
"""In a candidate's colour: one standard deviation to each side, over folds or seeds."""
SPREAD_BAR = Shading(alpha=0.3, linewidth=7)
"""The same around one point."""
ALLOWED = LineStyle(color=GREY, alpha=0.15, linewidth=0)
"""The values within a limit or a tolerance."""
