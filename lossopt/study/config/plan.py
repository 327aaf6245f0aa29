"""What a study will do: its candidates and metrics, with defaults chosen to suit the targets."""

import dataclasses

import msgspec
import numpy as np

from lossopt.data.table import Table
from lossopt.errors import InputError
from lossopt.judging.roles import Role
from lossopt.losses import domains, registry
from lossopt.losses.base import Loss
from lossopt.losses.core import MSE
from lossopt.losses.links import LINKS
from lossopt.metrics.catalogue import METRICS, allowing_zeros, distinctly_named
from lossopt.metrics.metric import Metric
from lossopt.solvers.spec import FitSpec
from lossopt.study.config import candidates as entries
from lossopt.study.config.candidates import Candidate
from lossopt.study.config.document import Document
from lossopt.study.config.entries import Entry
from lossopt.study.config.structs import Config
from lossopt.support.arrays import Floats
from lossopt.support.wording import counted

FEWEST_ROWS_TO_TUNE = 20  # fewer cannot fill inner folds


@dataclasses.dataclass(frozen=True)
class Plan:
    config: dict[str, object]
    """The config with every default filled in."""
    candidates: list[Candidate]
    metrics: list[Metric]
    notes: list[str]
    has_total: bool
    """Whether the targets have one sign, so that their total means something."""
    bias_limit: float | None


class _Targets:
    """The targets of the rows that count."""

    def __init__(self, table: Table) -> None:
        self.table, self.values = table, table.column(table.target).to_numpy()
        self.counted = table.column(table.weight).to_numpy() > 0 if table.weight else True

    def count(self, outside: str) -> int:
        return int(np.sum(domains.OUTSIDE[outside](self.values) & self.counted))

    def require(
        self, name: str, domain: str, values: Floats | None = None, advice: str = ""
    ) -> None:
        if domain == "real":
            return
        outside = domains.OUTSIDE[domain](self.values if values is None else values) & self.counted
        if outside.any():
            first = self.table.locate(int(outside.argmax()))
            raise InputError(domains.refusal(name, domain, int(outside.sum()), first) + advice)


