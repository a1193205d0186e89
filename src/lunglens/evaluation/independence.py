"""Whether a model has met the test's films, patients or sources before."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lunglens.datasets import Dataset, Survey, overlap
from lunglens.datasets.dataset import ASSUMED_SOURCE
from lunglens.datasets.labels import slug
from lunglens.datasets.public import RSNA
from lunglens.evaluation.breakdown import rows_by
from lunglens.model import ModelFile
from lunglens.model.archive import FINGERPRINTS

CALIBRATION_FINGERPRINTS = "fingerprints-calibration-{}.json"
"""A model file has one such member for each set of films that its probabilities were fitted to."""

Status = Literal["overlaps", "unverified", "held_out", "external"]

_WEAKEST_FIRST: tuple[Status, ...] = ("overlaps", "unverified", "held_out", "external")


@dataclass(frozen=True)
class Independence:
    """`held_out` needs no film or patient in common, and `external` needs every source to be new as well."""

    status: Status
    repeated_images: int
    images_of_repeated_patients: int
    by_source: Mapping[str, Status]
    images_without_patient: int

    @property
    def held_out(self) -> bool:
        return self.status in ("held_out", "external")

    def sentence(self) -> str:
        if self.status == "overlaps":
            return (
                "Not a held-out test, so the figures flatter the model. Images that it was trained or calibrated on: "
                f"{self.repeated_images:,}. Images of a patient whom it has seen: {self.images_of_repeated_patients:,}."
            )
        if self.status == "unverified":
            return "The model file holds no training fingerprints, so this cannot be called a held-out test."
        seen = (
            "none of these images (patients without an id cannot be checked)"
            if self.images_without_patient
            else "none of these images or patients"
        )
        if self.status == "external":
            return f"External test: the model has seen {seen}, and no source is one that it knows."
        new = ", ".join(name for name, status in self.by_source.items() if status == "external")
        return f"Held-out test: the model has seen {seen}. " + (
            f"It is external only for {new}." if new else "It is not external: no source is known to be new to it."
        )


def check_independence(file: ModelFile, dataset: Dataset, films: Survey) -> tuple[Independence, NDArray[np.bool_]]:
    """The verdict, and which rows the model has seen."""
    names = _members(file)
    images, patients = np.zeros((2, len(dataset)), bool)
    sources = set(file.spec.training_sources)
    for name in names:
        found = overlap(dataset, file.parts[name], films)
        images |= found.images
        patients |= found.patients
        sources |= found.trained_sources
    seen = images | patients
    # Data that names no source is called after its folder, and a new folder name proves no new hospital.
    if ASSUMED_SOURCE in (table := dataset.table):
        unnamed = table["source"].map(slug) == table[ASSUMED_SOURCE].map(slug)
        sources |= set(table["source"][unnamed & (table["split"] != "external")])

    def status(source: str, repeats: bool) -> Status:
        if repeats:
            return "overlaps"
        if FINGERPRINTS not in names:
            return "unverified"
        return "held_out" if source in sources else "external"

    by_source = {name: status(name, bool(seen[rows].any())) for name, rows in rows_by(dataset.table["source"]).items()}
    nameless = int((~table["patient_known"] | (table["source"] == RSNA)).sum())
    weakest = min(by_source.values(), key=_WEAKEST_FIRST.index)
    return Independence(weakest, int(images.sum()), int(patients.sum()), by_source, nameless), seen


def trained_rows(file: ModelFile, dataset: Dataset, films: Survey) -> NDArray[np.bool_]:
    """The rows whose film or patient shaped the scores. Films that only served a calibration did not."""
    names = [name for name in _members(file) if not fnmatchcase(name, CALIBRATION_FINGERPRINTS.format("*"))]
    return np.asarray(np.any([overlap(dataset, file.parts[name], films).rows for name in names], axis=0))


def with_fingerprints(parts: Mapping[str, bytes], prints: bytes, *, calibration: bool = False) -> dict[str, bytes]:
    """A model file's members, with the fingerprints of more films that it was trained on, or only calibrated on."""
    pattern = CALIBRATION_FINGERPRINTS if calibration else "fingerprints-{}.json"
    return {**parts, pattern.format(hashlib.sha256(prints).hexdigest()[:8]): prints}


def _members(file: ModelFile) -> list[str]:
    return [name for name in file.parts if fnmatchcase(name, "fingerprints*.json")]
