"""`lunglens read`."""

import gc
import json
import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lunglens.cli.patient_options import with_patient_options
from lunglens.findings import LungLensError, Outcome

if TYPE_CHECKING:
    from lunglens.clinical import Patient

_RESULTS = "Results"


class Method(StrEnum):
    GRADCAM = "gradcam"
    LIME = "lime"


def _result(*names: str, help: str, metavar: str | None = None) -> object:
    return typer.Option(*names, help=help, metavar=metavar, rich_help_panel=_RESULTS, show_default=False)


@with_patient_options
def command(
    paths: Annotated[list[str], typer.Argument(metavar="PATH", help="Image files, folders or zips.")],
    as_json: Annotated[bool, _result("--json", help="Print one JSON line for each image.")] = False,
    csv: Annotated[Path | None, _result(metavar="FILE", help="Write a table with one row for each image.")] = None,
    out: Annotated[str | None, _result(metavar="DIR", help="Write each overlay and report (text, HTML, PDF).")] = None,
    overlay_only: Annotated[bool, _result("--overlay-only", help="With --out, small overlays and no reports.")] = False,
    dicom: Annotated[bool, _result("--dicom", help="With --out, write DICOM results for a PACS.")] = False,
    fhir: Annotated[bool, _result("--fhir", help="With --out, write a FHIR bundle.")] = False,
    report: Annotated[bool, _result("--report", help="Print the report.")] = False,
    explain: Annotated[Method | None, _result(help="Also explain the leading finding by this method.")] = None,
    writer: Annotated[str | None, _result(metavar="NAME", help="A language model to word the report.")] = None,
    language: Annotated[str | None, _result(metavar="CODE", help="The report's language, such as es.")] = None,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A .lunglens file.", show_default=False)] = None,
    patients: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="CSV or Excel, a row for each patient.", show_default=False)
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, metavar="N", help="Images read at once.", show_default="all cores")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Read on a Ray cluster, into Parquet under --out.")
    ] = None,
    *,
    patient: "Patient | None",
) -> None:
    """Read chest X-rays. Exits with 0 when every image was read, 1 when any was not, and 2 for a wrong call."""
    if cluster is not None:
        local = (csv, overlay_only, dicom, fhir, report, explain, writer, language, patients, workers, patient)
        if out is None or any(local):
            raise LungLensError("--cluster needs --out, and takes no other option but --model and --json.")
        raise typer.Exit(_read_on_cluster(paths, out, cluster, model, as_json))
    if out is None and (overlay_only or dicom or fhir):
        raise LungLensError("--overlay-only, --dicom and --fhir write files, so they need --out DIR.")

    if writer is None:
        # NumPy would start a spinning thread on every core, for sums that are too small to share.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports leave no garbage, and searching them for it, now and at exit, takes a tenth of the start.
    gc.disable()
    from lunglens.cli.read_image import Job
    from lunglens.cli.read_run import run

    gc.freeze()
    gc.enable()

    job = Job(
        paths=paths,
        model=model,
        patient=patient,
        patients=patients,
        workers=workers,
        as_json=as_json,
        csv=csv,
        out=None if out is None else Path(out).expanduser(),
        write_reports=not overlay_only,
        # With nowhere to write the report, asking for its wording is asking to see it.
        print_report=report or (out is None and bool(writer or language)),
        dicom=dicom,
        fhir=fhir,
        explain=explain and explain.value,
        writer=writer,
        language=language or "en",
    )
    raise typer.Exit(run(job))


def _read_on_cluster(paths: list[str], out: str, address: str, model: Path | None, as_json: bool) -> int:
    from lunglens.cli.terminal import tally
    from lunglens.cluster import read_archive

    summary = read_archive(paths, out, address, model)
    if as_json:
        print(json.dumps({"counts": dict(summary.counts), "skipped": summary.skipped}))
    else:
        print(tally(summary.counts) + (f" {summary.skipped:,} had been read before." if summary.skipped else ""))
    return int(any(summary.counts.get(outcome) for outcome in (Outcome.FAILED, Outcome.NOT_ANALYSED)))
