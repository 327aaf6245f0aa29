"""A grid's tables of mean scores and ranks, in words, for any medium."""

import re
from collections.abc import Mapping

import polars as pl

from lossopt.judging import across_studies
from lossopt.judging.across_studies import at_largest
from lossopt.report import scoreboard
from lossopt.report.scoreboard import Board, Cell, Line
from lossopt.report.selection import Selection
from lossopt.support.wording import number

MOST_TABLES = 30
ABSENT = Cell("n/a", "", 0.0, False)


def boards(chosen: Selection) -> list[Board]:
    """A board for each thing that varies."""
    several = len(chosen.tables) > 1
    found = [by_table(chosen, MOST_TABLES) if several else by_metric(chosen)]
    tied = chosen.whole.summary["tied"]
    found[0].lines[:] = [line._replace(is_tied=line.label in tied) for line in found[0].lines]
    if len(chosen.sizes) > 1:
        found.append(ranks_by_size(chosen) if several else by_size(chosen, chosen.tables[0]))
    return found


def by_metric(chosen: Selection) -> Board:
    means = at_largest(chosen.means)
    columns = {name: _scores(chosen, means, name) for name in chosen.metrics}
    return _board(chosen, _caption(chosen, "scores", at_one_size=True), columns)


def by_table(chosen: Selection, most: int | None = None) -> Board:
    means = at_largest(chosen.means)
    columns = {name: _scores(chosen, means.filter(dataset=name)) for name in chosen.tables[:most]}
    caption = _caption(chosen, chosen.metric, at_one_size=True)
    if len(columns) < len(chosen.tables):
        caption += f", on the first {len(columns)} of {len(chosen.tables):,} tables"
    ranks = at_largest(across_studies.ranks(chosen.studies, chosen.metric))
    return _board(chosen, caption, columns | {"mean rank": _ranks(ranks)})


def by_size(chosen: Selection, table: str) -> Board:
    means = chosen.means.filter(dataset=table)
    columns = {
        _size(chosen, size): _scores(chosen, means.filter(train_rows=size)) for size in chosen.sizes
    }
    return _board(chosen, _caption(chosen, f"{chosen.metric} by training size"), columns)


def ranks_by_size(chosen: Selection) -> Board:
    ranks = across_studies.ranks(chosen.studies, chosen.metric)
    columns = {_size(chosen, size): _ranks(ranks.filter(train_rows=size)) for size in chosen.sizes}
    return _board(chosen, f"Mean rank over {len(chosen.tables)} tables by training size", columns)


def with_rows(chosen: Selection, table: str) -> str:
    """Its name, and its training rows if they fall short of the largest size."""
    rows = chosen.at_largest(table)[0]["training_rows"]
    return f"{table} ({rows:,} rows)" if rows < chosen.sizes[-1] else table


def _size(chosen: Selection, size: int) -> str:
    is_reached = (chosen.means.filter(train_rows=size)["training_rows"] == size).all()
    return f"{size:,} rows" if is_reached else f"up to {size:,} rows"


def _caption(chosen: Selection, what: str, at_one_size: bool = False) -> str:
    said = chosen.scored(what)
    said = said[0].upper() + said[1:]
    if at_one_size and chosen.sizes[-1]:
        said += f" with {_size(chosen, chosen.sizes[-1])} to train on"
    if chosen.seeds > 1:
        said += f", as mean ± standard deviation over {chosen.seeds} seeds"
    return said


def _board(chosen: Selection, caption: str, columns: Mapping[str, dict[str, Cell]]) -> Board:
    marks = scoreboard.marks(chosen.whole)
    lines = [
        Line(
            label,
            marks.get(label, ""),
            [column.get(label, ABSENT) for column in columns.values()],
        )
        for label in chosen.ranking
        if any(label in column for column in columns.values())
    ]
    return Board(caption, list(columns), lines)


def _scores(chosen: Selection, means: pl.DataFrame, metric: str | None = None) -> dict[str, Cell]:
    metric = metric or chosen.metric
    own, summary = means.filter(metric=metric), chosen.whole.summary
    barred = own.filter("barred")["candidate"].to_list() if metric == summary["metric"] else []
    about = summary["metrics"][metric]
    cells = scoreboard.column(dict(own.select("candidate", "mean").iter_rows()), about, barred)
    for label, sd in own.filter(pl.col("sd").is_finite()).select("candidate", "sd").iter_rows():
        spread = _like(cells[label].value, sd, about["percent"])
        cells[label] = cells[label]._replace(spread=f" ± {spread}")
    return cells


def _like(mean: str, sd: float, percent: bool) -> str:
    """With as many decimals as its mean."""
    if not (found := re.fullmatch(r"[+-]?[\d,]+\.?(\d*)%?", mean)):
        return number(sd, percent)
    return f"{sd:,.{len(found[1])}{'%' if percent else 'f'}}"


def _ranks(ranks: pl.DataFrame) -> dict[str, Cell]:
    means = across_studies.mean_ranks(ranks)
    best = min(means.values())
    return {
        label: Cell(f"{rank:.2f}", "", (rank - best) / len(means), rank == best)
        for label, rank in means.items()
    }
