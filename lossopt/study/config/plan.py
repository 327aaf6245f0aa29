"""What a study will do: its candidates and metrics, with defaults chosen to suit the targets."""

import dataclasses

import msgspec
import numpy as np

from lossopt.data.options import setting
from lossopt.data.table import Table
from lossopt.errors import InputError
from lossopt.judging.roles import Role
from lossopt.losses import registry
from lossopt.losses.core import MSE
from lossopt.losses.links import LINKS
from lossopt.metrics.metric import Metric
from lossopt.solvers.spec import FitSpec
from lossopt.study.config import candidates as entries
from lossopt.study.config import solvers
from lossopt.study.config.candidates import Candidate
from lossopt.study.config.document import Document
from lossopt.study.config.entries import Entry
from lossopt.study.config.scoring import Scoring, Targets
from lossopt.study.config.structs import Config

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


def make_plan(config: Config, table: Table) -> Plan:
    targets = Targets(table, config.data)
    scoring = Scoring(targets, config.metric, config.metrics)
    written = config.losses or _default_losses(scoring.as_given[0], targets, config.model)
    candidates = [
        _for_targets(each, targets) for each in entries.of_config(config, written, Document())
    ]
    best_fixed = scoring.metrics[0].loss or MSE()
    candidates.append(Candidate("ols", FitSpec(MSE()), role=Role.BASELINE))
    candidates.append(Candidate("constant", FitSpec(best_fixed, constant=True), role=Role.CONSTANT))
    if table.by:
        spec = FitSpec(best_fixed)
        candidates.append(Candidate("segment_constant", spec, role=Role.SEGMENT_CONSTANT))
    if config.bias_limit is not None and not targets.has_total:
        raise InputError(
            "bias_limit needs targets of one sign, since otherwise their total cancels"
        )
    filled = {
        "seed": config.seed,
        "data": msgspec.to_builtins(config.data) | {"target": table.target},
        "split": msgspec.to_builtins(config.split),
        "model": config.model,
        "bias_limit": config.bias_limit,
        "losses": [entries.filled(entry, config.solver) for entry in written],
        "solver": solvers.filled(config.solver),
        "metrics": scoring.written,
    }
    notes = targets.notes(config.metrics is None, config.losses is None)
    return Plan(filled, candidates, scoring.metrics, notes, targets.has_total, config.bias_limit)


def _for_targets(candidate: Candidate, targets: Targets) -> Candidate:
    """With the study's rule for zeros. Raises if it cannot train on this table."""
    spec = dataclasses.replace(candidate.spec, loss=targets.with_zero_rule(candidate.spec.loss))
    if len(targets.table.parts) > 1 and not candidate.form.streams:
        raise InputError(
            f"the model {candidate.form.name} needs all rows in memory, but {targets.table.name} "
            f"is read in parts. If it fits in memory, set {setting('stream')} to false"
        )
    transform = LINKS[spec.target_transform]
    advice = " Use target_transform: log1p, which allows zeros, or link: log."
    targets.require(f"target_transform: {spec.target_transform}", transform.domain, advice=advice)
    if spec.loss.targets != "real":
        with np.errstate(all="ignore"):
            seen = np.asarray(transform.to_linear(targets.values))
        targets.require(f"the loss {candidate.label}", spec.loss.targets, seen)
    return dataclasses.replace(candidate, spec=spec)


def _default_losses(metric: Metric, targets: Targets, model: object) -> list[Entry]:
    """Every loss in each form that the targets allow, all under one rule for the penalty."""
    zeros, negatives = targets.zeros, targets.negatives
    names = ["mse", "mae", "huber"]
    if targets.allow_percentages:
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
    if targets.table.rows < FEWEST_ROWS_TO_TUNE:
        return found
    # It repeats `mse` under its older name, which costs other forms a whole training.
    if all(form.takes_penalties for form in entries.checked_forms(model, Document(), ("model",))):
        found.append({"name": "mse", "label": "ridge"})
    return [each | {"l2": "shared"} for each in found]
