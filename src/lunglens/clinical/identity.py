"""Comparing the paths, IDs, names and dates that tie a row to a film."""

import re
import unicodedata
from datetime import date, datetime

from lunglens.tables import Table, is_blank
from lunglens.tables.cells import quoted

Parts = tuple[str, ...]
_EXTENSIONS = (".dcm", ".dicom", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".jp2", ".gif")
_MONTH_NAME_FORMATS = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")


def folded(text: str) -> str:
    """macOS decomposes accents in file names, and Windows ignores letter case."""
    return unicodedata.normalize("NFC", text).strip().casefold()


def path_parts(path: str) -> Parts:
    return tuple(part for part in folded(path).replace("\\", "/").split("/") if part not in ("", ".", ".."))


def stem(name: str) -> str:
    """The name without an image extension. The last part of a UID, as in 1.2.840.7, is not one."""
    return name.rpartition(".")[0] if name.endswith(_EXTENSIONS) else name


def path_fits(row: Parts, film: Parts) -> bool:
    """Whether one path ends with the other. The row may leave out the extension."""
    folders = zip(reversed(row[:-1]), reversed(film[:-1]), strict=False)
    return row[-1] in (film[-1], stem(film[-1])) and all(ours == theirs for ours, theirs in folders)


def same_name(typed: str, tagged: str) -> bool:
    """Whether one name's words are all in the other, in any order, with or without accents. A blank fits any."""

    def words(name: str) -> set[str]:
        bare = "".join(c for c in unicodedata.normalize("NFKD", folded(name)) if not unicodedata.combining(c))
        return set(re.findall(r"[^\W\d_]{2,}", re.sub("['’]", "", bare))) - {"mr", "mrs", "ms", "miss", "dr"}

    ours, theirs = words(typed), words(tagged)
    return ours <= theirs or theirs <= ours


def dates_in(table: Table, column: str) -> list[tuple[str, ...]]:
    """Each cell's possible ISO dates: none if blank, two if no cell of the column tells day from month."""
    readings = table.parse(column, _readings)
    settled = {next(iter(reading)) for reading in readings if len(reading) == 1} - {"plain"}
    if len(settled) == 1:
        readings = [{k: day for k, day in reading.items() if k in (*settled, "plain")} for reading in readings]
    return [tuple(dict.fromkeys(reading.values())) for reading in readings]


def _readings(cell: str) -> dict[str, str]:
    if is_blank(cell):
        return {}
    text = re.sub(r"[ T]\d\d?:\d\d.*", "", cell[:60])
    orders: dict[str, tuple[int, ...]] = {}
    if found := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", text) or re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text):
        orders["plain"] = tuple(map(int, found.groups()))
    elif found := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)", text):
        first, second, year = map(int, found.groups())
        orders = {"day first": (year, second, first), "month first": (year, first, second)}
    for style in () if orders else _MONTH_NAME_FORMATS:
        try:
            named = datetime.strptime(" ".join(re.split(r"[-/., ]+", text)), style)
        except ValueError:
            continue
        orders["plain"] = (named.year % 100 if style.endswith("y") else named.year, named.month, named.day)
    readings = {}
    for order, (year, month, day) in orders.items():
        if year < 100:
            year += 2000 if 2000 + year <= date.today().year else 1900
        try:
            readings[order] = date(year, month, day).isoformat()
        except ValueError:
            continue
    if not readings:
        raise ValueError(f"{quoted(cell)} is not a date; write it like 2024-03-31")
    return readings
