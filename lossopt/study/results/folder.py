"""Replacing lossopt's files in a folder, all together, without touching anyone else's."""

import contextlib
import hashlib
import itertools
import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from lossopt.errors import InputError, listing
from lossopt.support.atomic import staged

MANIFEST = ".lossopt-files.json"
_READY = ".lossopt-ready"


def require_free(folder: Path, names: Iterable[str]) -> None:
    """Raise unless each of these files is absent, or there because lossopt wrote it."""
    try:
        finish(folder)
        ours, names = _manifest(folder), list(names)
        paths = [folder / name for name in names]
        taken = [
            name
            for name, path in zip(names, paths, strict=True)
            if (path.is_symlink() or path.exists()) and (name not in ours or path.is_dir())
        ]
        blocked = [
            parent
            for path in paths
            for parent in path.parents
            if parent.exists() and not parent.is_dir()
        ]
    except OSError as error:
        raise InputError(f"cannot use the folder {folder}: {error.strerror}") from None
    if blocked:
        raise InputError(
            f"{blocked[0]} is a file, and the results need a folder there; choose another --out"
        )
    if taken and not ours and (folder / MANIFEST).exists():
        raise InputError(
            f"{folder / MANIFEST} is damaged, so lossopt cannot tell whether it wrote "
            f"{listing(taken)}; remove what may be replaced, or choose another --out"
        )
    if taken:
        raise InputError(
            f"{folder} holds files that lossopt did not write ({listing(taken)}); choose another "
            "--out"
        )


def write(folder: Path, files: Mapping[str, bytes], replacing: tuple[str, ...] = ("",)) -> None:
    """Put `files` in place of the earlier ones whose names start with any of `replacing`.

    All are written aside first. One rename then commits them, and whoever next opens the folder
    completes the move if this process dies.
    """
    require_free(folder, files)
    kept = {
        name: digest for name, digest in _manifest(folder).items() if not name.startswith(replacing)
    }
    manifest = kept | {name: _digest(data) for name, data in files.items()}
    try:
        with staged(folder / _READY) as draft:
            for name, data in {**files, MANIFEST: json.dumps(manifest, indent=1).encode()}.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(data)
        finish(folder)
    finally:  # even after Ctrl-C, a move that has begun is completed
        finish(folder)


def finish(folder: Path) -> None:
    """Move committed files into place. A file that someone edited is kept under another name."""
    ready = folder / _READY
    if (ready / MANIFEST).exists():
        old, new = _manifest(folder), _manifest(ready)
        for name in old.keys() | new.keys():
            path, coming = folder / name, ready / name
            if name in new and not coming.exists():
                continue
            if path.is_file() and _digest(path.read_bytes()) != old.get(name):
                spare = (
                    path.with_stem(f"{path.stem}.edited{number or ''}")
                    for number in itertools.count()
                )
                path.rename(next(each for each in spare if not each.exists()))
            if name in new:
                path.parent.mkdir(exist_ok=True)
                coming.replace(path)
            else:
                path.unlink(missing_ok=True)
        (ready / MANIFEST).replace(folder / MANIFEST)
    shutil.rmtree(ready, ignore_errors=True)


def is_unchanged(folder: Path, name: str, data: bytes) -> bool:
    """Whether `data` is known to be what lossopt wrote to this file."""
    return _manifest(folder).get(name) == _digest(data)


def _manifest(folder: Path) -> dict[str, str]:
    """Each file that lossopt wrote, with its digest. A name that leaves the folder is not ours."""
    with contextlib.suppress(FileNotFoundError, NotADirectoryError, ValueError, AttributeError):
        listed = json.loads((folder / MANIFEST).read_bytes()).items()
        return {
            name: digest
            for name, digest in listed
            if not Path(name).anchor and ".." not in Path(name).parts
        }
    return {}


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
