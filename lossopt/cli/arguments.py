"""The commands and their flags. Each key of a config's `data` section is a flag too."""

import argparse
import functools
from collections.abc import Sequence

from msgspec import inspect

from lossopt.data.options import DataOptions, ReadOptions

_NOT_FLAGS = ("path", "dataset", "synthetic", "target", "zero_targets", "part_rows")
_NEW_FOLDER = "the results folder (default: a new one under results/)"
_TABLE = "a table: CSV, Excel or Parquet"
_COLUMN_KEYS = ("features", "ignore", "categorical", "weight", "exposure", "keep", "by")
_METAVARS = dict.fromkeys(_COLUMN_KEYS, "COLUMN") | {
    "names": "NAME",
    "skip_lines": "N",
    "test_path": "FILE",
    "interactions": "A*B",
}
READ_FLAGS = ReadOptions.__struct_fields__
STUDY_FLAGS = tuple(key for key in DataOptions.__struct_fields__ if key not in _NOT_FLAGS)
JUDGE_FLAGS = (*READ_FLAGS, "weight", "by", "keep", "totals")
SPLIT_FLAGS = {
    "split": "kind",
    "split_column": "column",
    **{key: key for key in ("folds", "repeats", "gap", "test_fraction", "train_rows")},
}


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="lossopt",
        description="Which loss should I train with, given the metric I am judged on?",
    )
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}."
        )

    run = command("run", "run the study in a YAML config")
    run.add_argument("config", metavar="CONFIG", help="a YAML file; `lossopt examples` writes some")
    _add_study_flags(run)

    compare = command("compare", "compare losses on a table, with no YAML")
    _add_scoring_flags(compare)
    compare.add_argument(
        "--losses",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="to try, from `lossopt list` (default: those that the targets allow)",
    )
    compare.add_argument(
        "--solver", metavar="NAME", help="an optax optimizer (default: adam), or exact"
    )
    compare.add_argument(
        "--seed",
        type=int,
        nargs="+",
        metavar="N",
        help="fixes the shuffling (default: 0); give several to run the study with each",
    )
    _add_study_flags(compare)
    split = compare.add_argument_group("holding rows out")
    split.add_argument(
        "--split", metavar="KIND", help="kfold (default), holdout, group, time or none"
    )
    split.add_argument("--split-column", metavar="COLUMN", help="the groups, or the times")
    split.add_argument("--group", metavar="COLUMN", help="short for --split group --split-column")
    split.add_argument("--time", metavar="COLUMN", help="short for --split time --split-column")
    split.add_argument("--folds", type=int, metavar="N", help="default: 5")
    split.add_argument("--repeats", type=int, metavar="N", help="times to shuffle and split")
    split.add_argument("--gap", type=int, metavar="N", help="rows left out before each time window")
    split.add_argument(
        "--test-fraction", type=float, metavar="X", help="for holdout (default: 0.2)"
    )
    split.add_argument(
        "--train-rows",
        type=int,
        nargs="+",
        metavar="N",
        help="train on at most this many rows of each fold; several give a learning curve",
    )
    _add_data_flags(compare.add_argument_group("reading the table"), STUDY_FLAGS)

    judge = command("judge", "compare predictions that were made elsewhere")
    _add_scoring_flags(judge)
    judge.add_argument(
        "--predictions",
        required=True,
        nargs="+",
        action="extend",
        metavar="COLUMN",
        help="a column for each model; all are compared with the best and with the first",
    )
    judge.add_argument(
        "--metrics",
        nargs="+",
        action="extend",
        metavar="NAME",
        help="to report, from `lossopt list` (default: common ones that the targets allow)",
    )
    resampled = judge.add_mutually_exclusive_group()
    resampled.add_argument("--group", metavar="COLUMN", help="resample whole groups")
    resampled.add_argument("--time", metavar="COLUMN", help="resample blocks of time")
    judge.add_argument("--seed", type=int, metavar="N", help="fixes the resampling")
    judge.add_argument("--out", metavar="DIR", help=_NEW_FOLDER)
    _add_plugin_flag(judge)
    _add_data_flags(judge.add_argument_group("reading the table"), JUDGE_FLAGS)

    report = command("report", "draw a results folder's report again, without refitting")
    report.add_argument("folder", metavar="DIR", help="written by run, compare or judge")
    _add_plugin_flag(report)

    predict = command("predict", "predict each row of a table with a saved model")
    predict.add_argument("model", metavar="MODEL.json", help="from a results folder's models/")
    predict.add_argument("file", metavar="FILE", help=_TABLE)
    predict.add_argument("--out", metavar="FILE", help="a CSV or .parquet file (default: print)")
    predict.add_argument(
        "--keep",
        nargs="+",
        action="extend",
        default=[],
        metavar="COLUMN",
        help="columns to copy beside the predictions",
    )
    _add_plugin_flag(predict)
    _add_data_flags(predict.add_argument_group("reading the table"), READ_FLAGS)

    _add_plugin_flag(command("list", "list losses, metrics, models, solvers and bundled data"))
    _add_plugin_flag(command("schema", "print the config's JSON Schema, for editors"))
    examples = command("examples", "put the example configs and the tutorial notebook in a folder")
    examples.add_argument("folder", metavar="DIR", help="made if missing; no file is replaced")
    command("play", "drag points and watch each loss's line move")
    return top


