"""Writing a data set as a manifest that loads back the same, and making a folder for results."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile

import pandas as pd

from lunglens.datasets.columns import FINDING_PREFIX
from lunglens.datasets.dataset import Dataset, DatasetError
from lunglens.datasets.labels import RADIOGRAPHIC_FINDINGS
from lunglens.tables import csv_writer

_ALWAYS = ("image", "source", "patient", "split")


def write_manifest(dataset: Dataset, path: str | os.PathLike[str]) -> None:
    """Write a new CSV file. One that exists is never replaced."""
    path = Path(os.path.abspath(path))  # noqa: PTH100  The loader does not resolve links either.
    table = _cells(dataset, path.parent)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        stream = path.open("x", encoding="utf-8", newline="")
    except OSError as error:
        raise DatasetError(f"Cannot write {path}: {error.strerror}.") from None
    try:
        with stream:
            writer = csv_writer(stream)
            writer.writerow(table.columns)
            writer.writerows(zip(*(table[column].tolist() for column in table.columns), strict=True))
    except BaseException as error:
        # Half a manifest would load without complaint.
        path.unlink()
        if isinstance(error, OSError):
            raise DatasetError(f"Cannot write {path}: {error.strerror}.") from None
        raise


def make_folder(folder: Path) -> None:
    """Call this before a long run too, so that a wrong path does not waste it."""
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DatasetError(f"Cannot write to {folder}: {error.strerror}.") from None


def _cells(dataset: Dataset, folder: Path) -> pd.DataFrame:
    table = dataset.table
    numbers = {
        column: ["" if pd.isna(value) else f"{value:.12g}" for value in table[column]]
        for column in ("age", "extent_score", *dataset.findings)
    }
    table = table.assign(
        image=[_from(folder, image) for image in table["image"]],
        mask=[mask and _from(folder, mask) for mask in table["mask"]],
        patient=table["patient"].where(table["patient_known"], ""),
        boxes=[json.dumps(boxes) if boxes else "" for boxes in table["boxes"]],
        **numbers,
    ).drop(columns=["name", "patient_known"])
    labels = [*(["class"] if dataset.classes else []), *dataset.findings]
    filled = [column for column in table.columns if (table[column] != "").any()]
    custom = {finding: FINDING_PREFIX + finding for finding in dataset.findings if finding not in RADIOGRAPHIC_FINDINGS}
    return table[list(dict.fromkeys([*_ALWAYS, *labels, *filled]))].rename(columns=custom)


def _from(folder: Path, file: str) -> str:
    """A relative path where the manifest lies with its images, so that they can move together."""
    for prefix, base in (("", folder), ("../", folder.parent)):
        if base != base.parent and file.startswith(start := f"{base}{os.sep}"):
            relative = prefix + file.removeprefix(start).replace(os.sep, "/")
            # A table's reader strips spaces from the start of a cell.
            return f"./{relative}" if relative[0].isspace() else relative
    return file
