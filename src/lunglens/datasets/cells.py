"""The meaning of one cell of a manifest. Each parser raises ValueError with the reason, for the table to place."""

import json
import re
from contextlib import suppress
from typing import Any

from lunglens.datasets.dataset import SPLITS
from lunglens.datasets.labels import DOUBTS, slug, split_name
from lunglens.tables import is_blank, parse_number, parse_yes_no
from lunglens.tables.cells import quoted

KINDS = ("frontal", "lateral", "not_chest")
MAX_AGE = 120

_MINUS_ONE = ("-1", "-1.0", "-1,0")
_RESULTS = {"detected": 1.0, "mtb_detected": 1.0, "confirmed": 1.0, "not_detected": 0.0, "mtb_not_detected": 0.0}
_VIEW_WORDS = {"P_A": "PA", "A_P": "AP", "LAT": "LATERAL"}
_LATERALS = frozenset({"L", "LL", "RL", "LAT", "LATERAL"})


def parse_label(text: str) -> float | None:
    """1, 0, or None when the label is blank or in doubt."""
    if text in _MINUS_ONE or (words := slug(text)) in DOUBTS:
        return None
    if words in _RESULTS and "?" not in text:
        return _RESULTS[words]
    answer = parse_yes_no(text)
    return None if answer is None else float(answer)


def parse_text(text: str) -> str:
    return "" if is_blank(text) else text


def parse_id(text: str) -> str:
    """An id as typed, but for the `.0` that it gains when a program takes it for a number."""
    return whole[1] if (whole := re.fullmatch(r"(\d+)[.,]0+", text)) else parse_text(text)


def parse_split(text: str) -> str:
    if (split := "" if is_blank(text) else split_name(text)) is None:
        raise ValueError(f"{quoted(text)} is not one of {', '.join(SPLITS)}")
    return split


def parse_view(text: str) -> str:
    """AP, PA, LATERAL, or whatever else was typed."""
    view = slug(parse_text(text)).upper().replace("ANTEROPOSTERIOR", "AP").replace("POSTEROANTERIOR", "PA")
    words = [_VIEW_WORDS.get(word, word) for word in _VIEW_WORDS.get(view, view).split("_")]
    return "LATERAL" if view in _LATERALS else next((word for word in words if word in ("AP", "PA", "LATERAL")), view)


def parse_age(text: str) -> float | None:
    """Years, from a number or from what people type: 9m, 058Y."""
    with suppress(ValueError):
        if (years := parse_number(text)) is None or 0 <= years <= MAX_AGE:
            return years
    years = _patient_field("age", text)
    return None if years is None else float(years)


def parse_sex(text: str) -> str:
    if text in ("M", "F"):
        return text
    return "" if is_blank(text) or text.lower() in ("o", "other", "u") else _patient_field("sex", text) or ""


def parse_boxes(text: str) -> list[list[float]]:
    try:
        boxes = [[float(number) for number in box] for box in json.loads(parse_text(text) or "[]")]
    except (ValueError, TypeError, RecursionError, OverflowError):
        boxes = [[]]
    if not all(len(box) == 4 and all(0 <= number <= 1 for number in box) for box in boxes):
        raise ValueError(f"{quoted(text)} is not a list of [x, y, width, height] in fractions of the image")
    return boxes


def split_labels(text: str) -> list[str]:
    """The names in a cell that may list several."""
    return [part for part in re.split(r"[|;,]|\+(?= ?[A-Za-z]{3})", parse_text(text)) if part.strip()]


def _patient_field(field: str, text: str) -> Any:
    from lunglens.clinical import PatientError, parse_patient

    try:
        return getattr(parse_patient({field: text}), field)
    except PatientError as error:
        raise ValueError(str(error)) from None
