"""Why an image could not be read."""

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
