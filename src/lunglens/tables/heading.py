"""Finding the heading row under any title rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from lunglens.tables.cells import normalise_column

ROWS_SEARCHED = 40
Record = tuple[int, list[str]]
"""A row that is not empty: its line number and its stripped cells."""


class Heading(NamedTuple):
    """Where the heading is, and how well the rows fit it. Among delimiters or sheets, the best `fit` wins."""

    position: int
    fit: tuple[int, float, int]


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that is filled."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


def find_heading(records: Sequence[Record], expected: frozenset[str]) -> Heading:
    """The row with the most expected names; among equals, the first that is as wide as the table."""
    rows = [cells for _, cells in records[:ROWS_SEARCHED]]
    if not rows:
        return Heading(0, (-1, 0, 0))
    widths = Counter(map(extent, rows))
    usual = max(widths, key=lambda width: (widths[width] * min(width, 2), width))

    def rank(position: int) -> tuple[int, bool]:
        cells = rows[position]
        names = {normalise_column(cell) for cell in cells if 0 < len(cell) < 100}
        return len(names & expected), extent(cells) >= usual and 2 * sum(map(bool, cells)) >= usual

    position = max(range(len(rows)), key=rank)
    # Unquoted decimal commas make every row wider than its heading, and the first of them is no heading.
    if position and not rank(position)[0] and _has_number(rows[position]):
        above = rows[position - 1]
        position -= sum(map(bool, above)) > 1 and not _has_number(above)
    width, body = len(rows[position]), rows[position:]
    regular = sum(len(cells) == width for cells in body) ** 2 / len(body) if width > 1 else 0
    return Heading(position, (rank(position)[0], regular, width))


def _has_number(cells: Sequence[str]) -> bool:
    return any(cell.replace(".", "", 1).isdigit() for cell in cells)
