"""Outcomes saved as they finish, so that an interrupted study resumes where it stopped."""

import hashlib
import io
import shutil
from pathlib import Path

import msgspec
import numpy as np

from lossopt.study.running import fingerprints
from lossopt.study.running.fold_result import FoldResult
from lossopt.study.running.study import Study
from lossopt.support.atomic import staged

FOLDER = ".lossopt-unfinished"
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class Checkpoints:
    """A file for each candidate and fold, found only by a run that would compute the same."""

    def __init__(self, out: Path, study: Study) -> None:
        self.folder, self.fingerprints = out / FOLDER, fingerprints.of_candidates(study)

    def saved(self) -> list[FoldResult]:
        """A damaged file is passed over, so its fit is done again."""
        decoder = msgspec.msgpack.Decoder(
            FoldResult, dec_hook=lambda _, data: np.load(io.BytesIO(data))
        )
        results, known = [], set(self.fingerprints.values())
        for path in self.folder.glob("*.msgpack"):
            if path.name.partition("-")[0] in known:
                data = path.read_bytes()
                checksum, content = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
                if checksum == hashlib.sha256(content).digest():
                    results.append(decoder.decode(content))
        return results

    def save(self, result: FoldResult) -> None:
        if fingerprint := self.fingerprints.get(result.label):
            content = msgspec.msgpack.encode(result, enc_hook=_array_bytes)
            with staged(self.folder / f"{fingerprint}-{result.fold}.msgpack") as draft:
                draft.write_bytes(hashlib.sha256(content).digest() + content)


def discard(out: Path) -> None:
    shutil.rmtree(out / FOLDER, ignore_errors=True)


def _array_bytes(array: np.ndarray) -> bytes:
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()