def data_flags(given: argparse.Namespace, keys: Sequence[str]) -> dict[str, object]:
    """The options that flags have set."""
    values = {key: getattr(given, key) for key in keys}
    return {name: value for name, value in values.items() if value is not None}


def _add_plugin_flag(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--plugin",
        nargs="+",
        action="extend",
        default=[],
        metavar="FILE_OR_MODULE",
        help="Python code that defines your own losses or models",
    )


def _add_study_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "--bias-limit",
        type=float,
        metavar="X",
        help="how far the predicted total may be from the actual one, such as 0.05 for 5%%",
    )
    command.add_argument("--out", metavar="DIR", help=_NEW_FOLDER)
    command.add_argument(
        "--set",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="change a config key, such as solver.steps=100",
    )
    command.add_argument(
        "--model",
        nargs="+",
        metavar="NAME",
        help="linear (default), splines, mlp or trees; give several to compare them",
    )
    _add_plugin_flag(command)
    command.add_argument("--cluster", metavar="ADDRESS", help="a Dask scheduler, or local")


def _add_scoring_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help=_TABLE)
    command.add_argument("--target", required=True, metavar="COLUMN", help="the column to predict")
    command.add_argument("--metric", metavar="NAME", help="the metric that decides (default: rmse)")
    command.add_argument(
        "--zero-targets",
        metavar="RULE",
        help="what percentage errors do with a zero: error (default), drop, or a least divisor",
    )


def _add_data_flags(group: argparse._ArgumentGroup, keys: Sequence[str]) -> None:
    struct = inspect.type_info(DataOptions)
    assert isinstance(struct, inspect.StructType)
    for field in (each for each in struct.fields if each.name in keys):
        described = field.type
        assert isinstance(described, inspect.Metadata) and described.extra_json_schema
        kinds = {type(each): each for each in getattr(described.type, "types", [described.type])}
        flag, meaning = field.name.replace("_", "-"), described.extra_json_schema["description"]
        metavar = _METAVARS.get(field.name, "VALUE")
        add = functools.partial(group.add_argument, f"--{flag}", metavar=metavar, help=meaning)
        if listed := kinds.get(inspect.VarTupleType):
            item = getattr(listed.item_type, "type", listed.item_type)
            add(nargs="+", action="extend", type=int if isinstance(item, inspect.IntType) else str)
        elif inspect.BoolType in kinds:
            add(type=_truth, nargs="?", const=True, metavar="true|false")
        elif choices := kinds.get(inspect.LiteralType):
            add(choices=choices.values, metavar="{" + " ".join(choices.values) + "}")
        elif inspect.StrType in kinds:
            add()
        else:
            add(type=int, metavar="N")


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false", "yes", "no"):
        raise argparse.ArgumentTypeError(f"true or false, not {text!r}")
    return text.lower() in ("true", "yes")
