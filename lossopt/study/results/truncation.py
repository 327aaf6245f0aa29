"""Telling a file of a results folder that was cut short from one that was edited."""

from collections.abc import Mapping

import msgspec
import polars as pl

from lossopt.judging.result_tables import Summary


class Written(msgspec.Struct):
    """What summary.json remembers of the other files. A cut JSON file shows by itself."""

    lines: dict[str, int]
    config: str
    """In full, since an edit may well shorten a config, but only a cut leaves just its start."""

    def is_cut(self, name: str, data: bytes) -> bool:
        if name == "config.yaml":
            text, whole = data.decode(errors="replace").strip(), self.config.strip()
            return text != whole and whole.startswith(text)
        return data.count(b"\n") < self.lines.get(name, 0)


def short_tables(tables: Mapping[str, pl.DataFrame], summary: Summary) -> list[str]:
    """For folders from before `Written`: the tables that lack rows which the summary implies."""
    candidates, metrics = len(summary["candidates"]), len(summary["metrics"])
    fits = candidates * summary["split"]["folds"]
    parts = 1 if summary["split"]["kind"] == "none" else 2
    references = len({"ols", summary["best"] or "ols"}) if parts == 2 else 0

    def rows(table: str, candidate: str) -> int:
        return len(tables[table].filter(candidate=candidate))

    def ends_in_full(table: str, first: str, last: str) -> bool:
        return rows(table, last) >= max(rows(table, first), 1)

    # A large table's points are a sample of no set length, but sorted by the target.
    points = tables["predictions"]
    last_points = points.filter(candidate="ols")["actual"]
    ends_at_the_top = last_points.is_sorted() and last_points.max() == points["actual"].max()
    leader = summary["shown"][0]
    whole = {
        "fits": len(tables["fits"]) >= fits,
        "scores": len(tables["scores"]) >= fits * parts * metrics,
        "comparisons": len(tables["comparisons"]) >= (candidates - 1) * references * metrics,
        "coefficients": ends_in_full("coefficients", "ols", "constant"),
        "curves": _has_last_curves(tables, parts * (metrics + 1)),
        "predictions": ends_in_full("predictions", leader, "ols")
        or (len(last_points) > 1 and ends_at_the_top),
        "trends": ends_in_full("trends", leader, "ols"),
        "murphy": ends_in_full("murphy", leader, "ols"),
    }
    return [name for name, is_whole in whole.items() if not is_whole]


def _has_last_curves(tables: Mapping[str, pl.DataFrame], count: int) -> bool:
    """Whether the last trained fit has `count` curves, and its gap's, each of every step."""
    trained = tables["fits"].filter(pl.col("solver") != "exact")
    if trained.is_empty():
        return True
    last = tables["curves"].filter(candidate=trained["candidate"][-1], fold=trained["fold"][-1])
    lengths = last.group_by("part", "metric").len()
    return (
        len(lengths.filter(pl.col("metric") != "gap")) >= count and lengths["len"].n_unique() == 1
    )
