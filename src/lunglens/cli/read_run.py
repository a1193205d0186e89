"""One run of `lunglens read` on this machine."""

from __future__ import annotations

import glob
import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lunglens.cli import terminal
from lunglens.cli.progress import Progress
from lunglens.cli.result_files import ResultFolder, open_table, result_files
from lunglens.clinical import Patient, PatientTable, rulebook
from lunglens.explain import Explanation
from lunglens.explain.parallel import map_in_order
from lunglens.findings import Call, Finding, LungLensError, Outcome
from lunglens.imaging import ImageSource, find_images
from lunglens.model import Model
from lunglens.reading import Reading, failed, load_model, read
from lunglens.reading.batch import show_one_patient
from lunglens.reading.pipeline import failure_reason
from lunglens.reading.summary import describe_place, table_columns, table_row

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
class _Result:
    """What is left of an image once it is done, so that no film waits in memory for its turn to be printed."""

    outcome: Outcome
    complete: bool
    text: str
    row: dict[str, Any]
    errors: list[str]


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


def run(job: Job) -> int:
    """Read everything, and return the exit code. A wrong call is refused before any file is written."""
    paths = _expand(job.paths)
    folder = ResultFolder(job.out, paths) if job.out else None
    images = partial(find_images, paths)
    sources = images()
    first = list(islice(sources, 2))
    many = len(first) > 1
    if not first:
        raise LungLensError(f"No images were found in {terminal.printable(', '.join(paths))}.")
    if many and job.patient is not None and not show_one_patient(images()):
        raise LungLensError(
            "Patient options describe one patient, and the headers do not show that these images are all of one. "
            "Read them one at a time, or give a table with --patients."
        )
    # A language model, or LIME, takes every core by itself.
    workers = job.workers or (1 if job.writer or job.explain == "lime" else None)
    model = load_model(job.model, threads=1 if many and workers != 1 else 0)
    rulebook()  # A site's own rules may be faulty, and that is a wrong call too.
    table, reporter = _patient_table(job.patients, images()), _reporter(job)

    def work(item: tuple[ImageSource, str]) -> _Result:
        reading = read(item[0], model=model, patient=job.patient, patients=table)
        try:
            return _result(job, reading, _extras(job, reading, reporter, folder, item[1]), many)
        except Exception as error:  # Maps are made on demand, so a model can still fail here.
            reason = failure_reason(error)
            lost = failed(reading.file, reason.code, reason.message, reading.patient, reading.header)
            return _result(job, lost, _Extras(), many)

    complete = True
    with ExitStack() as stack:
        if folder:
            folder.create()
        inputs = [Path(given) for given in (*paths, job.model, job.patients) if given]
        write_row = job.csv and stack.enter_context(open_table(job.csv, _columns(model), inputs))
        progress = stack.enter_context(Progress(images, shown=many))
        named = ((source, folder.reserve(source) if folder else "") for source in chain(first, sources))
        for result in stack.enter_context(closing(map_in_order(work, named, workers))):
            complete &= result.complete
            if write_row:
                write_row(result.row)
            progress.clear()
            if not terminal.emit(result.text):
                return 1
            for error in result.errors:
                terminal.warn(f"Error: {error}")
            progress.advance(result.outcome)
        progress.finish()
    if many and table is not None and (unused := table.unused()):
        rows = ", ".join(map(str, unused[:10])) + (f" and {len(unused) - 10:,} more" if len(unused) > 10 else "")
        terminal.warn(f"Warning: no image matched these rows of {job.patients}: {rows}.")
    return int(not complete)


def _expand(arguments: list[str]) -> list[str]:
    """Windows shells leave wildcards to the program."""
    paths: list[str] = []
    for path in arguments:
        paths += [path] if Path(path).exists() else sorted(glob.glob(path)) or [path]  # noqa: PTH207
    if not any(path and Path(path).exists() for path in paths):
        raise LungLensError(f"There is no file or folder named {terminal.printable(paths[0])!r}.")
    return paths


def _columns(model: Model) -> list[str]:
    return table_columns(dict.fromkeys([*map(str, Finding), *model.outputs]))


def _patient_table(path: Path | None, sources: Iterable[ImageSource]) -> PatientTable | None:
    if path is None:
        return None
    table = PatientTable.read(path)
    table.expect(source.name for source in sources)
    if table.ignored:
        terminal.warn(f"Warning: these columns of {path} were not used: {', '.join(table.ignored)}.")
    return table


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


def _result(job: Job, reading: Reading, extras: _Extras, many: bool) -> _Result:
    text = _json_line(reading, extras) if job.as_json else _text(reading, extras, many)
    errors = [f"{reading.file}: {error}" for error in extras.errors]
    return _Result(
        reading.outcome, reading.analysed and not errors, text, table_row(reading) if job.csv else {}, errors
    )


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
