"""What image files say about themselves without their pixels being decoded."""

import re

from PIL import Image

from lunglens.datasets.cells import parse_view
from lunglens.datasets.dataset import Entry
from lunglens.datasets.files import PICTURE_SUFFIXES

_FACTS = ("patient", "age", "sex", "view")
# Anonymisers write one of these for everyone.
_NO_ID = re.compile(r"anon(?:ymous|ymi[sz]ed)?|unknown|none|removed|deidentified|n/?a|[0x*?-]*", re.IGNORECASE)


def fill_from_header(entry: Entry) -> None:
    """Take from a DICOM file whatever the entry leaves blank. A bad file is for the audit to report."""
    blank = [fact for fact in _FACTS if entry.get(fact) in (None, "")]
    if not blank or entry["image"].lower().endswith(PICTURE_SUFFIXES):
        return
    from lunglens.imaging import ImageError, read_header

    try:
        header = read_header(entry["image"])
    except ImageError:
        return
    patient = "" if _NO_ID.fullmatch(header.patient_id or "") else header.patient_id
    facts = {"patient": patient, "age": header.age, "sex": header.sex, "view": parse_view(header.view or "")}
    entry |= {fact: facts[fact] for fact in blank}


def image_size(path: str, picture_side: int | None = None) -> tuple[int, int] | None:
    """Width and height, or None for a bad file. `picture_side` overrides those of anything but a DICOM file."""
    from lunglens.imaging.errors import ImageError, decoding

    try:
        with decoding():
            if not path.lower().endswith(PICTURE_SUFFIXES):
                from pydicom import dcmread

                header = dcmread(path, stop_before_pixels=True, force=True, specific_tags=["Rows", "Columns"])
                return max(int(header.Columns), 1), max(int(header.Rows), 1)
            if picture_side:
                return picture_side, picture_side
            with Image.open(path) as image:
                return image.size
    except ImageError:
        return None
