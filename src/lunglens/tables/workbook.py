"""The rows of a spreadsheet file."""

import datetime
import io
import zipfile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetVisibleEnum

from lunglens.tables.heading import Record, find_heading
from lunglens.tables.table import TableError

MAX_UNPACKED_BYTES = 1 << 30


def read_workbook(data: bytes, name: str, expected: frozenset[str]) -> list[Record]:
    """The rows of the first visible sheet that has the most expected headings."""
    try:
        _check_size(data, name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [
            _records(workbook.get_sheet_by_name(sheet.name))
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    except (CalamineError, zipfile.BadZipFile):
        raise TableError(f"{name} is not a spreadsheet, is damaged, or is protected by a password.") from None
    return max(sheets, key=lambda records: find_heading(records, expected).fit[0], default=[])


def _check_size(data: bytes, name: str) -> None:
    if data.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise TableError(f"{name} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB.")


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
