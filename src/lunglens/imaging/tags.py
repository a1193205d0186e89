"""The DICOM attributes that reading needs, from a file's bytes or from a pydicom Dataset.

Importing pydicom takes longer than reading a film, and it takes a cut file for a short one. So files are walked here:
every length is checked, the work is bounded, and the pixel data is not copied.
"""

from __future__ import annotations

import math
import struct
import zlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError, cut_short, decoding

if TYPE_CHECKING:
    from pydicom import Dataset

DEFLATED = "1.2.840.10008.1.2.1.99"
BIG_ENDIAN = "1.2.840.10008.1.2.2"

ATTRIBUTES = {
    0x0002_0002: ("MediaStorageSOPClassUID", "text"),
    0x0002_0010: ("TransferSyntaxUID", "text"),
    0x0008_0005: ("SpecificCharacterSet", "text"),
    0x0008_0016: ("SOPClassUID", "text"),
    0x0008_0018: ("SOPInstanceUID", "text"),
    0x0008_0020: ("StudyDate", "text"),
    0x0008_0050: ("AccessionNumber", "text"),
    0x0008_0060: ("Modality", "text"),
    0x0008_0070: ("Manufacturer", "text"),
    0x0008_0104: ("CodeMeaning", "text"),
    0x0008_103E: ("SeriesDescription", "text"),
    0x0010_0010: ("PatientName", "text"),
    0x0010_0020: ("PatientID", "text"),
    0x0010_0030: ("PatientBirthDate", "text"),
    0x0010_0040: ("PatientSex", "text"),
    0x0010_1010: ("PatientAge", "text"),
    0x0018_0015: ("BodyPartExamined", "text"),
    0x0018_1164: ("ImagerPixelSpacing", "text"),
    0x0018_5101: ("ViewPosition", "text"),
    0x0020_000D: ("StudyInstanceUID", "text"),
    0x0020_0020: ("PatientOrientation", "text"),
    0x0028_0002: ("SamplesPerPixel", "words"),
    0x0028_0004: ("PhotometricInterpretation", "text"),
    0x0028_0006: ("PlanarConfiguration", "words"),
    0x0028_0008: ("NumberOfFrames", "text"),
    0x0028_0010: ("Rows", "words"),
    0x0028_0011: ("Columns", "words"),
    0x0028_0030: ("PixelSpacing", "text"),
    0x0028_0100: ("BitsAllocated", "words"),
    0x0028_0101: ("BitsStored", "words"),
    0x0028_0102: ("HighBit", "words"),
    0x0028_0103: ("PixelRepresentation", "words"),
    0x0028_0120: ("PixelPaddingValue", "words"),
    0x0028_0121: ("PixelPaddingRangeLimit", "words"),
    0x0028_1050: ("WindowCenter", "text"),
    0x0028_1051: ("WindowWidth", "text"),
    0x0028_1052: ("RescaleIntercept", "text"),
    0x0028_1053: ("RescaleSlope", "text"),
    0x0028_1056: ("VOILUTFunction", "text"),
    0x0028_1101: ("RedPaletteColorLookupTableDescriptor", "words"),
    0x0028_1201: ("RedPaletteColorLookupTableData", "words"),
    0x0028_1202: ("GreenPaletteColorLookupTableData", "words"),
    0x0028_1203: ("BluePaletteColorLookupTableData", "words"),
    0x0028_3000: ("ModalityLUTSequence", "items"),
    0x0028_3002: ("LUTDescriptor", "words"),
    0x0028_3006: ("LUTData", "words"),
    0x0028_3010: ("VOILUTSequence", "items"),
    0x0054_0220: ("ViewCodeSequence", "items"),
    0x2050_0020: ("PresentationLUTShape", "text"),
    0x7FE0_0008: ("FloatPixelData", "pixels"),
    0x7FE0_0009: ("DoubleFloatPixelData", "pixels"),
    0x7FE0_0010: ("PixelData", "pixels"),
}

PIXEL_VR = "PixelDataVR"
"""Kept beside the attributes, because it says whether big-endian bytes are swapped in pairs."""

MANUFACTURER = 0x0008_0070
LAST_OF_HEADER = 0x0054_0220

