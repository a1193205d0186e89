"""CPU time for large tables, the longest notes, and the rules that run on every film."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from lunglens.clinical import MAX_NOTES, FilmFacts, Patient, PatientTable, advise, gather, grade
from lunglens.findings import Call, Outcome
from lunglens.tables import read_table, write_csv

NOTE = "67-year-old man, cough for 3/52. No fever or haemoptysis. Mother had TB. T 38,5 RR32 sats 88% on 2L, BP 90/60. "
AWKWARD = ("no ", "1", "1 ", "sats ", "sats 90 to ", "cough, ", "HIV a ", "9/", "T 38 ", "a ", "(", "45 yo ", "RR 20\n")
FILM = FilmFacts(Outcome.FINDINGS, {"pneumonia": Call.POSITIVE})
START = (
    "import time; from pydantic import BaseModel; start = time.process_time(); import lunglens.clinical as c; "
    "film = c.FilmFacts('failed'); p = c.gather({}).patient; c.advise(p, film, c.grade(p, film)); "
    "print(time.process_time() - start)"
)


def _seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def _decide(patient: Patient | None) -> None:
    merged = gather(patient).patient
    advise(merged, FILM, grade(merged, FILM))


def _tables(count: int, folder: Path) -> Iterator[tuple[str, float]]:
    import openpyxl

    columns = ["file", "patient_id", "age", "sex", "temperature", "breathing_rate", "spo2", "bp", "hiv", "notes"]
    rows = [
        [f"{n}/IM1.dcm", f"{n:07}", n % 90, "MF"[n % 2], 36 + n % 40 / 10, 12 + n % 30, 85 + n % 15, "120/80", "no", n]
        for n in range(count)
    ]
    yield f"write {count:,} rows of CSV", _seconds(lambda: write_csv(folder / "t.csv", columns, rows))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in (columns, *rows):
        sheet.append(row)
    book.save(folder / "t.xlsx")
    for kind in ("csv", "xlsx"):
        yield f"read {count:,} rows of {kind}", _seconds(partial(read_table, folder / f"t.{kind}"))
    tables = []
    yield f"read and check {count:,} patients", _seconds(lambda: tables.append(PatientTable.read(folder / "t.csv")))
    yield "match one film", _seconds(lambda: tables[0].match("/films/7/IM1.dcm"), 200)


def _notes_and_rules() -> Iterator[tuple[str, float]]:
    for label, patient in (("no patient", ""), ("notes", "c.Patient(notes='RR 32')")):
        output = subprocess.run([sys.executable, "-c", START.format(patient)], capture_output=True, check=True).stdout
        yield f"import and first film, {label}", float(output)
    _decide(Patient(notes=NOTE))
    yield "rules, no patient", _seconds(lambda: _decide(None), 1000)
    ages = iter(range(1000))
    yield "rules, a new patient", _seconds(lambda: _decide(Patient(age=20 + next(ages) / 20, spo2=92)), 1000)
    yield "rules, with a short note", _seconds(lambda: _decide(Patient(notes=NOTE)), 100)
    for length in (MAX_NOTES // 4, MAX_NOTES):
        times = [_seconds(partial(gather, Patient(notes=(text * length)[:length]))) for text in (NOTE, *AWKWARD)]
        yield f"{length:,} characters of notes", times[0]
        yield f"{length:,} characters, worst of {len(AWKWARD)} awkward texts", max(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    with tempfile.TemporaryDirectory() as folder:
        for label, seconds in (*_tables(parser.parse_args().rows, Path(folder)), *_notes_and_rules()):
            print(f"{label:<52}{seconds * 1000:>10.2f} ms")


if __name__ == "__main__":
    main()
