"""The part that a candidate plays in a comparison."""

import enum


class Role(enum.StrEnum):
    RIVAL = "rival"
    BASELINE = "baseline"
    """What every margin is measured from: in a study, OLS."""
    CONSTANT = "constant"
    SEGMENT_CONSTANT = "segment_constant"
    """The best constant for each segment."""
