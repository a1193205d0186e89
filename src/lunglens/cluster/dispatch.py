"""Handing batches to Ray Data, and finding the one file that kills its worker."""

import logging
import pickle
import sys
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import ray
import ray.data

from lunglens.cluster.errors import ClusterError
from lunglens.cluster.results import Results, row_of
from lunglens.cluster.storage import File
from lunglens.cluster.worker import Batch, Job, read_batch
from lunglens.findings import Outcome
from lunglens.model import Model
from lunglens.reading import failed

BATCH_FILES = 128

# The driver plans this much at a time, so that its memory does not grow with the archive.
_WAVE_BATCHES = 1024
_WAVE_BYTES = 256 * 2**20
_CRASHED = "Reading this file stopped its worker each time that it was tried."


def start_job(results: Results, model: Model, threads: int) -> Job:
    """Send the model, and prove on one worker that the set-up is sound, since later crashes are blamed on files."""
    job = Job(results, model.file.digest, ray.put(Path(model.path).read_bytes()), threads)
    try:
        report = ray.get(ray.remote(read_batch).remote({"batch": pickle.dumps(_batch([]))}, job))
    except ray.exceptions.RayError as error:
        cause = _last_line(error)
        raise ClusterError(f"A worker cannot run LungLens. Install the same version on each. {cause}") from error
    if report["error"]:
        raise ClusterError(report["error"])
    return job


def read_files(files: Iterable[File], job: Job, batch_files: int = BATCH_FILES) -> Counter[Outcome]:
    counts: Counter[Outcome] = Counter()
    for wave in _waves(iter(files), batch_files):
        for report in _run(list(wave.values()), job):
            if report["error"]:
                raise ClusterError(report["error"])
            if report["finished"]:
                counts.update(map(Outcome, report["outcomes"].split()))
                del wave[report["name"]]
        lost: list[Batch] = [pickle.loads(batch) for batch in wave.values()]
        for batch in lost:
            job.results.discard(batch.name)
        if batch_files > 1:
            counts += read_files((file for batch in lost for file in batch.files), job, batch_files=1)
            continue
        for batch in lost:
            name = batch.files[0][0].name
            job.results.write(batch.name, [row_of(name, failed(name, "error", _CRASHED))])
            counts[Outcome.FAILED] += 1
    return counts


def _batch(files: Sequence[File]) -> Batch:
    return Batch(uuid.uuid4().hex, files)


def _waves(files: Iterator[File], batch_files: int) -> Iterator[dict[str, bytes]]:
    wave, size = {}, 0
    while (batch := _batch(list(islice(files, batch_files)))).files:
        wave[batch.name] = pickle.dumps(batch)
        size += len(wave[batch.name])
        if len(wave) >= _WAVE_BATCHES or size >= _WAVE_BYTES:
            yield wave
            wave, size = {}, 0
    if wave:
        yield wave


def _run(batches: list[bytes], job: Job) -> Iterator[dict[str, Any]]:
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    tasks = ray.data.from_items([{"batch": batch} for batch in batches], override_num_blocks=len(batches))
    tasks.context.enable_progress_bars = sys.stderr.isatty()
    reports = tasks.map(read_batch, fn_kwargs={"job": job}, num_cpus=1)  # type: ignore[arg-type]
    try:
        yield from reports.iter_rows()
    except ray.exceptions.RayError as error:
        raise ClusterError(f"The cluster stopped. Run the same command to go on. {_last_line(error)}") from error


def _last_line(error: Exception) -> str:
    return str(error).strip().rpartition("\n")[2]
