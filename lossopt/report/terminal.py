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
from lossopt.support.wording import printable

PLAIN_WIDTH = 160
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
    if record.summary["studies"]:
        columns, rows = grid_boards.means(record)
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for column in columns:
            table.add_column(Text(printable(column)))
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        console.print(table, "")
        for note in record.summary["notes"]:
            say(f"- {note}")
        return text.getvalue()
    if record.summary["forms"]:
        say(f"{record.summary['metric']} of each loss in each form", "bold")
        console.print(_by_form(record), "")
    say(f"{scoreboard.caption(record)}, with the regret against each column's best", "bold")
    for table in _tables(record, width):
        console.print(table, "")
    for heading, sentences in (
        ("Notes", record.summary["notes"]),
        ("Data", scoreboard.reading(record)),
    ):
        if sentences:
            say(heading, "bold")
            for sentence in sentences:
                say(f"- {sentence}")
            console.print()
    return text.getvalue().rstrip("\n") + "\n"


def _label(line: scoreboard.Line) -> Text:
    return Text.assemble(printable(line.label), (f" ({line.mark})" if line.mark else "", "yellow"))


def _score(cell: scoreboard.Cell, room: int) -> Text:
    style = "bold green" if cell.is_best else ""
    return Text.assemble((cell.value, style), (f" {cell.regret:>{room}}", "dim"))


def _by_form(record: ResultTables) -> Table:
    forms, rows = scoreboard.by_form(record)
    room = max(len(line.cells[0].regret) for lines in rows.values() for line in lines if line)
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


def _tables(record: ResultTables, width: int) -> Iterator[Table]:
    """As many tables as it takes to show every metric whole at this width."""
    lines = scoreboard.leading_lines(record)
    labels = [_label(line) for line in lines]
    columns = {}
    for index, metric in enumerate(record.summary["metrics"]):
        cells = [line.cells[index] for line in lines]
        room = max(len(cell.regret) for cell in cells)
        columns[printable(metric)] = [_score(cell, room) for cell in cells]
    if len(record.fits):
        columns["gap"] = [Text(line.gap, "dim") for line in lines]
    groups: list[list[str]] = []
    left = 0
    for name, texts in columns.items():
        needed = max(cell_len(name), *(text.cell_len for text in texts)) + 3
        if needed > left:
            groups.append([])
            left = width - max(9, *(label.cell_len for label in labels))
        groups[-1].append(name)
        left -= needed
    for names in groups:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        table.add_column("candidate", overflow="fold")
        for name in names:
            table.add_column(Text(name), justify="right", no_wrap=True)
        for row in zip(labels, *(columns[name] for name in names), strict=True):
            table.add_row(*row)
        yield table
