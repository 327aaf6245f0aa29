"""The verdict and the loss × metric table as terminal text. Users' text is never markup."""

import io
import shutil
from collections.abc import Iterator

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from lossopt.judging.result_tables import ResultTables
from lossopt.report import grid_boards, scoreboard
from lossopt.report.marks import TIED, TIED_IN_A_GRID, TIED_MEANING
from lossopt.report.selection import Selection
from lossopt.support.wording import counted, printable

PLAIN_WIDTH = 160
MOST_GRID_NOTES = 10
MOST_NAMED_FORMS = 2  # with more columns, the table of forms has no room for labels


def as_text(record: ResultTables, terminal: bool = False) -> str:
    """For a terminal, coloured and wrapped to its width."""
    width = shutil.get_terminal_size().columns if terminal else PLAIN_WIDTH
    console = Console(
        file=(text := io.StringIO()),
        force_terminal=terminal,
        force_jupyter=False,
        width=width,
        highlight=False,
    )

    def say(sentence: str, style: str = "") -> None:
        console.print(Text(printable(sentence), style), soft_wrap=not terminal)

    for index, sentence in enumerate(record.summary["verdict"]):
        say(sentence, "" if index else "bold")
    console.print()
    if record.summary["forms"]:
        say(f"{record.summary['metric']} of each loss in each form", "bold")
        console.print(_by_form(record), "")
    is_grid = bool(record.summary["studies"])
    for board in (
        grid_boards.boards(Selection(record, record)) if is_grid else [scoreboard.board(record)]
    ):
        lines = scoreboard.leading_lines(record, board.lines)
        say(
            board.caption + ("" if is_grid else ", with the regret against each column's best"),
            "bold",
        )
        for table in _tables(board._replace(lines=lines), width, with_regret=not is_grid):
            console.print(table, "")
        if more := len(board.lines) - len(lines):
            say(f"The report has {counted(more, 'more candidate')}.", "dim")
        if has_ties := any(line.is_tied for line in lines):
            say(TIED_IN_A_GRID if is_grid else TIED_MEANING, "dim")
        if more or has_ties:
            console.print()
    for heading, sentences in (
        ("Notes", record.summary["notes"]),
        ("Data", scoreboard.reading(record)),
    ):
        if sentences:
            say(heading, "bold")
            shown = sentences[:MOST_GRID_NOTES] if is_grid else sentences
            for sentence in shown:
                say(f"- {sentence}")
            if more := len(sentences) - len(shown):
                say(f"- The report has {more:,} more.")
            console.print()
    return text.getvalue().rstrip("\n") + "\n"


def _label(line: scoreboard.Line) -> Text:
    mark = f" ({line.mark})" if line.mark else ""
    return Text.assemble(
        printable(line.label), (mark, "yellow"), f" {TIED}" if line.is_tied else ""
    )


def _score(cell: scoreboard.Cell, room: int) -> Text:
    style = "bold green" if cell.is_best else ""
    after = cell.spread.ljust(room) if cell.spread else cell.regret.rjust(room)
    return Text.assemble((cell.value, style), (after, "dim"))


def _by_form(record: ResultTables) -> Table:
    forms, rows = scoreboard.by_form(record)
    room = 1 + max(len(line.cells[0].regret) for lines in rows.values() for line in lines if line)
    table = Table("loss", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    named = len(forms) <= MOST_NAMED_FORMS
    for form in forms:
        table.add_column(Text(printable(form)), justify="right", overflow="fold")
        table.add_column(style="dim", overflow="fold")
    for loss, lines in rows.items():
        texts = [Text(printable(loss))]
        for line in lines:
            if line:
                texts += [_score(line.cells[0], room), _label(line) if named else Text(line.mark)]
            else:
                texts += [Text(), Text()]
        table.add_row(*texts)
    return table


def _tables(board: scoreboard.Board, width: int, with_regret: bool) -> Iterator[Table]:
    """As many tables as it takes to show every column whole at this width."""
    lines = board.lines
    labels = [_label(line) for line in lines]
    columns = []
    for index, name in enumerate(board.columns):
        cells = [line.cells[index] for line in lines]
        if not with_regret:
            cells = [cell._replace(regret="") for cell in cells]
        room = max(len(cell.spread) or 1 + len(cell.regret) for cell in cells)
        columns.append((printable(name), [_score(cell, room) for cell in cells]))
    if any(line.gap for line in lines):
        columns.append(("gap", [Text(line.gap, "dim") for line in lines]))
    groups: list[list[tuple[str, list[Text]]]] = []
    left = 0
    for name, texts in columns:
        needed = max(cell_len(name), *(text.cell_len for text in texts)) + 3
        if needed > left:
            groups.append([])
            left = width - max(9, *(label.cell_len for label in labels))
        groups[-1].append((name, texts))
        left -= needed
    for group in groups:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("candidate", overflow="fold")
        for name, _ in group:
            table.add_column(Text(name), justify="right", no_wrap=True)
        for row in zip(labels, *(texts for _, texts in group), strict=True):
            table.add_row(*row)
        yield table
