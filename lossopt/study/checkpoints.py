"""Outcomes saved as they finish, so that an interrupted study resumes where it stopped."""

import hashlib
import inspect
import io
import shutil
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lossopt.losses.base import NAMED
from lossopt.study.job import Job
from lossopt.study.outcome import Outcome

FOLDER = ".lossopt-unfinished"


class Checkpoints:
    """Only a study with the same config, rows and code finds what another left."""

    def __init__(self, out: Path, job: Job) -> None:
        self.folder = out / FOLDER / _fingerprint(job)

    def saved(self) -> list[Outcome]:
        decoder = msgspec.msgpack.Decoder(
            Outcome, dec_hook=lambda _, data: np.load(io.BytesIO(data))
        )
        return [decoder.decode(path.read_bytes()) for path in self.folder.glob("*.msgpack")]

    def save(self, outcome: Outcome) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        path = (
            self.folder
            / hashlib.sha256(f"{outcome.fold} {outcome.label}".encode()).hexdigest()[:24]
        )
        path.write_bytes(msgspec.msgpack.encode(outcome, enc_hook=_array_bytes))
        path.replace(path.with_suffix(".msgpack"))


def discard(out: Path) -> None:
    shutil.rmtree(out / FOLDER, ignore_errors=True)


def _array_bytes(array: Any) -> bytes:
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def _fingerprint(job: Job) -> str:
    digest = hashlib.sha256(repr(job.plan.config).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    for kind in NAMED.values():
        if not kind.__module__.startswith("lossopt."):
            try:
                digest.update(Path(inspect.getfile(kind)).read_bytes())
            except (OSError, TypeError):  # typed at a prompt, so it may have changed unseen
                digest.update(str(id(kind)).encode())
    for part in job.table.parts:
        digest.update(part.load().hash_rows().to_numpy().tobytes())
    return digest.hexdigest()[:24]
