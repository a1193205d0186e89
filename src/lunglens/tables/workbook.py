"""The rows of a spreadsheet file."""

import datetime
import io
import re
import zipfile
import zlib

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from lunglens.tables.heading import Record, find_heading
from lunglens.tables.table import TableError

MAX_UNPACKED_BYTES = 1 << 30
MAX_CELLS = 30_000_000
_LAST_CELL = re.compile(rb'<dimension ref="[A-Z]+\d+:(([A-Z]{1,3})(\d{1,7}))"')


def read_workbook(data: bytes, name: str, expected: frozenset[str]) -> list[Record]:
    """The rows of the first visible sheet that has the most expected headings."""
    try:
        _check_size(data, name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        # OpenDocument sheets have no merged cells that can be loaded.
        merges = b"opendocument" not in data[:100]
        sheets = [
            _records(workbook.get_sheet_by_name(sheet.name, load_merged_cells=merges))
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    except (CalamineError, zipfile.BadZipFile, zlib.error, RuntimeError):
        raise TableError(f"{name} is not a spreadsheet, is damaged, or is protected by a password.") from None
    return max(sheets, key=lambda records: find_heading(records, expected).fit[0], default=[])


def _check_size(data: bytes, name: str) -> None:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TableError(f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB.")
            for member in archive.namelist():
                if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                    with archive.open(member) as sheet:
                        _check_extent(sheet.read(4096), name)


def _check_extent(start: bytes, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one stray cell far away would take all memory."""
    if last := _LAST_CELL.search(start):
        columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(reversed(last[2])))
        if columns * int(last[3]) > MAX_CELLS:
            raise TableError(
                f"{name} has a sheet that reaches cell {last[1].decode()}, over the limit of {MAX_CELLS:,} cells. "
                "Delete the unused rows and columns, or save it as CSV."
            )


def _records(sheet: CalamineSheet) -> list[Record]:
    top, left = sheet.start or (0, 0)
    rows = [[cell.strip() if isinstance(cell, str) else _as_text(cell) for cell in row] for row in sheet.to_python()]
    # A cell merged down a column, such as one patient's ID over their films, belongs to each of its rows.
    for (first, column), (last, last_column) in sheet.merged_cell_ranges or ():
        if column == last_column and 0 <= first - top < len(rows) and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return [(line, cells) for line, cells in enumerate(rows, top + 1) if any(cells)]


def _as_text(value: object) -> str:
    if isinstance(value, float):
        # Spreadsheets show 15 digits; the rest is rounding noise from formulas.
        return str(int(value)) if value.is_integer() else f"{value:.15g}"
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value)
