"""The table of scores as LaTeX or Markdown."""

import math
import re
from collections.abc import Iterable, Iterator
from itertools import repeat
from typing import NamedTuple

from lossopt.errors import InputError, unknown
from lossopt.report import grid_boards, markup, scoreboard
from lossopt.report.scoreboard import Board, Cell
from lossopt.report.selection import OWN_LOSS, Selection

# In points, for LaTeX's article class at its usual size.
TEXT_WIDTH, COLUMN_PADDING = 345, 12
CHARACTER, BOLD_CHARACTER, SMALL_CHARACTER = 5.2, 5.8, 4.0  # about a digit's width


class Row(NamedTuple):
    names: list[str]
    cells: list[Cell]


class Sheet(NamedTuple):
    caption: str
    corner: list[str]
    """The headings of the names."""
    columns: list[str]
    blocks: list[list[Row]]


def table(chosen: Selection, language: str) -> str:
    writers = {"latex": _latex, "markdown": _markdown}
    if language not in writers:
        raise InputError(unknown("format of a table", language, writers))
    if OWN_LOSS in chosen.asked_metrics:
        raise InputError(unknown("metric", OWN_LOSS, chosen.whole.summary["metrics"]))
    return "\n".join(writers[language](_sheet(chosen))) + "\n"


def _sheet(chosen: Selection) -> Sheet:
    def rows(board: Board, *names: str) -> list[Row]:
        return [
            Row([*names, f"{line.label} ({line.mark})" if line.mark else line.label], line.cells)
            for line in board.lines
            if chosen.includes(line.label)
        ]

    if not chosen.studies:
        board = scoreboard.board(chosen.whole, chosen.metrics)
    elif len(chosen.sizes) > 1:
        boards = {name: grid_boards.by_size(chosen, name) for name in chosen.tables}
        board = boards[chosen.tables[0]]
        if len(boards) > 1:
            blocks = [
                rows(each, grid_boards.with_rows(chosen, name)) for name, each in boards.items()
            ]
            return Sheet(board.caption, ["table", "candidate"], board.columns, blocks)
    elif len(chosen.tables) > 1:
        board = grid_boards.by_table(chosen)
        if len(board.columns) > len(across := rows(board)):  # a page is higher than it is wide
            down = [
                Row([name], [row.cells[at] for row in across])
                for at, name in enumerate(board.columns)
            ]
            names = [row.names[0] for row in across]
            return Sheet(board.caption, ["table"], names, [down[:-1], down[-1:]])
    else:
        board = grid_boards.by_metric(chosen)
    return Sheet(board.caption, ["candidate"], board.columns, [rows(board)])


def _latex(sheet: Sheet) -> Iterator[str]:
    """Columns that a page has no room for go on below, under headings of their own."""
    across = _columns_across(sheet)
    yield f"% {markup.latex(sheet.caption)}. Needs \\usepackage{{booktabs}}."
    yield f"\\begin{{tabular}}{{l{'r' * across}}}"
    for first in range(0, len(sheet.columns), across):
        part = slice(first, first + across)
        yield r"\midrule" if first else r"\toprule"
        yield _latex_line(map(markup.latex, [sheet.corner[-1], *sheet.columns[part]]), across)
        for block in sheet.blocks:
            yield r"\midrule"
            for heading in block[0].names[:-1]:
                yield rf"\multicolumn{{{1 + across}}}{{l}}{{\emph{{{markup.latex(heading)}}}}} \\"
            for row in block:
                cells = map(_latex_cell, row.cells[part])
                yield _latex_line([markup.latex(row.names[-1]), *cells], across)
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _columns_across(sheet: Sheet) -> int:
    """As many as fit beside the names, in parts of nearly even length."""

    def width(cell: Cell) -> float:
        each = BOLD_CHARACTER if cell.is_best else CHARACTER
        return each * len(cell.value) + SMALL_CHARACTER * len(cell.spread)

    rows = [row for block in sheet.blocks for row in block]
    names = [sheet.corner[-1], *(row.names[-1] for row in rows)]
    room = TEXT_WIDTH - COLUMN_PADDING - CHARACTER * max(map(len, names))
    widths = [
        COLUMN_PADDING + max([CHARACTER * len(name), *(width(row.cells[at]) for row in rows)])
        for at, name in enumerate(sheet.columns)
    ]
    for parts in range(1, len(widths) + 1):
        across = math.ceil(len(widths) / parts)
        if sum(max(widths[at::across]) for at in range(across)) <= room:
            break
    return across


def _latex_line(texts: Iterable[str], columns: int) -> str:
    return " & ".join([*texts, *repeat("", columns)][: 1 + columns]) + r" \\"


def _latex_cell(cell: Cell) -> str:
    value, spread = (markup.latex(re.sub("^-", "−", each)) for each in (cell.value, cell.spread))
    value = f"\\textbf{{{value}}}" if cell.is_best else value
    return f"{value} {{\\scriptsize{spread}}}" if spread else value


def _markdown(sheet: Sheet) -> Iterator[str]:
    def text(cell: Cell) -> str:
        return (f"**{cell.value}**" if cell.is_best else cell.value) + cell.spread

    rows = [row for block in sheet.blocks for row in block]
    lines = [
        [*map(markup.markdown, [*sheet.corner, *sheet.columns])],
        [*(":--" for _ in sheet.corner), *("--:" for _ in sheet.columns)],
        *([*map(markup.markdown, row.names), *map(text, row.cells)] for row in rows),
    ]
    return (f"| {' | '.join(line)} |" for line in lines)
