"""The JPEG family: baseline, progressive, 12-bit, lossless and JPEG-LS."""

import io
import re
import struct
from dataclasses import dataclass
from functools import partial

import numpy as np
from PIL import ImageOps

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError, cut_short, wrong_size
from lunglens.imaging.pillow import grey_array, load_exactly, orientation
from lunglens.imaging.raster import SURVEY_SIDE, Raster, reduction

_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS, _JPEG_LS = (0xC0, 0xC1), 0xC2, 0xC3, 0xF7
_FRAMES = {*range(0xC0, 0xD0), _JPEG_LS} - {0xC4, 0xC8, 0xCC}
_START_OF_SCAN = 0xDA
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_END = re.compile(rb"\xff\xd9")


@dataclass(frozen=True)
class Jpeg:
    data: bytes
    process: int
    bits: int
    shape: tuple[int, int]
    channels: int
    single_scan: bool
    end: int
    """Where the end-of-image marker is. Phones append depth maps and videos after it."""

    @property
    def ordinary(self) -> bool:
        """Whether Pillow reads it, which can decode at a reduced size."""
        return self.bits == 8 and self.process in (*_SEQUENTIAL, _PROGRESSIVE)


def inspect(data: bytes) -> Jpeg:
    """Read the markers, and refuse what a decoder would spend seconds on or silently complete."""
    at, frame = 2, None
    for _ in range(limits.MAX_SEGMENTS):
        marker = _MARKER.search(data, at)
        if not marker or marker.end() + 8 > len(data):
            raise cut_short()
        kind, at = marker[0][1], marker.end()
        if kind in _FRAMES:
            frame = kind, *struct.unpack_from(">BHHB", data, at + 2)
        elif kind == _START_OF_SCAN and frame:
            break
        at += int.from_bytes(data[at : at + 2])
    else:
        raise limits.too_many_segments()
    process, bits, rows, columns, channels = frame
    limits.check_shape(rows, columns)
    if process not in (*_SEQUENTIAL, _PROGRESSIVE, _LOSSLESS, _JPEG_LS):
        raise ImageError("unsupported", "Arithmetic and hierarchical JPEG are not supported. Export the image anew.")
    if not (end := _END.search(data, at)):
        raise cut_short()
    # Huffman coding spends at least one bit on each pixel, or on each block of 64.
    if process != _JPEG_LS and (end.start() - at) * 8 * (1 if process == _LOSSLESS else 64) < rows * columns:
        raise wrong_size()
    single_scan = process in _SEQUENTIAL and data[at + 2] == channels
    return Jpeg(data, process, bits, (rows, columns), channels, single_scan, end.start())


def decode_ordinary(jpeg: Jpeg, exif: bool, factor: int | None = None) -> Raster:
    from PIL.JpegImagePlugin import JpegImageFile

    # Twice the survey's side takes hardly longer to decode, and spares a second decoding for a small overlay.
    factor = min(factor or reduction(jpeg.shape, 2 * SURVEY_SIDE), 8)
    rows, columns = jpeg.shape
    image = JpegImageFile(io.BytesIO(jpeg.data))
    image.draft("L", (columns // factor, rows // factor))
    if jpeg.single_scan:
        # Some cameras pad the stream. The decoder reads a few bytes ahead, so it gets zeros in place of the padding.
        stream = jpeg.data[: jpeg.end].rstrip(b"\xff").rstrip(b"\0")
        load_exactly(image, len(stream), bytes(jpeg.end - len(stream) + 16))
    turn = orientation(image) if exif else 1
    if not jpeg.single_scan:
        _check_finished(grey_array(image), jpeg)
    codes = grey_array(ImageOps.exif_transpose(image) if turn > 1 else image)
    again = partial(decode_ordinary, jpeg, exif) if factor > 1 else None
    return Raster(codes, (columns, rows) if turn > 4 else jpeg.shape, factor, again)


def decode_medical(jpeg: Jpeg, convert_colour: bool) -> np.ndarray:
    """12-bit, lossless or JPEG-LS data. In DICOM the header names the colour space, so the decoder must not guess."""
    import imagecodecs

    stream = jpeg.data[: jpeg.end + 2]
    if jpeg.process == _JPEG_LS:
        return imagecodecs.jpegls_decode(stream)
    space = "RGB" if jpeg.channels == 3 and not convert_colour else None
    array: np.ndarray = imagecodecs.jpeg8_decode(stream, colorspace=space, outcolorspace=space)
    _check_finished(array, jpeg)
    return array


def _check_finished(array: np.ndarray, jpeg: Jpeg) -> None:
    """When the data runs out, libjpeg paints the remaining rows in exactly the middle grey."""
    middle = 1 << jpeg.bits - 1
    if (array[-1] == middle).all() and not (array[0] == middle).all():
        raise wrong_size()
