"""The one shape that every data set takes once it is loaded."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from lunglens.datasets.labels import findings_of_classes, is_control, is_known_class, slug
from lunglens.findings import LungLensError

SPLITS = ("train", "val", "test", "external")
AGE_BANDS = {"under 5": 5, "5 to 14": 15, "15 to 39": 40, "40 to 64": 65, "65 and over": np.inf}
ASSUMED_SOURCE = "assumed_source"
"""A column that exists if any source is only a folder's name, and holds that name. A written manifest keeps it."""

_TEXT = (
    "image", "name", "source", "patient", "split", "kind", "sex", "view", "notes", "mask", "mask_style", "pathogen",
    "source_label",
)  # fmt: skip
_NUMBERS = ("age", "extent_score")
COLUMNS = (*_TEXT, *_NUMBERS, "boxes", "patient_known")
_UNDECODABLE = re.compile("[\ud800-\udfff]")

Entry = dict[str, Any]
"""One image while it is being loaded: any of `COLUMNS`, a `class`, findings and the user's other columns."""


class DatasetError(LungLensError):
    """A data set cannot be loaded or used as asked."""


@dataclass(frozen=True)
class Draft:
    """What one reader made of a data set: its entries, the findings that they label, and remarks for the user."""

    entries: list[Entry]
    findings: list[str]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row per image, with `COLUMNS` and a column of 1, 0 or NaN (unknown) for each finding.

    `name` is the image's path as the user knows it. An image with no patient id is a patient of its own, and has
    `patient_known` false. `classes` and the column `class` exist when the labels are exclusive. A table's other
    columns follow as text. `notes` says what the loader assumed or left out.
    """

    table: pd.DataFrame
    findings: tuple[str, ...]
    classes: tuple[str, ...] | None = None
    root: Path = Path()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.table)

    def select(self, rows: "pd.Series[bool] | np.ndarray[Any, np.dtype[np.bool_]]") -> "Dataset":
        """The rows for which the mask is true, numbered from zero again."""
        return replace(self, table=self.table[np.asarray(rows)].reset_index(drop=True))


def age_bands(table: pd.DataFrame) -> "pd.Series[Any]":
    return pd.cut(table["age"], [-np.inf, *AGE_BANDS.values()], right=False, labels=list(AGE_BANDS))


def assemble(draft: Draft, root: Path) -> Dataset:
    """Fill what the entries leave out, and derive findings from their classes."""
    entries, findings = draft.entries, list(draft.findings)
    for entry in entries:
        if _UNDECODABLE.search(entry["image"]):
            raise DatasetError(f"The path {entry['image']!a} is not valid text, so no table can hold it. Rename it.")
    table = pd.DataFrame(entries).drop(columns="missing", errors="ignore")
    for column in dict.fromkeys([*_TEXT, *table.columns]):
        if column not in (*_NUMBERS, *findings, "boxes"):
            table[column] = table[column].fillna("").astype(str) if column in table else ""
    for column in (*_NUMBERS, *findings):
        table[column] = table[column].astype(float) if column in table else np.nan
    table["boxes"] = pd.Series([list(entry.get("boxes", ())) for entry in entries], dtype=object)
    sources = table["source"]
    if (unnamed := sources == "").any():
        folders = table.get(ASSUMED_SOURCE, sources)
        table[ASSUMED_SOURCE] = folders.mask(unnamed & (folders == ""), root.name or "data").where(
            unnamed | (folders == sources), ""
        )
        sources = sources.mask(unnamed, table[ASSUMED_SOURCE])
    # North and NORTH are one hospital, and so its patient 17 is one patient.
    table["source"] = sources.groupby(sources.map(slug)).transform("first")
    table["kind"] = table["kind"].where(table["kind"] != "", np.where(table["view"] == "LATERAL", "lateral", "frontal"))
    table["patient_known"] = table["patient"] != ""
    table["patient"] = table["patient"].where(table["patient_known"], "unknown:" + table["image"])

    classes = tuple(sorted(set(table["class"]) - {""})) if "class" in table else ()
    for finding, labels in findings_of_classes(classes).items():
        if finding in (*COLUMNS, "class"):
            raise DatasetError(f"A class cannot be named {finding!r}, which has another meaning here. Rename it.")
        derived = table["class"].map(labels).astype(float)
        table[finding] = table[finding].fillna(derived) if finding in findings else derived
        findings.append(finding)
    if not classes:
        table = table.drop(columns="class", errors="ignore")
    findings = list(dict.fromkeys(findings))
    order = list(dict.fromkeys([*COLUMNS, *findings, *table.columns]))
    return Dataset(table[order], tuple(findings), classes or None, root, (*draft.notes, *_class_notes(classes)))


def _class_notes(classes: tuple[str, ...]) -> list[str]:
    """A slip such as `Nromal` would otherwise become a disease unseen."""
    if not (strange := [name for name in classes if not (is_known_class(name) or is_control(name))]):
        return []
    names = ", ".join(strange[:10]) + (" and more" if strange[10:] else "")
    return [f"Each of these unfamiliar classes is taken for a disease of its own: {names}. Rename any that is not."]
