"""What is refused before any work is spent on it. Real radiographs have 4 to 20 megapixels and up to 40 MB."""

from lunglens.imaging.errors import ImageError

MAX_PIXELS = 120_000_000
MIN_SIDE = 128
MAX_FILE_BYTES = 256 * 2**20
MAX_ZIP_DEPTH = 3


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
