"""The table of scores as LaTeX or Markdown."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from lossopt.errors import InputError, unknown
from lossopt.report import grid_boards, markup, scoreboard
from lossopt.report.scoreboard import Board, Cell
from lossopt.report.selection import Selection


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


def _texts(row: Row, plain: Callable[[str], str], bold: str) -> list[str]:
    values = [(bold if cell.is_best else "{}").format(plain(cell.value)) for cell in row.cells]
    spreads = [plain(cell.spread) for cell in row.cells]
    return [*map(plain, row.names), *map(str.__add__, values, spreads)]


def _latex(sheet: Sheet) -> Iterator[str]:
    yield f"% {markup.latex(sheet.caption)}. Needs \\usepackage{{booktabs}}."
    yield f"\\begin{{tabular}}{{{'l' * len(sheet.corner)}{'r' * len(sheet.columns)}}}"
    yield r"\toprule"
    yield " & ".join(map(markup.latex, [*sheet.corner, *sheet.columns])) + r" \\"
    for block in sheet.blocks:
        yield r"\midrule"
        for index, row in enumerate(block):
            texts = _texts(row, markup.latex, r"\textbf{{{}}}")
            names, values = texts[: len(row.names)], texts[len(row.names) :]
            if index and len(names) > 1:
                names[0] = ""
            signed = (each.replace("-", "$-$") for each in values)
            yield " & ".join([*names, *signed]) + r" \\"
    yield r"\bottomrule"
    yield r"\end{tabular}"


def _markdown(sheet: Sheet) -> Iterator[str]:
    lines = [
        [*map(markup.markdown, [*sheet.corner, *sheet.columns])],
        [*(":--" for _ in sheet.corner), *("--:" for _ in sheet.columns)],
        *(_texts(row, markup.markdown, "**{}**") for block in sheet.blocks for row in block),
    ]
    return (f"| {' | '.join(line)} |" for line in lines)
