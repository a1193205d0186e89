"""Finding the images among files, folders and zips.

Nothing here raises. Whatever was named outright, or looks like an image and cannot be read, is listed all the same and
fails when it is loaded, so that no film is passed over in silence.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath

from lunglens.imaging import dicom, limits, tags, zips
from lunglens.imaging.errors import ImageError
from lunglens.imaging.formats import HEAD_BYTES, Format, identify, is_own_picture
from lunglens.imaging.sources import ImageSource, explain

_CLUTTER = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information"}
_IMAGE_NAME = re.compile(r"\.(dcm|dicom|dic|ima|png|jpe?g|jls|jp2|j2k|tiff?|bmp|webp|gif|hei[cf]|avif|jxl|zip)$", re.I)
_EXTENSION = re.compile(r"\.[a-z]\w*$", re.I)


def find_images(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> Iterator[ImageSource]:
    """The images at each path in turn. Folders and zips are searched in depth, in order of name, as they are needed."""
    for path in [paths] if isinstance(paths, str | os.PathLike) else paths:
        for source, named in files_at(path):
            yield from images_in_file(source, named=named)


def files_at(path: str | os.PathLike[str]) -> Iterator[tuple[ImageSource, bool]]:
    """Each file at a path, unopened, and whether it needs an outcome whatever it holds."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises when access is denied)
        yield from _in_folder(Path(path))
    else:
        yield ImageSource.from_path(path), True


def images_in_file(source: ImageSource, *, named: bool = True) -> Iterator[ImageSource]:
    """The file itself, or the images in it if it is a zip. One that was not `named` is dropped if it is no image."""
    found = False
    # A pipe has no size, and a look at its first bytes would use them up.
    if source.size is not None or not named:
        for image in _search(source):
            found = True
            yield image
    if named and not found:
        yield source


def is_clutter(parts: Iterable[str]) -> bool:
    """Whether a path within a folder is something that operating systems leave there, such as thumbnails."""
    *folders, name = parts
    return name.startswith("._") or any(folder.startswith(".") or folder in _CLUTTER for folder in folders)


def _in_folder(root: Path) -> Iterator[tuple[ImageSource, bool]]:
    visited: set[str] = set()
    pending = [iter([(root, True)])]
    while pending:
        path, is_folder = next(pending[-1], (None, False))
        if path is None:
            pending.pop()
        elif not is_folder:
            yield ImageSource.from_path(path), False
        elif (real := os.path.realpath(path)) not in visited:
            visited.add(real)
            try:
                pending.append(_listing(path))
            except OSError as error:
                yield ImageSource.refused(ImageSource.from_path(path).name, explain(error)), True


def _listing(folder: Path) -> Iterator[tuple[Path, bool]]:
    entries = []
    with os.scandir(folder) as scan:
        for entry in scan:
            try:
                is_folder = entry.is_dir()
                # Opening a pipe or a device could wait for ever. A broken link is kept: it may stand for a film.
                if not (is_folder or entry.is_file()) and Path(entry).exists():
                    continue
            except OSError:
                is_folder = False
            if not is_clutter((entry.name, "") if is_folder else (entry.name,)):
                entries.append((entry.name, is_folder))
    return ((folder / name, is_folder) for name, is_folder in sorted(entries))


def _search(source: ImageSource, depth: int = 0, expansion: float = 1) -> Iterator[ImageSource]:
    name = PurePath(source.name).name
    try:
        head = source.read(HEAD_BYTES)
    except ImageError as error:
        if _named_like_image(name) or (error.code != "empty" and not _EXTENSION.search(name)):
            yield source
        return
    format_ = identify(head)
    if format_ is Format.ZIP:
        yield from _in_zip(source, depth, expansion)
    elif format_ is None:
        if _named_like_image(name):
            yield source
    elif not (_is_no_film(head) if format_ is Format.DICOM else is_own_picture(head)):
        yield source


def _in_zip(archive: ImageSource, depth: int, expansion: float) -> Iterator[ImageSource]:
    try:
        if depth >= limits.MAX_ZIP_DEPTH:
            raise ImageError("too_large", f"Zip archives are nested deeper than the limit of {limits.MAX_ZIP_DEPTH}.")
        if expansion > limits.MAX_EXPANSION:
            raise limits.overpacked()
        # Seeking within a packed member means unpacking it from the start each time, so an inner zip is held in memory.
        seekable = ImageSource.from_bytes(archive.name, archive.read()) if depth else archive
        for parts, member, packing in zips.members(seekable, expansion):
            if not is_clutter(parts):
                yield from _search(replace(member, nested=depth > 0), depth + 1, packing)
    except ImageError as error:
        yield ImageSource.refused(archive.name, error)


def _named_like_image(name: str) -> bool:
    """DICOM files often go by a number or a UID alone."""
    return bool(_IMAGE_NAME.search(name) or (re.search(r"\d", name) and not _EXTENSION.search(name)))


def _is_no_film(head: bytes) -> bool:
    return dicom.refusal(tags.parse_start(head, tags.MANUFACTURER)[0]) is not None
