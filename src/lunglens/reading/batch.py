"""Reading many images, on every core and in bounded memory."""

from __future__ import annotations

import os
from collections.abc import Collection, Generator, Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from lunglens.clinical import PatientTable
from lunglens.imaging import Header, ImageSource, Radiograph, find_images, read_header
from lunglens.model import Model
from lunglens.parallel import map_in_order
from lunglens.reading.parts import ShelvedImage
from lunglens.reading.pipeline import load_model, read
from lunglens.reading.reading import Reading

if TYPE_CHECKING:
    from lunglens.imaging import Loadable

_PLACEHOLDERS = frozenset({"", "ANON", "ANONYMOUS", "ANONYMIZED", "ANONYMISED", "UNKNOWN", "NONE", "NA", "REMOVED"})


def read_many(
    sources: str | os.PathLike[str] | Iterable[Loadable | Radiograph],
    *,
    model: Model | str | os.PathLike[str] | None = None,
    patients: PatientTable | str | os.PathLike[str] | None = None,
    workers: int | None = None,
    keep_images: bool = False,
) -> Generator[Reading, None, None]:
    """Read files, folders, zips or images in memory, and yield one reading for each image, in order.

    A reading of a file holds no pixels and opens the file again when it needs them, unless `keep_images` is set.
    """
    # One pass for each core is faster than every core on one pass.
    network = load_model(model, threads=1)
    sources = [sources] if isinstance(sources, str | os.PathLike) else sources
    table = PatientTable.read(patients) if isinstance(patients, str | os.PathLike) else patients
    if table is not None and isinstance(sources, Collection):
        table.expect(source.name for source in _images(sources) if isinstance(source, ImageSource))

    def read_one(source: Loadable | Radiograph) -> Reading:
        reading = read(source, model=network, patients=table)
        if isinstance(source, ImageSource) and isinstance(reading.image, Radiograph) and not keep_images:
            return replace(reading, image=ShelvedImage.of(source, reading.image))
        return reading

    return map_in_order(read_one, _images(sources), workers)


def show_one_patient(sources: Iterable[ImageSource]) -> bool:
    """Whether the headers prove that all these images are of one patient. It stops at the first that is not."""
    first = None
    for source in sources:
        try:
            identity = _identity(read_header(source))
        except Exception:  # A file with no readable header proves nothing.
            return False
        first = first or identity
        if identity is None or identity != first:
            return False
    return True


def _identity(header: Header) -> tuple[str | None, ...] | None:
    """Two people may share an ID, and anonymisers give everyone the same, so the other tags must agree too."""
    plain_id = "".join(filter(str.isalnum, header.patient_id or "")).upper().strip("0X")
    key = header.study_uid if plain_id in _PLACEHOLDERS else header.patient_id
    return (key, header.patient_name, header.birth_date, header.sex) if key else None


def _images(sources: Iterable[Loadable | Radiograph]) -> Iterator[Loadable | Radiograph]:
    for source in sources:
        if isinstance(source, str | os.PathLike):
            yield from find_images([source])
        else:
            yield source
