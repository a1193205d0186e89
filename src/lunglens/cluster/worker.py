"""What runs on each machine: one batch of files in, one part of the results out."""

import pickle
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray

from lunglens.cluster.results import Results, row_of
from lunglens.cluster.storage import File
from lunglens.findings import LungLensError
from lunglens.imaging import images_in_file
from lunglens.model import Model
from lunglens.parallel import map_in_order
from lunglens.reading import read

MOST_DEATHS = 2

_models: dict[str, Model] = {}


@dataclass(frozen=True)
class Batch:
    name: str
    files: Sequence[File]


@dataclass(frozen=True)
class Job:
    results: Results
    model_digest: str
    model_bytes: "ray.ObjectRef[bytes]"
    """The model travels through Ray, so that the workers need no copy of its file."""
    threads: int


def read_batch(task: dict[str, Any], job: Job) -> dict[str, Any]:
    """Ray runs a task again whenever its worker dies, for ever, so a batch that keeps killing them is given up here."""
    batch: Batch = pickle.loads(task["batch"])
    report = {"name": batch.name, "finished": False, "outcomes": "", "error": ""}
    try:
        job.results.check_shared()
        with job.results.attempt(batch.name) as deaths:
            if deaths >= MOST_DEATHS:
                return report
            read_file = partial(_read_file, _model(job))
            rows = [row for rows in map_in_order(read_file, batch.files, job.threads) for row in rows]
            job.results.write(batch.name, rows)
    except LungLensError as error:
        return report | {"error": str(error)}
    return report | {"finished": True, "outcomes": " ".join(row["outcome"] for row in rows)}


def _read_file(model: Model, file: File) -> list[dict[str, Any]]:
    source, named = file
    return [row_of(source.name, read(image, model=model)) for image in images_in_file(source, named=named)]


def _model(job: Job) -> Model:
    if job.model_digest not in _models:
        _models.clear()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.lunglens")
            path.write_bytes(ray.get(job.model_bytes))
            _models[job.model_digest] = Model(path, threads=1)
    return _models[job.model_digest]
