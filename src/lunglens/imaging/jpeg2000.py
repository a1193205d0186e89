"""JPEG 2000 and HTJ2K. A preview needs only the coarse wavelet levels, which are a small part of the work."""

import io
import struct
from dataclasses import dataclass
from functools import partial

import numpy as np

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError, cut_short, wrong_size
from lunglens.imaging.pillow import grey_array
from lunglens.imaging.raster import Raster, from_array, reduction

_START = b"\xff\x4f\xff\x51"
_CODING_STYLE, _START_OF_TILE, _END = b"\xff\x52", b"\xff\x90", b"\xff\xd9"


@dataclass(frozen=True)
class Jpeg2000:
    data: bytes
    start: int
    """Where the codestream is within a JP2 container."""
    bits: int
    signed: bool
    shape: tuple[int, int]
    channels: int
    levels: int
    """How many times the decoder can halve it."""


def inspect(data: bytes) -> Jpeg2000:
    start = data.find(_START)
    if start < 0 or len(data) < start + 45:
        raise cut_short()
    right, bottom, left, top, width, height, x, y, channels, depth = struct.unpack_from(">8IHB", data, start + 8)
    limits.check_shape(bottom - top, right - left)
    bits = (depth & 0x7F) + 1
    if channels > 4 or bits > 16:
        raise ImageError("unsupported", "JPEG 2000 with more than 16 bits or 4 channels is not supported.")

    at, levels, tiles = start + 2, 0, set()
    for _ in range(limits.MAX_SEGMENTS):
        marker, length = data[at : at + 2], int.from_bytes(data[at + 2 : at + 4]) + 2
        if marker == _END:
            break
        if at + 12 > len(data):
            raise cut_short()
        if marker == _CODING_STYLE:
            levels = data[at + 9]
        elif marker == _START_OF_TILE:
            tile, length = struct.unpack_from(">HI", data, at + 4)
            tiles.add(tile)
            # A last tile may leave its length open, and then runs to the end marker.
            length = length or data.find(_END, at) - at
            if length <= 0:
                raise cut_short()
        at += length
    else:
        raise limits.too_many_segments()
    # The decoder leaves a missing tile black.
    if len(tiles) != -((x - right) // width) * -((y - bottom) // height):
        raise wrong_size()
    plain = channels == 1 and left == top == 0 and b"pclr" not in data[:start]
    return Jpeg2000(data, start, bits, depth > 0x7F, (bottom - top, right - left), channels, levels if plain else 0)


def decode_whole(stream: Jpeg2000) -> np.ndarray:
    import imagecodecs

    array: np.ndarray = imagecodecs.jpeg2k_decode(stream.data)
    if array.shape[:2] != stream.shape:
        raise wrong_size()
    return array


def decode(stream: Jpeg2000, factor: int | None = None) -> Raster:
    """Signed values come back shifted up by half of their range, at every size."""
    # One level finer than asked, because the wavelet's own last halving differs visibly from an average.
    level = min((factor or reduction(stream.shape)).bit_length() - 2, stream.levels)
    if level > 0:
        return Raster(_decode_coarse(stream, level), stream.shape, 1 << level, partial(decode, stream))
    array = decode_whole(stream)
    if stream.signed:
        unsigned = np.dtype(f"u{array.itemsize}")
        array = array.view(unsigned) + unsigned.type(1 << stream.bits - 1)
    return from_array(array)


def _decode_coarse(stream: Jpeg2000, level: int) -> np.ndarray:
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    image = Jpeg2KImageFile(io.BytesIO(stream.data[stream.start :]))
    image.reduce = level
    # Pillow rounds the reduced size to the nearest pixel, and then fails because the codec rounds up.
    rows, columns = (-(-side >> level) << level for side in stream.shape)
    image._size = columns, rows
    image.load()
    codes = grey_array(image)
    values = np.pad(codes >> 8 * codes.itemsize - stream.bits, (0, 1), "edge").astype(np.float32)
    # A wavelet sample lies on the first pixel of its block, and an average on the block's centre.
    shift = (1 - 0.5**level) / 2
    values = values[:-1] + shift * np.diff(values, axis=0)
    values = values[:, :-1] + shift * np.diff(values, axis=1)
    centred: np.ndarray = np.rint(values).astype(codes.dtype)
    return centred