_LAST_OF_META = 0x0002_FFFF
_LAST = 0xFFFF_FFFF
_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFE_E000, 0xFFFE_E00D, 0xFFFE_E0DD
_UNDEFINED = 0xFFFF_FFFF
_LONG_VRS = frozenset((b"OB", b"OD", b"OF", b"OL", b"OV", b"OW", b"SQ", b"SV", b"UC", b"UN", b"UR", b"UT", b"UV"))
_LONGEST_TEXT = 1024


@dataclass(frozen=True)
class Tags:
    """Attributes by keyword. One that is absent, blank or malformed reads as empty."""

    values: dict[str, Any] = field(default_factory=dict)

    def text(self, keyword: str) -> str:
        value: bytes | str = self.values.get(keyword, "")
        if isinstance(value, bytes):
            plain = value.isascii() and b"\x1b" not in value
            value = value.decode("ascii") if plain else self._decode(value, keyword)
        return value.strip("\0 ")

    def numbers(self, keyword: str) -> list[float]:
        try:
            # Consoles in some locales write a decimal comma. DICOM has no thousands separator to mistake it for.
            numbers = [float(part) for part in self.text(keyword).replace(",", ".").split("\\")]
        except ValueError:
            return []
        return numbers if all(map(math.isfinite, numbers)) else []

    def number(self, keyword: str, default: float) -> float:
        return next(iter(self.numbers(keyword)), default)

    def words(self, keyword: str) -> NDArray[np.uint16]:
        """A binary attribute, unsigned: whether it is signed depends on other attributes."""
        words: NDArray[np.uint16] = self.values.get(keyword, np.empty(0, np.uint16))
        return words

    def word(self, keyword: str, default: int) -> int:
        return int(next(iter(self.words(keyword)), default))

    def first_item(self, keyword: str) -> Tags | None:
        return next(iter(self.values.get(keyword, ())), None)

    def _decode(self, value: bytes, keyword: str) -> str:
        if keyword == "SpecificCharacterSet":
            return ""
        from pydicom.charset import convert_encodings, decode_bytes
        from pydicom.valuerep import PN_DELIMS

        return decode_bytes(value, convert_encodings(self.text("SpecificCharacterSet").split("\\")), PN_DELIMS)


def parse(data: bytes) -> Tags:
    """The attributes of a DICOM file, as far as its pixel data."""
    tags = Tags()
    _parse_into(tags, data, _LAST)
    return tags


def parse_start(head: bytes, last: int) -> tuple[Tags, bool]:
    """What the first bytes of a file tell of the attributes up to the tag `last`, and whether that is all of them."""
    tags = Tags()
    try:
        with decoding():
            return tags, _parse_into(tags, head, last)
    except ImageError:
        return tags, False


def _parse_into(tags: Tags, data: bytes, last: int) -> bool:
    """Returns whether it stopped before the bytes ran out."""
    walker = _Walker(memoryview(data), 132 if data[128:132] == b"DICM" else 0)
    walker.dataset(tags, len(data), _LAST_OF_META)
    syntax = tags.text("TransferSyntaxUID")
    if syntax == DEFLATED:
        walker = _Walker(memoryview(_inflate(walker.data[walker.at :])))
    elif syntax == BIG_ENDIAN or (not syntax and data[walker.at : walker.at + 2] == b"\0\x08"):
        walker.order, tags.values["TransferSyntaxUID"] = ">", BIG_ENDIAN
    walker.dataset(tags, len(walker.data), last)
    return walker.at < len(walker.data)


def from_dataset(dataset: Dataset) -> Tags:
    meta = getattr(dataset, "file_meta", {})
    order = ">" if meta and meta.get("TransferSyntaxUID") == BIG_ENDIAN else "<"
    values: dict[str, Any] = {}
    for tag, (keyword, kind) in ATTRIBUTES.items():
        element = (meta if tag <= _LAST_OF_META else dataset).get(tag)
        if element is None or element.is_empty:
            continue
        value = element.value
        if kind == "items":
            value = [from_dataset(item) for item in value]
        elif kind == "pixels":
            value = memoryview(value.getvalue() if element.is_buffered else value)
            values[PIXEL_VR] = str(element.VR)[-2:]
        elif kind == "words":
            binary = isinstance(value, bytes)
            value = np.frombuffer(value, order + "u2") if binary else np.array(value, ndmin=1).astype(np.uint16)
        elif not isinstance(value, bytes):
            value = "\\".join(map(str, value if element.VM > 1 else [value]))
        values[keyword] = value
    return Tags(values)


