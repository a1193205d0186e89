"""What a model file remembers of its training data, and checking other data against it."""

import json
import re
from base64 import b85decode, b85encode
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lunglens.datasets.dataset import Dataset, DatasetError
from lunglens.datasets.films import Survey, survey
from lunglens.datasets.labels import slug
from lunglens.datasets.likeness import Signatures, recognise, sign
from lunglens.datasets.patients import Rarity, plain_id, rarity
from lunglens.datasets.public import other_names

_VERSION = 1
_HASH_BYTES = 6
_SAME_SOURCE_SHARE = 0.02
# A source with no name is called after its folder, and unrelated people give their folders these names.
_ANY_NAME = re.compile(
    r"(?:my|new|all|raw|cxr|x_?rays?|chest_?x_?rays?)?_?(?:data|data_?set|images|films|study|set|train|test|downloads|desktop|documents|tmp)?"
)


@dataclass(frozen=True, eq=False)
class Overlap:
    """Which rows repeat a training image or a training patient, and which of the data's sources were trained on."""

    images: NDArray[np.bool_]
    patients: NDArray[np.bool_]
    trained_sources: frozenset[str]
    from_trained_source: NDArray[np.bool_]

    @property
    def rows(self) -> NDArray[np.bool_]:
        return self.images | self.patients

    def status(self, mask: NDArray[np.bool_] | None = None) -> Literal["overlaps", "held_out", "external"]:
        """What a test on these rows, or on all, may be called."""
        chosen = slice(None) if mask is None else np.asarray(mask)
        if self.rows[chosen].any():
            return "overlaps"
        return "held_out" if self.from_trained_source[chosen].any() else "external"


def fingerprint(dataset: Dataset, films: Survey | None = None) -> bytes:
    """A model file's `fingerprints.json` for every row: image signatures, and hashes of patient ids and sources."""
    signatures = sign((films or survey(dataset)).thumbnails)
    salt, table = _salt(signatures), dataset.table
    known, names = table[table["patient_known"]], table["source"].unique()
    parts = {
        "projection": signatures.projection,
        "images": signatures.records,
        "patients": b"".join(sorted(set(_hashes(map(plain_id, known["patient"]), salt)))),
        "sources": b"".join(
            sorted(set(_hashes([*map(slug, names), *(_identity(name, dataset) for name in names)], salt)))
        ),
    }
    encoded = {name: b85encode(data).decode() for name, data in parts.items()}
    return json.dumps({"version": _VERSION, **encoded}, separators=(",", ":")).encode()


def overlap(dataset: Dataset, fingerprints: bytes, films: Survey | None = None) -> Overlap:
    """Compare a data set with a model's training data.

    A source was trained on if it has a training source's name, or if its films or patients show that it is one under
    another name. Only there does an id like `17` or `P001` mean the training patient who has it.
    """
    signatures, patient_hashes, source_hashes = _decode(fingerprints)
    salt, table = _salt(signatures), dataset.table
    images = recognise((films or survey(dataset)).thumbnails, signatures)
    same_id = table["patient_known"].to_numpy(bool) & np.array(
        [digest in patient_hashes for digest in _hashes(map(plain_id, table["patient"]), salt)], bool
    )
    rarities = table["patient"].map(rarity).to_numpy(int)
    certain = images | (same_id & (rarities == Rarity.UNIQUE))
    trained, same = set(), set()
    for source, rows in table.groupby("source").indices.items():
        identity, *names = _hashes(
            [_identity(str(source), dataset), slug(str(source)), *other_names(str(source))], salt
        )
        numbers = table["patient"].iloc[rows][(same_id & (rarities == Rarity.NUMBER))[rows]].nunique()
        by_numbers = numbers / table["patient"].iloc[rows].nunique()
        # One stray copy keeps a source from being external, but does not make its patient 17 the training set's.
        if identity in source_hashes or max(certain[rows].mean(), by_numbers) >= _SAME_SOURCE_SHARE:
            same.add(str(source))
        if source in same or source_hashes.intersection(names) or certain[rows].any():
            trained.add(str(source))
    patients = same_id & ((rarities == Rarity.UNIQUE) | table["source"].isin(same).to_numpy())
    return Overlap(images, patients, frozenset(trained), table["source"].isin(trained).to_numpy())


def _identity(source: str, dataset: Dataset) -> str:
    return str(dataset.root) if _ANY_NAME.fullmatch(slug(source)) else slug(source)


def _decode(fingerprints: bytes) -> tuple[Signatures, set[bytes], set[bytes]]:
    def hashes(data: bytes) -> set[bytes]:
        return {data[start : start + _HASH_BYTES] for start in range(0, len(data), _HASH_BYTES)}

    try:
        parts = json.loads(fingerprints)
        if parts["version"] != _VERSION:
            raise ValueError(f"they have version {parts['version']}, and this LungLens reads {_VERSION}")
        projection, images, patients, sources = (
            b85decode(parts[name]) for name in ("projection", "images", "patients", "sources")
        )
        return Signatures(projection, images), hashes(patients), hashes(sources)
    except (ValueError, KeyError, TypeError) as error:
        raise DatasetError(f"The model's training fingerprints cannot be read: {error}.") from error


def _salt(signatures: Signatures) -> bytes:
    # Different for each training set, so that two model files do not show which patients they share.
    return blake2b(signatures.records, digest_size=16).digest()


def _hashes(texts: Iterable[str], salt: bytes) -> list[bytes]:
    return [blake2b(text.encode(errors="replace"), digest_size=_HASH_BYTES, salt=salt).digest() for text in texts]
