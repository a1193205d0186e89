"""A table in memory. Every cell is text, so that "007" stays "007"."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from lunglens.findings import LungLensError
from lunglens.tables.cells import parse_number, shows_decimal_comma

T = TypeVar("T")


class TableError(LungLensError):
    """A table that cannot be read, or a cell that makes no sense."""


class Row(Mapping[str, str]):
    """One row's cells by column. `line` is its line in a text file, or its row number in a sheet."""

    __slots__ = ("_positions", "cells", "line")

    def __init__(self, positions: Mapping[str, int], cells: Sequence[str], line: int) -> None:
        self._positions = positions
        self.cells = cells
        self.line = line

    def __getitem__(self, column: str) -> str:
        return self.cells[self._positions[column]]

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def __repr__(self) -> str:
        return f"Row(line={self.line}, {dict(self)})"


@dataclass(frozen=True)
class Table:
    """`columns` are the normalised forms of `headers`, which are as typed."""

    name: str
    columns: tuple[str, ...]
    headers: tuple[str, ...]
    rows: tuple[Row, ...]

    def column(self, column: str) -> list[str]:
        """Every cell of one column."""
        if column not in self.columns:
            raise TableError(f"{self.name} has no column {column!r}. Its columns are: {', '.join(self.columns)}.")
        position = self.columns.index(column)
        return [row.cells[position] for row in self.rows]

    def parse(self, column: str, parser: Callable[[str], T]) -> list[T]:
        """Apply `parser` once to each distinct cell of a column. Its ValueError becomes an error naming the row."""
        cells = self.column(column)
        values = {}
        for cell in dict.fromkeys(cells):
            try:
                values[cell] = parser(cell)
            except ValueError as error:
                raise self.error(self.rows[cells.index(cell)], str(error), column) from None
        return [values[cell] for cell in cells]

    def numbers(self, column: str) -> list[float | None]:
        """A column as numbers. One clear decimal comma in it settles what "1,234" means."""
        decimal_comma = any(map(shows_decimal_comma, self.column(column)))
        return self.parse(column, lambda cell: parse_number(cell, decimal_comma))

    def error(self, row: Row, cause: str, column: str | None = None) -> TableError:
        """An error that names the table, the row and, if given, the column as its heading was typed."""
        place = f", column {self.headers[self.columns.index(column)]!r}" if column else ""
        return TableError(f"{self.name}, row {row.line}{place}: {cause}")