def fragments(pixel_data: memoryview) -> list[memoryview]:
    """The pieces of encapsulated pixel data, without the table of offsets."""
    walker, pieces = _Walker(pixel_data), []
    while walker.at < len(pixel_data):
        tag, _, length = walker.element(explicit=False)
        if tag != _ITEM:
            break
        pieces.append(walker.take(length))
    return pieces[1:]


def _inflate(packed: memoryview) -> bytes:
    inflater, most = zlib.decompressobj(-zlib.MAX_WBITS), limits.most_unpacked(len(packed))
    data = inflater.decompress(packed, most + 1)
    if len(data) > most:
        raise limits.overpacked()
    return data


@dataclass
class _Walker:
    data: memoryview
    at: int = 0
    order: str = "<"
    steps: int = 0

    def take(self, length: int) -> memoryview:
        start, self.at = self.at, self.at + length
        if self.at > len(self.data):
            raise cut_short()
        return self.data[start : self.at]

    def element(self, explicit: bool) -> tuple[int, bytes, int]:
        """The tag, VR and length of the next element."""
        self.steps += 1
        if self.steps > limits.MAX_SEGMENTS:
            raise limits.too_many_segments()
        head = self.take(8)
        group, number, vr, length = struct.unpack(self.order + "HH2sH", head)
        if not explicit or group == 0xFFFE:
            vr, (length,) = b"", struct.unpack_from(self.order + "I", head, 4)
        elif vr in _LONG_VRS:
            (length,) = struct.unpack(self.order + "I", self.take(4))
        return group << 16 | number, vr, length

    def dataset(self, tags: Tags, end: int, last: int = _LAST, may_be_explicit: bool = True) -> None:
        # Judged by the bytes, because files misstate their syntax and a sequence of unknown VR is implicit inside.
        first_vr = bytes(self.data[self.at + 4 : self.at + 6])
        explicit = may_be_explicit and first_vr.isalpha() and first_vr.isupper()
        values = tags.values
        while self.at < end:
            # A look at the group alone, since the bytes after the meta group may be in another encoding.
            if last == _LAST_OF_META and bytes(self.data[self.at : self.at + 2]) != b"\x02\0":
                break
            tag, vr, length = self.element(explicit)
            if tag == _ITEM_END or tag > last:
                break
            keyword, kind = ATTRIBUTES.get(tag, ("", ""))
            if kind == "pixels":
                values[keyword], values[PIXEL_VR] = self._pixels(length), vr
            elif kind == "items" or length == _UNDEFINED:
                items = self._items(length, explicit)
                values.update({keyword: items} if kind == "items" else {})
            else:
                value = self.take(length)
                if kind == "words":
                    values[keyword] = np.frombuffer(value, self.order + "u2", length // 2)
                elif kind == "text":
                    values[keyword] = bytes(value[:_LONGEST_TEXT])
            # Whatever trails the top-level pixel data is of no use, and is often malformed.
            if kind == "pixels" and end == len(self.data):
                break

    def _items(self, length: int, explicit: bool) -> list[Tags]:
        end, items = self.at + length, []
        while self.at < end:
            tag, _, size = self.element(explicit=False)
            if tag == _SEQUENCE_END:
                break
            if tag != _ITEM:
                raise ImageError("damaged", "The file is damaged: its DICOM header is malformed.")
            items.append(Tags())
            self.dataset(items[-1], self.at + size, may_be_explicit=explicit)
        return items

    def _pixels(self, length: int) -> memoryview:
        if length != _UNDEFINED:
            return self.take(length)
        start = self.at
        while (item := self.element(explicit=False))[0] == _ITEM:
            self.take(item[2])
        return self.data[start : self.at]
