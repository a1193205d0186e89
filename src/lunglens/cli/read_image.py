"""All that `lunglens read` does with one image, in a thread or in a process of its own."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lunglens.cli import terminal
from lunglens.cli.result_files import ResultFolder, result_files
from lunglens.clinical import Patient, PatientTable
from lunglens.explain import Explanation
from lunglens.findings import Call, Finding, Outcome
from lunglens.imaging import ImageSource
from lunglens.model import Model
from lunglens.reading import Reading, failed, load_model, read
from lunglens.reading.pipeline import failure_reason
from lunglens.reading.summary import describe_place, table_row

if TYPE_CHECKING:
    from lunglens.reporting import Report


@dataclass(frozen=True)
class Job:
    """The command's options."""

    paths: list[str]
    model: Path | None
    patient: Patient | None
    patients: Path | None
    workers: int | None
    as_json: bool
    csv: Path | None
    out: Path | None
    write_reports: bool
    print_report: bool
    dicom: bool
    fhir: bool
    explain: str | None
    writer: str | None
    language: str


@dataclass(frozen=True)
class Result:
    """What is left of an image once it is done, so that no film waits in memory for its turn to be printed."""

    outcome: Outcome
    complete: bool
    text: str
    row: dict[str, Any]
    errors: list[str]
    patient_rows: frozenset[int] = frozenset()
    """Rows that a process matched in its own copy of the table of patients."""


@dataclass
class _Extras:
    """What was made from a reading besides its summary. One part that fails loses neither the reading nor the rest."""

    explanation: Explanation | None = None
    report: str | None = None
    written: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def attempt(self, part: str, make: Callable[[], Any]) -> Any:
        try:
            return make()
        except Exception as error:
            self.errors.append(f"The {part} could not be made: {getattr(error, 'strerror', None) or error}")
            return None


class ImageReader:
    """Called with an image and the stem of its result files. A spawned process's copy loads its own model."""

    def __init__(
        self,
        job: Job,
        many: bool,
        table: PatientTable | None,
        folder: ResultFolder | None,
        in_processes: bool,
        model: Model | None = None,
    ) -> None:
        self._job, self._many, self._table, self._folder = job, many, table, folder
        self._is_copy, self._model, self._reporter = in_processes, model or load_model(job.model, 1), _reporter(job)

    def __reduce__(self) -> tuple[Any, ...]:
        return ImageReader, (self._job, self._many, self._table, self._folder, True)

    def __call__(self, item: tuple[ImageSource, str]) -> Result:
        job = self._job
        reading = read(item[0], model=self._model, patient=job.patient, patients=self._table)
        try:
            result = _result(job, reading, _extras(job, reading, self._reporter, self._folder, item[1]), self._many)
        except Exception as error:  # Maps are made on demand, so a model can still fail here.
            reason = failure_reason(error)
            lost = failed(reading.file, reason.code, reason.message, reading.patient, reading.header)
            result = _result(job, lost, _Extras(), self._many)
        if self._is_copy and self._table is not None:
            result = replace(result, patient_rows=frozenset(self._table.used))
            self._table.used.clear()
        return result


def _reporter(job: Job) -> Callable[[Reading], Report] | None:
    if not (job.print_report or job.dicom or job.fhir or (job.out and job.write_reports)):
        return None
    from lunglens.reporting import get_writer, report
    from lunglens.reporting.catalogue import get_catalogue

    get_catalogue(job.language)  # An unknown language is a wrong call, not a fault in each report.
    writer = get_writer(job.writer) if job.writer else None
    return lambda reading: report(reading, writer, job.language)


def _extras(
    job: Job, reading: Reading, reporter: Callable[[Reading], Report] | None, folder: ResultFolder | None, stem: str
) -> _Extras:
    extras = _Extras()
    finding = reading.leading_finding or Finding.ABNORMAL
    if job.explain and reading.findings[finding].call is not Call.NOT_ASSESSED:
        method = reading.lime if job.explain == "lime" else reading.gradcam
        extras.explanation = extras.attempt("explanation", lambda: method(finding))
    report = reporter and extras.attempt("report", lambda: reporter(reading))
    if report and job.print_report:
        extras.report = report.text
    if folder:
        files = result_files(reading, extras.explanation, report, job.write_reports, job.dicom, job.fhir)
        for part, make in files.items():
            extras.written += extras.attempt(part, partial(folder.write, stem, make)) or ()
    return extras


def _result(job: Job, reading: Reading, extras: _Extras, many: bool) -> Result:
    text = _json_line(reading, extras) if job.as_json else _text(reading, extras, many)
    errors = [f"{reading.file}: {error}" for error in extras.errors]
    return Result(reading.outcome, reading.analysed and not errors, text, table_row(reading) if job.csv else {}, errors)


def _json_line(reading: Reading, extras: _Extras) -> str:
    line = reading.to_dict()
    if explanation := extras.explanation:
        place = describe_place(reading.localisation(explanation))
        line["explanation"] = {"method": explanation.method, "finding": explanation.finding, **place}
    optional = {"report": extras.report, "written": extras.written, "errors": extras.errors}
    return json.dumps(line | {key: value for key, value in optional.items() if value})


def _text(reading: Reading, extras: _Extras, many: bool) -> str:
    if extras.report:
        return "\n".join(map(terminal.printable, [reading.file, "", *extras.report.splitlines(), ""]))
    if many:
        return terminal.brief(reading, extras.explanation)
    return terminal.full(reading, extras.explanation, extras.written)
