"""The tables of `lossopt list`."""

import dataclasses
import typing
from collections.abc import Iterable, Iterator, Sequence

from rich.table import Table
from rich.text import Text

from lossopt.data.bundled import DATASETS
from lossopt.data.options import SyntheticKind
from lossopt.losses import registry
from lossopt.metrics.catalogue import METRICS
from lossopt.models import form
from lossopt.solvers.settings import SCHEDULES, optimizers


def listings() -> Iterator[Table]:
    described = [registry.described(name) for name in registry.names()]
    columns = [column for column in described[0] if column != "Per row"]
    yield _table(
        "Losses, with their default parameters",
        columns,
        ([row[column] for column in columns] for row in described),
    )
    yield _table(
        "Metrics, with r = target − prediction (every loss is one too)",
        ["Name", "Best", "Meaning"],
        (
            [name, {"zero": "nearest 0"}.get(each.better, each.better), each.description]
            for name, each in METRICS.items()
        ),
    )
    settings = {name: dataclasses.fields(form.lookup(name)) for name in form.names()}
    yield _table(
        "Models",
        ["Name", "Settings"],
        ([name, ", ".join(each.name for each in fields)] for name, fields in settings.items()),
    )
    yield _table(
        "Solvers",
        ["Kind", "Names"],
        [
            ["to the optimum", "auto, exact"],
            ["optax", ", ".join(optimizers())],
            ["schedules", ", ".join(SCHEDULES)],
        ],
    )
    yield _table(
        "Bundled data",
        ["Name", "Target", "What it is", "Credit"],
        ([name, each.target, each.description, each.credit] for name, each in DATASETS.items()),
    )
    yield _table("Synthetic data", ["Kinds"], [[", ".join(typing.get_args(SyntheticKind))]])


def _table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(
        *columns, title=title, title_justify="left", title_style="bold", box=None, pad_edge=False
    )
    table.columns[0].no_wrap = len(columns) > 1
    for row in rows:
        table.add_row(*map(Text, row))
    return table
