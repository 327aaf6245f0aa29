"""A ResultTables as the files of a results folder, and back."""

import contextlib
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import polars as pl
from ruamel.yaml import YAML

from lossopt.errors import InputError
from lossopt.judging import across_studies
from lossopt.judging.result_tables import (
    AXES,
    FORMAT,
    SCHEMAS,
    SINCE_FORMAT_2,
    ResultTables,
    Summary,
)
from lossopt.judging.roles import Role
from lossopt.models.saved import load_model, read_versioned
from lossopt.study.config import document, portable
from lossopt.study.results import folder, truncation
from lossopt.support.spreadsheets import as_before, inert

HELD_OUT = "held_out.parquet"
NAMES = (
    "summary.json",
    "config.yaml",
    "report.html",
    HELD_OUT,
    *(f"{table}.csv" for table in SCHEMAS),
)
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class _OtherFiles(msgspec.Struct):
    """What summary.json says of the folder's other files."""

    models: dict[str, str]
    written: truncation.Written | None = None


def files(record: ResultTables) -> dict[str, bytes]:
    tables = {f"{name}.csv": inert(getattr(record, name)).write_csv().encode() for name in SCHEMAS}
    if studies := record.summary["studies"]:  # for readers; lossopt works them out again
        derived = {"means": across_studies.means(studies), "ranks": across_studies.ranks(studies)}
        tables |= {
            f"{name}.csv": inert(each).write_csv().encode() for name, each in derived.items()
        }
    record.held_out.write_parquet(held_out := io.BytesIO(), compression="lz4")
    config, model_files = _yaml(record.config), _file_names(record.models)
    written = truncation.Written(
        lines={name: data.count(b"\n") for name, data in tables.items()}, config=config.decode()
    )
    return {
        "summary.json": _json({**record.summary, "models": model_files, "written": written}),
        "config.yaml": config,
        HELD_OUT: held_out.getvalue(),
        **tables,
        **{
            model_files[label]: _json(msgspec.Raw(model.stored()))
            for label, model in record.models.items()
        },
    }


def read(path: Path) -> ResultTables:
    """This folder's results. A missing or cut file is an error that names it."""
    folder.finish(path)
    stored = read_versioned(path / "summary.json", FORMAT, "results summary")
    with _reading(path / "summary.json"):
        summary = msgspec.convert(_migrated(stored), Summary)
        listed = msgspec.convert(stored, _OtherFiles)
    written, has_all = listed.written, stored["format"] != 1
    axes = {axis: AXES[axis] for study in summary["studies"][:1] for axis in study["where"]}
    names = [name for name in SCHEMAS if has_all or name not in SINCE_FORMAT_2]
    contents = {}
    for name in ("config.yaml", *(f"{table}.csv" for table in names)):
        with _reading(path / name):
            contents[name] = data = (path / name).read_bytes()
        if written.is_cut(name, data) if written else not data.endswith(b"\n"):
            raise _cut_short(path / name)
    tables = {} if has_all else _tables_since_format_1(summary)
    for name in names:
        with _reading(path / f"{name}.csv"):
            schema = axes | SCHEMAS[name]
            table = pl.read_csv(
                contents[f"{name}.csv"], schema_overrides=schema, infer_schema_length=None
            )
            swept = [each for each in table.columns if name == "candidates" and each not in schema]
            tables[name] = as_before(table.select(*schema, *swept))
    if has_all:
        with _reading(path / HELD_OUT):
            tables["held_out"] = pl.read_parquet((path / HELD_OUT).read_bytes())
    with _reading(path / "config.yaml"):
        text = contents["config.yaml"].decode("utf-8-sig")
    values = document.parse(text, str(path / "config.yaml")).values
    config = values if isinstance(values, dict) else {}
    if not written:
        with _reading(path / "summary.json"):
            short = [f"{name}.csv" for name in truncation.short_tables(tables, summary)]
        if not config.get("metrics"):  # the last key to be written
            short.append("config.yaml")
        for name in short:
            if not folder.is_unchanged(path, name, contents[name]):
                raise _cut_short(path / name)
    models = {
        label: load_model(path / "models" / Path(name).name)
        for label, name in listed.models.items()
    }
    return ResultTables(summary, config, models, **tables)


def _migrated(stored: dict[str, object]) -> dict[str, object]:
    """With the keys that older summaries lack. In those, a candidate's label gave its role."""
    roles = {"ols": Role.BASELINE, "constant": Role.CONSTANT}
    older = msgspec.convert(stored["candidates"], dict[str, dict[str, object]])
    unstated = {"model": "linear", "steps": None, "sweep": ""}
    candidates = {
        label: {"role": roles.get(label, Role.RIVAL).value, **unstated, **about}
        for label, about in older.items()
    }
    lacking: dict[str, object] = {
        "unstable": [],
        "outside_domain": [],
        "over_bias_limit": [],
        "forms": stored.get("grid", {}),
        "findings": [],
        "studies": [],
        "bias_limit": None,
    }
    return {**lacking, **stored, "format": FORMAT, "candidates": candidates}


def _tables_since_format_1(summary: Summary) -> dict[str, pl.DataFrame]:
    """A folder of format 1 has what it takes to list the candidates. The other tables are empty."""
    tables = {name: pl.DataFrame(schema=schema) for name, schema in SINCE_FORMAT_2.items()}
    candidates = [{"candidate": label, **about} for label, about in summary["candidates"].items()]
    return tables | {
        "candidates": pl.DataFrame(candidates, SINCE_FORMAT_2["candidates"]),
        "held_out": pl.DataFrame(schema={"row": pl.Int64, "fold": pl.Int64}),
    }


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except KeyError as error:
        raise InputError(f"{path} is damaged: it has no {error}") from None
    except (ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{path} is damaged: {str(error).splitlines()[0]}") from None


def _cut_short(path: Path) -> InputError:
    return InputError(f"{path} is cut short; copy it again, or run the study again")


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


def _json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


def _yaml(config: dict[str, object]) -> bytes:
    writer, text = YAML(typ="safe", pure=True), io.BytesIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.width = 1000
    writer.dump(portable.plain(config), text)
    return text.getvalue()
