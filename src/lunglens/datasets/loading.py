"""Deciding what kind of data set a path holds."""

import os
from pathlib import Path

from lunglens.datasets.dataset import Dataset, assemble
from lunglens.datasets.manifest import read_manifest
from lunglens.tables import read_table


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Load a table, or a folder that holds manifest.csv."""
    path = Path(path).resolve()
    path = path / "manifest.csv" if path.is_dir() else path
    entries, findings = read_manifest(read_table(path, expect=("image",)), path.parent)
    return assemble(entries, findings, path.parent)
