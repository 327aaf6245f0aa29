"""A candidate as judging knows it: what it aimed at, and what its predictions showed."""

import dataclasses

from lossopt.judging.assessment import Assessment
from lossopt.judging.roles import Role
from lossopt.losses.base import Loss


@dataclasses.dataclass(frozen=True)
class Entrant:
    folds: list[Assessment]
    role: Role
    loss: Loss
    transform: str
    """What the loss saw of the targets."""
    form: str
    link: str
    training: str
    """Equal for candidates that differ only in their form or link."""
    statuses: set[str]

    @property
    def shape(self) -> str:
        """Its form and link, in words."""
        effects = "additive" if self.link == "identity" else "multiplicative"
        return effects if self.form == "linear" else f"{effects} {self.form}"

    @property
    def estimates(self) -> str:
        return estimand(self.loss, self.transform)


def estimand(loss: Loss, transform: str = "identity") -> str:
    statistic = f"{loss.level:g} {loss.estimates}" if hasattr(loss, "level") else loss.estimates
    if transform == "identity" or loss.estimates in ("median", "quantile", "unstated"):
        return statistic
    if (statistic, transform) == ("mean", "log"):
        return "geometric mean"
    return f"{statistic} on the {transform} scale"
