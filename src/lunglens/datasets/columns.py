"""What each column of a user's table holds, judged by its heading and its cells."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from lunglens.datasets.cells import KINDS, parse_label
from lunglens.datasets.dataset import DatasetError
from lunglens.datasets.files import has_image_suffix
from lunglens.datasets.labels import (
    NORMAL,
    RADIOGRAPHIC_FINDINGS,
    class_name,
    is_known_class,
    settled_class,
    split_name,
)
from lunglens.findings import Finding
from lunglens.tables import Table, is_blank

FINDING_PREFIX = "finding_"

# For each role, its headings from the surest to the least sure.
_HEADINGS = {
    role: headings.split()
    for role, headings in {
        "image": """image image_path path file_path img_path dicom_path file file_name image_file
            image_filename image_name image_index img image_id img_id dicom dicom_id sop_instance_uid""",
        "patient": """patient patient_id pat_id pid mrn subject subject_id participant participant_id
            person_id patient_no patient_number patient_code hospital_number hospital_no hosp_no
            record_number medical_record_number case_id""",
        "split": "split data_split set subset partition usage dataset",
        "source": """source hospital hospital_name site site_name centre center institution facility clinic dataset
            origin""",
        "kind": "kind frontal_lateral",
        "age": "age age_years age_in_years age_yrs age_y patient_age",
        "age_months": "age_months age_in_months",
        "age_unit": "age_unit age_units",
        "sex": "sex gender patient_sex patient_gender sex_m_f",
        "view": "view view_position projection ap_pa",
        "notes": "notes note clinical_notes clinical_history history indication",
        "mask": "mask mask_path lung_mask",
        **{role: role for role in ("mask_style", "boxes", "pathogen", "source_label", "extent_score")},
    }.items()
}
_CLASS_HEADINGS = (
    "class", "finding_labels", "class_name", "diagnosis", "label", "labels", "finding", "category", "disease", "target",
    "ground_truth", "result",
)  # fmt: skip
# Files are often named after one of these.
_STAND_INS = ("id", "name", "study_id", "accession", "accession_number")
_KNOWN = (*(name for names in _HEADINGS.values() for name in names), *_CLASS_HEADINGS, *RADIOGRAPHIC_FINDINGS)
EXPECTED = (*_KNOWN, *(name.replace("_", "") for name in _KNOWN))
BOX_COLUMNS = ("x", "y", "width", "height")

_AFFIXES = re.compile(r"^(?:has|is|label)_|_(?:label|result|status|present|yes_no|y_n|0_1|1_0)$")
_SAMPLE = 20


@dataclass(frozen=True)
class Columns:
    """The column that plays each role (`class` among them), and the column of each finding.

    `unused` are yes/no columns that were not taken for findings.
    """

    roles: dict[str, str]
    findings: dict[str, str]
    unused: tuple[str, ...]

    @property
    def labelled(self) -> bool:
        return bool(self.findings) or "class" in self.roles


def interpret(table: Table) -> Columns:
    roles = _roles(table)
    free = [column for column in table.columns if column not in roles.values()]
    binary = [column for column in free if _all(table, column, _is_label)]
    findings: dict[str, str] = {}
    for column in free:
        name = class_name(_AFFIXES.sub("", column))
        if column.startswith(FINDING_PREFIX) and column in binary:
            name = class_name(column.removeprefix(FINDING_PREFIX))
        # A column named `pneumonia` must hold labels, whereas one named `mass` may hold kilograms.
        elif name not in set(Finding) and not (name in {*RADIOGRAPHIC_FINDINGS, NORMAL} and column in binary):
            continue
        if findings.setdefault(name, column) != column:
            raise DatasetError(
                f"{table.name}: columns {findings[name]!r} and {column!r} both label {name}. Rename one."
            )
    # Beside columns of findings, a `diagnosis` is free text and not a set of classes.
    headings = _CLASS_HEADINGS[:2] if findings else _CLASS_HEADINGS
    classes = [column for column in headings if column in free and any(table.column(column))]
    if worded := [column for column in classes if column not in binary]:
        roles["class"] = worded[0]
    elif not findings and not classes and (named := [c for c in free if _names_classes(table, c)]):
        roles["class"] = named[0]
    elif not findings:
        findings = {column: column for column in classes[:1] or binary}
    return Columns(roles, findings, tuple(column for column in binary if column not in findings.values()))


def _roles(table: Table) -> dict[str, str]:
    tests: dict[str, Callable[[str], object]] = {"split": split_name, "kind": lambda cell: class_name(cell) in KINDS}
    roles: dict[str, str] = {}
    # ImagePath and Image Path are one heading.
    squeezed = {column.replace("_", ""): column for column in reversed(table.columns)}
    for role, headings in _HEADINGS.items():
        for column in filter(None, (squeezed.get(heading.replace("_", "")) for heading in headings)):
            # A column headed `split` must hold splits, but a `set` or a `dataset` may hold something else.
            fits = column == "split" or role not in tests or _all(table, column, tests[role])
            if fits and column not in roles.values():
                roles[role] = column
                break
    # Splits that went unseen under a heading of the user's own would hide every leak.
    if "split" not in roles:
        for column in (column for column in table.columns if column not in roles.values()):
            if _all(table, column, split_name) and len(set(map(split_name, set(table.column(column)))) - {None}) > 1:
                roles.setdefault("split", column)
    # File names under any heading are surer than an id.
    named = [
        column
        for column in table.columns
        if "mask" not in column and any(has_image_suffix(row[column]) for row in table.rows[:_SAMPLE])
    ]
    if named and roles.get("image") not in (*named, "image"):
        roles["image"] = named[0]
    stand_ins = [column for column in (*_STAND_INS, roles.get("patient")) if column and column in table.columns]
    if "image" not in roles and stand_ins:
        roles["image"] = stand_ins[0]
    return roles


def _names_classes(table: Table, column: str) -> bool:
    """Whether most of the column's values, and at least two, are familiar classes."""
    names = {settled_class(cell) for cell in set(table.column(column)) if not is_blank(cell)} - {""}
    return sum(map(is_known_class, names)) > max(1, len(names) / 2)


def _is_label(cell: str) -> bool:
    try:
        parse_label(cell)
    except ValueError:
        return False
    return True


def _all(table: Table, column: str, test: Callable[[str], object]) -> bool:
    """Whether the column has cells that are not blank, and all of them pass."""
    cells = [cell for cell in set(table.column(column)) if not is_blank(cell)]
    return bool(cells) and all(map(test, cells))
