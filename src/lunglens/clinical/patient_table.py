"""A table of patients, and which of its rows belongs to a film."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any, Self

from lunglens.clinical.columns import EXPECTED, Columns, identify_columns
from lunglens.clinical.fields import read_input
from lunglens.clinical.identity import Parts, dates_in, folded, path_fits, path_parts, same_name, stem
from lunglens.clinical.patient import Patient, add_fields
from lunglens.clinical.values import MAX_AGE
from lunglens.tables import Table, TableError, is_blank, read_table

if TYPE_CHECKING:
    from lunglens.imaging import Header

_STUDY_KEYS = ("instance_uid", "study_uid", "accession")
_KEYS = (*_STUDY_KEYS, "patient_id")
_SUMMARIES = ("total", "totals", "sum", "mean", "average")


class PatientTable:
    """Rows are matched by file name, UID, accession number or patient ID.

    A doubtful match is an error. Another patient's vital signs would mislead, and so would quietly leaving out these.
    `ignored` holds the headings that were not understood, and `used` the positions of the rows matched so far.
    """

    def __init__(self, table: Table) -> None:
        if table.rows and table.rows[-1].cells[0].lower().rstrip(":") in _SUMMARIES:
            table = replace(table, rows=table.rows[:-1])
        columns = identify_columns(table)
        self._table = table
        self.ignored = columns.ignored
        self._fields = _read_fields(table, columns)
        self._identity = {
            key: ["" if is_blank(cell) else cell for cell in table.column(column)]
            for key, column in columns.identity.items()
        }
        self._dates = {key: dates_in(table, columns.identity[key]) for key in columns.identity if key.endswith("date")}
        self._paths = [path_parts(cell) for cell in self._identity.get("file", [""] * len(table.rows))]
        self._rows_by: dict[tuple[str, str], list[int]] = defaultdict(list)
        for at, parts in enumerate(self._paths):
            # Scanners give thousands of files one name, so the folder is part of the key.
            self._rows_by["file", "/".join(parts[-2:])].append(at)
            if len(parts) > 1:
                self._rows_by["bare file", parts[-1]].append(at)
        for key in _KEYS:
            for at, cell in enumerate(self._identity.get(key, ())):
                self._rows_by[key, folded(cell)].append(at)
        self._films: dict[int, set[Parts]] = defaultdict(set)
        self.used: set[int] = set()

    @classmethod
    def read(cls, path: str | os.PathLike[str] | bytes, name: str | None = None) -> Self:
        """Read and check every row. Raises `TableError`, naming the row and column of an impossible value."""
        return cls(read_table(path, name, EXPECTED))

    def __len__(self) -> int:
        return len(self._table.rows)

    def expect(self, file_names: Iterable[str]) -> None:
        """Name every film of the batch before matching any, so that a row that fits two is caught at the first."""
        for name in file_names:
            film = path_parts(name)
            for at in self._rows_for_file(film):
                self._films[at].add(film)

    def match(self, file_name: str | None, header: "Header | None" = None) -> Patient | None:
        """The film's patient, or None if no row is theirs. Raises `TableError` if that is in doubt."""
        film = path_parts(file_name or "")
        label = repr(file_name) if file_name else "the film"
        tags = {key: folded(value) for key in _KEYS if not is_blank(value := getattr(header, key, None) or "")}
        rows = self._candidates(film, tags, header, label)
        if not rows:
            return None
        for at in rows:
            self._check_person(at, tags, header, label)
        first = rows[0]
        for at in rows[1:]:
            if self._fields[at] != self._fields[first]:
                cause = f"it and row {self._table.rows[first].line} both fit {label}, and they differ"
                raise self._error(at, f"{cause}. Give each film's path, accession number or study date.")
        self.used.update(rows)
        return Patient.model_validate({"age": self._age(first, header)} | self._fields[first])

    def unused(self) -> tuple[int, ...]:
        """The numbers of the rows that no film has matched so far."""
        return tuple(row.line for at, row in enumerate(self._table.rows) if at not in self.used)

    def _candidates(self, film: Parts, tags: Mapping[str, str], header: "Header | None", label: str) -> list[int]:
        """The rows that fit by the most specific key that any row fits by."""
        if named := self._rows_for_file(film):
            return self._by_file(named, film, tags, label)
        for key in _KEYS:
            rows = self._rows_by.get((key, tags[key]), []) if key in tags else []
            # A row that names one study or one file is not about the patient's other films.
            narrower = [other for other in _KEYS[: _KEYS.index(key)] if other in tags or key == "patient_id"]
            rows = [at for at in rows if not any(self._cell(at, other) for other in narrower)]
            if key == "patient_id":
                rows = [at for at in rows if not self._paths[at] and self._same_day(at, header, label)]
            if rows:
                return rows
        return []

    def _rows_for_file(self, film: Parts) -> list[int]:
        if not film:
            return []
        keys = [("file", "/".join((*film[-2:-1], name))) for name in (film[-1], stem(film[-1]))]
        keys += [("file" if len(film) > 1 else "bare file", name) for name in (film[-1], stem(film[-1]))]
        rows = {at for key in keys for at in self._rows_by.get(key, ()) if path_fits(self._paths[at], film)}
        # Of "a/1.png" and "1.png", the first is the better description of the film "a/1.png".
        fit = {at: (min(len(self._paths[at]), len(film)), self._paths[at][-1] == film[-1]) for at in rows}
        best = max(fit.values(), default=None)
        return sorted(at for at in rows if fit[at] == best)

    def _by_file(self, rows: list[int], film: Parts, tags: Mapping[str, str], label: str) -> list[int]:
        if confirmed := [at for at in rows if self._agrees(at, tags) and not self._differs(at, tags)]:
            return confirmed
        for at in rows:
            self._films[at].add(film)
            if len(self._films[at]) > 1:
                cause = f"{self._cell(at, 'file')!r} fits both {label} and another film"
                raise self._error(at, f"{cause}. Write the folder and the extension too.")
        return rows

    def _check_person(self, at: int, tags: Mapping[str, str], header: "Header | None", label: str) -> None:
        differs = self._differs(at, tags)
        if header and header.birth_date and (born := self._date(at, "birth_date")) and header.birth_date not in born:
            differs = "birth_date"
        if header and not same_name(self._cell(at, "patient_name"), header.patient_name or ""):
            differs = "patient_name"
        if differs:
            raise self._error(at, f"it fits {label}, but the film's header has another {differs.replace('_', ' ')}.")

    def _agrees(self, at: int, tags: Mapping[str, str]) -> bool:
        return any(folded(self._cell(at, key)) == value for key, value in tags.items())

    def _differs(self, at: int, tags: Mapping[str, str]) -> str | None:
        # A spreadsheet may have dropped leading zeros. That is too weak to match by, but it is no contradiction.
        cells = {key: folded(self._cell(at, key)) for key in tags}
        return next(
            (key for key, cell in cells.items() if cell and cell not in (tags[key], tags[key].lstrip("0"))), None
        )

    def _same_day(self, at: int, header: "Header | None", label: str) -> bool:
        days = self._date(at, "study_date")
        if not days or header is None or not header.study_date:
            return True
        if len(days) > 1 and header.study_date in days:
            cause = f"{self._cell(at, 'study_date')!r} may or may not be the day of {label}"
            raise self._error(at, f"{cause}. Write dates like {header.study_date}.")
        return header.study_date in days

    def _age(self, at: int, header: "Header | None") -> float | None:
        """The age on the day of the film, if the row's date of birth settles it."""
        born = self._date(at, "birth_date")
        taken = (header.study_date,) if header and header.study_date else self._date(at, "study_date")
        if len(born) != 1 or len(taken) != 1:
            return None
        first, last = date.fromisoformat(born[0]), date.fromisoformat(taken[0])
        whole = last.year - first.year - ((last.month, last.day) < (first.month, first.day))
        return max((last - first).days / 365.25, whole) if 0 <= whole < MAX_AGE else None

    def _cell(self, at: int, key: str) -> str:
        return self._identity[key][at] if key in self._identity else ""

    def _date(self, at: int, key: str) -> tuple[str, ...]:
        return self._dates[key][at] if key in self._dates else ()

    def _error(self, at: int, cause: str) -> TableError:
        return self._table.error(self._table.rows[at], cause)


def _read_fields(table: Table, columns: Columns) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = [{} for _ in table.rows]
    for column, (name, unit) in columns.facts.items():

        def read(cell: str, name: str = name, unit: str = unit) -> Mapping[str, Any]:
            return read_input(name, f"{cell} {unit}" if unit and cell[-1:].isdigit() else cell)

        for row, fields, more in zip(table.rows, rows, table.parse(column, read), strict=True):
            try:
                if name in fields and more and (name == "notes" or (name == "age" and unit)):
                    fields[name] = _joined(name, fields[name], more[name])
                elif more:
                    add_fields(fields, more)
            except ValueError as error:
                raise table.error(row, str(error), column) from None
    return rows


def _joined(name: str, first: Any, second: Any) -> Any:
    """Two columns of notes, or an age in years beside one in months, which is either the remainder or the whole."""
    if name == "notes":
        return read_input(name, f"{first}\n\n{second}")[name]
    if second < 1 and first == int(first):
        return first + second
    if abs(first - second) >= 1:
        raise ValueError("two different values are given for age")
    return second
