"""Local and S3-style paths, as every machine of the cluster can open them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import IO, cast
from urllib.parse import unquote, urlsplit

from pyarrow import ArrowException, fs

from lunglens.cluster.errors import ClusterError
from lunglens.imaging import ImageSource
from lunglens.imaging.discovery import files_at, is_clutter
from lunglens.imaging.sources import explain

File = tuple[ImageSource, bool]
"""A file that has not been opened, and whether it needs an outcome whatever it holds."""

_URI = re.compile(r"[a-z][a-z0-9]+://", re.IGNORECASE)


@dataclass(frozen=True)
class Location:
    filesystem: fs.FileSystem
    path: str
    name: str
    """For people and for the results: without the keys and options that a URI may carry."""

    @classmethod
    def parse(cls, text: str) -> Location:
        if not _URI.match(text):
            # Absolute, because the workers have another working folder, and so may the run that resumes this one.
            path = os.path.abspath(os.path.expanduser(text))  # noqa: PTH100, PTH111 (links keep their own names)
            return cls(fs.LocalFileSystem(), path, path)
        try:
            parts = urlsplit(text)
            filesystem, path = fs.FileSystem.from_uri(text)
        except (ArrowException, OSError, ValueError) as error:
            # Arrow's message quotes the URI, keys and all.
            scheme = text.partition(":")[0]
            raise ClusterError(f"The {scheme}:// path cannot be opened. Check its bucket and options.") from error
        name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{unquote(parts.path)}"
        return cls(filesystem, path.rstrip("/"), name.rstrip("/"))

    @property
    def remote(self) -> bool:
        return not isinstance(self.filesystem, fs.LocalFileSystem)

    def holds(self, name: str) -> bool:
        return name == self.name or name.startswith((self.name + "/", self.name + os.sep))

    @contextmanager
    def using(self) -> Iterator[None]:
        try:
            yield
        except (ArrowException, OSError) as error:
            raise ClusterError(f"{self.name} cannot be used: {error}") from error

    def files(self) -> Iterator[File]:
        if not self.remote:
            yield from files_at(self.path)
            return
        with self.using():
            info = self.filesystem.get_file_info(self.path)
            is_folder = info.type == fs.FileType.Directory
            listing = self.filesystem.get_file_info(fs.FileSelector(self.path, recursive=True)) if is_folder else [info]
        if info.type == fs.FileType.NotFound:
            yield ImageSource.refused(self.name, explain(FileNotFoundError())), True
        for entry in sorted(listing, key=lambda entry: entry.path):
            within = entry.path[len(self.path) :]
            if entry.is_file and not is_clutter(within.split("/")):
                opener = partial(_open, self.filesystem, entry.path)
                yield ImageSource(self.name + within, opener, entry.size), not is_folder


def _open(filesystem: fs.FileSystem, path: str) -> IO[bytes]:
    return cast(IO[bytes], filesystem.open_input_file(path))
