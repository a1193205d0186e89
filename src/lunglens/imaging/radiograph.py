"""An image as a viewer shows it."""

from __future__ import annotations

import io
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from lunglens.imaging.errors import decoding
from lunglens.imaging.header import Header
from lunglens.imaging.raster import Raster, bands, reduction
from lunglens.imaging.tone import Tone, blank, grey_levels

if TYPE_CHECKING:
    from pydicom import Dataset


@dataclass(frozen=True, eq=False, repr=False)
class Radiograph:
    """Made by `load`. Its pictures are read-only arrays of 8-bit grey, each made when it is first asked for."""

    header: Header
    notes: tuple[str, ...]
    _raster: Raster
    _levels: NDArray[np.uint8]
    _dicom: bytes | Dataset | None
    _pictures: dict[int, NDArray[np.uint8]] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"Radiograph(shape={self.shape})"

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        return self._raster.shape

    @property
    def pixels(self) -> NDArray[np.uint8]:
        return self._picture(1)

    def preview(self, min_side: int) -> NDArray[np.uint8]:
        """The whole picture, halved by area-averaging for as long as its short side stays at least `min_side`."""
        return self._picture(reduction(self.shape, min_side))

    def span(self, min_side: int) -> tuple[float, float]:
        """The rows and columns of that preview that the image fills. Halving an odd side leaves a fraction."""
        factor = reduction(self.shape, min_side)
        return self.shape[0] / factor, self.shape[1] / factor

    @cached_property
    def dataset(self) -> Dataset | None:
        if not isinstance(self._dicom, bytes):
            return self._dicom
        from pydicom import dcmread

        with decoding():
            return dcmread(io.BytesIO(self._dicom), force=True)

    def _picture(self, factor: int) -> NDArray[np.uint8]:
        if factor not in self._pictures:
            surveyed, raster = reduction(self.shape), self._raster
            if factor > surveyed:
                picture = _shrink(Image.fromarray(self._pictures[surveyed]), factor // surveyed)
            else:
                with decoding():
                    fine_enough = raster.again(factor) if raster.again and factor < raster.factor else raster
                    picture = _paint(fine_enough, self._levels, factor)
            picture.flags.writeable = False
            self._pictures[factor] = picture
        return self._pictures[factor]


def develop(raster: Raster, tone: Tone, header: Header, dicom: bytes | Dataset | None = None) -> Radiograph:
    levels, notes = grey_levels(raster, tone)
    factor = reduction(raster.shape)
    survey = _paint(raster, levels, factor)
    # The survey has the last word on the range in use: unlike single pixels, it is the same at any decoding size.
    low, high = int(survey.min()), int(survey.max())
    if low == high:
        raise blank()
    stretch = np.rint(np.clip((np.arange(256) - low) * (255 / (high - low)), 0, 255)).astype(np.uint8)
    survey = stretch.take(survey)
    survey.flags.writeable = False
    return Radiograph(header, notes, raster, stretch.take(levels), dicom, {factor: survey})


def _paint(raster: Raster, levels: NDArray[np.uint8], factor: int) -> NDArray[np.uint8]:
    """Shades are looked up before they are averaged, so that a clipped letter or padding does not bleed."""
    factor //= raster.factor
    parts = [_shrink(_look_up(raster.codes[band], levels), factor) for band in bands(raster.codes.shape, factor)]
    return np.concatenate(parts)


def _look_up(codes: NDArray[np.unsignedinteger], levels: NDArray[np.uint8]) -> Image.Image:
    # NumPy first widens every code to 64 bits, which Pillow need not do for bytes.
    if codes.itemsize == 1:
        return Image.fromarray(codes).point(levels.tolist())
    return Image.fromarray(levels.take(codes, mode="clip"))


def _shrink(picture: Image.Image, factor: int) -> NDArray[np.uint8]:
    return np.asarray(picture.reduce(factor) if factor > 1 else picture)
