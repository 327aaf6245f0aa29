"""The entries under `metric:` and `metrics:`, checked."""

import dataclasses
from collections.abc import Sequence

from lossopt.errors import InputError
from lossopt.metrics import catalogue
from lossopt.metrics.metric import Metric
from lossopt.study.config import entries
from lossopt.study.config.document import Document, Place


def metrics_of(written: Sequence[object], place: Place, text: Document) -> list[Metric]:
    metrics = []
    for index, each in enumerate(written):
        with text.at(*((*place, index) if place == ("metrics",) else place)):
            entry = entries.resolved(each)
            label, name = entry.pop("label", None), entry.get("name")
            if not (isinstance(name, str) or callable(name)):
                raise InputError("a metric is a name, or a mapping such as {name: quantile}")
            entries.require_single_values(entry)
            metric = catalogue.as_metric(entry if isinstance(name, str) else name)
            if (label := entries.checked_label(label or metric.name)) in ("loss", "gap"):
                raise InputError(f"curves use the name {label!r}; give this metric another label")
            metrics.append(dataclasses.replace(metric, name=label))
    return metrics
