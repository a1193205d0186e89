"""The form for vital signs, history and notes. `clinical` reads the values, so they may be typed as people do."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from lunglens.clinical import FIELD_LABELS, DangerSign, Fact, describe

_TYPED = {
    "age": "Age",
    "temperature": "Temperature, °C",
    "heart_rate": "Heart rate",
    "breathing_rate": "Breathing rate",
    "spo2": "SpO2, %",
    "blood_pressure": "Blood pressure",
    "urea": "Urea, mmol/L",
    "white_cells": "White cells, 10⁹/L",
    "platelets": "Platelets, 10⁹/L",
    "pf_ratio": "PaO2/FiO2, mmHg",
    "symptom_weeks": "Weeks of illness",
}
_CHOICES = {
    "sex": ("female", "male"),
    "tuberculosis_test": ("positive", "negative"),
    "covid_test": ("positive", "negative"),
}
_FIRST = (
    "age",
    "sex",
    "temperature",
    "heart_rate",
    "breathing_rate",
    "blood_pressure",
    "spo2",
    "on_oxygen",
    "confusion",
)
_APART = ("systolic", "diastolic", "danger_signs", "notes")
_MORE = tuple(name for name in FIELD_LABELS if name not in (*_FIRST, *_APART))


@dataclass(frozen=True)
class Entry:
    """A box to type in, or a list if it has choices. `hint` shows while it is blank."""

    name: str
    label: str
    value: str | list[str]
    hint: str
    choices: tuple[str, ...]


def form_for(facts: Mapping[str, Any], in_use: Iterable[Fact]) -> dict[str, Any]:
    """What the template shows. Django's widgets would take as long as the rest of the page."""
    values = {name: _as_typed(name, facts) for name in (*_FIRST, *_MORE, "danger_signs", "notes")}
    hints = {"age": "years or months"} | {
        fact.field: f"{fact.text} (tag)" for fact in in_use if fact.source == "header"
    }

    def entry(name: str) -> Entry:
        choices = () if name in _TYPED else _CHOICES.get(name, ("yes", "no"))
        return Entry(name, _TYPED.get(name) or FIELD_LABELS[name], values[name], hints.get(name, ""), choices)

    return {
        "first": map(entry, _FIRST),
        "more": map(entry, _MORE),
        "signs": {sign.value: "another" if sign is DangerSign.UNSPECIFIED else sign.value for sign in DangerSign},
        "typed": values,
        "stamp": stamp_of(values),
    }


def _as_typed(name: str, facts: Mapping[str, Any]) -> str | list[str]:
    value = facts.get(name)
    if name == "blood_pressure":
        return "/".join(f"{facts[part]:g}" for part in ("systolic", "diastolic") if part in facts)
    if name == "danger_signs":
        return [sign.value for sign in DangerSign if sign in (value or ())]
    if isinstance(value, float) and name != "age":
        return f"{value:g}"
    return "" if value is None else str(value) if name == "notes" else describe(name, value)


def typed_values(sent: QueryDict) -> dict[str, Any]:
    texts = {name: sent.get(name, "").replace("\r\n", "\n") for name in (*_FIRST, *_MORE, "notes")}
    return texts | {"danger_signs": sent.getlist("danger_signs")}


def stamp_of(values: Mapping[str, Any]) -> str:
    """A mark of each value that the form shows."""
    return " ".join(_mark(name, value) for name, value in values.items())


def _mark(name: str, value: object) -> str:
    return hashlib.blake2s(repr((name, value or None)).encode(), digest_size=6).hexdigest()


def changes(sent: QueryDict) -> dict[str, Any]:
    """Only what this user changed, so that an old form does not wipe what a colleague or the health record added."""
    seen = sent.get("seen", "").split()
    changed = {
        name: value or None
        for name, value in typed_values(sent).items()
        if name in sent or name == "danger_signs"
        if _mark(name, value) not in seen
    }
    return {"systolic": None, "diastolic": None, **changed} if "blood_pressure" in changed else changed
