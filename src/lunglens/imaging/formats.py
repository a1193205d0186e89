"""What a file is, judged by its first bytes and never by its name."""

import re
from enum import Enum

HEAD_BYTES = 4096

MAKER = "LungLens"
"""Marks our own results, as DICOM's Manufacturer, a PNG's Software text or a JPEG's comment."""


class Format(Enum):
    """Each value matches the start of such a file."""

    # First, because a preamble may hold a TIFF header. With no preamble, a file opens with a low tag of group 2 or 8.
    DICOM = rb".{128}DICM|[\x02\x08]\0[\0-\x20]\0([A-Z]{2}.\0|.\0\0\0)|\0\x08\0[\0-\x20][A-Z]{2}\0"
    JPEG = rb"\xff\xd8\xff"
    PNG = rb"\x89PNG\r\n\x1a\n"
    JPEG_2000 = rb"\xff\x4f\xff\x51|\0\0\0\x0cjP  "
    TIFF = rb"II[*+]\0|MM\0[*+]"
    BMP = rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"
    WEBP = rb"RIFF....WEBP"
    GIF = rb"GIF8[79]a"
    HEIC = rb"....ftyp(hei[cxms]|hev[cx]|mif1|msf1)"
    ZIP = rb"PK(\x03\x04|\x05\x06)"


_SIGNATURES = {format_: re.compile(format_.value, re.DOTALL) for format_ in Format}
_OWN_MARK = re.compile(rb"(tEXtSoftware\0|\xff\xfe..)" + MAKER.encode(), re.DOTALL)
_STRANGERS = {
    b"%PDF": "a PDF document",
    b"7z\xbc\xaf": "a 7-Zip archive; unpack it first",
    b"Rar!": "a RAR archive; unpack it first",
    b"\x1f\x8b": "a gzip archive; unpack it first",
    b"PK": "a zip archive or an office document",
    b"<!DOCTYPE html": "a web page",
    b"<html": "a web page",
}


def identify(head: bytes) -> Format | None:
    return next((format_ for format_, signature in _SIGNATURES.items() if signature.match(head)), None)


def is_own_picture(head: bytes) -> bool:
    return _OWN_MARK.search(head, 0, HEAD_BYTES) is not None


def describe_stranger(head: bytes) -> str:
    """Why a file in none of the image formats is refused."""
    for start, kind in _STRANGERS.items():
        if head.startswith(start):
            return f"The file is not an image but {kind}."
    return "The file is not a DICOM, PNG, JPEG, JPEG 2000, TIFF, BMP, WebP, GIF or HEIC image."
