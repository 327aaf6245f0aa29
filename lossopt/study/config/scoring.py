"""The metrics that a table is judged by, with defaults chosen to suit its targets."""

from collections.abc import Sequence

import msgspec
import numpy as np

from lossopt.data.options import DataOptions
from lossopt.data.table import Table
from lossopt.errors import InputError
from lossopt.losses import domains
from lossopt.losses.base import Loss
from lossopt.metrics.catalogue import METRICS, allowing_zeros, distinctly_named
from lossopt.study.config.document import Document
from lossopt.study.config.entries import as_entry
from lossopt.study.config.metrics import metrics_of
from lossopt.support.arrays import Floats
from lossopt.support.wording import counted


class Targets:
    """The targets of the rows that count, and what they allow."""

    def __init__(self, table: Table, options: DataOptions) -> None:
        self.table, self.values = table, table.column(table.target).to_numpy()
        self.zero_rule = msgspec.to_builtins(options.zero_targets)
        self.zeros, self.negatives = self._count("non-zero"), self._count("non-negative")
        self.allow_percentages = not self.negatives and (
            not self.zeros or self.zero_rule != "error"
        )
        self.has_total = not self.negatives or not np.any(self.values > 0)
        """Whether they have one sign, so that their total means something."""

    def _count(self, outside: str) -> int:
        return int(np.sum(domains.OUTSIDE[outside](self.values) & self.table.counted))

    def with_zero_rule(self, loss: Loss) -> Loss:
        return allowing_zeros(loss, self.zero_rule)

    def require(
        self, name: str, domain: str, values: Floats | None = None, advice: str = ""
    ) -> None:
        if domain == "real":
            return
        outside = (
            domains.OUTSIDE[domain](self.values if values is None else values) & self.table.counted
        )
        if outside.any():
            first = self.table.locate(int(outside.argmax()))
            raise InputError(domains.refusal(name, domain, int(outside.sum()), first) + advice)

    def notes(self, default_metrics: bool, default_losses: bool = False) -> list[str]:
        notes = []
        if not self.allow_percentages and (default_metrics or default_losses):
            count, kind = (self.negatives, "negative") if self.negatives else (self.zeros, "zero")
            why = f"1 target is {kind}" if count == 1 else f"{count:,} targets are {kind}"
            note = f"The default lists leave out percentage errors (mape, mspe) because {why}"
            if default_metrics:
                note += "; wape, the total absolute error over the total size of the targets, "
                note += "stands in"
            notes.append(f"{note}.")
        subject = "Percentage losses and metrics"
        if self.zeros and self.zero_rule == "drop":
            notes.append(f"{subject} leave out {counted(self.zeros, 'row')} whose target is zero.")
        elif isinstance(self.zero_rule, dict):
            notes.append(f"{subject} divide by at least {self.zero_rule['floor']:g}.")
        return notes


class Scoring:
    """The first of `metrics` decides. `written` has them as a config would."""

    def __init__(self, targets: Targets, metric: object, metrics: Sequence[object] | None) -> None:
        written = list(metrics or _default_metrics(targets))
        if metric is not None:
            written = [metric, *(each for each in written if each != metric)]
        self.written = [each if isinstance(each, str) else as_entry(each) for each in written]
        self.as_given = metrics_of(written, ("metrics",), Document())
        """Without the rule for zero targets."""
        self.metrics = distinctly_named(
            [each.with_loss(targets.with_zero_rule) for each in self.as_given]
        )
        for each in self.metrics:
            if each.name == "bias" and each.terms != METRICS["bias"].terms:
                raise InputError("the label 'bias' is that of the total's error; choose another")
            if each.checked_loss:
                targets.require(f"the metric {each.name}", each.checked_loss.targets)


def _default_metrics(targets: Targets) -> list[str]:
    metrics = ["rmse", "mae"]
    if targets.allow_percentages:
        metrics.append("mape")
    if targets.zeros or not targets.allow_percentages:
        metrics.append("wape")
    # Where targets of both signs cancel, their total is no yardstick for a bias.
    return [*metrics, "r2", "pearson_r", *([] if targets.negatives else ["bias"])]
