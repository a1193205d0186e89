"""What is refused before any work is spent on it. Real radiographs have 4 to 20 megapixels and up to 40 MB."""

from lunglens.imaging.errors import ImageError

MAX_PIXELS = 120_000_000
MIN_SIDE = 128
MAX_FILE_BYTES = 256 * 2**20
MAX_ZIP_DEPTH = 3
MAX_EXPANSION = 200
MAX_SEGMENTS = 200_000
"""DICOM elements, PNG chunks or codestream markers in one file. A radiograph has hundreds."""

_HARMLESS_BYTES = 16 * 2**20


def check_bytes(size: int) -> None:
    if size == 0:
        raise ImageError("empty", "The file is empty.")
    if size > MAX_FILE_BYTES:
        raise ImageError("too_large", f"The file is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")


def check_shape(rows: int, columns: int) -> None:
    size = f"The image is {columns:,} x {rows:,} pixels"
    if rows * columns > MAX_PIXELS:
        raise ImageError("too_large", f"{size}; the limit is {MAX_PIXELS // 10**6} million pixels.")
    if min(rows, columns) < MIN_SIDE:
        raise ImageError("too_small", f"{size}; each side must have at least {MIN_SIDE}.")


def most_unpacked(packed: float) -> int:
    """The most bytes that `packed` deflated bytes may give. Films shrink about 3 times; bombs, about 1,000."""
    return min(max(round(packed * MAX_EXPANSION), _HARMLESS_BYTES), MAX_FILE_BYTES)


def overpacked() -> ImageError:
    return ImageError(
        "too_large",
        f"The file unpacks to more than the limit: {MAX_EXPANSION} times its size, or {MAX_FILE_BYTES // 2**20} MiB.",
    )


def too_many_segments() -> ImageError:
    return ImageError("damaged", f"The file is damaged: it has more parts than the limit of {MAX_SEGMENTS:,}.")
