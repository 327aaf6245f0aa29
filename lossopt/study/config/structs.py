"""The keys of a config. Each is declared once, here, for both the checks and the JSON Schema."""

from typing import Annotated, Literal

from msgspec import Meta, field

from lossopt.data.options import DataOptions, Options, SplitOptions
from lossopt.losses.links import LINKS
from lossopt.solvers.settings import SCHEDULES

Entries = Annotated[tuple[object, ...], Meta(min_length=1)]
Count = Annotated[int, Meta(ge=1)]
Penalty = Annotated[float, Meta(ge=0)]


class Config(Options, frozen=True, kw_only=True):
    """A lossopt study."""

    seed: Annotated[int, Meta(ge=0, le=2**62, description="Fixes splits and mini-batches.")] = 0
    data: DataOptions
    split: SplitOptions = SplitOptions()
    model: Annotated[object, Meta(description="The model form; a list compares forms.")] = "linear"
    bias_limit: Annotated[
        Annotated[float, Meta(ge=0, lt=1)] | None,
        Meta(description="How far each fit's total may be from the actual one; 0.05 is 5%."),
    ] = None
    losses: Annotated[Entries | None, Meta(description="By default, those that suit.")] = None
    solver: Annotated[object, Meta(description="How every loss is trained.")] = "adam"
    metrics: Annotated[
        Annotated[Entries, Meta(max_length=50)] | None, Meta(description="The first one decides.")
    ] = None
    metric: Annotated[object, Meta(description="The deciding metric, put before `metrics`.")] = None


def _one_of(*choices: str | None) -> Meta:
    return Meta(extra_json_schema={"enum": list(choices)})


class FitKeys(Options, frozen=True, kw_only=True):
    """What any loss entry may set beside the loss's own parameters. Each is a field of FitSpec."""

    link: Annotated[str, _one_of("auto", *LINKS)] = "auto"
    target_transform: Annotated[str, _one_of("none", *LINKS)] = "none"
    l1: Penalty | Literal["auto"] = 0.0
    l2: Penalty | Literal["auto", "shared"] = 0.0
    intercept: bool = True


class SolverKeys(Options, frozen=True, kw_only=True):
    """What a solver entry may set beside its name. Each is a field of SolverSettings."""

    steps: Count | None = None
    learning_rate: Annotated[float, Meta(gt=0)] | None = None
    schedule: Annotated[str | None, _one_of(*SCHEDULES, None)] = None
    batch_size: Count | None = None
    conditioning: bool = True
    options: dict[str, object] = field(default_factory=dict)
    clip_norm: Annotated[float, Meta(gt=0)] | None = None
    warmup: Annotated[int, Meta(ge=0)] | None = None
    early_stopping: Count | Annotated[bool, Meta(extra_json_schema={"const": False})] | None = None
    record_every: Count | None = None
