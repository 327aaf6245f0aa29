"""Typed columns to a design matrix, learned from training rows only."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
import polars as pl
from msgspec import Struct

from lossopt.data.columns.spelling import ColumnKind, Spelling
from lossopt.data.interactions import interaction_pairs
from lossopt.data.options import DataOptions, ReadOptions, setting
from lossopt.data.stats import TableStats, combine, summarise
from lossopt.data.terms import Levels, Number, learn_terms, level_limits
from lossopt.design.matrix import MOST_DENSE_TERMS, Dense, Design, worth_coding
from lossopt.errors import InputError
from lossopt.support.threads import CORES, in_parallel

__all__ = ["Encoder", "TableStats", "learn_encoder", "summarise"]

_WIDE_FEATURE = 10  # terms; a narrower feature is not worth blaming for the width
_ROWS_FOR_THREADS = 50_000


class Encoder(Struct, frozen=True):
    """`blocks` give the first terms, in order; each of `products` multiplies two of those."""

    terms: list[str]
    sources: list[str]
    spellings: dict[str, Spelling]
    blocks: list[Number | Levels]
    products: list[tuple[int, int]]
    reading: ReadOptions | None = None
    """The options given for the training file that may suit a file to predict."""

    def __post_init__(self) -> None:
        # An encoder also comes from a model file, which may have been edited.
        width = sum(block.width for block in self.blocks)
        if not (
            len(self.terms) == len(self.sources) == width + len(self.products)
            and all(0 <= index < width for pair in self.products for index in pair)
            and all(block.source in self.spellings for block in self.blocks)
        ):
            raise ValueError("the encoder's terms do not match its blocks")

    def encode(self, frame: pl.DataFrame) -> Design:
        """One column per term, in the data's own units."""
        coded = self._coded()
        filled = [block for block in self.blocks if not (coded and isinstance(block, Levels))]
        edges = [0, *itertools.accumulate(block.width for block in filled)]
        # Written column by column.
        numbers = np.zeros((frame.height, edges[-1] + len(self.products)), order="F")

        def fill(index: int) -> None:
            block, out = filled[index], numbers[:, edges[index] : edges[index + 1]]
            with np.errstate(over="ignore", invalid="ignore"):
                block.fill(out, frame[block.source])

        threads = CORES if frame.height > _ROWS_FOR_THREADS else 1
        in_parallel(fill, range(len(filled)), threads)
        design: Design = Dense(numbers)
        if coded:
            from lossopt.design.coded import Coded  # SciPy is slow to import

            codes = in_parallel(lambda block: block.codes(frame[block.source]), coded, threads)
            design = Coded.from_codes(numbers, self.categories(), codes)
        column = functools.cache(design.column)
        with np.errstate(over="ignore", invalid="ignore"):
            for index, (left, right) in enumerate(self.products, edges[-1]):
                np.multiply(column(left), column(right), out=numbers[:, index])
            if self.products or any(isinstance(b, Number) and b.degree > 1 for b in self.blocks):
                self._refuse_overflow(design)
        return design

    def _coded(self) -> list[Levels]:
        """The categories, if codes are quicker than a column for each level."""
        found = [block for block in self.blocks if isinstance(block, Levels) and block.width]
        entries = sum(1 - block.shares[0] for block in found)
        return found if worth_coding(sum(block.width for block in found), entries) else []

    @property
    def stored_width(self) -> int:
        """About how many numbers' worth of memory an encoded row takes."""
        return len(self.terms) - sum(block.width - 2 for block in self._coded())

    def numbers(self) -> list[int]:
        """The terms that are a number column itself."""
        firsts = itertools.accumulate((len(block.labels()) for block in self.blocks), initial=0)
        return [
            first
            for first, block in zip(firsts, self.blocks, strict=False)
            if isinstance(block, Number) and not block.is_date
        ]

    def categories(self) -> list[tuple[int, list[float]]]:
        """Each category's first term, and the training shares of its levels."""
        firsts = itertools.accumulate((block.width for block in self.blocks), initial=0)
        return [
            (first, block.shares)
            for first, block in zip(firsts, self.blocks, strict=False)
            if isinstance(block, Levels) and block.width
        ]

    def audit(self, frame: pl.DataFrame) -> list[str]:
        """Sentences that count the values which training did not prepare for."""
        return [finding for block in self.blocks for finding in block.audit(frame[block.source])]

    def _refuse_overflow(self, design: Design) -> None:
        finite = np.isfinite(design.rmatvec(np.full(design.height, 1 / (design.height + 1)))[1:])
        if not finite.all():
            raise InputError(f"the term {self.terms[finite.argmin()]!r} is too large for float64")


def learn_encoder(
    summaries: Iterable[TableStats],
    features: Mapping[str, ColumnKind],
    options: DataOptions,
    spellings: Mapping[str, Spelling] | None = None,
) -> Encoder:
    """Learn from summaries of the training rows.

    Pass `table.spellings` for an encoder that is saved: they settle doubts in later files.
    """
    seen = combine(summaries, features)
    limits = level_limits(features, seen, options.polynomial)
    blocks = [
        block
        for name, kind in features.items()
        for block in learn_terms(name, kind, seen[name], options.polynomial, limits.get(name, 0))
    ]

    terms: list[str] = []
    sources: list[str] = []
    factors: dict[str, list[int]] = {name: [] for name in features}
    for block in blocks:
        labels = block.labels()
        # A product takes a number or a trend itself, or every level of a category.
        if isinstance(block, Number):
            factors[block.source].append(len(terms))
        elif not block.calendar:
            factors[block.source] += range(len(terms), len(terms) + len(labels))
        terms += labels
        sources += [block.source] * len(labels)
    # The solvers eliminate the largest category, so it does not count.
    largest = max((block.width for block in blocks if isinstance(block, Levels)), default=0)
    _check_width(len(terms) - largest, sources)

    products: list[tuple[int, int]] = []
    for left, right in interaction_pairs(options.interactions, features, left_out={}):
        more = len(factors[left]) * len(factors[right])
        _check_width(len(terms) - largest + len(products) + more, sources)
        products += itertools.product(factors[left], factors[right])
    terms += [f"{terms[left]}*{terms[right]}" for left, right in products]
    sources += [sources[left] for left, _ in products]
    known = {name: (spellings or {}).get(name, Spelling(kind)) for name, kind in features.items()}
    reading = ReadOptions(
        encoding=options.encoding, separator=options.separator, names=options.names
    )
    return Encoder(_distinct(terms), sources, known, blocks, products, reading)


def _check_width(width: int, sources: list[str]) -> None:
    if width > MOST_DENSE_TERMS:
        widest, count = Counter(sources).most_common(1)[0]
        worst = f" ({widest!r} alone has {count:,})" if count > _WIDE_FEATURE else ""
        raise InputError(
            f"the features need more than the limit of {MOST_DENSE_TERMS:,} encoded columns "
            f"beside their largest category{worst}. Leave some out with {setting('ignore')}, or "
            f"ask for less in {setting('polynomial')} or {setting('interactions')}"
        )


def _distinct(labels: list[str]) -> list[str]:
    taken = {"intercept": None}
    for label in labels:
        name, number = label, 2
        while name in taken:
            name, number = f"{label} ({number})", number + 1
        taken[name] = None
    return list(taken)[1:]
