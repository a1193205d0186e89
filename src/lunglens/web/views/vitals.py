"""The form for vital signs, history and notes. `clinical` reads the values, so they may be typed as people do."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from django import forms
from django.http import QueryDict

from lunglens.clinical import FIELD_LABELS, MAX_NOTES, DangerSign, Fact, describe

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


class VitalsForm(forms.Form):
    danger_signs = forms.MultipleChoiceField(
        choices=[
            (sign.value, "Another" if sign is DangerSign.UNSPECIFIED else sign[0].upper() + sign[1:])
            for sign in DangerSign
        ],
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    notes = forms.CharField(
        label="Clinical notes", max_length=MAX_NOTES, widget=forms.Textarea({"rows": 3}), required=False
    )

    def __init__(self, facts: Mapping[str, Any], in_use: Iterable[Fact]) -> None:
        super().__init__(initial={name: _as_typed(name, facts) for name in (*_FIRST, *_MORE, "danger_signs", "notes")})
        tagged = {fact.field: f"{fact.text} (tag)" for fact in in_use if fact.source == "header"}
        for name in (*_FIRST, *_MORE):
            if name in _TYPED:
                box = forms.TextInput({"placeholder": tagged.get(name, "years or months" if name == "age" else "")})
                self.fields[name] = forms.CharField(label=_TYPED[name], max_length=40, required=False, widget=box)
            else:
                choices = [
                    ("", tagged.get(name, "Not given")),
                    *((word, word.title()) for word in _CHOICES.get(name, ("yes", "no"))),
                ]
                label = FIELD_LABELS[name][0].upper() + FIELD_LABELS[name][1:]
                self.fields[name] = forms.ChoiceField(label=label, choices=choices, required=False)

    def first(self) -> list[forms.BoundField]:
        return [self[name] for name in _FIRST]

    def more(self) -> list[forms.BoundField]:
        return [self[name] for name in _MORE]

    def stamp(self) -> str:
        return stamp_of(self.initial)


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
