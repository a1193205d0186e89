"""The pixel data of a DICOM object, in each transfer syntax."""

import struct

import numpy as np

from lunglens.imaging import jpeg, jpeg2000, limits
from lunglens.imaging.errors import ImageError, wrong_size
from lunglens.imaging.formats import MAKER, Format, identify
from lunglens.imaging.pictures import several_pictures
from lunglens.imaging.raster import Raster, from_array
from lunglens.imaging.tags import BIG_ENDIAN, DEFLATED, PIXEL_VR, Tags, fragments
from lunglens.imaging.tone import Values

_NATIVE = ("1.2.840.10008.1.2.1", "1.2.840.10008.1.2", DEFLATED, BIG_ENDIAN)
_RLE = "1.2.840.10008.1.2.5"
_LOSSLESS = (70, 57, 80, 90, 201, 202)
_LOSSY = (81, 91, 203, 51, 50)

TRANSFER_SYNTAXES = (*_NATIVE, _RLE, *(f"1.2.840.10008.1.2.4.{number}" for number in _LOSSLESS + _LOSSY))
"""Every syntax that is decoded, the lossless ones first."""

_STORAGE = "1.2.840.10008.5.1.4.1.1."
_NOT_IMAGES = {
    "1.2.840.10008.1.3.10.": "directory (DICOMDIR); give the folder that holds it",
    _STORAGE + "9.": "waveform",
    _STORAGE + "11.": "presentation state",
    _STORAGE + "66.": "segmentation, registration or raw data object",
    _STORAGE + "88.": "structured report",
    _STORAGE + "104.": "document, such as a PDF",
    _STORAGE + "481.": "radiotherapy object",
}
_ITEM = b"\xfe\xff\x00\xe0"


def own_output() -> ImageError:
    return ImageError("own_output", f"The file is a result that {MAKER} made. Give the original film.")


def refusal(tags: Tags) -> ImageError | None:
    """Why the object is no film, as far as its first attributes tell."""
    if tags.text("Manufacturer") == MAKER:
        return own_output()
    sop_class = (tags.text("SOPClassUID") or tags.text("MediaStorageSOPClassUID")) + "."
    for prefix, kind in _NOT_IMAGES.items():
        if sop_class.startswith(prefix):
            return ImageError("not_an_image", f"The file is not an image but a DICOM {kind}.")
    return None


def decode_pixels(tags: Tags) -> tuple[Raster, Values]:
    """The raster, and the stored value of each of its codes."""
    if error := refusal(tags):
        raise error
    keyword = next((key for key in ("PixelData", "FloatPixelData", "DoubleFloatPixelData") if key in tags.values), None)
    if keyword is None:
        raise ImageError("truncated", "The DICOM file has no pixel data: it is cut short, or it is not an image.")
    if tags.number("NumberOfFrames", 1) > 1:
        raise several_pictures()
    shape = tags.word("Rows", 0), tags.word("Columns", 0)
    limits.check_shape(*shape)
    if tags.word("BitsAllocated", 16) not in (8, 16, 32, 64) or tags.word("SamplesPerPixel", 1) not in (1, 3):
        raise ImageError("unsupported", "Only DICOM with 1 or 3 samples of 8, 16, 32 or 64 bits is supported.")

    data, syntax = tags.values[keyword], tags.text("TransferSyntaxUID")
    if data[:4] != _ITEM:
        return _from_samples(_native(data, tags, shape, floats=keyword != "PixelData"), tags)
    stream = b"".join(fragments(data))
    if syntax == _RLE:
        return _from_samples(_run_lengths(stream, tags, shape), tags)
    # By content, because archives that transcode sometimes leave the old syntax in the header.
    match identify(stream[:16]):
        case Format.JPEG:
            return _jpeg(jpeg.inspect(stream), tags, shape)
        case Format.JPEG_2000:
            return _jpeg2000(jpeg2000.inspect(stream), tags, shape)
    if syntax in TRANSFER_SYNTAXES or not syntax.replace(".", "").isdigit():
        raise ImageError("damaged", "The file is damaged: its pixel data is not in the encoding that it states.")
    raise ImageError("unsupported", f"The transfer syntax {syntax} is not supported. Export the image uncompressed.")


