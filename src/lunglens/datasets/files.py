"""Finding a data set's image files, and the file that a table's cell names."""

import os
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
        subfolders[:] = sorted(name for name in subfolders if not name.startswith((".", "__MACOSX")))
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
        self._root = root

    def find(self, cell: str) -> str | None:
        """The absolute path, or None. Raises `DatasetError` when several files fit equally well."""
        text = cell.replace("\\", "/")
        direct = os.path.normpath(self._root / text)
        if os.path.isfile(direct):  # noqa: PTH113  Path.is_file raises on a name that is too long.
            return direct
        parts = [part for part in text.casefold().split("/") if part not in ("", ".", "..")]
        if not parts:
            return None
        # Spreadsheets drop the leading zeros of an id that is a number, so those come last.
        for key in (parts[-1], f"stem:{parts[-1]}", f"number:{parts[-1].lstrip('0')}"):
            if candidates := self._index.get(key):
                return self._best(cell, parts[:-1], candidates)
        return None

    def _best(self, cell: str, folders: list[str], candidates: list[str]) -> str | None:
        def agreement(candidate: str) -> int:
            """How many of the innermost folders agree, or -1 when the cell names a sibling of the file's folder."""
            own = candidate.casefold().split("/")[:-1]
            pairs = list(zip(reversed(folders), reversed(own), strict=False))
            count = next((index for index, (typed, real) in enumerate(pairs) if typed != real), len(pairs))
            if count < len(pairs) and "/".join([*own[: len(own) - count - 1], pairs[count][0]]) in self._folders:
                return -1
            return count

        scores = [agreement(candidate) for candidate in candidates]
        if (top := max(scores)) < 0:
            return None
        best = [candidate for candidate, score in zip(candidates, scores, strict=True) if score == top]
        best = [name for name in best if has_image_suffix(name) and not is_mask(name)] or best
        if len(best) > 1:
            raise DatasetError(f"'{cell}' could be {best[0]} or {best[1]}. Give its folder and full name.")
        return os.path.normpath(self._root / best[0])

    @cached_property
    def _files(self) -> list[str]:
        return list(walk(self._root))

    @cached_property
    def _folders(self) -> set[str]:
        leaves = {name.casefold().rpartition("/")[0] for name in self._files}
        return {
            "/".join(parts[:end]) for parts in (leaf.split("/") for leaf in leaves) for end in range(len(parts) + 1)
        }

    @cached_property
    def _index(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in self._files:
            name = path.rpartition("/")[2].casefold()
            index[name].append(path)
            index[f"stem:{stem(name)}"].append(path)
            if stem(name).isdigit():
                index[f"number:{stem(name).lstrip('0')}"].append(path)
        return dict(index)


def is_mask(name: str) -> bool:
    """Whether a file lies in a folder of masks, which public sets ship beside their films."""
    return any(folder.endswith(("mask", "masks")) for folder in name.casefold().split("/")[:-1])
