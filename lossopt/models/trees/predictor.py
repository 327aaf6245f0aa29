"""Predictions from the trees that LightGBM grew."""

import functools
import zlib
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, Self

import numpy as np

from lossopt.design.matrix import Design
from lossopt.design.predictor import Predict, Predictor
from lossopt.errors import InputError
from lossopt.models.output import Output
from lossopt.support.arrays import Floats

if TYPE_CHECKING:
    import lightgbm

NEEDS_LIGHTGBM = "model: trees needs LightGBM: pip install 'lossopt[trees]'"
STAND_INS = 16  # levels, drawn by their shares, over which an unseen level is averaged
BOOSTERS_KEPT = 32  # parsed, since a study asks each model for predictions many times

Categories = list[tuple[int, list[float]]]
"""Each category's first term, and the training shares of its levels."""


def load_lightgbm() -> ModuleType:
    try:
        import lightgbm
    except ImportError:
        raise InputError(NEEDS_LIGHTGBM) from None
    return lightgbm


def tree_columns(design: Design, categories: Categories) -> Floats:
    """A column of level numbers for each category, NaN where unseen, and then the other terms."""
    is_number, codes = np.ones(design.width, bool), []
    for first, shares in categories:
        terms = slice(first, first + len(shares) - 1)
        is_number[terms] = False
        levels = design.columns(terms).matvec(np.arange(len(shares), dtype=float))
        codes.append(np.where(design.unseen_rows(first), np.nan, levels))
    return np.column_stack([*codes, design.columns(np.flatnonzero(is_number)).dense()])


class TreePredictor(Predictor, frozen=True, eq=False):
    trees: str
    """In LightGBM's own text format. Empty for a model that is only its start."""
    checksum: int
    """LightGBM trusts the text, and a damaged one can end the process."""
    rounds: int
    """How many of the trees count."""
    output: Output
    categories: Categories

    def __post_init__(self) -> None:
        if self.checksum != checksum(self.trees) or self.rounds < 0:
            raise ValueError("its trees are damaged")

    def predict(self, design: Design) -> Floats:
        return self.together([self])(design)[0]

    @classmethod
    def together(cls, predictors: Sequence[Self]) -> Predict:
        """Stages of one booster each add their own trees to those of the stage before."""

        def predict(design: Design) -> Floats:
            found, before = [], None
            for each in predictors:
                if before is None or each.categories != before.categories:
                    columns = tree_columns(design, each.categories)
                if before is None or each.trees != before.trees or each.rounds < before.rounds:
                    raw, done = np.zeros(design.height), 0
                raw, done, before = raw + each.raw(columns, done), each.rounds, each
                found.append(each.output.predictions(raw))
            return np.array(found)

        return predict

    def raw(self, columns: Floats, first: int = 0) -> Floats:
        """The sum of the trees from `first` on."""
        if not (self.trees and len(columns) and self.rounds > first):
            return np.zeros(len(columns))
        booster = _parsed(self.trees)
        if booster.num_feature() != columns.shape[1]:
            raise InputError("the model's trees do not fit its encoder")
        summed = functools.partial(
            booster.predict,
            start_iteration=first,
            num_iteration=self.rounds - first,
            num_threads=1,  # blocks of rows are shared among the cores already
            verbose=-1,
        )
        raw = np.asarray(summed(columns))
        unseen = np.isnan(columns[:, : len(self.categories)]).any(axis=1)
        if unseen.any():
            rows = columns[unseen]
            trials = np.repeat(rows[None], STAND_INS, axis=0)
            for at, (_, shares) in enumerate(self.categories):
                levels = np.searchsorted(np.cumsum(shares), np.arange(0.5, STAND_INS) / STAND_INS)
                trials[:, np.isnan(rows[:, at]), at] = levels[:, None]
            raw[unseen] = np.reshape(summed(np.vstack(list(trials))), (STAND_INS, -1)).mean(axis=0)
        return raw

    def upper_limit(self) -> float | None:
        return self.output.high


def checksum(trees: str) -> int:
    return zlib.crc32(trees.encode())


@functools.lru_cache(BOOSTERS_KEPT)
def _parsed(trees: str) -> "lightgbm.Booster":
    lightgbm = load_lightgbm()
    try:
        return lightgbm.Booster(model_str=trees)
    except lightgbm.basic.LightGBMError as error:
        raise InputError(f"this LightGBM cannot read the model's trees: {error}") from None
