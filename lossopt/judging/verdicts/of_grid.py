"""The verdict of a grid of studies, which rests on its largest training size."""

import math
import statistics
from collections.abc import Iterator, Sequence

import polars as pl
from scipy.special import bdtrc

from lossopt.errors import listing
from lossopt.judging import across_studies
from lossopt.judging.across_studies import at_largest, mean_ranks
from lossopt.judging.result_tables import GridStudy, in_role
from lossopt.judging.roles import Role
from lossopt.judging.verdicts import caveats
from lossopt.support.wording import number

MOST_NAMED = 4
BY_CHANCE = 0.025  # one-sided, since the best was picked after looking


class GridVerdict:
    def __init__(self, studies: Sequence[GridStudy], comparisons: pl.DataFrame) -> None:
        self.all_ranks = across_studies.ranks(studies)
        self.ranks = at_largest(self.all_ranks)
        self.size = self.ranks["train_rows"][0]
        largest = [each for each in studies if each["where"].get("train_rows") == self.size]
        self.summaries = [each["summary"] for each in largest]
        self.summary = summary = self.summaries[0]
        self.metric, self.about = summary["metric"], summary["metrics"][summary["metric"]]
        self.means = across_studies.means_and_bars(largest).filter(metric=self.metric)
        self.comparisons = comparisons if self.size is None else at_largest(comparisons)
        self.places = {
            str(name): dict(own.select("candidate", "rank").iter_rows())
            for (name,), own in self.ranks.partition_by("dataset", as_dict=True).items()
        }
        """table -> candidate -> rank."""
        self.mean_ranks = ranks = mean_ranks(self.ranks)
        if len(self.summaries) == 1:  # a learning curve, whose last study speaks for itself
            self.ranking, self.best = summary["ranking"], summary["best"]
            self.tied = summary["tied"]
            return
        self.ranking = list(ranks)
        can_win = self.means.filter(~pl.col("barred"), pl.col("mean").is_not_nan())["candidate"]
        self.best = next((label for label in ranks if label in can_win), None)
        self.tied = [label for label in ranks if self.best and self._ties(label, self.best)]

    def sentences(
        self, shortfalls: dict[str, caveats.Shortfall], cautions: list[str]
    ) -> Iterator[str]:
        if len(self.summaries) == 1:
            first, *rest = self.summary["verdict"]
            yield from (self._at_size(first), *rest)
        elif (best := self.best) is None:
            yield (
                f"There is no verdict: {self.metric} is undefined for every candidate in some "
                "study. Use fewer folds or another metric."
            )
        else:
            headline, *twins = self._headline(best)
            yield from (self._at_size(headline), *cautions, *twins)
            yield from (*caveats.of_training(shortfalls), *self._certainty(best))
            yield from self._tables(best) if len(self.places) > 1 else self._total(best)
            yield from (*self._carry_over(), *self._sweep(best), *self._left_out())
        if self.best:
            yield from self._sizes(self.best)

    def _equals(self, label: str) -> list[str]:
        return [each for each, rank in self.mean_ranks.items() if rank == self.mean_ranks[label]]

    def _ties(self, label: str, best: str) -> bool:
        if label in self._equals(best):
            return label != best
        studies = len(self.summaries)
        return (
            2 * self._on_top(label) >= studies
            and 2 * self._clear_wins(best, label) <= studies
            and not self._ahead_beyond_chance(best, label)
        )

    def _on_top(self, label: str) -> int:
        """In how many studies it wins, or cannot be told from the winner."""
        return sum(label in (each["best"], *each["tied"]) for each in self.summaries)

    def _clear_wins(self, label: str, rival: str) -> int:
        """By one 95% interval. Studies have those against OLS and against their own winner."""
        if self.about["better"] == "zero":
            return 0
        ahead, behind = pl.col("high") < 0, pl.col("low") > 0
        if self.about["better"] == "higher":
            ahead, behind = behind, ahead
        rows = self.comparisons.filter(metric=self.metric).fill_nan(None)
        if rival == in_role(self.summary, Role.BASELINE):
            return len(rows.filter(ahead, candidate=label, reference=rival))
        return len(rows.filter(behind, candidate=rival, reference=label))

    def _tables_ahead(self, label: str, rival: str) -> int:
        return sum(own[label] < own[rival] for own in self.places.values())

    def _ahead_beyond_chance(self, label: str, rival: str) -> bool:
        """By a sign test over the tables."""
        wins, losses = self._tables_ahead(label, rival), self._tables_ahead(rival, label)
        return bool(bdtrc(wins - 1, wins + losses, 1 / 2) <= BY_CHANCE)

    def _at_size(self, sentence: str) -> str:
        if self.size is None or self.best is None:
            return sentence
        return f"{sentence.removesuffix('.')}, with up to {self.size:,} training rows."

    def _headline(self, best: str) -> Iterator[str]:
        held_out = self.summary["split"]["kind"] != "none"
        score = f"held-out {self.metric}" if held_out else f"{self.metric} on the training rows"
        if len(self.places) > 1:
            yield (
                f"{best} has the best mean rank over {len(self.places)} tables by {score}: "
                f"{self.mean_ranks[best]:.3g} among {len(self.ranking)} candidates."
            )
        else:
            own = self.means.filter(candidate=best).row(0, named=True)
            mean, spread = (number(own[key], self.about["percent"]) for key in ("mean", "sd"))
            yield (
                f"{best} has the best mean {score} over {own['seeds']} seeds, {mean} "
                f"(standard deviation {spread})."
            )
        if twins := [label for label in self._equals(best) if label != best]:
            yield f"{listing(twins, MOST_NAMED)} {'ranks' if len(twins) == 1 else 'rank'} the same."

    def _certainty(self, best: str) -> Iterator[str]:
        if self.comparisons.is_empty():
            yield "No rows were held out, so this does not say which would do best on new rows."
            return
        equals, baseline = self._equals(best), in_role(self.summary, Role.BASELINE)
        said = f"{best} wins or ties in {self._on_top(best)} of {len(self.summaries):,} studies"
        if baseline and baseline not in equals and self.about["better"] != "zero":
            said += f", and clearly beats OLS in {self._clear_wins(best, baseline) or 'none'}"
        yield f"{said}."
        if close := [label for label in self.tied if label not in equals]:
            yield (
                f"{listing(close, MOST_NAMED)} may be as good: "
                f"{'it' if len(close) == 1 else 'each'} wins or ties in at least half of them."
            )

    def _left_out(self) -> Iterator[str]:
        """Those that rank last whatever their score, on one table or more."""
        causes = {
            f"has no {self.metric} in some study": pl.col("mean").is_nan(),
            f"is clearly over the bias limit, or outside the domain of {self.metric}, in most "
            "seeds": pl.col("barred"),
        }
        where = " on some table" if len(self.places) > 1 else ""
        for cause, holds in causes.items():
            found = self.means.filter(holds)["candidate"].unique(maintain_order=True).to_list()
            if found:
                subject = "It" if len(found) == 1 else "Each"
                yield f"Ranked last{where}: {listing(found, MOST_NAMED)}. {subject} {cause}."

    def _total(self, best: str) -> Iterator[str]:
        biases = [each["candidates"][best]["bias"] for each in self.summaries]
        if not (known := [each for each in biases if each is not None and math.isfinite(each)]):
            return
        bias, limit = statistics.fmean(known), self.summary["bias_limit"]
        said = f"The mean bias of {best} is {bias:+z.1%} of the actual total"
        if limit is None or abs(bias) <= limit:
            yield f"{said}."
        elif best in self._rivals():
            yield f"{said}, which is over the limit."
        else:
            yield f"{said}: as a baseline, it is not held to the limit."
            for label in self._rivals()[:1]:
                yield f"Of those that are, {label} ranks first."

    def _rivals(self) -> list[str]:
        """Best first."""
        candidates = self.summary["candidates"]
        return [label for label in self.ranking if candidates[label]["role"] == Role.RIVAL]

    def _tables(self, best: str) -> Iterator[str]:
        upsets = [
            f"{min(own, key=own.__getitem__)} leads on {name}"
            for name, own in self.places.items()
            if own[best] > min(own.values())
        ]
        if upsets:
            yield f"But {listing(upsets, MOST_NAMED)}."
        else:
            yield f"No other is ahead of {best} on any table."
        if rival := next((each for each in self.ranking if each not in self._equals(best)), None):
            said = f"{best} is ahead of the runner-up, {rival}, on "
            said += f"{self._tables_ahead(best, rival)} of {len(self.places)} tables"
            if self._ahead_beyond_chance(best, rival):
                yield f"{said}, beyond chance."
            else:
                yield f"{said}, which is too few to say the same of other tables."

    def _carry_over(self) -> Iterator[str]:
        """From the linear model or, without one, from the best form."""
        candidates = self.summary["candidates"]
        by_form: dict[str, list[str]] = {}
        for label in self._rivals():
            by_form.setdefault(candidates[label]["model"], []).append(label)
        if len(by_form) < 2:
            return

        def aim(label: str) -> tuple[str, str]:
            return candidates[label]["loss"], candidates[label]["estimates"]

        first = "linear" if "linear" in by_form else next(iter(by_form))
        reference, leads, upsets = by_form.pop(first)[0], [], []
        for form, (leader, *others) in by_form.items():
            twins = [each for each in (leader, *others) if aim(each) == aim(reference)]
            if not 0 < len(twins) <= len(others):
                continue
            if twins[0] in self._equals(leader):
                leads.append(form)
            else:
                upsets.append(
                    f"That may not carry over to {form}, where {leader} ranks above {twins[0]}."
                )
        if leads or upsets:
            model = "the linear model" if first == "linear" else first
            yield f"For {model}, {reference} ranks first, with the {aim(reference)[0]} loss."
        if leads:
            yield f"That carries over to {' and '.join(leads)}, where the same loss leads."
        yield from upsets

    def _sweep(self, best: str) -> Iterator[str]:
        candidates = self.summary["candidates"]
        if (sweep := candidates[best]["sweep"]) and not self.comparisons.is_empty():
            rivals = [label for label in candidates if candidates[label]["sweep"] == sweep]
            if not set(rivals) <= set(self._equals(best)):
                yield from caveats.of_sweep(best, len(rivals))

    def _sizes(self, best: str) -> Iterator[str]:
        sizes = self.all_ranks.sort("train_rows", maintain_order=True).partition_by("train_rows")
        upsets = []
        for own in sizes[:-1]:
            places = mean_ranks(own)
            if not math.isclose(places[leader := next(iter(places))], places[best]):
                upsets.append(f"{leader} leads at {own['train_rows'][0]:,}")
        if upsets:
            yield f"With fewer training rows, {listing(upsets, MOST_NAMED)}."
        elif len(sizes) > 1:
            yield f"With fewer training rows, no other is ahead of {best}."
