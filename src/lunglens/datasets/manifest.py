"""A table with a row for each image, or for each box on one, as people save it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from lunglens.datasets import cells
from lunglens.datasets.columns import BOX_COLUMNS, Columns, interpret
from lunglens.datasets.dataset import COLUMNS, DatasetError, Draft, Entry
from lunglens.datasets.files import Locator
from lunglens.datasets.headers import image_size
from lunglens.datasets.labels import NORMAL, RADIOGRAPHIC_FINDINGS, class_name, findings_of_classes, settled_class
from lunglens.findings import Finding
from lunglens.tables import Row, Table

MAX_CLASSES = 200

_PARSERS: dict[str, Callable[[str], object]] = {
    "age": cells.parse_age,
    "boxes": cells.parse_boxes,
    "image": cells.parse_id,
    "patient": cells.parse_id,
    "kind": lambda cell: class_name(cells.parse_text(cell)),
    "sex": cells.parse_sex,
    "split": cells.parse_split,
    "view": cells.parse_view,
}


def read_manifest(table: Table, root: Path, box_scale: int | None = None) -> Draft:
    """Paths are taken from `root`. An image that is not found has `missing`, the error that says so.

    `box_scale` is the side, in pixels, of the pictures on which boxes were drawn, if not that of each image.
    """
    columns = interpret(table)
    if "image" not in columns.roles:
        raise DatasetError(
            f"{table.name} has no column of image files. Head one `image`. Its columns are: {', '.join(table.headers)}."
        )
    if not table.rows:
        raise DatasetError(f"{table.name} has no rows below its headings.")
    notes: list[str] = []
    labels, classes = _labels(table, columns, notes)
    used = {*columns.roles.values(), *columns.findings.values()}
    boxed = set(BOX_COLUMNS) <= set(table.columns)
    values: dict[str, list[Any]] = {
        f"original_{column}" if column in (*COLUMNS, "class", "missing", *labels) else column: table.column(column)
        for column in table.columns
        if column not in used and not (boxed and column in BOX_COLUMNS)
    }
    values |= _facts(table, columns, notes) | labels | classes
    entries = [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]
    locator = Locator(root)
    for entry, row in zip(entries, table.rows, strict=True):
        _locate(entry, row, table, columns, locator)
    if boxed:
        _add_pixel_boxes(entries, table, box_scale)
    return Draft(_merge_boxes(entries), list(labels), notes)


def _facts(table: Table, columns: Columns, notes: list[str]) -> dict[str, list[Any]]:
    facts: dict[str, list[Any]] = {}
    for role, column in columns.roles.items():
        if role == "age_months":
            months = table.numbers(column)
            years = facts.get("age", [None] * len(months))
            facts["age"] = [m / 12 if y is None and m is not None else y for y, m in zip(years, months, strict=True)]
        elif role == "age" and "age_unit" in columns.roles:
            facts[role] = [_age_in_unit(table, row, column, row[columns.roles["age_unit"]]) for row in table.rows]
        elif role == "extent_score":
            facts[role] = table.numbers(column)
        elif role == "sex" and any(cell.isdigit() for cell in table.column(column)):
            facts["original_sex"] = table.column(column)
            notes.append(f"Sex is taken as unknown, because {table.name} gives it as numbers. Write M and F.")
        elif role not in ("class", "age_unit"):
            facts[role] = table.parse(column, _PARSERS.get(role, cells.parse_text))
    return facts


def _age_in_unit(table: Table, row: Row, column: str, unit: str) -> float | None:
    try:
        age = cells.parse_text(row[column])
        return cells.parse_age(f"{age} {cells.parse_text(unit)}".strip()) if age else None
    except ValueError as error:
        raise table.error(row, str(error), column) from None


def _labels(table: Table, columns: Columns, notes: list[str]) -> tuple[dict[str, list[Any]], dict[str, list[str]]]:
    """The column of each finding, and the `class` or `source_label` column that a column of names gives."""
    labels = {finding: _label_column(table, column) for finding, column in columns.findings.items()}
    if normal := labels.pop(NORMAL, None):
        labels.setdefault(Finding.ABNORMAL.value, [None if label is None else 1 - label for label in normal])
    if columns.unused:
        notes.append(
            f"These yes/no columns were not taken for findings: {', '.join(columns.unused)}. "
            f"To make one a finding, head it like finding_{columns.unused[0]}."
        )
    notes += [
        f"The column {column!r} does not say what it marks. To test a model on it, head it with a finding "
        "such as pneumonia."
        for column in columns.findings.values()
        if column in ("class", "label", "labels", "target", "result", "diagnosis", "ground_truth")
    ]
    if (column := columns.roles.get("class")) is None:
        return labels, {}
    typed = table.column(column)
    listed = {cell: [settled_class(part) for part in cells.split_labels(cell)] for cell in set(typed)}
    lists = any(
        len(names) > 1 and ("|" in cell or ";" in cell or set(names) <= RADIOGRAPHIC_FINDINGS)
        for cell, names in listed.items()
    )
    if not lists and column != "finding_labels":
        listed = {cell: [settled_class(cells.parse_text(cell))] for cell in listed}
    names = sorted({name for names in listed.values() for name in names} - {""})
    if len(names) > MAX_CLASSES:
        raise DatasetError(
            f"{table.name}: the column {column!r} has {len(names):,} labels, over the limit of {MAX_CLASSES}. "
            "Give a column of classes, or a yes/no column for each finding."
        )
    original = {} if "source_label" in columns.roles else {"source_label": typed}
    if not lists and column != "finding_labels":
        return labels, {"class": [listed[cell][0] for cell in typed], **original}
    for finding, by_name in findings_of_classes([*names, NORMAL]).items():
        # One name that means the finding settles it, and any name that leaves it open keeps it from being 0.
        said = {cell: {by_name.get(name) for name in names} for cell, names in listed.items()}
        labels.setdefault(finding, [1.0 if 1 in said[cell] else 0.0 if said[cell] == {0} else None for cell in typed])
    return labels, original


def _label_column(table: Table, column: str) -> list[float | None]:
    typed = table.column(column)
    if {cell.removesuffix(".0") for cell in typed} == {"1", "-1"}:
        cause = "-1 could mean no or uncertain. Write 0 for no, and leave an uncertain label blank"
        raise table.error(next(row for row in table.rows if row[column].startswith("-")), cause, column)
    return table.parse(column, cells.parse_label)


def _locate(entry: Entry, row: Row, table: Table, columns: Columns, locator: Locator) -> None:
    def find(role: str) -> str | None:
        try:
            return locator.find(entry[role], mask=role == "mask")
        except DatasetError as error:
            raise table.error(row, str(error), columns.roles[role]) from None

    if not (name := entry["image"]):
        raise table.error(row, "no image is named", columns.roles["image"])
    found = find("image")
    entry |= {"name": name.replace("\\", "/"), "image": found or locator.expected(name)}
    if found is None:
        entry["missing"] = table.error(row, f"there is no image {name!r} in {locator.root}", columns.roles["image"])
    if mask := entry.get("mask"):
        entry["mask"] = find("mask") or locator.expected(mask)


def _add_pixel_boxes(entries: list[Entry], table: Table, scale: int | None) -> None:
    for entry, row, *box in zip(entries, table.rows, *map(table.numbers, BOX_COLUMNS), strict=True):
        if box == [None] * 4 or box == [0] * 4 or "missing" in entry:
            continue
        if None in box or min(box) < 0:
            raise table.error(row, "a box needs x, y, width and height, and none may be negative")
        size = (1, 1) if max(box) <= 1 else image_size(entry["image"], scale)
        if size:
            entry["boxes"] = [[min(number / side, 1) for number, side in zip(box, size * 2, strict=True)]]


def _merge_boxes(entries: list[Entry]) -> list[Entry]:
    """One entry for rows that differ only in their boxes. Other repeats stay, for the audit to report."""
    merged: dict[object, Entry] = {}
    for position, entry in enumerate(entries):
        if not entry.get("boxes"):
            merged[position] = entry
            continue
        first = merged.setdefault(
            tuple(value for key, value in entry.items() if key not in ("boxes", "missing")), entry
        )
        first["boxes"] = first["boxes"] + [box for box in entry["boxes"] if box not in first["boxes"]]
    return list(merged.values())
