"""From anything that holds one image to a radiograph."""

from __future__ import annotations

import os
import sys
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias, cast

import numpy as np
from PIL import Image

from lunglens.imaging import dicom, limits, tags
from lunglens.imaging.errors import ImageError, decoding
from lunglens.imaging.formats import Format, describe_stranger, identify, is_own_picture
from lunglens.imaging.header import Header, header_from
from lunglens.imaging.pictures import decode_picture
from lunglens.imaging.pillow import from_image
from lunglens.imaging.presentation import tone_from
from lunglens.imaging.radiograph import Radiograph, develop
from lunglens.imaging.raster import from_array
from lunglens.imaging.sources import ImageSource
from lunglens.imaging.tone import Tone

if TYPE_CHECKING:
    from pydicom import Dataset

Loadable: TypeAlias = (
    "str | os.PathLike[str] | bytes | bytearray | memoryview | ImageSource | Dataset | np.ndarray | Image.Image"
)

_USUAL_HEADER_BYTES = 2**16


def load(source: Loadable) -> Radiograph:
    """Decode one image, or raise `ImageError` with the reason why it gives none."""
    content = _content(source)
    with decoding():
        if isinstance(content, np.ndarray):
            raster = from_array(np.asarray(content))
            # A copy, because pictures are made later and the caller may reuse the array by then.
            return develop(replace(raster, codes=raster.codes.copy()), Tone(), Header())
        if isinstance(content, Image.Image):
            return develop(from_image(content), Tone(), Header())
        if not isinstance(content, bytes):
            return _load_dicom(tags.from_dataset(content), content)
        format_ = _image_format(content)
        if format_ is Format.DICOM:
            return _load_dicom(tags.parse(content), content)
        if is_own_picture(content):
            raise dicom.own_output()
        return develop(*decode_picture(content, format_), Header())


def read_header(source: Loadable) -> Header:
    """The header alone, for which the start of a file is nearly always enough. It is empty unless the file is DICOM."""
    content = _content(source, _USUAL_HEADER_BYTES)
    with decoding():
        if isinstance(content, np.ndarray | Image.Image):
            return Header()
        if not isinstance(content, bytes):
            return header_from(tags.from_dataset(content))
        if _image_format(content) is not Format.DICOM:
            return Header()
        attributes, complete = tags.parse_start(content, tags.LAST_OF_HEADER)
        return header_from(attributes if complete else tags.parse(cast(bytes, _content(source))))


def _load_dicom(attributes: tags.Tags, original: bytes | Dataset) -> Radiograph:
    raster, stored = dicom.decode_pixels(attributes)
    return develop(raster, tone_from(attributes, stored), header_from(attributes), original)


def _image_format(data: bytes) -> Format:
    limits.check_bytes(len(data))
    format_ = identify(data)
    if format_ is None or format_ is Format.ZIP:
        raise ImageError("not_an_image", describe_stranger(data))
    return format_


def _content(source: Loadable, most: int | None = None) -> bytes | Dataset | np.ndarray | Image.Image:
    if isinstance(source, str | os.PathLike):
        source = ImageSource.from_path(source)
    if isinstance(source, ImageSource):
        return source.read(most)
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    # Whoever holds a Dataset has imported pydicom already.
    datasets = (sys.modules["pydicom"].Dataset,) if "pydicom" in sys.modules else ()
    if not isinstance(source, (bytes, np.ndarray, Image.Image, *datasets)):
        raise TypeError(f"Expected a path, bytes, a Dataset, an array or a PIL image, not {type(source).__name__}.")
    return source
