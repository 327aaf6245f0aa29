"""Something about a study that its reader should know."""

import enum
from typing import NamedTuple


class Topic(enum.Enum):
    """Each value is the heading of its note."""

    LEAK = "Possible leak"
    KNOWN_LEVELS = "Known levels only"
    COPIES = "Copies"
    TRAINED_ON = "Copies on both sides"
    CURVATURE = "Curvature"
    CATEGORIES = "Labels as numbers"
    DRIFT = "Drifting bias"
    OUTLIERS = "Outliers"
    LEVERAGE = "High leverage"
    DOMINANT_ROWS = "Dominant rows"
    UNSTABLE = "Unstable"
    OUTSIDE_DOMAIN = "Outside the domain"
    CAPPED = "Capped"
    RANGE_BIAS = "Range-dependent bias"
    FOLDS_DISAGREE = "Folds disagree"
    UNDEFINED = "Undefined"


class Finding(NamedTuple):
    topic: Topic
    text: str

    def __str__(self) -> str:
        return f"{self.topic.value}: {self.text}"
