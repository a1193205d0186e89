"""A table with one row per image, as people save it."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lunglens.datasets.dataset import Entry
from lunglens.datasets.files import Locator
from lunglens.datasets.labels import RADIOGRAPHIC_FINDINGS, split_name
from lunglens.tables import Table, parse_number, parse_yes_no

_PARSERS: dict[str, Callable[[str], Any]] = {
    "age": parse_number,
    "extent_score": parse_number,
    "boxes": json.loads,
    "split": split_name,
}


def read_manifest(table: Table, root: Path) -> tuple[list[Entry], list[str]]:
    locator = Locator(root)
    findings = [column for column in table.columns if column in RADIOGRAPHIC_FINDINGS]
    entries = []
    for row in table.rows:
        entry: Entry = {c: _PARSERS.get(c, str)(row[c]) for c in table.columns if row[c]}
        entry |= {finding: parse_yes_no(row[finding]) for finding in findings}
        entry |= {"name": row["image"], "image": locator.find(row["image"])}
        if entry.get("mask"):
            entry["mask"] = locator.find(entry["mask"])
        entries.append(entry)
    return entries, findings
