"""The one path from a radiograph and a patient to a network's inputs, for training and for reading."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lunglens.imaging import Radiograph
from lunglens.imaging.geometry import Box, Geometry
from lunglens.model.spec import Preprocessing

_SURVEY_SIDE = 224
_FLAT_RANGE = 12
_CLAHE_TILES = 8
_CLAHE_CLIP = 2.0


@dataclass(frozen=True)
class Context:
    """What a network may know besides the film. Age is in years, sex starts with M or F, and view is AP or PA."""

    age: float | None = None
    sex: str | None = None
    view: str | None = None
    notes: str = ""

    def features(self) -> NDArray[np.float32]:
        """The row of `PATIENT_FEATURES`. Whatever is unknown is zero."""
        sex, view = (self.sex or "")[:1].upper(), (self.view or "").upper()
        age = (self.age or 0) / 100
        return np.array([age, self.age is not None, sex == "M", sex == "F", view == "AP", view == "PA"], np.float32)


def locate(radiograph: Radiograph) -> Geometry:
    """Find the picture inside any blank border. No anatomy is cropped, so the apices and bases always stay."""
    return Geometry(radiograph.shape, _inside_border(radiograph.preview(_SURVEY_SIDE), radiograph.span(_SURVEY_SIDE)))


def prepare(radiograph: Radiograph, geometry: Geometry, settings: Preprocessing) -> NDArray[np.uint8]:
    """The square picture that a network sees, stretched to 0-255."""
    side = math.ceil(settings.size / min(1.0, 1.15 * min(geometry.crop[2:])))
    frame = geometry.to_frame(radiograph.preview(side), settings.size, radiograph.span(side))
    low, high = int(frame.min()), int(frame.max())
    levels = np.clip((np.arange(256) - low) * (255 / max(high - low, 1)) + 0.5, 0, 255).astype(np.uint8)
    frame = (255 - levels if geometry.inverted else levels).take(frame)
    return equalise(frame) if settings.clahe else frame


def _inside_border(pixels: NDArray[np.uint8], span: tuple[float, float]) -> Box:
    top, left = 0, 0
    bottom, right = pixels.shape
    # Twice, because bars at the sides hide that the rows of another border are flat, and the reverse.
    for _ in range(2):
        inner = pixels[top:bottom, left:right]
        rows, columns = (np.flatnonzero(np.ptp(inner, axis=axis) > _FLAT_RANGE) for axis in (1, 0))
        if min(len(rows), len(columns)) < 16:
            break
        top, bottom, left, right = top + rows[0], top + rows[-1] + 1, left + columns[0], left + columns[-1] + 1
    height, width = span
    bottom, right = min(bottom, height), min(right, width)
    return float(left / width), float(top / height), float((right - left) / width), float((bottom - top) / height)


def equalise(frame: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Contrast-limited adaptive histogram equalisation (CLAHE) of a square picture."""
    size, tiles = len(frame), _CLAHE_TILES
    tile = np.arange(size) * tiles // size
    bins = (tile[:, None] * tiles + tile) * 256 + frame
    counts = np.bincount(bins.ravel(), minlength=tiles * tiles * 256).reshape(tiles, tiles, 256)
    shares = np.minimum(counts / counts.sum(2, keepdims=True), _CLAHE_CLIP / 256)
    curves = np.cumsum(shares + (1 - shares.sum(2, keepdims=True)) / 256, 2) * 255

    position = np.clip((np.arange(size) + 0.5) * tiles / size - 0.5, 0, tiles - 1)
    before = np.minimum(position.astype(int), tiles - 2)
    neighbours = ((before, 1 - (position - before)), (before + 1, position - before))
    blended = np.zeros(frame.shape)
    for row, row_weight in neighbours:
        for column, column_weight in neighbours:
            blended += curves[row[:, None], column, frame] * row_weight[:, None] * column_weight
    return blended.round().astype(np.uint8)
