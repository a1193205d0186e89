"""From a file to a `Table`."""

import os
from collections.abc import Iterable
from pathlib import Path

from lunglens.tables.cells import normalise_column
from lunglens.tables.heading import Record, extent, find_heading
from lunglens.tables.table import Row, Table, TableError

MAX_BYTES = 256 << 20
MAX_COLUMNS = 2000
_WORKBOOK_MARKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(source: str | os.PathLike[str] | bytes, name: str | None = None, expect: Iterable[str] = ()) -> Table:
    """Read a CSV, TSV or spreadsheet file, whatever its extension.

    `name` stands for the table in errors. `expect` lists headings that it may have, which helps to find
    the heading row under title rows and the right sheet; none of them is required.
    """
    name = name or ("The table" if isinstance(source, bytes) else Path(source).name)
    expected = frozenset(map(normalise_column, expect))
    data = _read_bytes(source, name)
    if data.startswith(_WORKBOOK_MARKS):
        from lunglens.tables.workbook import read_workbook as read_records
    else:
        from lunglens.tables.delimited import read_delimited as read_records
    records = read_records(data, name, expected)
    if not records:
        raise TableError(f"{name} is empty.")
    return _build(name, records[find_heading(records, expected).position :])


def _read_bytes(source: str | os.PathLike[str] | bytes, name: str) -> bytes:
    try:
        if (len(source) if isinstance(source, bytes) else Path(source).stat().st_size) > MAX_BYTES:
            raise TableError(f"{name} is over the limit of {MAX_BYTES >> 20} MiB.")
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise TableError(f"Cannot read {source!s}: {error.strerror}.") from None


def _build(name: str, records: list[Record]) -> Table:
    heading_line, headers = records[0]
    width = len(headers)
    # Joined exports repeat the heading.
    body = [(line, cells) for line, cells in records[1:] if cells != headers]
    for line, cells in body:
        if len(cells) > width and extent(cells) > width:
            raise TableError(
                f"{name}, row {line}: {extent(cells)} cells under {width} headings. "
                "Put quotation marks around any cell that contains the delimiter."
            )
    used = {at for at, header in enumerate(headers) if header}
    if len(used) < width:
        used.update(at for _, cells in body for at, cell in enumerate(cells[:width]) if cell)
    if len(used) > MAX_COLUMNS:
        raise TableError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns.")
    kept = sorted(used)
    positions: dict[str, int] = {}
    for position, at in enumerate(kept):
        column = normalise_column(headers[at]) or f"column_{at + 1}"
        if positions.setdefault(column, position) != position:
            raise TableError(f"{name}, row {heading_line}: two columns are named {headers[at]!r}. Rename one.")
    rows = []
    for line, cells in body:
        if len(cells) != width or len(kept) != width:
            cells = [cells[at] if at < len(cells) else "" for at in kept]
        rows.append(Row(positions, cells, line))
    return Table(name, tuple(positions), tuple(headers[at] for at in kept), tuple(rows))
