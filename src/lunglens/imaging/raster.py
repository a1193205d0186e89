"""Decoded pixels, before any grey scale is applied."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError

SURVEY_SIDE = 224
"""Loading makes the preview of this side at once, since it proves the file sound and is all that most models need."""

LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_BAND_PIXELS = 2**18


@dataclass(frozen=True, eq=False)
class Raster:
    """One channel of 8-bit or 16-bit codes. They index tables, so no step needs a full-size array of floats."""

    codes: NDArray[np.unsignedinteger]
    shape: tuple[int, int]
    """The size of the whole image, of which `codes` may be a reduced copy."""
    factor: int = 1
    """How many times smaller `codes` is."""
    again: Callable[[int], Raster] | None = None
    """Decodes a reduced raster anew, finely enough for a picture at the given factor."""
    span: tuple[float, float] | None = None
    """The values of the first and last code, when wider numbers had to be squeezed into 16 bits."""

    def values(self) -> NDArray[np.float64]:
        """The number that each code stands for."""
        count = 256**self.codes.itemsize
        return np.linspace(*self.span, count) if self.span else np.arange(count, dtype=np.float64)


def reduction(shape: tuple[int, int], min_side: int = SURVEY_SIDE) -> int:
    """A power of two, which JPEG can decode at, so that every format gives the same preview."""
    return 1 << max(min(shape) // max(min_side, 1), 1).bit_length() - 1


def bands(shape: tuple[int, ...], multiple: int = 1) -> Iterator[slice]:
    """Runs of rows that are small enough to stay in the processor's cache."""
    step = max(_BAND_PIXELS // shape[1] // multiple, 1) * multiple
    return (slice(top, min(top + step, shape[0])) for top in range(0, shape[0], step))


def from_array(array: NDArray[Any]) -> Raster:
    """Grey or RGB pixels of any real type, with or without alpha, and with the channels first or last."""
    if array.ndim > 2:
        array = array.squeeze()
    if array.ndim == 3 and array.shape[0] <= 4 < array.shape[2]:
        array = np.moveaxis(array, 0, 2)
    if array.dtype.kind not in "buif" or array.ndim not in (2, 3) or (array.ndim == 3 and array.shape[2] > 4):
        raise ImageError("not_an_image", f"An array of {array.dtype} with the shape {array.shape} is not one image.")
    shape = array.shape[:2]
    limits.check_shape(*shape)
    if array.ndim == 3:
        array = _to_grey(array)
    if array.dtype.kind == "u" and array.itemsize <= 2:
        return Raster(array, shape)

    low, high = float(array.min()), float(array.max())
    if not np.isfinite(high - low):
        raise ImageError("damaged", "The image holds values that are not finite numbers.")
    # Whole numbers keep their exact values where they fit, because tables and padding values name them exactly.
    high = max(high, low + 65535) if array.dtype.kind != "f" or high == low else high
    codes = np.empty(shape, np.uint16)
    for band in bands(shape):
        codes[band] = (array[band].astype(np.float64) - low) * (65535 / (high - low or 1)) + 0.5
    return Raster(codes, shape, span=(low, high))


def _to_grey(array: NDArray[Any]) -> NDArray[Any]:
    """Brightness, over the black background of a radiology viewer."""
    channels, whole = array.shape[2], array.dtype.kind != "f"
    opaque = float(array[..., -1].max() or 1) if channels % 2 == 0 else None
    grey = np.empty(array.shape[:2], array.dtype)
    for band in bands(array.shape):
        pixels = array[band].astype(np.float32)
        brightness = np.einsum("ijk,k", pixels[..., :3], LUMA) if channels >= 3 else pixels[..., 0]
        if opaque:
            brightness = brightness * pixels[..., -1] / opaque
        grey[band] = np.rint(brightness) if whole else brightness
    return grey
