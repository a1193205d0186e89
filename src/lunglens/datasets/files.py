"""Finding a data set's image files, and the file that a table's cell names."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from lunglens.datasets.dataset import DatasetError

PICTURE_SUFFIXES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".tif",
    ".tiff",
    ".bmp",
    ".webp",
    ".heic",
    ".heif",
    ".jp2",
    ".gif",
)
_IMAGE_SUFFIXES = (*PICTURE_SUFFIXES, ".dcm", ".dicom", ".ima")


def walk(root: Path) -> Iterator[str]:
    """Every visible file below `root`, sorted, as a relative path with forward slashes. Links are followed once."""
    seen = set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith((".", "__MACOSX", "@eaDir", "$RECYCLE"))
        )
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        yield from (prefix + name for name in sorted(names) if not name.startswith((".", "~$")))


def stem(name: str) -> str:
    """A path without its image suffix. Other dots stay, as in the UIDs that name DICOM files."""
    return name.rpartition(".")[0] if has_image_suffix(name) else name


def has_image_suffix(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


class Locator:
    """Finds the file that a cell names, though the table was written on another machine or gives only a name."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def expected(self, cell: str) -> str:
        """Where the cell says that the file is."""
        return os.path.normpath(self.root / cell.replace("\\", "/"))

    def find(self, cell: str, mask: bool = False) -> str | None:
        """The absolute path, or None. Raises `DatasetError` when several files fit equally well."""
        direct = self.expected(cell)
        if os.path.isfile(direct):  # noqa: PTH113  Path.is_file raises on a name that is too long.
            return direct
        parts = [part for part in _folded(cell).replace("\\", "/").split("/") if part not in ("", ".", "..")]
        if not parts:
            return None
        # Spreadsheets drop the leading zeros of an id that is a number, so those come last.
        for key in (parts[-1], f"stem:{parts[-1]}", f"number:{parts[-1].lstrip('0')}"):
            if candidates := self._index.get(key):
                return self._best(cell, parts[:-1], candidates, mask)
        return None

    def _best(self, cell: str, folders: list[str], candidates: list[str], mask: bool) -> str | None:
        def agreement(candidate: str) -> int:
            """How many of the innermost folders agree, or -1 when the cell names a sibling of the file's folder."""
            own = _folded(candidate).split("/")[:-1]
            pairs = list(zip(reversed(folders), reversed(own), strict=False))
            count = next((index for index, (typed, real) in enumerate(pairs) if typed != real), len(pairs))
            if count < len(pairs) and "/".join([*own[: len(own) - count - 1], pairs[count][0]]) in self._folders:
                return -1
            return count

        scores = [agreement(candidate) for candidate in candidates]
        if (top := max(scores)) < 0:
            return None
        best = [candidate for candidate, score in zip(candidates, scores, strict=True) if score == top]
        best = [name for name in best if has_image_suffix(name) and is_mask(name) == mask] or best
        if len(best) > 1:
            raise DatasetError(f"{cell!r} could be {best[0]} or {best[1]}. Give its folder and full name")
        return os.path.normpath(self.root / best[0])

    @cached_property
    def _files(self) -> list[str]:
        return list(walk(self.root))

    @cached_property
    def _folders(self) -> set[str]:
        leaves = {_folded(name).rpartition("/")[0] for name in self._files}
        return {
            "/".join(parts[:end]) for parts in (leaf.split("/") for leaf in leaves) for end in range(len(parts) + 1)
        }

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._files:
            name = _folded(path.rpartition("/")[2])
            index[name].append(path)
            index[f"stem:{stem(name)}"].append(path)
            if stem(name).isdigit():
                index[f"number:{stem(name).lstrip('0')}"].append(path)
        return dict(index)


def is_mask(name: str) -> bool:
    """Whether a file is named as a mask or lies in a folder of them. Public sets ship masks beside their films."""
    return any(part.endswith(("mask", "masks")) for part in stem(name).casefold().split("/"))


def list_images(root: Path) -> list[str]:
    """The films below `root`, as `walk` names them. A file without a telling suffix is judged by its content."""
    from lunglens.imaging.discovery import images_in_file
    from lunglens.imaging.sources import ImageSource

    def is_image(name: str) -> bool:
        if has_image_suffix(name) or name.lower().endswith((".zip", ".xlsx", ".docx", ".txt")):
            return has_image_suffix(name)
        source = ImageSource.from_path(root / name)
        return source.size is not None and source in images_in_file(source, named=False)

    return [name for name in walk(root) if not is_mask(name) and is_image(name)]


def _folded(text: str) -> str:
    # macOS stores an accent apart from its letter, and keyboards type them as one.
    return unicodedata.normalize("NFC", text).casefold()
