"""One run of `lunglens read` on this machine."""

import glob
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, islice
from pathlib import Path

from lunglens.cli import terminal
from lunglens.cli.progress import Progress
from lunglens.cli.read_image import ImageReader, Job
from lunglens.cli.result_files import ResultFolder, open_table
from lunglens.clinical import PatientTable, rulebook
from lunglens.findings import Finding, LungLensError
from lunglens.imaging import ImageSource, find_images
from lunglens.model import Model
from lunglens.model.graphs import has_gpu
from lunglens.parallel import Start, map_in_order, usable_cores
from lunglens.reading import load_model
from lunglens.reading.batch import show_one_patient
from lunglens.reading.summary import table_columns

_START: Start = "fork" if sys.platform == "linux" and not has_gpu() else "spawn"
"""A forked process starts at once and shares the model's memory, but other systems and GPU drivers cannot bear it."""
_WORTH_PROCESSES = {"fork": 24, "spawn": 50}
"""From how many images for each worker processes repay their start."""
_MOST_THREADS = 3
"""The Python between decoding and the network holds the GIL, which limits how many threads can work at once."""
_LARGE_BYTES = 4_000_000
"""Larger files are mostly decoding, which a few threads do as quickly as processes, in less memory."""


def run(job: Job) -> int:
    """Read everything, and return the exit code. A wrong call is refused before any file is written."""
    paths = _expand(job.paths)
    folder = ResultFolder(job.out, paths) if job.out else None
    images = partial(find_images, paths)
    sources = images()
    # A language model, or LIME, takes every core by itself.
    shared = bool(job.writer or job.explain == "lime")
    workers = job.workers or (1 if shared else usable_cores())
    first = list(islice(sources, 2 if shared else _WORTH_PROCESSES[_START] * workers))
    many, processes = len(first) > 1, _processes(first, workers)
    if not first:
        raise LungLensError(f"No images were found in {terminal.printable(', '.join(paths))}.")
    if many and job.patient is not None and not show_one_patient(images()):
        raise LungLensError(
            "Patient options describe one patient, and the headers do not show that these images are all of one. "
            "Read them one at a time, or give a table with --patients."
        )
    model = load_model(job.model, threads=1 if many and workers != 1 else 0)
    rulebook()  # A site's own rules may be faulty, and that is a wrong call too.
    table = _patient_table(job.patients, images())
    reader = ImageReader(job, many, table, folder, bool(processes), model)

    complete = True
    with ExitStack() as stack:
        if folder:
            folder.create()
        inputs = [Path(given) for given in (*paths, job.model, job.patients) if given]
        write_row = job.csv and stack.enter_context(open_table(job.csv, _columns(model), inputs))
        progress = stack.enter_context(Progress(images, shown=many))
        named = ((source, folder.reserve(source) if folder else "") for source in chain(first, sources))
        results = map_in_order(reader, named, workers, processes)
        for result in stack.enter_context(closing(results)):
            complete &= result.complete
            if table is not None:
                table.used |= result.patient_rows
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


def _processes(first: list[ImageSource], workers: int) -> Start | None:
    """How to start the workers, if processes would beat threads."""
    if workers == 1 or len(first) < _WORTH_PROCESSES[_START] * workers:
        return None
    small = all((source.size or 0) < _LARGE_BYTES for source in first)
    return _START if workers > _MOST_THREADS or (_START == "fork" and small) else None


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
