"""Deciding what kind of data set a path holds, and finishing what its reader began."""

import os
from pathlib import Path

from lunglens.datasets import public
from lunglens.datasets.columns import EXPECTED, interpret
from lunglens.datasets.dataset import Dataset, DatasetError, Draft, assemble
from lunglens.datasets.files import has_image_suffix, list_images
from lunglens.datasets.folders import read_folders
from lunglens.datasets.headers import fill_from_header
from lunglens.datasets.labels import is_known_class, split_name
from lunglens.datasets.manifest import read_manifest
from lunglens.tables import Table, read_table

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_OWN_RESULTS = (("model", "outcome", "refusal", "seen"), ("case", "problem", "in_split"))


def load_dataset(path: str | os.PathLike[str], *, missing_ok: bool = False) -> Dataset:
    """Load a table, a folder that holds one, a folder of classes, or a public set as it was downloaded.

    No pixels are decoded. A row whose image is not there is an error, unless `missing_ok`.
    """
    given = Path(path)
    # Not resolved: a link to a table belongs with the images that lie beside the link.
    path = Path(os.path.abspath(given))  # noqa: PTH100
    if not path.exists():
        raise DatasetError(f"There is no file or folder {given}.")
    if path.is_file() and (has_image_suffix(path.name) or path.suffix.lower() == ".zip"):
        raise DatasetError(f"{given} is not a table. Give a table or a folder of images; unpack a zip first.")
    root = _descend(path) if path.is_dir() else path.parent
    tables = _tables_in(root) if path.is_dir() else [read_table(path, expect=EXPECTED)]
    draft = _from_tables(tables, root) if tables else _from_folders(root)
    if path.is_dir() and any(table.name.lower().partition(".")[0] != "manifest" for table in tables):
        draft.notes.append(f"The images are those listed in {' and '.join(table.name for table in tables)}.")
    missing = [entry["missing"] for entry in draft.entries if "missing" in entry]
    if missing and (not missing_ok or len(missing) == len(draft.entries)):
        raise DatasetError(f"{missing[0]}." + (f" {len(missing) - 1:,} more are missing." if missing[1:] else ""))
    for entry in draft.entries:
        named = is_known_class(entry.get("class", "")) or (bool(tables) and bool(entry.get("class")))
        public.read_file_name(entry, labelled=named or bool(draft.findings))
        fill_from_header(entry)
    return assemble(draft, root)


def _visible(folder: Path) -> list[Path]:
    try:
        return sorted(child for child in folder.iterdir() if not child.name.startswith((".", "~$", "__MACOSX")))
    except OSError as error:
        raise DatasetError(f"Cannot read {folder}: {error.strerror}.") from None


def _descend(folder: Path) -> Path:
    """Step into the wrapper that unpacking leaves, if a table lies inside it."""
    children = _visible(folder)
    if len(children) == 1 and children[0].is_dir() and _table_files(children[0]):
        return children[0]
    return folder


def _table_files(folder: Path) -> list[Path]:
    return [child for child in _visible(folder) if child.suffix.lower() in _TABLE_SUFFIXES and child.is_file()]


def _tables_in(folder: Path) -> list[Table]:
    """The folder's manifest, or its one table for each split. None, if its tables say nothing about images."""
    files = _table_files(folder)
    for pattern in (*(f"manifest{suffix}" for suffix in _TABLE_SUFFIXES), *public.TABLES):
        if named := [file for file in files if Path(file.name.lower()).match(pattern)]:
            return [read_table(named[-1], expect=EXPECTED)]
    tables = [table for file in files if _describes_images(table := read_table(file, expect=EXPECTED))]
    if len(tables) > 1 and not all(_split_in_name(table) for table in tables):
        names = ", ".join(table.name for table in tables)
        raise DatasetError(f"{folder} holds several tables of images: {names}. Give the path of the one to use.")
    return tables


def _describes_images(table: Table) -> bool:
    # `evaluate --out` and `audit --out` may have written into the data's own folder.
    if any(set(own) <= set(table.columns) for own in _OWN_RESULTS):
        return False
    columns = interpret(table)
    return "image" in columns.roles and (columns.labelled or bool({"patient", "split"} & set(columns.roles)))


def _split_in_name(table: Table) -> str | None:
    return split_name(Path(table.name).stem.lower().removesuffix("labels").removeprefix("labels"))


def _from_tables(tables: list[Table], root: Path) -> Draft:
    whole = Draft([], [], [])
    for table in tables:
        draft = public.read_public_table(table, root) or read_manifest(table, root)
        for entry in draft.entries if len(tables) > 1 else ():
            entry["split"] = entry.get("split") or _split_in_name(table)
        whole.entries.extend(draft.entries)
        whole.findings.extend(draft.findings)
        whole.notes.extend(draft.notes)
    if not whole.findings and "class" not in whole.entries[0]:
        # A table of patients and ages often lies beside folders that give the classes.
        sorted_into = read_folders(
            root, [Path(entry["image"]).as_posix().removeprefix(f"{root.as_posix()}/") for entry in whole.entries]
        )
        if any(is_known_class(entry.get("class", "")) for entry in sorted_into.entries):
            for entry, by_folder in zip(whole.entries, sorted_into.entries, strict=True):
                entry |= {fact: by_folder[fact] for fact in ("class", "split") if not entry.get(fact)}
    return whole


def _from_folders(root: Path) -> Draft:
    names = list_images(root)
    if not names:
        raise DatasetError(f"{root} holds no images, and no table of them.")
    # Kaggle's archive of Kermany's set holds a second copy of itself, as chest_xray/chest_xray.
    present, outer = set(names), []
    for name in names:
        parts = [root.name, *name.split("/")]
        echo = next((at for at in range(1, len(parts) - 1) if parts[at] == parts[at - 1]), None)
        if echo is None or "/".join(parts[1:echo] + parts[echo + 1 :]) not in present:
            outer.append(name)
    draft = read_folders(root, outer)
    if len(outer) < len(names):
        draft.notes.append(f"{len(names) - len(outer):,} images are left out: their folder repeats the one around it.")
    return draft
