"""Public sets, as they are downloaded: what their tables and file names mean."""

import re
from dataclasses import replace
from pathlib import Path, PurePath

from lunglens.datasets.cells import MAX_AGE
from lunglens.datasets.dataset import Draft, Entry
from lunglens.datasets.files import PICTURE_SUFFIXES
from lunglens.datasets.labels import NORMAL, class_name, slug
from lunglens.datasets.manifest import read_manifest
from lunglens.findings import Finding
from lunglens.tables import Row, Table, read_table

TABLES = ("stage_2_train_labels.csv", "stage_1_train_labels.csv", "data_entry_2017*.csv")

RSNA = "rsna"
"""This source's ids name films, and not people."""

_SIDE = 1024
"""RSNA's and NIH's boxes were drawn on pictures of this size."""

_KERMANY = re.compile(r"(person\d+)_(bacteria|virus)_\d|((?:NORMAL2-)?IM-\d{4})-\d{4}", re.IGNORECASE)
_NLM = re.compile(r"((CHN|MCU)CXR_\d+)_([01])\.", re.IGNORECASE)
_NLM_SEX = re.compile(r"\b(male|female)|Sex: *([MF])", re.IGNORECASE)
_NLM_AGE = re.compile(r"(\d{1,3}) *(y|month|day)", re.IGNORECASE)
# RSNA's films are a part of NIH's.
_COLLECTIONS = {
    ("nih", RSNA): "nih|rsna|(?:chest_?x_?ray|cxr)_?(?:8|14)",
    ("kermany",): "kermany|guangzhou",
    ("shenzhen",): "shenzhen",
    ("montgomery",): "montgomery",
    ("tbx11k",): "tbx_?11k",
    ("qatar",): "covid_?19_radiography|covid_qu",
    ("cohen",): "cohen|covid_chestxray",
}


def other_names(source: str) -> list[str]:
    """The names under which a model may know the public set that this source's name points to."""
    words = f"_{slug(source)}_"
    return [name for names, pattern in _COLLECTIONS.items() if re.search(f"_(?:{pattern})_", words) for name in names]


def read_public_table(table: Table, root: Path) -> Draft | None:
    """RSNA's or NIH's table, or None if it is neither."""
    if {"patientid", "x", "target"} <= set(table.columns) and "image" not in table.columns:
        return _rsna(table, root)
    if {"image_index", "finding_labels", "patient_id"} <= set(table.columns):
        return _nih(table, root)
    return None


def read_file_name(entry: Entry, labelled: bool) -> None:
    """Add what the names of Kermany's, Shenzhen's and Montgomery's files say, wherever the entry is silent.

    The class in a name is used unless the entry was `labelled` by a table or a familiar folder.
    """
    name = PurePath(entry["image"]).name
    facts: Entry = {}
    # OsiriX and Horos name every DICOM file that they export like IM-0001-0001.dcm.
    if name.lower().endswith(PICTURE_SUFFIXES) and (kermany := _KERMANY.match(name)):
        # One number may stand for two children, one with each pathogen or in each split. In doubt, they stay together.
        pathogen = {"bacteria": "bacterial", "virus": "viral"}.get((kermany[2] or "").lower(), "")
        facts = {"source": "kermany", "patient": kermany[1] or kermany[3], "pathogen": pathogen}
    elif nlm := _NLM.match(name):
        source = "shenzhen" if nlm[2].upper() == "CHN" else "montgomery"
        facts = {"source": source, "patient": nlm[1], **_clinical_reading(Path(entry["image"]))}
        if not labelled:
            entry |= {"class": Finding.TUBERCULOSIS.value if nlm[3] == "1" else NORMAL, "source_label": ""}
    entry |= {fact: value for fact, value in facts.items() if entry.get(fact) in (None, "")}


def _clinical_reading(image: Path) -> Entry:
    try:
        text = (image.parents[1] / "ClinicalReadings" / f"{image.stem}.txt").read_text("latin-1")
    except (OSError, IndexError):
        return {}
    facts: Entry = {}
    if sex := _NLM_SEX.search(text):
        facts["sex"] = (sex[1] or sex[2])[0].upper()
    if age := _NLM_AGE.search(text):
        facts["age"] = int(age[1]) / {"y": 1, "month": 12, "day": 365.25}[age[2].lower()]
    return facts


def _rsna(table: Table, root: Path) -> Draft:
    columns = tuple(Finding.PNEUMONIA.value if column == "target" else column for column in table.columns)
    draft = read_manifest(_rebuilt(table, columns), root, _SIDE)
    details = next(root.glob("stage_?_detailed_class_info.csv"), None)
    classes = {row["patientid"]: row["class"] for row in _rows(details, "patientid", "class")}
    for entry in draft.entries:
        label = classes.get(entry["patient"], "")
        abnormal = class_name(label) != NORMAL if label else entry[Finding.PNEUMONIA] or None
        entry |= {"source": RSNA, "source_label": label, Finding.ABNORMAL.value: abnormal}
    draft.notes.append("RSNA's ids name films and not people, so one patient's films cannot be kept together.")
    return _downloaded(replace(draft, findings=[Finding.ABNORMAL.value, *draft.findings]))


def _nih(table: Table, root: Path) -> Draft:
    # A few ages in the published table are in the hundreds.
    ages = table.column("patient_age") if "patient_age" in table.columns else []
    wrong = {age for age in ages if (digits := age.removesuffix("Y")).isdecimal() and int(digits) > MAX_AGE}
    draft = read_manifest(_rebuilt(table, table.columns, {"patient_age": wrong}), root)
    boxes: dict[str, list[list[float]]] = {}
    if path := next(root.glob("BBox_[Ll]ist_2017.csv"), None):
        drawn = read_table(path)
        sides = map(drawn.numbers, drawn.columns[2:6])
        for name, *box in zip(drawn.column(drawn.columns[0]), *sides, strict=True):
            boxes.setdefault(name, []).append([(number or 0) / _SIDE for number in box])
    for entry in draft.entries:
        patient = entry["patient"] and f"nih-{entry['patient']}"
        entry |= {"source": entry.get("source") or "nih", "patient": patient, "boxes": boxes.get(entry["name"], [])}
    if (held := root / "test_list.txt").is_file():
        test = set(held.read_text("latin-1").split())
        for entry in draft.entries:
            entry.setdefault("split", "test" if entry["name"] in test else "train")
    return _downloaded(draft)


def _rebuilt(table: Table, columns: tuple[str, ...], blanked: dict[str, set[str]] | None = None) -> Table:
    """The table under other column names, with some values of some columns made blank."""
    positions = {column: position for position, column in enumerate(columns)}
    drops = [(blanked or {}).get(column, ()) for column in columns]
    rows = (
        Row(positions, ["" if cell in drop else cell for cell, drop in zip(row.cells, drops, strict=True)], row.line)
        for row in table.rows
    )
    return replace(table, columns=columns, rows=tuple(rows))


def _rows(path: Path | None, *columns: str) -> tuple[Row, ...]:
    table = path and read_table(path, expect=columns)
    return table.rows if table and set(columns) <= set(table.columns) else ()


def _downloaded(draft: Draft) -> Draft:
    """Only the images that are here: these sets come in many parts, and few people fetch them all."""
    present = [entry for entry in draft.entries if "missing" not in entry]
    if not present or len(present) == len(draft.entries):
        return draft
    note = f"{len(draft.entries) - len(present):,} rows of the table are left out, because their images are not here."
    return Draft(present, draft.findings, [*draft.notes, note])