def make_plan(config: Config, table: Table) -> Plan:
    targets, text = _Targets(table), Document()
    zero_rule = msgspec.to_builtins(config.data.zero_targets)
    zeros, negatives = targets.count("non-zero"), targets.count("non-negative")
    percentages = not negatives and (not zeros or zero_rule != "error")

    def with_zero_rule(loss: Loss) -> Loss:
        return allowing_zeros(loss, zero_rule)

    written_metrics = list(
        config.metrics or _default_metrics(percentages, bool(zeros), bool(negatives))
    )
    if config.metric is not None:
        written_metrics = [
            config.metric,
            *(each for each in written_metrics if each != config.metric),
        ]
    metrics = entries.metrics_of(written_metrics, ("metrics",), text)
    written_losses = config.losses or _default_losses(
        metrics[0], percentages, bool(zeros), bool(negatives), table.rows
    )
    metrics = distinctly_named([metric.with_loss(with_zero_rule) for metric in metrics])
    for metric in metrics:
        if metric.name == "bias" and metric.terms != METRICS["bias"].terms:
            raise InputError("the label 'bias' is that of the total's error; choose another")
        if metric.checked_loss:
            targets.require(f"the metric {metric.name}", metric.checked_loss.targets)

    candidates = []
    for candidate in entries.of_config(written_losses, config.solver, text, config.model):
        spec = dataclasses.replace(
            candidate.spec, loss=with_zero_rule(candidate.spec.loss), bias_limit=config.bias_limit
        )
        transform = LINKS[spec.target_transform]
        advice = " Use target_transform: log1p, which allows zeros, or link: log."
        targets.require(
            f"target_transform: {spec.target_transform}", transform.domain, advice=advice
        )
        if spec.loss.targets != "real":
            with np.errstate(all="ignore"):
                targets.require(
                    f"the loss {candidate.label}",
                    spec.loss.targets,
                    np.asarray(transform.to_linear(targets.values)),
                )
        candidates.append(dataclasses.replace(candidate, spec=spec))
    candidates.append(Candidate("ols", FitSpec(MSE()), role=Role.BASELINE))
    candidates.append(
        Candidate("constant", FitSpec(metrics[0].loss or MSE(), constant=True), role=Role.CONSTANT)
    )
    if table.by:
        spec = FitSpec(metrics[0].loss or MSE())
        candidates.append(Candidate("segment_constant", spec, role=Role.SEGMENT_CONSTANT))
    has_total = not negatives or not np.any(targets.values > 0)
    if config.bias_limit is not None and not has_total:
        raise InputError(
            "bias_limit needs targets of one sign, since otherwise their total cancels"
        )

    notes = []
    if not percentages and None in (config.losses, config.metrics):
        count, kind = (negatives, "negative") if negatives else (zeros, "zero")
        why = f"1 target is {kind}" if count == 1 else f"{count:,} targets are {kind}"
        note = f"The default lists leave out percentage errors (mape, mspe) because {why}"
        if config.metrics is None:
            note += "; wape, the total absolute error over the total size of the targets, stands in"
        notes.append(f"{note}.")
    if zeros and zero_rule == "drop":
        notes.append(
            f"Percentage losses and metrics leave out {counted(zeros, 'row')} whose target is zero."
        )
    elif isinstance(zero_rule, dict):
        notes.append(f"Percentage losses and metrics divide by at least {zero_rule['floor']:g}.")
    filled = {
        "seed": config.seed,
        "data": msgspec.to_builtins(config.data) | {"target": table.target},
        "split": msgspec.to_builtins(config.split),
        "model": config.model,
        "bias_limit": config.bias_limit,
        "losses": [entries.filled(entry, config.solver) for entry in written_losses],
        "solver": entries.filled_solver(config.solver),
        "metrics": [
            each if isinstance(each, str) else entries.as_entry(each) for each in written_metrics
        ],
    }
    return Plan(filled, candidates, metrics, notes, has_total, config.bias_limit)


def _default_metrics(percentages: bool, zeros: bool, negatives: bool) -> list[str]:
    metrics = ["rmse", "mae"]
    if percentages:
        metrics.append("mape")
    if zeros or not percentages:
        metrics.append("wape")
    # Where targets of both signs cancel, their total is no yardstick for a bias.
    return [*metrics, "r2", "pearson_r", *([] if negatives else ["bias"])]


def _default_losses(
    metric: Metric, percentages: bool, zeros: bool, negatives: bool, rows: int
) -> list[Entry]:
    """Every loss in each form that the targets allow, all under one rule for the penalty."""
    names = ["mse", "mae", "huber"]
    if percentages:
        names += ["mape", "mspe"]
    if not negatives:
        names += ["poisson"] if zeros else ["poisson", "gamma"]
    losses = {name: registry.get(name) for name in names}
    if (own := metric.loss) and own not in losses.values():
        losses = {f"{own.label}_as_metric" if own.name in names else own.label: own} | losses
    found: list[Entry] = []
    for label, loss in losses.items():
        found.append({"name": loss, "label": label})
        # An additive model of a mean that must stay positive would be pinned by zero targets.
        if not negatives and (loss.predictions == "real" or (loss.link == "log" and not zeros)):
            link = "log" if loss.link == "identity" else "identity"
            found.append({"name": loss, "link": link, "label": f"{label}_{link}"})
    if not negatives:
        transform = "log1p" if zeros else "log"
        found.append({"name": "mse", "target_transform": transform, "label": f"{transform}_mse"})
    if rows < FEWEST_ROWS_TO_TUNE:
        return found
    found.append({"name": "mse", "label": "ridge"})
    return [each | {"l2": "shared"} for each in found]
