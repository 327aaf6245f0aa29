"""A Record as the files of a results folder, and back."""

import io
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec
import polars as pl
from ruamel.yaml import YAML

from lossopt import folder
from lossopt.errors import InputError
from lossopt.saved_model import load_model, read_versioned
from lossopt.study import document
from lossopt.study.record import FORMAT, SCHEMAS, Record

NAMES = ("summary.json", "config.yaml", "report.html", *(f"{table}.csv" for table in SCHEMAS))
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def files(record: Record) -> dict[str, bytes]:
    model_files = _file_names(record.models)
    found = {
        "summary.json": _json(record.summary | {"models": model_files}),
        "config.yaml": _yaml(record.config),
    }
    for name in SCHEMAS:
        # A spreadsheet runs a cell that starts like a formula, unless a quote comes first.
        inert = pl.col(pl.String).str.replace(r"^(\s*[=+\-@']|[\t\r])", "'$1")
        found[f"{name}.csv"] = getattr(record, name).with_columns(inert).write_csv().encode()
    return found | {model_files[label]: _json(model) for label, model in record.models.items()}


def read(path: Path) -> dict[str, Any]:
    """The fields of the Record in this folder."""
    folder.finish(path)
    summary = read_versioned(path / "summary.json", FORMAT, "results summary")
    try:
        tables = {
            name: pl.read_csv((path / f"{name}.csv").read_bytes(), schema_overrides=schema)
            .select(*schema)
            .with_columns(pl.col(pl.String).str.strip_prefix("'"))
            for name, schema in SCHEMAS.items()
        }
        config = document.parse(
            (path / "config.yaml").read_text("utf-8-sig"), str(path / "config.yaml")
        ).values
        names = {
            label: path / "models" / Path(name).name
            for label, name in summary.pop("models").items()
        }
    except (OSError, KeyError, pl.exceptions.PolarsError) as error:
        raise InputError(
            f"{path} is not a whole results folder: {str(error).splitlines()[0]}"
        ) from None
    models = {label: load_model(name) for label, name in names.items() if name.exists()}
    return {"summary": summary, "config": config, "models": models, **tables}


def _file_names(labels: Iterable[str]) -> dict[str, str]:
    """A file for each label, safe and distinct on every system."""
    names, taken = {}, set()
    for label in labels:
        stem = (
            re.sub(r"[^\w.=+, ()-]|^[. ]|[. ]$", "_", label).encode()[:200].decode(errors="ignore")
        )
        while stem.casefold() in taken or _WINDOWS_DEVICE.fullmatch(stem):
            stem = f"_{stem}"
        taken.add(stem.casefold())
        names[label] = f"models/{stem}.json"
    return names


def _json(value: Any) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


def _yaml(config: dict[str, Any]) -> bytes:
    def plain(value: Any) -> Any:
        """NumPy's numbers as Python's. YAML can only name a function or an optimizer."""
        return value.item() if hasattr(value, "item") else getattr(value, "__name__", repr(value))

    writer, text = YAML(typ="safe", pure=True), io.BytesIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.width = 1000
    writer.dump(msgspec.json.decode(msgspec.json.encode(config, enc_hook=plain)), text)
    return text.getvalue()
