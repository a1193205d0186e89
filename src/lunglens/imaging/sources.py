"""A place where one image's bytes are, to be read later and perhaps by another thread or process."""

from __future__ import annotations

import io
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, Any, SupportsIndex
from zipfile import BadZipFile

from lunglens.imaging import limits
from lunglens.imaging.errors import ImageError

Opener = Callable[[], IO[bytes]]
"""Opens a new stream at each call. It must be picklable."""


@dataclass(frozen=True)
class ImageSource:
    name: str
    """The path as it was given, continued through any zip: "films.zip/ward/a.dcm"."""
    open: Opener = field(repr=False, compare=False)
    size: int | None = None
    """The unpacked bytes, if they are known before reading."""
    nested: bool = field(default=False, repr=False, compare=False)
    """It lies in an inner zip, which is held in memory."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        """Another process gets a nested image's own bytes, since the whole zip would otherwise go with each."""
        if not self.nested:
            return super().__reduce_ex__(protocol)
        try:
            return self.from_bytes, (self.name, self.read())
        except ImageError as error:
            return self.refused, (self.name, error)

    @classmethod
    def from_path(cls, path: str | os.PathLike[str]) -> ImageSource:
        # A name in no valid encoding could be neither printed nor stored.
        name = os.fspath(path).encode("utf-8", "backslashreplace").decode("utf-8")
        try:
            path = Path(path).absolute()
            return cls(name, partial(_open_file, path), path.stat().st_size if path.is_file() else None)
        except OSError as error:
            return cls.refused(name, explain(error))

    @classmethod
    def from_bytes(cls, name: str, data: bytes) -> ImageSource:
        return cls(name, partial(io.BytesIO, data), len(data))

    @classmethod
    def refused(cls, name: str, error: ImageError) -> ImageSource:
        """What cannot be read is still listed, so that it gets an outcome like any other image."""
        return cls(name, partial(_refuse, error))

    def read(self, most: int | None = None) -> bytes:
        """All of the bytes, or the first `most`. Raises `ImageError`."""
        if most is None and self.size:
            limits.check_bytes(self.size)
        with reading(), self.open() as stream:
            expected = most or self.size or 0
            data = stream.read(expected + (most is None))
            if most is None and len(data) > expected:
                # A pipe, or a file that is still growing.
                data += stream.read(limits.MAX_FILE_BYTES - expected)
        limits.check_bytes(len(data))
        return data


def explain(error: OSError) -> ImageError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return ImageError("not_found", "There is no such file or folder.")
    if isinstance(error, IsADirectoryError):
        return ImageError("not_an_image", "This is a folder, not one image.")
    return ImageError("unreadable", f"It cannot be read: {error.strerror or 'the storage reported an error'}.")


@contextmanager
def reading() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise explain(error) from error
    except (BadZipFile, EOFError, NotImplementedError, ValueError, zlib.error) as error:
        raise ImageError("damaged", "The zip archive is damaged or cut short. Copy it again.") from error


def _open_file(path: Path) -> IO[bytes]:
    return path.open("rb")


def _refuse(error: ImageError) -> IO[bytes]:
    raise ImageError(error.code, error.message)
