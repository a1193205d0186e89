"""The tasks that decode a stored film or run a model. They run in a `Sandbox`, and know nothing of Django."""

import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lunglens.imaging import Radiograph, load
from lunglens.model import Model
from lunglens.reading import Reading, load_model, read
from lunglens.web.sandbox import JobFailed

PREVIEW_SIDE = 900


@dataclass(frozen=True)
class Film:
    """`framing` is empty, or holds quarter `turns` and a `tilt` in degrees, clockwise, then a `box` in fractions."""

    path: Path
    model: Path | None = None
    framing: Mapping[str, Any] = field(default_factory=dict)

    def open(self) -> Radiograph:
        radiograph = load(self.path)
        if not self.framing:
            return radiograph
        photo = Image.fromarray(np.rot90(radiograph.pixels, -self.framing["turns"]))
        photo = photo.rotate(-self.framing["tilt"], Image.Resampling.BILINEAR)
        return load(photo.crop(tuple(np.multiply(self.framing["box"], photo.size * 2).tolist())))


def read_film(film: Film, name: str, facts: Mapping[str, Any], preview: Path, threads: int) -> Reading:
    """Read the film, and leave the picture that pages show."""
    source = film.open() if film.framing else film.path
    reading = read(source, model=load_model(film.model, threads), patient=facts, name=name)
    if reading.radiograph is not None:
        partial = preview.with_suffix(".partial")
        try:
            partial.write_bytes(_jpeg(reading.radiograph.preview(PREVIEW_SIDE)))
            partial.replace(preview)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise JobFailed("storage", f"The result could not be saved: {error.strerror}.") from error
    return reading


def warm_up(model: Path | None, threads: int) -> None:
    """Pay for imports and the model's first pass before a patient waits on them."""
    import pydicom.pixels  # noqa: F401

    ramp = np.add.outer(np.arange(128), np.arange(128)).astype(np.uint8)
    read(ramp, model=load_model(model, threads))


def check_model(path: Path) -> str:
    """The digest of a model file that loads."""
    return Model(path, threads=1).file.digest


def picture(film: Film, full: bool) -> bytes:
    radiograph = film.open()
    return _jpeg(radiograph.pixels if full else radiograph.preview(PREVIEW_SIDE))


def lime_layer(film: Film, record: Mapping[str, Any], finding: str) -> bytes:
    reading = Reading.from_record(record, film.open())
    return png(reading.heat_layer(reading.lime(finding, model=load_model(film.model))))


def read_with_facts(film: Film, record: Mapping[str, Any], facts: Mapping[str, Any]) -> Reading:
    return Reading.from_record(record, film.open()).with_patient(facts, load_model(film.model))


def png(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _jpeg(pixels: NDArray[np.uint8]) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=94)
    return buffer.getvalue()
