"""What a file says about the patient and the exposure."""

import re
from dataclasses import dataclass
from datetime import date

from lunglens.imaging.tags import Tags

_AGE = re.compile(r"(\d{1,4}(?:\.\d+)?) *([DWMY]?)", re.ASCII)
_DAYS = {"D": 1, "W": 7, "M": 365.25 / 12, "Y": 365.25, "": 365.25}
_OLDEST = 120
# Anonymisers write the first day of 1900 or 1901, or an earlier one, for a date that they removed.
_LAST_PLACEHOLDER = date(1901, 1, 1)
_VIEWS = {
    "PA": re.compile(r"\b(PA|POSTERO ?ANTERIOR)\b"),
    "AP": re.compile(r"\b(AP|ANTERO ?POSTERIOR)\b"),
    "LATERAL": re.compile(r"\b(LAT|LATERAL)\b(?! DECUB)"),
}


@dataclass(frozen=True)
class Header:
    """Facts from DICOM tags. Whatever is absent, blank or senseless is None.

    `age` is in years, `sex` is "M" or "F", dates are ISO text ("2024-03-01"), `patient_name` is in DICOM's form
    ("Family^Given"), and `pixel_spacing` is the millimetres between rows and between columns. `orientation` gives
    the patient's directions along a row and down a column: "LF" (left, feet) for an upright frontal film.
    """

    age: float | None = None
    sex: str | None = None
    view: str | None = None
    body_part: str | None = None
    modality: str | None = None
    patient_id: str | None = None
    patient_name: str | None = None
    birth_date: str | None = None
    study_date: str | None = None
    study_uid: str | None = None
    instance_uid: str | None = None
    accession: str | None = None
    pixel_spacing: tuple[float, float] | None = None
    orientation: str | None = None

    @property
    def lateral(self) -> bool:
        """Whether the tags call this a side view. Tags are often wrong, so False proves nothing."""
        return self.view in ("LL", "RL", "LATERAL")


def header_from(tags: Tags) -> Header:
    born, studied = _date(tags.text("PatientBirthDate")), _date(tags.text("StudyDate"))
    directions = tags.text("PatientOrientation").upper().split("\\")
    return Header(
        age=_age(tags.text("PatientAge"), born, studied),
        sex={"M": "M", "MALE": "M", "F": "F", "FEMALE": "F"}.get(tags.text("PatientSex").upper()),
        view=_view(tags),
        body_part=tags.text("BodyPartExamined").upper() or None,
        modality=tags.text("Modality").upper() or None,
        patient_id=tags.text("PatientID") or None,
        patient_name=tags.text("PatientName").rstrip("^=") or None,
        birth_date=born.isoformat() if born else None,
        study_date=studied.isoformat() if studied else None,
        study_uid=tags.text("StudyInstanceUID") or None,
        instance_uid=tags.text("SOPInstanceUID") or None,
        accession=tags.text("AccessionNumber") or None,
        pixel_spacing=_spacing(tags),
        orientation=directions[0][0] + directions[1][0] if len(directions) == 2 and all(directions) else None,
    )


def _date(text: str) -> date | None:
    try:
        day = date.fromisoformat(text.replace(".", "-"))
    except ValueError:
        return None
    return day if day > _LAST_PLACEHOLDER else None


def _age(text: str, born: date | None, studied: date | None) -> float | None:
    match = _AGE.fullmatch(text.upper())
    stated = float(match[1]) * (_DAYS[match[2]] / _DAYS["Y"]) if match else None
    dated = None
    if born and studied:
        # Counted in days alone, a birthday can fall just short of its age.
        birthdays = studied.year - born.year - ((studied.month, studied.day) < (born.month, born.day))
        dated = max((studied - born).days / _DAYS["Y"], float(birthdays))
    # "000Y" is an infant of any age or an age that was removed. Only the dates can tell.
    if match and match[2] in ("Y", "") and stated == 0:
        stated = None
    return next((age for age in (stated, dated) if age is not None and 0 <= age <= _OLDEST), None)


def _view(tags: Tags) -> str | None:
    position = tags.text("ViewPosition").upper()
    code = tags.first_item("ViewCodeSequence")
    for text in (position,) if position else (code.text("CodeMeaning") if code else "", tags.text("SeriesDescription")):
        words = re.sub(r"[^A-Z]+", " ", text.upper())
        named = [view for view, pattern in _VIEWS.items() if pattern.search(words)]
        if len(named) == 1:
            return named[0]
    return position or None


def _spacing(tags: Tags) -> tuple[float, float] | None:
    for keyword in ("PixelSpacing", "ImagerPixelSpacing"):
        spacing = tags.numbers(keyword)
        if len(spacing) == 2 and min(spacing) > 0:
            return spacing[0], spacing[1]
    return None
