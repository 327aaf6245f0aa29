"""YAML text to plain values, within limits, remembering the line of each key."""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from lossopt.data.files.charsets import encoding_of
from lossopt.errors import InputError

MOST_BYTES = 250_000
MOST_VALUES = 50_000
MOST_DEPTH = 20

# A column may be called 2020 or true; under these keys a value is text as it was typed.
TEXT_KEYS = {
    *("target", "features", "ignore", "categorical", "weight", "column", "names"),
    *("label", "path", "test_path", "exposure", "keep", "by"),
}
_TAG = "tag:yaml.org,2002:"

Place = tuple[str | int, ...]


@dataclasses.dataclass
class Document:
    values: object = None
    source: str = ""
    lines: dict[Place, int] = dataclasses.field(default_factory=dict)

    def error(self, place: Place, problem: object) -> InputError:
        """The problem, after its file, line and key."""
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)[1:]
        line = f"line {self.lines[place]}" if place in self.lines else ""
        where = ", ".join(filter(None, [self.source, line, key]))
        return InputError(f"{where}: {problem}" if where else str(problem))

    @contextlib.contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Give this place to any InputError."""
        try:
            yield
        except InputError as error:
            raise self.error(place, error) from None

    def set(self, assignment: str) -> None:
        """Apply KEY=VALUE, where KEY is dotted (`losses.0.delta`) and VALUE is YAML."""
        key, equals, text = assignment.partition("=")
        place = [part for part in key.strip().replace("[", ".").replace("]", "").split(".") if part]
        if not equals or not 0 < len(place) <= MOST_DEPTH:
            raise InputError(f"--set needs KEY=VALUE, such as solver.steps=100, not {assignment!r}")
        value = parse(text, f"--set {key}", _key_of(*["", *place][-2:])).values
        self.values = _assigned(self.values, place, value, key)
        self.lines = {
            at: line for at, line in self.lines.items() if list(map(str, at[: len(place)])) != place
        }


def _assigned(holder: object, place: list[str], value: object, key: str, name: str = "") -> object:
    """A copy of `holder` with `value` at `place`, since an alias may share the original."""
    if not place:
        return value
    part, *rest = place
    if isinstance(holder, list):
        if name == "data" and not part.isdecimal():  # in each of a grid's tables
            return [_assigned(each, place, value, key) for each in holder]
        if not part.isdecimal() or (at := int(part)) >= len(holder):
            raise InputError(f"--set {key}: that list has items 0 to {len(holder) - 1}")
        return [*holder[:at], _assigned(holder[at], rest, value, key), *holder[at + 1 :]]
    if not isinstance(holder, dict):  # `solver: adam` is short for {name: adam}
        holder = {} if holder is None else {"kind" if name == "split" else "name": holder}
    return holder | {part: _assigned(holder.get(part), rest, value, key, part)}


def read(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            data = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the config {path}: {error.strerror}") from None
    if len(data) > MOST_BYTES:
        raise InputError(f"{path}: a config may have at most {MOST_BYTES:,} bytes")
    if not (encoding := encoding_of(data)):
        raise InputError(f"{path} is not a text file")
    return parse(data.decode(encoding), str(path))


def parse(text: str, source: str, key: str = "") -> Document:
    document, reader = Document(source=source), YAML(typ="safe", pure=True)
    reader.composer.warn_double_anchors = False
    try:
        if (root := reader.compose(text)) is not None:
            _survey(document, root, (), key, [MOST_VALUES])
            document.values = reader.constructor.construct_document(root)
    except RecursionError:
        raise InputError(f"{source}: nested deeper than the limit of {MOST_DEPTH}") from None
    except MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: this is not valid YAML: {error.problem}") from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError, KeyError, AssertionError, OverflowError) as error:
        raise InputError(f"{source}: this is not valid YAML: {error}") from None
    return document


def _key_of(outer: str, key: str) -> str:
    """Under `synthetic`, `features` is a count and not a list of names."""
    return "" if outer == "synthetic" else key


def _survey(document: Document, node: Node, place: Place, key: str, left: list[int]) -> None:
    """Walk the tree as aliases expand it: note lines, and enforce the limits."""
    left[0] -= 1
    if left[0] < 0:
        raise InputError(
            f"{document.source}: over the limit of {MOST_VALUES:,} values, aliases included"
        )
    if len(place) > MOST_DEPTH:
        raise RecursionError
    document.lines.setdefault(place, node.start_mark.line + 1)
    if isinstance(node, ScalarNode):
        as_text = ("timestamp", "int", "float", "bool") if key in TEXT_KEYS else ("timestamp",)
        if str(node.tag).removeprefix(_TAG) in as_text:
            node.tag = _TAG + "str"
    elif isinstance(node, SequenceNode):
        for index, item in enumerate(node.value):
            _survey(document, item, (*place, index), key, left)
    elif isinstance(node, MappingNode):
        for name, value in node.value:
            line = name.start_mark.line + 1
            if not isinstance(name, ScalarNode):
                raise InputError(f"{document.source}, line {line}: a key must be a plain name")
            if (inner := (*place, name.value)) in document.lines:
                raise document.error(inner, f"this key is given again on line {line}")
            document.lines[inner] = line
            _survey(document, value, inner, _key_of(key, name.value), left)
