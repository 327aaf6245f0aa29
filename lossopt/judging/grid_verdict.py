"""The verdict of a grid of studies, which rests on its largest training size."""

import math
from collections.abc import Iterator, Sequence

import polars as pl
from scipy.special import bdtrc

from lossopt.errors import listing
from lossopt.judging import across_studies, caveats
from lossopt.judging.across_studies import at_largest, mean_ranks
from lossopt.judging.result_tables import GridStudy, in_role
from lossopt.judging.roles import Role
from lossopt.support.wording import counted, number

MOST_NAMED = 4
BY_CHANCE = 0.025  # one-sided, since the best was picked after looking


class GridVerdict:
    def __init__(self, studies: Sequence[GridStudy], comparisons: pl.DataFrame) -> None:
        self.summary = summary = studies[0]["summary"]
        self.metric, self.about = summary["metric"], summary["metrics"][summary["metric"]]
        self.all_ranks = across_studies.ranks(studies)
        self.ranks = at_largest(self.all_ranks)
        self.means = at_largest(across_studies.means(studies)).filter(metric=self.metric)
        self.size = self.ranks["train_rows"][0]
        self.studies = [each for each in studies if each["where"].get("train_rows") == self.size]
        self.comparisons = comparisons if self.size is None else at_largest(comparisons)
        self.tables = self.ranks["dataset"].n_unique()
        self.mean_ranks = mean_ranks(self.ranks)
        self.ranking = list(self.mean_ranks)
        has_verdict = any(each["summary"]["best"] for each in self.studies)
        self.best = self.ranking[0] if has_verdict else None
        self.equals = [
            label
            for label, rank in self.mean_ranks.items()
            if rank == self.mean_ranks[self.ranking[0]]
        ]
        self.tied = [
            label
            for label in self.ranking[1:]
            if label in self.equals or 2 * sum(self._placings(label)) >= len(self.studies)
        ]

    def sentences(self, shortfalls: dict[str, caveats.Shortfall]) -> Iterator[str]:
        if self.best is None:
            yield self.studies[0]["summary"]["verdict"][0]
            return
        yield from self._headline(self.best)
        yield from caveats.of_training(shortfalls)
        yield from self._certainty(self.best)
        if self.tables > 1:
            yield from self._tables(self.best)
        yield from self._sizes(self.best)
        candidates = self.summary["candidates"]
        if (sweep := candidates[self.best]["sweep"]) and self.summary["split"]["kind"] != "none":
            rivals = [label for label in candidates if candidates[label]["sweep"] == sweep]
            if not set(rivals) <= set(self.equals):
                yield from caveats.of_sweep(len(rivals))

    def _placings(self, label: str) -> tuple[int, int]:
        """In how many studies it is the best, and in how many it cannot be told from the best."""
        summaries = [each["summary"] for each in self.studies]
        return (
            sum(label == each["best"] for each in summaries),
            sum(label in each["tied"] for each in summaries),
        )

    def _headline(self, best: str) -> Iterator[str]:
        held_out = self.summary["split"]["kind"] != "none"
        score = f"held-out {self.metric}" if held_out else f"{self.metric} on the training rows"
        own = self.means.filter(candidate=best).row(0, named=True)
        if self.tables > 1:
            said = f"{best} has the best mean rank over {self.tables} tables by {score}: "
            said += f"{self.mean_ranks[best]:.3g} among {len(self.ranking)} candidates"
        elif own["seeds"] > 1:
            mean, spread = (number(own[key], self.about["percent"]) for key in ("mean", "sd"))
            said = f"{best} has the best mean {score} over {own['seeds']} seeds, {mean} "
            said += f"(standard deviation {spread})"
        else:
            said = f"{best} has the best {score}, {number(own['mean'], self.about['percent'])}"
        yield (
            f"{said}." if self.size is None else f"{said}, with up to {self.size:,} training rows."
        )
        if twins := self.equals[1:]:
            verb = "ranks" if len(twins) == 1 else "rank"
            yield f"{listing(twins, MOST_NAMED)} {verb} the same."

    def _certainty(self, best: str) -> Iterator[str]:
        if self.comparisons.is_empty():
            yield "No rows were held out, so this does not say which would do best on new rows."
            return
        first, tied = self._placings(best)
        among = f"{first + tied} of {counted(len(self.studies), 'study', 'studies')}"
        said = f"It is the best, or cannot be told from the best, in {among}"
        baseline = in_role(self.summary, Role.BASELINE)
        if best != baseline and self.about["better"] != "zero":
            clear = pl.col("high") < 0 if self.about["better"] == "lower" else pl.col("low") > 0
            wins = self.comparisons.filter(
                clear, candidate=best, reference=baseline, metric=self.metric
            )
            said += f", and clearly beats OLS in {len(wins) or 'none'}"
        yield f"{said}."
        if close := [label for label in self.tied if label not in self.equals]:
            yield (
                f"{listing(close, MOST_NAMED)} may be as good: in at least half of the studies, "
                f"{'it' if len(close) == 1 else 'each'} is the best or cannot be told from it."
            )

    def _tables(self, best: str) -> Iterator[str]:
        places = {
            str(name): dict(own.select("candidate", "rank").iter_rows())
            for (name,), own in self.ranks.partition_by("dataset", as_dict=True).items()
        }
        upsets = [
            f"{min(own, key=own.__getitem__)} leads on {name}"
            for name, own in places.items()
            if own[best] > min(own.values())
        ]
        yield (
            f"But {listing(upsets, MOST_NAMED)}."
            if upsets
            else "No other is ahead of it on any table."
        )
        if runner_up := next((each for each in self.ranking if each not in self.equals), None):
            wins = sum(own[best] < own[runner_up] for own in places.values())
            losses = sum(own[best] > own[runner_up] for own in places.values())
            lucky = bdtrc(wins - 1, wins + losses, 1 / 2) > BY_CHANCE
            yield (
                f"It is ahead of the runner-up, {runner_up}, on {wins} of {self.tables} tables, "
                + (
                    "which is too few to say the same of other tables."
                    if lucky
                    else "beyond chance."
                )
            )

    def _sizes(self, best: str) -> Iterator[str]:
        if self.all_ranks["train_rows"].n_unique() == 1:
            return
        upsets = []
        for own in self.all_ranks.sort("train_rows", maintain_order=True).partition_by(
            "train_rows"
        ):
            places = mean_ranks(own)
            if not math.isclose(places[leader := next(iter(places))], places[best]):
                upsets.append(f"{leader} leads with {own['train_rows'][0]:,} training rows")
        yield (
            f"But {listing(upsets, MOST_NAMED)}."
            if upsets
            else "No other is ahead of it with fewer rows."
        )
