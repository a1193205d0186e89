"""CSV files that open rightly in a spreadsheet."""

import csv
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from lunglens.tables.table import TableError

_NUMBER = re.compile(r"[+-]\d+(?:\.\d+)?(?:[eE][+-]?\d+)?")
_FORMULA_MARKS = ("=", "+", "-", "@")


class _TextStream(Protocol):
    def write(self, text: str, /) -> object: ...


class CsvWriter:
    """Writes rows as they come. None and NaN become empty cells, and text is never run as a formula."""

    def __init__(self, stream: _TextStream) -> None:
        # Without the byte order mark, Excel reads UTF-8 as the local code page.
        stream.write("\ufeff")
        self._writer = csv.writer(stream)

    def writerow(self, cells: Iterable[object]) -> None:
        self._writer.writerow(map(_safe, cells))

    def writerows(self, rows: Iterable[Iterable[object]]) -> None:
        for cells in rows:
            self.writerow(cells)


def csv_writer(stream: _TextStream) -> CsvWriter:
    """A writer on a text stream opened with `encoding="utf-8", newline=""`. It writes the byte order mark itself."""
    return CsvWriter(stream)


def write_csv(
    path: str | os.PathLike[str], columns: Sequence[str], rows: Iterable[Mapping[str, object] | Iterable[object]]
) -> None:
    """Write a whole table. Each row is a mapping by column, or its cells in order."""
    try:
        stream = Path(path).open("w", encoding="utf-8", errors="backslashreplace", newline="")  # noqa: SIM115
    except OSError as error:
        raise TableError(f"Cannot write {path}: {error.strerror}.") from None
    with stream:
        writer = csv_writer(stream)
        writer.writerow(columns)
        writer.writerows(map(row.get, columns) if isinstance(row, Mapping) else row for row in rows)


def _safe(value: object) -> object:
    if isinstance(value, int | float):
        return "" if math.isnan(value) else value
    text = "" if value is None else str(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_MARKS) and not _NUMBER.fullmatch(text) else text
