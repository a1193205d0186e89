import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from lunglens.imaging.errors import ImageError


@dataclass(frozen=True)
class ImageSource:
    name: str

    def read(self) -> bytes:
        try:
            return Path(self.name).read_bytes()
        except OSError as error:
            raise ImageError("unreadable", f"The file cannot be read: {error.strerror}.") from error


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Iterator[ImageSource]:
    for path in map(Path, paths):
        found = sorted(p for p in path.rglob("*") if p.is_file() and p.suffix != ".csv") if path.is_dir() else [path]
        yield from (ImageSource(str(p)) for p in found)
