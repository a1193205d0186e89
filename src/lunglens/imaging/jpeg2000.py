"""JPEG 2000 and HTJ2K.

They are decoded whole. The coarse wavelet levels alone would be many times quicker, but they are not an area average:
a borderline film's probabilities would then depend on how it had been stored.
"""

import struct
import threading
from dataclasses import dataclass

import numpy as np

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError, cut_short, wrong_size
from lunglens.parallel import usable_cores

_START = b"\xff\x4f\xff\x51"
_START_OF_TILE, _END = b"\xff\x90", b"\xff\xd9"
_CORES = usable_cores()
_THREADS = min(_CORES, 4)
_DECODERS = threading.Semaphore(-(-_CORES // _THREADS))
"""These fill the cores. More at once would be no quicker, and each holds several copies of its film."""


@dataclass(frozen=True)
class Jpeg2000:
    data: bytes
    bits: int
    shape: tuple[int, int]


def inspect(data: bytes) -> Jpeg2000:
    start = data.find(_START)
    if start < 0 or len(data) < start + 45:
        raise cut_short()
    right, bottom, left, top, width, height, x, y, channels, depth = struct.unpack_from(">8IHB", data, start + 8)
    limits.check_shape(bottom - top, right - left)
    bits = (depth & 0x7F) + 1
    if channels > 4 or bits > 16:
        raise ImageError("unsupported", "JPEG 2000 with more than 16 bits or 4 channels is not supported.")

    at, tiles = start + 2, set()
    for _ in range(limits.MAX_SEGMENTS):
        marker, length = data[at : at + 2], int.from_bytes(data[at + 2 : at + 4]) + 2
        if marker == _END:
            break
        if at + 12 > len(data):
            raise cut_short()
        if marker == _START_OF_TILE:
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
    return Jpeg2000(data, bits, (bottom - top, right - left))


def decode(stream: Jpeg2000) -> np.ndarray:
    import imagecodecs

    with _DECODERS:
        array: np.ndarray = imagecodecs.jpeg2k_decode(stream.data, numthreads=_THREADS)
    if array.shape[:2] != stream.shape:
        raise wrong_size()
    return array
