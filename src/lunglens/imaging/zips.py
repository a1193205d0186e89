"""The files inside a zip archive. Nothing is unpacked to disk, and no member is unpacked past its stated size."""

import struct
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import IO, cast
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipExtFile, ZipFile, ZipInfo

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError
from lunglens.imaging.sources import ImageSource, Opener, reading

_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype", "META-INF/MANIFEST.MF"}
_LOCAL_HEADER = struct.Struct("<4s22xHH")


def members(archive: ImageSource, expansion: float) -> Iterator[tuple[tuple[str, ...], ImageSource, float]]:
    """Each file's path within the archive, its source, and how far it is packed, counting the archives around it."""
    with reading(), archive.open() as stream, ZipFile(stream) as opened:
        entries = sorted(opened.infolist(), key=_parts)
        # Members that share their bytes are how a small archive unpacks to terabytes.
        if sum(entry.compress_size for entry in entries) > stream.seek(0, 2):
            raise BadZipFile
    # Office documents are zips too, and the pictures in them are not films.
    if any(entry.filename in _DOCUMENT_PARTS for entry in entries):
        return
    seen: Counter[tuple[str, ...]] = Counter()
    for entry in entries:
        parts = _parts(entry)
        if entry.filename.endswith(("/", "\\")) or not parts:
            continue
        seen[parts] += 1
        name = "/".join((archive.name, *parts)) + (f" ({seen[parts]})" if seen[parts] > 1 else "")
        if error := _refusal(entry, expansion):
            source = ImageSource.refused(name, error)
        else:
            source = ImageSource(name, partial(_open_member, archive.open, entry), entry.file_size)
        yield parts, source, expansion * max(entry.file_size / max(entry.compress_size, 1), 1)


def _parts(entry: ZipInfo) -> tuple[str, ...]:
    """Without the parts that would lead out of a folder, since callers name their results after it."""
    return tuple(part for part in entry.filename.replace("\\", "/").split("/") if part not in ("", ".", ".."))


def _refusal(entry: ZipInfo, expansion: float) -> ImageError | None:
    if entry.flag_bits & 1:
        return ImageError("unsupported", "The zip archive is protected by a password. Unpack it first.")
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        return ImageError("unsupported", "The zip archive uses a compression other than Deflate. Unpack it first.")
    if entry.file_size > limits.most_unpacked(entry.compress_size / expansion):
        return limits.overpacked()
    return None


def _open_member(open_archive: Opener, entry: ZipInfo) -> IO[bytes]:
    """Go straight to the member: ZipFile would read the whole directory again for each one."""
    stream = open_archive()
    try:
        stream.seek(entry.header_offset)
        signature, name, extra = _LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size).ljust(_LOCAL_HEADER.size))
        if signature != b"PK\x03\x04":
            raise BadZipFile
        stream.seek(name + extra, 1)
        return cast(IO[bytes], ZipExtFile(stream, "r", entry, close_fileobj=True))
    except BaseException:
        stream.close()
        raise
