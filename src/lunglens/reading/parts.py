"""The small records that a reading is made of."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache

from lunglens.explain import FilmMaps
from lunglens.findings import LungLensError
from lunglens.imaging import ImageError, ImageSource, Radiograph, load
from lunglens.model import Model, Output

_CHECK_SIDE = 224


class ReadingError(LungLensError):
    """A reading was asked for something that it does not have."""


@dataclass(frozen=True)
class Reason:
    """Why a film was not read. `code` is for programs and `message` for people."""

    code: str
    message: str


@dataclass(frozen=True)
class ModelIdentity:
    """The model that made a reading, with the thresholds and evidence that its calls rest on."""

    name: str
    digest: str
    uses_context: bool = False
    outputs: Mapping[str, Output] = field(default_factory=dict, repr=False, compare=False)
    loaded: Model | None = field(default=None, repr=False, compare=False)
    """The model itself, unless the reading was restored from a record."""

    @classmethod
    def of(cls, model: Model) -> "ModelIdentity":
        return cls(model.spec.name, model.file.digest, model.uses_context, model.outputs, model)


@dataclass(frozen=True, eq=False)
class Analysis:
    """What the network said, before evidence and age limit it."""

    scores: Mapping[str, float]
    probabilities: Mapping[str, float]
    modality_weights: Mapping[str, float]
    maps: FilmMaps


@dataclass(frozen=True, eq=False)
class ShelvedImage:
    """Where to find a film again, so that a reading need not hold its pixels."""

    source: ImageSource
    checksum: int

    @classmethod
    def of(cls, source: ImageSource, radiograph: Radiograph) -> "ShelvedImage":
        return cls(source, _checksum(radiograph))


@lru_cache(maxsize=2)
def reopen(image: ShelvedImage) -> Radiograph:
    """The film again. One patient's heat map must never be drawn on another's film, so a changed file is refused."""
    try:
        radiograph = load(image.source)
    except ImageError as error:
        raise ReadingError(f"The image can no longer be opened. {error.message}") from error
    if _checksum(radiograph) != image.checksum:
        raise ReadingError("The image has changed since it was read. Read it again.")
    return radiograph


def _checksum(radiograph: Radiograph) -> int:
    return zlib.crc32(radiograph.preview(_CHECK_SIDE).tobytes())
