"""Each fact about a patient: how it is named, read and shown."""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from lunglens.clinical import values
from lunglens.tables.cells import is_blank

_MAX_TYPED = 400


class Field(NamedTuple):
    """`label` is the name within a sentence, and `shown` the template for a number."""

    label: str
    parse: Callable[[str], Any] = values.yes_no
    shown: str = "{value}"


FIELDS = {
    "age": Field("age", values.age),
    "sex": Field("sex", values.sex),
    "temperature": Field("temperature", values.temperature, "{value} °C"),
    "heart_rate": Field("heart rate", values.heart_rate, "{value}/min"),
    "breathing_rate": Field("breathing rate", values.breathing_rate, "{value}/min"),
    "spo2": Field("SpO2", values.spo2, "{value}%"),
    "on_oxygen": Field("oxygen use", values.on_oxygen),
    "systolic": Field("systolic pressure", values.systolic, "{value} mmHg"),
    "diastolic": Field("diastolic pressure", values.diastolic, "{value} mmHg"),
    "urea": Field("urea", values.urea, "{value} mmol/L"),
    "white_cells": Field("white cell count", values.white_cells, "{value} × 10⁹/L"),
    "platelets": Field("platelet count", values.platelets, "{value} × 10⁹/L"),
    "pf_ratio": Field("PaO2/FiO2", values.pf_ratio, "{value} mmHg"),
    "confusion": Field("confusion"),
    "danger_signs": Field("danger signs", values.danger_signs),
    "chest_indrawing": Field("chest indrawing"),
    "ventilated": Field("ventilation"),
    "vasopressors": Field("vasopressors"),
    "cough": Field("cough"),
    "breathless": Field("breathlessness"),
    "fever": Field("fever"),
    "weight_loss": Field("weight loss"),
    "night_sweats": Field("night sweats"),
    "haemoptysis": Field("haemoptysis"),
    "symptom_weeks": Field("length of illness", values.weeks),
    "hiv": Field("HIV", values.hiv),
    "immunocompromised": Field("immunocompromise"),
    "earlier_tuberculosis": Field("earlier tuberculosis"),
    "tuberculosis_test": Field("tuberculosis test", values.lab_result),
    "covid_test": Field("COVID-19 test", values.lab_result),
    "pregnant": Field("pregnancy"),
    "penicillin_allergy": Field("penicillin allergy"),
    "notes": Field("notes", values.notes),
}
FIELD_LABELS: Mapping[str, str] = {name: field.label for name, field in FIELDS.items()}

_COMPOUND: dict[str, Callable[[str], Mapping[str, Any]]] = {
    "blood_pressure": values.blood_pressure,
    "spo2": values.saturation,
    "bun": lambda text: {"urea": values.urea_from_nitrogen(text)},
}
INPUTS = frozenset(FIELDS) | frozenset(_COMPOUND)

SPANS = ("{value} years", "{value} months", "{value} weeks", "{value} days", "1 day")
_WORDS: dict[object, str] = {True: "yes", False: "no", "M": "male", "F": "female", (): "none"}
TERMS = (*_WORDS.values(), "positive", "negative")


def read_input(name: str, value: object) -> Mapping[str, Any]:
    """The fields that one typed value fills; none if it is blank. Raises ValueError with the cause."""
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return {}
    if isinstance(value, list | tuple | set | frozenset):
        value = ("/" if name == "blood_pressure" else ", ").join(map(str, value)) or "none"
    text = (f"{value:.17f}".rstrip("0").rstrip(".") if isinstance(value, float) else str(value)).strip()
    if is_blank(text):
        return {}
    if name != "notes" and len(text) > _MAX_TYPED:
        raise ValueError(f"{len(text):,} characters is over the limit of {_MAX_TYPED}")
    filled = _COMPOUND[name](text) if name in _COMPOUND else {name: FIELDS[name].parse(text)}
    return {field: value for field, value in filled.items() if value is not None}


def describe(field: str, value: object) -> str:
    """A value with its unit, as a report shows it: "38.5 °C", "9 months", "yes"."""
    if isinstance(value, int | float) and not isinstance(value, bool):
        if field in ("age", "symptom_weeks"):
            return _span(value * (365.25 if field == "age" else 7))
        return FIELDS[field].shown.format(value=f"{value:g}")
    if isinstance(value, list | tuple):
        return ", ".join(value) or _WORDS[()]
    return _WORDS.get(value, str(value))


def _span(days: float) -> str:
    # Completed units, as ages are spoken, so that a child of 4.9 years is never shown as 5.
    for template, length in zip(SPANS, (365.25, 365.25 / 12, 7, 1), strict=False):
        # Values are stored rounded, which can leave them up to an hour short.
        if (count := int(days / length + max(0.002, 0.05 / length))) >= 2:
            return template.format(value=count)
    return SPANS[-1] if days > 0.9 else SPANS[-2].format(value=0)
