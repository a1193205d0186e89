"""Why an image could not be read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from lunglens.findings import LungLensError

Code = Literal[
    "not_found",
    "unreadable",
    "empty",
    "not_an_image",
    "unsupported",
    "truncated",
    "damaged",
    "too_large",
    "too_small",
    "constant",
    "multi_frame",
    "own_output",
]


class ImageError(LungLensError):
    """An input that gives no radiograph. The message holds no file name and no patient data, so it is safe to log."""

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def cut_short() -> ImageError:
    return ImageError("truncated", "The file is cut short: it ends before the image does. Copy or export it again.")


def wrong_size() -> ImageError:
    return ImageError("damaged", "The file is damaged: its pixel data does not have the size that its header states.")


@contextmanager
def decoding() -> Iterator[None]:
    """Decoders raise nearly any exception on bad bytes, and their words may quote the file, so none is passed on."""
    try:
        yield
    except (ImageError, ImportError):
        raise
    except MemoryError as error:
        raise ImageError("too_large", "There is not enough free memory to decode the image.") from error
    except Exception as error:
        raise ImageError("damaged", "The file is damaged: its image cannot be decoded.") from error
