"""Pillow's images as rasters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageChops, ImageOps

from lunglens.imaging import limits
from lunglens.imaging.errors import wrong_size
from lunglens.imaging.raster import Raster, bands, from_array

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

_ORIENTATION = 0x0112


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, of which 1 is upright and 5 to 8 swap the axes."""
    value = image.getexif().get(_ORIENTATION)
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def from_image(image: Image.Image) -> Raster:
    limits.check_shape(image.height, image.width)
    image.load()
    return from_array(grey_array(ImageOps.exif_transpose(image) if orientation(image) > 1 else image))


def grey_array(image: Image.Image) -> np.ndarray:
    """Brightness at the image's own depth, copied in bands because Pillow would hold a whole image three times over."""
    dtype = np.uint16 if image.mode.startswith("I;16") else {"I": np.int32, "F": np.float32}.get(image.mode, np.uint8)
    array = np.empty((image.height, image.width), dtype)
    for band in bands(array.shape):
        part = image.crop((0, band.start, image.width, band.stop))
        array[band] = np.asarray(_to_grey(part) if dtype is np.uint8 else part)
    return array


def _to_grey(image: Image.Image) -> Image.Image:
    if image.mode == "LAB":
        return image.getchannel("L")
    if image.has_transparency_data:
        # Over black, which is the background of a radiology viewer.
        return ImageChops.multiply(*image.convert("RGBA").convert("LA").split())
    return image if image.mode == "L" else image.convert("L")


def load_exactly(image: ImageFile, length: int, lookahead: bytes = b"") -> None:
    """Decode the first `length` bytes of the image's stream, which must be neither too few nor far too many.

    A decoder that meets the stream's end marker early fills the rest of the picture in, and one that has all its rows
    ignores the rest of the stream. Both are silent, so the marker is withheld and the bytes are counted.
    """
    read, unread = image.load_read, length  # type: ignore[attr-defined]

    def metered(size: int) -> bytes:
        nonlocal unread
        if unread <= 0:
            raise wrong_size()
        data: bytes = read(min(size, unread))
        unread = unread - len(data) if data else 0
        return data if unread else data + lookahead

    tolerance = max(length // 20, 1024)
    image.decodermaxblock = max(min(length - tolerance, 2**17), 1024)
    vars(image)["load_read"] = metered
    try:
        image.load()
    finally:
        del vars(image)["load_read"]
    if unread >= tolerance:
        raise wrong_size()
