"""Recognising films of which only a few dozen bytes were kept."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunglens.datasets.likeness.alignment import MARKS, compare_marks, detail, marks
from lunglens.datasets.likeness.codes import FEATURES, LENGTH, encode, learn_projection, unit
from lunglens.datasets.likeness.neighbours import candidates
from lunglens.datasets.likeness.thumbnails import Floats, Indices, Thumbnails, in_batches, mirror

RECOGNISED = 0.9
"""Copies agree above this, and so do some other films of the same patient. Other people's do not."""

_CANDIDATES = 4
_RECORD = np.dtype([("code", np.int8, LENGTH), ("marks", np.uint8, -(-MARKS // 8))])
_PROJECTION = np.dtype(("<f2", (FEATURES + 1, LENGTH)))


@dataclass(frozen=True)
class Signatures:
    """The projection that made the codes, and each film's code and marks. No film can be rebuilt from them."""

    projection: bytes
    records: bytes

    def __post_init__(self) -> None:
        if len(self.projection) != _PROJECTION.itemsize or len(self.records) % _RECORD.itemsize:
            raise ValueError("the image signatures have the wrong length")


def sign(thumbnails: Thumbnails) -> Signatures:
    films = np.flatnonzero(thumbnails.any((1, 2)))
    if not len(films):
        return Signatures(bytes(_PROJECTION.itemsize), b"")
    projection = learn_projection(thumbnails, films)
    projection = (projection / max(abs(projection).max(), 1e-9) * 1000).astype(_PROJECTION.base)
    records = np.zeros(len(films), _RECORD)
    for start in range(0, len(films), 1024):
        batch, part = thumbnails[films[start : start + 1024]], records[start : start + 1024]
        part["code"] = np.round(encode(batch, projection.astype(np.float32))[0] * 127)
        part["marks"] = np.packbits(marks(detail(batch)), axis=1)
    # Sorted, so that a film's place says nothing about whose it is.
    return Signatures(projection.tobytes(), b"".join(sorted({record.tobytes() for record in records})))


def recognise(thumbnails: Thumbnails, signatures: Signatures) -> NDArray[np.bool_]:
    """Which thumbnails repeat a signed film."""
    recognised = np.zeros(len(thumbnails), bool)
    records = np.frombuffer(signatures.records, _RECORD)
    if not len(records) or not len(thumbnails):
        return recognised
    projection = np.frombuffer(signatures.projection, _PROJECTION)[0].astype(np.float32)
    pairs = candidates(encode(thumbnails, projection), unit(records["code"].astype(np.float32)), _CANDIDATES)

    def compare(batch: Indices) -> Floats:
        marked = np.unpackbits(records["marks"][batch[:, 1]], axis=1, count=MARKS).astype(bool)
        return compare_marks(marked, mirror(thumbnails[batch[:, 0]], batch[:, 2]))

    recognised[pairs[in_batches(compare, pairs) >= RECOGNISED, 0]] = True
    return recognised