def _native(data: memoryview, tags: Tags, shape: tuple[int, int], floats: bool) -> np.ndarray:
    order = ">" if tags.text("TransferSyntaxUID") == BIG_ENDIAN else "<"
    dtype = np.dtype(f"{order}{'f' if floats else 'u'}{tags.word('BitsAllocated', 16) // 8}")
    channels, pixels = tags.word("SamplesPerPixel", 1), shape[0] * shape[1]
    halved = tags.text("PhotometricInterpretation") == "YBR_FULL_422" and len(data) < pixels * 3 * dtype.itemsize
    count = pixels * (2 if halved else channels)
    excess = len(data) - count * dtype.itemsize
    if excess < 0 or (excess >= shape[1] and np.frombuffer(data[-excess:], np.uint8).any()):
        raise wrong_size()
    samples = np.frombuffer(data, dtype, count)
    if order == ">" and dtype.itemsize == 1 and tags.text(PIXEL_VR) == "OW":
        samples = np.frombuffer(data, ">u2").astype("<u2").view(np.uint8)[:count]
    if halved:
        return samples.reshape(-1, 4)[:, :2].reshape(shape)
    if channels == 1:
        return samples.reshape(shape)
    planar = tags.word("PlanarConfiguration", 0)
    return np.moveaxis(samples.reshape(3, *shape), 0, 2) if planar else samples.reshape(*shape, 3)


def _run_lengths(stream: bytes, tags: Tags, shape: tuple[int, int]) -> np.ndarray:
    """Each segment is one byte of one channel, the high byte first."""
    import imagecodecs

    size, channels = tags.word("BitsAllocated", 16) // 8, tags.word("SamplesPerPixel", 1)
    count, *starts = struct.unpack_from("<16I", stream)
    pixels = shape[0] * shape[1]
    # One run stands for at most 128 pixels, and takes 2 bytes.
    if count != size * channels or len(stream) * 64 < pixels * count:
        raise wrong_size()
    planes = np.empty((pixels, count), np.uint8)
    for index, (start, end) in enumerate(zip(starts, [*starts[1:count], len(stream)], strict=False)):
        plane = imagecodecs.packbits_decode(stream[start:end], out=pixels + 1)
        if len(plane) < pixels:
            raise wrong_size()
        planes[:, index // size * size + size - 1 - index % size] = np.frombuffer(plane, np.uint8, pixels)
    return planes.view(f"<u{size}").reshape(*shape, channels).squeeze()


def _jpeg(stream: jpeg.Jpeg, tags: Tags, shape: tuple[int, int]) -> tuple[Raster, Values]:
    if stream.shape != shape:
        raise wrong_size()
    if stream.data.find(b"\xff\xd8\xff", stream.end) > 0:
        raise several_pictures()
    colour = tags.text("PhotometricInterpretation")
    # RGB with no marker to say so would be taken for YCbCr.
    unmarked = colour == "RGB" and stream.channels == 3 and b"JFIF" not in stream.data[:32]
    if not stream.ordinary or (unmarked and b"Adobe" not in stream.data[:64]):
        return _from_samples(jpeg.decode_medical(stream, convert_colour=False), tags, stream.bits)
    # A reduced decoding averages codes, which is wrong for signed ones and for a palette.
    whole = tags.word("PixelRepresentation", 0) or colour == "PALETTE COLOR"
    raster = jpeg.decode_ordinary(stream, exif=False, factor=1 if whole else None)
    return raster, _stored_values(raster, tags, stream.bits)


def _jpeg2000(stream: jpeg2000.Jpeg2000, tags: Tags, shape: tuple[int, int]) -> tuple[Raster, Values]:
    if stream.shape != shape:
        raise wrong_size()
    array = jpeg2000.decode(stream)
    # Encoders are often told the wrong sign, so only the bits are taken from the codestream.
    if array.dtype.kind == "i":
        array = array.view(f"u{array.itemsize}") & (1 << stream.bits) - 1
    return _from_samples(array, tags, stream.bits)


def _from_samples(samples: np.ndarray, tags: Tags, coded_bits: int | None = None) -> tuple[Raster, Values]:
    if samples.ndim == 3 and tags.text("PhotometricInterpretation").startswith("YBR_FULL"):
        samples = samples[..., 0]
    if samples.itemsize > 2 and tags.word("PixelRepresentation", 0):
        samples = samples.view(samples.dtype.str.replace("u", "i"))
    raster = from_array(samples)
    return raster, _stored_values(raster, tags, coded_bits)


def _stored_values(raster: Raster, tags: Tags, coded_bits: int | None) -> Values:
    if raster.span:
        return raster.values()
    allocated, signed = 8 * raster.codes.itemsize, tags.word("PixelRepresentation", 0)
    bits, shift = min(tags.word("BitsStored", 0) or allocated, allocated), 0
    if coded_bits:
        # The codestream knows its own depth better than the header does.
        bits = min(bits, coded_bits) if signed else coded_bits
    elif bits <= tags.word("HighBit", 0) < allocated:
        shift = tags.word("HighBit", 0) + 1 - bits
    # The bits outside the stored ones may hold an overlay or rubbish.
    values = np.arange(1 << allocated) >> shift & (1 << bits) - 1
    return (values - (values >> bits - 1 << bits) if signed else values).astype(np.float64)
