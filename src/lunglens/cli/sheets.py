"""Tables of results, and progress, for the commands that work on a labelled data set."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from lunglens.cli.terminal import emit, printable

if TYPE_CHECKING:
    from lunglens.datasets.sheet import Sheet
    from lunglens.evaluation.predictions import Progress

_FILE_WIDTH = 170


def print_sheets(sheets: Iterable[Sheet]) -> None:
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    console = Console(width=None if sys.stdout.isatty() else _FILE_WIDTH, color_system=None)
    for sheet in (sheet for sheet in sheets if sheet.rows):
        # Folding, because Rich would otherwise cut the end off a figure in a narrow window.
        table = Table(*(Column(Text(printable(name)), overflow="fold") for name in sheet.columns), box=None)
        for row in sheet.rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        with console.capture() as captured:
            console.print(table)
        lines = [
            printable(sheet.title),
            *captured.get().splitlines(),
            *([f" {sheet.caption}"] if sheet.caption else []),
        ]
        emit("\n" + "\n".join(map(str.rstrip, lines)))


def print_sentences(sentences: Iterable[str], label: str = "") -> None:
    for sentence in sentences:
        emit(label + printable(sentence))


@contextmanager
def reading_progress() -> Iterator[Progress]:
    """A bar on stderr, when that is a terminal."""
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as bar:
        task = bar.add_task("Reading", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
