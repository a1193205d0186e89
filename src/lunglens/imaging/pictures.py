"""Image files other than DICOM."""

from __future__ import annotations

import io
import struct
import zlib
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from lunglens.imaging import jpeg, jpeg2000, limits
from lunglens.imaging.errors import ImageError, cut_short, wrong_size
from lunglens.imaging.formats import Format
from lunglens.imaging.pillow import from_image, load_exactly, orientation
from lunglens.imaging.raster import Raster, from_array
from lunglens.imaging.tone import Tone

if TYPE_CHECKING:
    from PIL.TiffImagePlugin import TiffImageFile

_SUBFILE_TYPE, _BITS, _PHOTOMETRIC = 254, 258, 262
_MOST_TIFF_PAGES = 16


class _WholeFile(io.BytesIO):
    """Any library in the process can set Pillow to fill in truncated images, so the stream itself objects."""

    def read(self, size: int | None = -1, /) -> bytes:
        data = super().read(size)
        if size and not data:
            raise cut_short()
        return data


def decode_picture(data: bytes, format_: Format) -> tuple[Raster, Tone]:
    # Each plug-in is named outright: Image.open would import them all, and apply Pillow's own, lower pixel limit.
    match format_:
        case Format.JPEG:
            stream = jpeg.inspect(data)
            if stream.ordinary:
                return jpeg.decode_ordinary(stream, exif=True), Tone()
            return from_array(jpeg.decode_medical(stream, convert_colour=True)), Tone()
        case Format.JPEG_2000:
            return from_array(jpeg2000.decode(jpeg2000.inspect(data))), Tone()
        case Format.PNG:
            return _png(data), Tone()
        case Format.TIFF:
            return _tiff(data)
        case Format.HEIC:
            return _heic(data), Tone()
        case _:
            return _simple(data, format_), Tone()


def several_pictures() -> ImageError:
    return ImageError("multi_frame", "The file holds several frames or pages. Export each film as a file of its own.")


def _png(data: bytes) -> Raster:
    from PIL.PngImagePlugin import PngImageFile

    if len(data) < 33:
        raise cut_short()
    columns, rows, bits, colour_type = struct.unpack_from(">IIBB", data, 16)
    limits.check_shape(rows, columns)
    stream_length = _check_chunks(data)
    image = PngImageFile(io.BytesIO(data))
    if image.is_animated:
        raise several_pictures()
    # Only the last byte is withheld: Pillow stops when its input runs out, even if rows are still to come from it.
    load_exactly(image, stream_length - 1)
    if bits == 16 and colour_type:
        import imagecodecs

        return _deep_colour(imagecodecs.png_decode(data), image)
    return from_image(image)


def _check_chunks(data: bytes) -> int:
    """The length of a PNG's compressed stream, whose checksums Pillow does not look at."""
    at, stream_length = 8, 0
    for _ in range(limits.MAX_SEGMENTS):
        length, kind = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
        end = at + 8 + length
        if kind == b"IEND":
            return stream_length
        if end + 4 > len(data):
            raise cut_short()
        if kind == b"IDAT":
            stream_length += length
            if zlib.crc32(memoryview(data)[at + 4 : end]) != int.from_bytes(data[end : end + 4]):
                raise ImageError("damaged", "The file is damaged: its pixel data fails its checksum.")
        at = end + 4
    raise limits.too_many_segments()


def _tiff(data: bytes) -> tuple[Raster, Tone]:
    from PIL.TiffImagePlugin import TiffImageFile

    image = TiffImageFile(_WholeFile(data))
    area = image.width * image.height
    limits.check_shape(image.height, image.width)
    if _has_second_page(image):
        raise several_pictures()
    # Pillow leaves black whatever the strips do not cover.
    extents = [tile.extents for tile in image.tile if tile.extents]
    if sum((right - left) * (bottom - top) for left, top, right, bottom in extents) < area:
        raise wrong_size()
    bits = image.tag_v2.get(_BITS, (1,))[0]
    if bits == 16 and image.mode in ("RGB", "RGBA"):
        import imagecodecs

        return _deep_colour(imagecodecs.tiff_decode(data), image), Tone()
    # Pillow turns "white is zero" round at up to 8 bits only.
    inverted = image.tag_v2.get(_PHOTOMETRIC) == 0 and bits > 8
    return from_image(image), Tone(inverted=inverted)


def _has_second_page(image: TiffImageFile) -> bool:
    """Scanners add a thumbnail as a further page, which does not count."""
    area = image.width * image.height
    try:
        for page in range(1, _MOST_TIFF_PAGES):
            image.seek(page)
            if not image.tag_v2.get(_SUBFILE_TYPE, 0) & 1 and image.width * image.height * 16 > area:
                return True
    except EOFError:
        image.seek(0)
        return False
    return True


def _deep_colour(array: np.ndarray, image: Image.Image) -> Raster:
    """Pillow keeps the high byte of 16-bit colour, which leaves 12-bit data 16 shades. Only its EXIF is used."""
    codes, turn = from_array(array).codes, orientation(image)
    codes = codes.T if turn > 4 else codes
    return from_array(codes[:: -1 if turn in (3, 4, 7, 8) else 1, :: -1 if turn in (2, 3, 6, 7) else 1])


def _heic(data: bytes) -> Raster:
    from pi_heif import open_heif

    picture = open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
    limits.check_shape(*picture.size[::-1])
    return from_array(np.array(picture))


def _simple(data: bytes, format_: Format) -> Raster:
    from PIL.BmpImagePlugin import BmpImageFile
    from PIL.GifImagePlugin import GifImageFile
    from PIL.WebPImagePlugin import WebPImageFile

    if format_ is Format.WEBP and len(data) < 8 + int.from_bytes(data[4:8], "little"):
        raise cut_short()
    plugin = BmpImageFile if format_ is Format.BMP else GifImageFile if format_ is Format.GIF else WebPImageFile
    image = plugin(_WholeFile(data))
    limits.check_shape(image.height, image.width)
    if getattr(image, "is_animated", False):
        raise several_pictures()
    return from_image(image)
