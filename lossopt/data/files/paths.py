"""Opening a path: telling the formats apart, and deciding whether to stream."""

import atexit
import functools
import glob
import itertools
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Collection, Iterable
from concurrent.futures import Future
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from lossopt.data.files.delimited import TextFile, is_gzip
from lossopt.data.files.names import name_columns
from lossopt.data.files.source import (
    READ_ERRORS,
    Piece,
    Places,
    Reading,
    Slice,
    Source,
    scan_parquet,
    unreadable,
)
from lossopt.data.files.workbook import read_workbook
from lossopt.data.options import DataOptions, ReadOptions
from lossopt.errors import InputError, listing
from lossopt.support.threads import in_background

STREAM_TEXT_BYTES = 500_000_000
STREAM_CELLS = 50_000_000
_USUAL_GZIP_RATIO = 4
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"


def read_path(
    path: str | os.PathLike[str],
    options: ReadOptions,
    expected: Collection[str],
    usual: ReadOptions | None = None,
) -> Source:
    """`expected` are names that the table should have; they help to find its header.

    `usual` options are preferred to others that suit a text file as well.
    """
    path = Path(path)
    # Only a study streams: plain read options mean that the caller wants the whole table.
    streaming = options if isinstance(options, DataOptions) else DataOptions(stream=False)
    try:
        if not path.is_file():
            return _read_parquet(path, _parquet_files(path), options, streaming)
        mark = _mark(path)
        if mark == b"PAR1":
            return _read_parquet(path, [path], options, streaming)
        if mark in _WORKBOOK_MARKS:
            return read_workbook(path, options, expected)
        return _read_text(TextFile(path, options, expected, usual or ReadOptions()), streaming)
    except (*READ_ERRORS, EOFError, zlib.error) as error:
        raise unreadable(str(path), error) from None


def _parquet_files(path: Path) -> list[Path]:
    if path.is_dir():
        files = [file for file in path.rglob("*") if file.suffix.lower() in (".parquet", ".pq")]
    else:
        files = [Path(name) for name in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    # Spark, Hive and Jupyter keep unfinished files and copies under such names.
    files = [
        file
        for file in files
        if file.is_file() and not any(name.startswith((".", "_")) for name in _below(path, file))
    ]
    if not files:
        problem = "no Parquet files in this folder" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {problem}")
    for file in files:
        if _mark(file) != b"PAR1":
            raise InputError(f"{file} is not Parquet, as each file of a folder or glob must be")
    # File 2 comes before file 10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def _below(path: Path, file: Path) -> tuple[str, ...]:
    """The names that lead to a file from the given folder, or from a glob's first wildcard."""
    if path.exists():
        return file.parts[len(path.parts) :]
    fixed = itertools.takewhile(lambda name: glob.escape(name) == name, path.parts)
    return file.parts[len(list(fixed)) :]


def _keys(path: Path, file: Path, stored: list[str]) -> dict[str, str | None]:
    """The columns that folders such as year=2024 add, as text that is typed like any other."""
    pairs = (map(unquote, name.split("=", 1)) for name in _below(path, file)[:-1] if "=" in name)
    return {key: None if value == _NULL_KEY else value for key, value in pairs if key not in stored}


def _mark(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)


def _read_parquet(
    path: Path, files: list[Path], options: ReadOptions, streaming: DataOptions
) -> Source:
    slices: list[Slice] = []
    starts = [1]
    for file in files:
        scan = scan_parquet(str(file))
        stored = scan.collect_schema().names()
        if not stored:
            raise InputError(f"{file.name} is empty")
        keys = _keys(path, file, stored)
        stored += keys
        names = dict(zip(stored, name_columns(stored, options, file.name), strict=True))
        if slices and (odd := set(names.values()) ^ set(slices[0].names.values())):
            raise InputError(
                f"{file.name} and {files[0].name} must have the same columns, but only one "
                f"has {listing(map(repr, sorted(odd)))}"
            )
        rows = scan.select(pl.len()).collect().item()
        slices.append(Slice(str(file), 0, rows, names, starts[-1], tuple(keys.items())))
        starts.append(starts[-1] + rows)

    stream, rows = streaming.stream, starts[-1] - 1
    if stream is None:
        large = rows * len(slices[0].names) > STREAM_CELLS
        stream = large or (len(files) > 1 and rows > streaming.part_rows)
    if stream and rows:
        pieces = _pieces(slices, streaming.part_rows)
    else:
        pieces = [Piece(Piece(tuple(slices)).scan().collect())]
    labels = [str(file.relative_to(path)) if path.is_dir() else file.name for file in files]
    reading: Reading = {"format": "parquet", "files": len(files)}
    return Source(path.name, pieces, Places(labels, "row", starts[:-1]), reading)


def _read_text(text: TextFile, streaming: DataOptions) -> Source:
    stream = streaming.stream
    if stream is None:
        expansion = _USUAL_GZIP_RATIO if is_gzip(text.path) else 1
        stream = text.path.stat().st_size * expansion > STREAM_TEXT_BYTES
    if stream and text.layout.body:
        pieces = _pieces(_spill(text.frames()), streaming.part_rows)
    else:
        pieces = [Piece(pl.concat(text.frames(), how="vertical_relaxed"))]
    return Source(text.name, pieces, Places([text.name]), text.reading, text.layout.notes)


def _spill(frames: Iterable[pl.DataFrame]) -> list[Slice]:
    """Write blocks of text as temporary Parquet, so that they are parsed only once."""
    folder = Path(tempfile.mkdtemp(prefix="lossopt-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)

    def write(file: Path, frame: pl.DataFrame) -> Slice:
        frame.write_parquet(file, compression="lz4", statistics=False)
        return Slice(str(file), 0, frame.height, {})

    # One block is written while the next is parsed.
    writes: list[Future[Slice]] = []
    for number, frame in enumerate(frames):
        if writes:
            writes[-1].result()
        writes.append(in_background(functools.partial(write, folder / f"{number}.parquet", frame)))
    return [each.result() for each in writes]


def _pieces(slices: list[Slice], size: int) -> list[Piece]:
    """Cut the files into pieces of `size` rows, all with the types that suit every file."""
    cuts: list[tuple[int, Slice]] = []
    done = 0
    for file in slices:
        offset = 0
        while offset < file.rows:
            rows = min(file.rows - offset, size - done % size)
            cuts.append((done // size, file._replace(offset=offset, rows=rows)))
            offset, done = offset + rows, done + rows
    schema = Piece(tuple(slices)).scan().collect_schema()
    common = [pl.col(name).cast(dtype) for name, dtype in schema.items()]
    groups = itertools.groupby(cuts, key=lambda cut: cut[0])
    return [Piece(tuple(cut for _, cut in group)).then(common) for _, group in groups]
