"""A candidate as judging knows it: what it aimed at, and what its predictions showed."""

import dataclasses

from lossopt.judging.assessment import Assessment
from lossopt.judging.roles import Role
from lossopt.judging.verdicts.caveats import Shortfall
from lossopt.losses.base import Loss


@dataclasses.dataclass(frozen=True)
class Entrant:
    folds: list[Assessment]
    role: Role
    loss: Loss | None = None
    """None for predictions that were made elsewhere, of which nothing below is known either."""
    transform: str = "identity"
    """What the loss saw of the targets."""
    form: str = ""
    link: str = "identity"
    training: str = ""
    """Equal for candidates that differ only in their form or link."""
    steps: int | None = None
    """How many the user asked for, if any."""
    sweep: str = ""
    """Equal for candidates that differ only in swept settings; empty if none is swept."""
    shortfall: Shortfall | None = None

    @property
    def loss_name(self) -> str:
        return self.loss.label if self.loss else ""

    @property
    def shape(self) -> str:
        """Its form and link, in words."""
        if self.form not in ("linear", "splines"):  # their effects neither add nor multiply
            return self.form if self.link == "identity" else f"{self.form} on the log scale"
        effects = "additive" if self.link == "identity" else "multiplicative"
        return effects if self.form == "linear" else f"{effects} {self.form}"

    @property
    def aim(self) -> tuple[Loss | None, str]:
        """What it was trained to minimise, whatever its form, penalty and solver."""
        return self.loss, self.transform

    @property
    def estimates(self) -> str:
        return estimand(self.loss, self.transform) if self.loss else ""


def estimand(loss: Loss, transform: str = "identity") -> str:
    statistic = f"{loss.level:g} {loss.estimates}" if hasattr(loss, "level") else loss.estimates
    if transform == "identity" or loss.estimates in ("median", "quantile", "unstated"):
        return statistic
    if (statistic, transform) == ("mean", "log"):
        return "geometric mean"
    return f"{statistic} on the {transform} scale"
