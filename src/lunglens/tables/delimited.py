"""The rows of a CSV or TSV file."""

import csv
import io
import json
import re
from collections.abc import Iterator
from itertools import islice

from lunglens.tables.heading import ROWS_SEARCHED, Record, find_heading
from lunglens.tables.table import TableError

# Commas come last because they also occur inside the numbers and names of the other kinds.
_DELIMITERS = "\t;|,"
_SAMPLE = 1 << 18
_GUARDED = re.compile(r"""="([^"]*)"|'([=+\-@].*)""", re.DOTALL)


def read_delimited(data: bytes, name: str, expected: frozenset[str]) -> list[Record]:
    """The rows that are not empty, split at the delimiter that fits best."""
    text = _decoded(data, name)
    if declared := re.match(r'"?sep=(.)"?(?=[\r\n])', text):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _best_delimiter(text[:_SAMPLE], name, expected)
    records = list(_split(text, delimiter, name, strict=True))
    if "'" in text or '="' in text:
        for _, cells in records:
            cells[:] = [_unguarded(cell) if cell[:1] in "'=" else cell for cell in cells]
    return records


def _decoded(data: bytes, name: str) -> str:
    advice = 'Save it as "CSV UTF-8" or as xlsx (in Excel: File, Save As).'
    try:
        # UTF-8, or Excel's "Unicode text". A code page cannot be told from its bytes, and a guess garbles names.
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        cause = "the text encoding is not UTF-8, so an accent or a sign such as ° would be misread"
        raise TableError(f"{name}, row {line}: {cause}. {advice}") from None
    if "\0" in text:
        raise TableError(f"{name} is not a text table. {advice}")
    return text


def _best_delimiter(sample: str, name: str, expected: frozenset[str]) -> str:
    def fit(delimiter: str) -> tuple[int, float, int]:
        try:
            records = list(islice(_split(sample, delimiter, name, strict=False), ROWS_SEARCHED))
        except TableError:
            records = []
        return find_heading(records, expected).fit

    return max([delimiter for delimiter in _DELIMITERS if delimiter in sample] or ",", key=fit)


def _split(text: str, delimiter: str, name: str, strict: bool) -> Iterator[Record]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            stripped = list(map(str.strip, cells))
            if any(stripped):
                yield line, stripped
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a quotation mark is not closed, or text follows it"
        if "limit" in str(error):
            cause = f"a cell is over the limit of {csv.field_size_limit():,} characters, or {cause}"
        raise TableError(f"{name}, row {line}: {cause}") from None


def _unguarded(cell: str) -> str:
    """Undo the two ways of making a spreadsheet keep a cell as text: ="007" and '=text."""
    guarded = _GUARDED.fullmatch(cell)
    return cell if guarded is None else guarded[1] or guarded[2] or ""
