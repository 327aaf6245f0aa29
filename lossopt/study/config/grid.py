"""A config whose seed, table or training size is a list, as the studies that it stands for."""

import itertools
import os
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import asdict, replace

from lossopt.data.options import DataOptions, SplitOptions
from lossopt.study.config.checking import converted
from lossopt.study.config.document import Document, Place
from lossopt.study.config.entries import Entry, combinations, is_list, listed, suffix
from lossopt.study.config.structs import Config

MOST_STUDIES = 1_000


class Grid(NamedTuple):
    base: Config
    """That of the first study."""
    tables: dict[str, DataOptions]
    seeds: list[int]
    sizes: list[int | None]
    axes: list[str]
    """Which of `dataset`, `seed` and `train_rows` were given as lists."""

    def config(self, dataset: str, seed: int, size: int | None) -> Config:
        split = replace(self.base.split, train_rows=size)
        return replace(self.base, data=self.tables[dataset], seed=seed, split=split)


def expanded(values: Entry, text: Document) -> Grid:
    """A grid with no axes is one study."""
    data, split = values.get("data"), values.get("split")
    sizes = split.get("train_rows") if isinstance(split, Mapping) else None
    sections = list(itertools.islice(_sections(data), MOST_STUDIES + 1))
    counts = {
        ("data",): len(sections),
        ("seed",): len(listed(values.get("seed"))),
        ("split", "train_rows"): len(listed(sizes)),
    }
    studies = 1
    for place, count in counts.items():
        if not 0 < (studies := studies * count) <= MOST_STUDIES:
            problem = f"the grid is over the limit of {MOST_STUDIES:,} studies"
            raise text.error(place, problem if count else "the list is empty")

    def config(seed: object, size: object) -> Config:
        own = {"seed": seed, "data": sections[0][1]}
        if isinstance(split, Mapping):
            own["split"] = {**split, "train_rows": size}
        return converted(values | own, Config, text)

    tables = [converted(each, DataOptions, text, at) for at, each in sections if each is not None]
    first_seed, first_size = listed(values.get("seed"))[0], listed(sizes)[0]
    seeds = [config(seed, first_size).seed for seed in listed(values.get("seed"))]
    splits: list[SplitOptions] = [config(first_seed, size).split for size in listed(sizes)]
    entries: list[Sequence[Hashable]] = [tables, seeds, splits]
    for place, found in zip(counts, entries, strict=True):
        if len(set(found)) < len(found):
            raise text.error(place, "the list has the same entry twice")
    if is_list(sizes) and None in sizes:
        raise text.error(("split", "train_rows"), "give a number; a large one takes all rows")
    has_tables = is_list(data) or bool(_swept(data)) or len(tables) > 1
    lists = {
        "dataset": has_tables,
        "seed": is_list(values.get("seed")),
        "train_rows": is_list(sizes),
    }
    return Grid(
        config(first_seed, first_size),
        dict(zip(_names(tables), tables, strict=True)),
        seeds,
        [each.train_rows for each in splits],
        [axis for axis, is_axis in lists.items() if is_axis],
    )


def _swept(section: object) -> list[str]:
    keys = ("dataset", "path")
    return [key for key in keys if isinstance(section, Mapping) and is_list(section.get(key))]


def _sections(data: object) -> Iterator[tuple[Place, object]]:
    """The `data` section of each table, and where it was written."""
    for index, section in enumerate(listed(data)):
        place: Place = ("data", index) if is_list(data) else ("data",)
        if not isinstance(section, dict):
            yield place, section
            continue
        for own in combinations(section, _swept(section)):
            if not isinstance(synthetic := own.get("synthetic"), dict):
                yield place, own
                continue
            for each in combinations(
                synthetic, [key for key in synthetic if is_list(synthetic[key])]
            ):
                yield place, own | {"synthetic": each}


def _names(tables: list[DataOptions]) -> list[str]:
    """A file's or bundled table's name; for namesakes, also what sets them apart."""
    namesakes: dict[str, list[DataOptions]] = {}
    for table in tables:
        namesakes.setdefault(_plain_name(table), []).append(table)
    named: dict[DataOptions, str] = {}
    for name, group in namesakes.items():
        named.update(zip(group, _told_apart(name, group), strict=True))
    names = [named[table] for table in tables]
    counts = Counter(names)
    return [name if counts[name] == 1 else f"{name}_{at}" for at, name in enumerate(names, 1)]


def _told_apart(name: str, namesakes: list[DataOptions]) -> Iterator[str]:
    settings = [_settings(each) for each in namesakes]
    paths = list({each.path for each in namesakes if each.path})
    folder = os.path.commonpath(paths) if len(paths) > 1 else None
    values = {key: {each.get(key) for each in settings} for key in set().union(*settings)}
    for table, own in zip(namesakes, settings, strict=True):
        start = Path(table.path).relative_to(folder).as_posix() if table.path and folder else name
        yield start + suffix({key: own[key] for key in own if len(values[key]) > 1})


def _plain_name(table: DataOptions) -> str:
    if table.synthetic:
        return table.synthetic.kind
    return table.dataset or (Path(table.path).stem if table.path else "table")


def _settings(table: DataOptions) -> Entry:
    return asdict(table.synthetic) if table.synthetic else {"target": table.target}
