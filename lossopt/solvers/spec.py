"""Everything that decides one fit, apart from the rows."""

import dataclasses

import numpy as np

from lossopt.design.rows import Block
from lossopt.errors import InputError, unknown
from lossopt.losses.base import Loss
from lossopt.losses.links import LINKS
from lossopt.solvers.settings import SolverSettings
from lossopt.support.inputs import is_finite


@dataclasses.dataclass(frozen=True)
class FitSpec:
    loss: Loss
    solver: SolverSettings = dataclasses.field(default_factory=SolverSettings)
    link: str = "auto"
    """"auto" takes the loss's own."""
    l1: float = 0.0
    l2: float = 0.0
    intercept: bool = True
    target_transform: str = "identity"
    """The loss sees transformed targets, and predictions are transformed back."""
    constant: bool = False
    """Ignore the features."""
    bias_limit: float | None = None
    """How far the weighted total of the predictions may lie from that of the targets."""
    tunes_l1: bool = False
    tunes_l2: bool = False
    """A study is to choose the penalty, on the deciding metric."""
    shares_l2: bool = False
    """A study is to choose `l2` by one rule for all losses."""

    def __post_init__(self) -> None:
        # A copy, since the solvers set its digest.
        vars(self)["loss"] = self.loss.with_plain_numbers().with_digest("")
        for name, value, _ in self.loss.declared():
            if np.ndim(value):
                raise InputError(
                    f"{self.loss.label}: a fit needs one value of {name}, not an array"
                )
        if self.link == "auto":
            vars(self)["link"] = self.loss.link
        for key in ("link", "target_transform"):
            if getattr(self, key) not in list(LINKS):
                raise InputError(unknown(key, getattr(self, key), LINKS))
        if "identity" not in (self.link, self.target_transform):
            raise InputError(f"a target_transform cannot be combined with the {self.link} link")
        if not isinstance(self.intercept, bool):
            raise InputError(f"intercept must be true or false, not {self.intercept!r}")
        for key in ("l1", "l2"):
            value = getattr(self, key)
            if not (is_finite(value) and value >= 0):
                raise InputError(f"{key} must be a finite number, at least 0, not {value!r}")
        limit = self.bias_limit
        if limit is not None and not (is_finite(limit) and 0 <= limit < 1):
            raise InputError(
                f"bias_limit must be a fraction from 0 to below 1 (0.05 for 5%), not {limit!r}"
            )
        if limit is not None and not self.intercept:
            raise InputError("bias_limit needs an intercept, by which the total is set")

    def solved_directly(self) -> "FitSpec":
        """By the fastest route to the optimum, whatever solver was named."""
        return dataclasses.replace(self, solver=SolverSettings())

    def transformed(self, rows: Block) -> Block:
        """The rows as the loss sees them. A `target_transform` applies to their rates."""
        if self.target_transform == "identity":
            return rows
        return rows.with_rates(LINKS[self.target_transform].to_linear)

    @property
    def trains_to_optimum(self) -> bool:
        """Whether an optimizer was named, with its settings left to us."""
        return self.solver.trains and self.solver.is_default

    @property
    def is_tuned(self) -> bool:
        return self.tunes_l1 or self.tunes_l2 or self.shares_l2

    @property
    def may_be_unbounded(self) -> bool:
        """Whether a group of zero targets would draw a coefficient to minus infinity."""
        return self.link == "log" and self.intercept and not (self.l1 or self.l2 or self.constant)

    @property
    def output_link(self) -> str:
        """What turns the linear predictor into a prediction in the target's units."""
        return self.target_transform if self.link == "identity" else self.link
